// What all protocols share: a request goes out as JSON, and its reply comes back as server-sent events.

import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Answer } from "../host/http.ts";
import type { Part } from "../kernel/message.ts";
import { ModelError, messageOf } from "../util/errors.ts";
import { objectOf, parseJson } from "../util/json.ts";
import { remembered } from "../util/remembered.ts";
import { withCauses } from "./fetch.ts";
import { type Body, bodyWriter } from "./protocol/body.ts";
import { ContentReader } from "./protocol/content.ts";
import { deltasTo, finish, serverError, type WireFormat } from "./protocol/draft.ts";
import { historyReader } from "./protocol/history.ts";
import type { Adapter, Endpoint, Protocol } from "./wire.ts";

/** How much is read of a body that is not an event stream. */
const PLAIN_BODY_CHARS = 4_000_000;
/** Far above the longest real event, which repeats a whole reply. */
const EVENT_CHARS = 16_000_000;

const FORMATS: Record<Protocol, (endpoint: Endpoint) => Promise<WireFormat>> = {
  chat: async (endpoint) => (await import("./protocol/chat.ts")).chatFormat(endpoint),
  gemini: async (endpoint) => (await import("./protocol/gemini.ts")).geminiFormat(endpoint),
  anthropic: async (endpoint) => (await import("./protocol/anthropic.ts")).anthropicFormat(endpoint),
  responses: async (endpoint) => (await import("./protocol/responses.ts")).responsesFormat(endpoint),
};

/** Keep the adapter: it caches converted history, and learns its model's ways. */
export async function loadAdapter(endpoint: Endpoint): Promise<Adapter> {
  const historyOf = historyReader(endpoint);
  const writerFor = remembered(bodyWriter);
  let current = await FORMATS[endpoint.protocol](endpoint);
  let startsInThought = false;

  return async function ask(request, stream): ReturnType<Adapter> {
    const format = current;
    const { signal, alive } = stream;
    const show = deltasTo(stream);
    // Only Chat Completions servers are known to leave a call in the text.
    const content = new ContentReader(endpoint.protocol === "chat" ? request.tools : [], show, startsInThought);
    function extend(part: Part, piece: string): void {
      if (piece) alive(piece.length);
      if (part.type === "call") {
        part.input += piece;
        show.call(part.name, part.input.length);
      } else if (piece && part.type !== "opaque") {
        part.text += piece;
        content[part.type === "text" ? "add" : "addReasoning"](piece);
      }
    }
    try {
      const body = writerFor(format)(request, historyOf(request));
      const draft = await format.read(post(endpoint, format, body, signal), { alive, extend });
      const reply = finish(endpoint, draft.stop ? { ...draft, parts: content.end(draft.parts) } : draft);
      startsInThought = content.lackedOpeningTag;
      return reply;
    } catch (error) {
      const variant = format.variantFor?.(messageOf(error));
      if (!variant) throw error;
      current = variant;
      return ask(request, stream);
    }
  };
}

/** One streamed request, as its events' JSON. */
async function* post(endpoint: Endpoint, format: WireFormat, body: Body, signal: AbortSignal): AsyncGenerator<unknown> {
  const headers = { "content-type": "application/json", ...endpoint.headers, ...format.headers };
  try {
    const response = await endpoint.fetch(endpoint.baseUrl + format.path, { method: "POST", headers, body, signal });
    if (!response.ok) throw await refusalOf(response);
    yield* eventsOf(response);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ModelError) throw error;
    // Bun ends its message with advice for programmers.
    const why = messageOf(withCauses(error).at(-1)).replace(/ For more information, pass .*/, "");
    throw new ModelError("transient", `The reply broke off: ${why}`);
  }
  signal.throwIfAborted();
}

async function* textOf(response: Answer): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) yield decoder.decode(bytes, { stream: true });
  yield "\n\n"; // some servers leave their last event open
}

async function refusalOf(response: Answer): Promise<ModelError> {
  let text = "";
  for await (const piece of textOf(response)) {
    text += piece;
    if (text.length > PLAIN_BODY_CHARS) break;
  }
  return serverError(parseJson(text) ?? (/^\s*</.test(text) ? response.statusText : text), response);
}

/** The body is not judged by its `content-type`, which can be wrong. */
async function* eventsOf(response: Answer): AsyncGenerator<unknown> {
  const waiting: EventSourceMessage[] = [];
  // Lines that belong to no event: a reply that was not streamed, a web page, or an error that Gemini adds at the end.
  let plain = "";
  let streamed = false;
  const parser = createParser({
    maxBufferSize: EVENT_CHARS,
    onEvent: (event) => waiting.push(event),
    onError({ type, line = "" }) {
      plain += `${line}\n`;
      if (type === "max-buffer-size-exceeded" || plain.length > PLAIN_BODY_CHARS) throw notAReply();
    },
  });
  for await (const text of textOf(response)) {
    parser.feed(text);
    for (const { event, data } of waiting.splice(0)) {
      streamed = true;
      if (data.trim() === "[DONE]") return;
      if (event === "ping" || !data.trim()) continue;
      const value = parseJson(data);
      if (event === "error" || isError(value)) throw await serverError(value ?? data);
      if (value === undefined) throw new Error("an event is not whole JSON.");
      yield objectOf(value);
    }
  }
  const whole = objectOf(parseJson(plain));
  if (isError(whole)) throw await serverError(whole);
  if (whole.choices || whole.candidates) yield whole;
  else if (!streamed && /^\s*[{[<]/.test(plain)) throw notAReply();
}

function isError(value: unknown): boolean {
  const { error, object, type } = objectOf(value);
  return Boolean(error) || object === "error" || type === "error";
}

function notAReply(): ModelError {
  return new ModelError("invalid", "The server's answer is not a model's reply. Check the base URL.");
}
