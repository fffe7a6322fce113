import { createParser, type EventSourceMessage } from "eventsource-parser";
import { ModelError, messageOf } from "../../util/errors.ts";
import { mendEscapes, objectOf, parseJson } from "../../util/json.ts";
import { remembered } from "../../util/remembered.ts";
import type { Endpoint } from "../wire.ts";
import { classify } from "./classify.ts";

/** How much is read of a body that is not an event stream. */
const PLAIN_BODY_CHARS = 4_000_000;
/** Far above the longest real event, which repeats a whole reply. */
const EVENT_CHARS = 16_000_000;
const END = "]}";

export interface Post {
  /** Follows the base URL. */
  path: string;
  /** The protocol's own headers, the key among them. */
  headers: Readonly<Record<string, string | undefined>>;
  body: Uint8Array<ArrayBuffer>;
  signal: AbortSignal;
}

/** One streamed request, as its events' JSON. It throws only a ModelError or the signal's reason. */
export async function* exchange<Event>(endpoint: Endpoint, post: Post): AsyncGenerator<Event> {
  const { body, signal } = post;
  const headers = headersOf(endpoint, post.headers);
  let response: Response | undefined;
  try {
    response = await endpoint.fetch(endpoint.baseUrl + post.path, { method: "POST", headers, body, signal });
    if (!response.ok) throw await refusalOf(response);
    yield* eventsOf(response) as AsyncGenerator<Event>;
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof ModelError) throw cause;
    const what = response ? "The reply broke off" : `Could not reach ${new URL(endpoint.baseUrl).host}`;
    // Bun ends its message with advice for programmers.
    const why = messageOf(rootOf(cause)).replace(/ For more information, pass .*/, "");
    throw new ModelError("transient", `${what}: ${why}`, { cause });
  }
  signal.throwIfAborted();
}

export function bearer({ apiKey }: Endpoint): Post["headers"] {
  return { authorization: apiKey && `Bearer ${apiKey}` };
}

/**
 * Gives a request's JSON as bytes. Nearly all of it is the list of items under `field`, which every step sends again,
 * so each item is written only once.
 */
export function bodyWriter<Field extends string>(field: Field): (body: { [Key in Field]?: unknown }) => Post["body"] {
  const afterComma = remembered((item: object) => Buffer.from(`,${mendEscapes(JSON.stringify(item))}`));
  return ({ [field]: items, ...others }) => {
    const start = mendEscapes(JSON.stringify({ ...others, [field]: [] })).slice(0, -END.length);
    const parts = (items as object[]).map((item) => afterComma(item));
    if (parts[0]) parts[0] = parts[0].subarray(1);
    return Buffer.concat([Buffer.from(start), ...parts, Buffer.from(END)]);
  };
}

function headersOf(endpoint: Endpoint, own: Post["headers"]): Record<string, string> {
  const headers = new Headers({ "content-type": "application/json", "user-agent": "zencode" });
  for (const [name, value] of [...Object.entries(own), ...Object.entries(endpoint.headers)]) {
    if (!value) continue;
    // Checked here, because the platform's own message would quote the key.
    if (/[^\t -~]/.test(value.trim())) {
      throw new ModelError("auth", `The key or value for the ${name} header has a character that cannot be sent.`);
    }
    if (name.toLowerCase() === "anthropic-beta") headers.append(name, value);
    else headers.set(name, value);
  }
  return Object.fromEntries(headers);
}

async function* textOf(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) yield decoder.decode(bytes, { stream: true });
  yield "\n\n"; // some servers leave their last event open
}

async function refusalOf(response: Response): Promise<ModelError> {
  let text = "";
  for await (const piece of textOf(response)) {
    text += piece;
    if (text.length > PLAIN_BODY_CHARS) break;
  }
  return classify(parseJson(text) ?? (/^\s*</.test(text) ? response.statusText : text), response);
}

/** The body is not judged by its `content-type`, which can be wrong. */
async function* eventsOf(response: Response): AsyncGenerator<unknown> {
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
      if (event === "error" || isError(value)) throw classify(value ?? data);
      if (value === undefined) throw new Error("an event is not whole JSON.");
      yield objectOf(value);
    }
  }
  const whole = objectOf(parseJson(plain));
  if (isError(whole)) throw classify(whole);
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

function rootOf(error: unknown): unknown {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  return inner instanceof Error ? rootOf(inner) : error;
}
