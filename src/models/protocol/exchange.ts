import { ModelError, messageOf } from "../../util/errors.ts";
import { objectOf, parseJson } from "../../util/json.ts";
import type { Endpoint } from "../wire.ts";
import { classify } from "./classify.ts";
import { mendEscapes } from "./json.ts";

/** How much is read of a body that is not an event stream. */
const PLAIN_BODY_CHARS = 4_000_000;

/**
 * Options for the `openai` and `@anthropic-ai/sdk` clients. The key is a stand-in that stops them from looking for
 * one; retries and stalls are handled above the adapters.
 */
export const SDK_OPTIONS = { apiKey: "unused", maxRetries: 0, timeout: 2 ** 31 - 1, logLevel: "off" } as const;

export interface Exchange<Event> {
  endpoint: Endpoint;
  signal: AbortSignal;
  /** The protocol's own headers, the key among them. */
  headers: Readonly<Record<string, string | undefined>>;
  /** Makes the SDK's call, with this `fetch`. */
  open(fetch: typeof globalThis.fetch): PromiseLike<AsyncIterable<Event>>;
  /** The server's error event, if that is what the SDK threw. */
  errorEvent(thrown: unknown): unknown;
}

/**
 * One streamed request through a vendor's SDK. It throws only a ModelError or the signal's reason.
 * The SDK's headers are replaced whole, because the SDKs add to them from `process.env`.
 */
export async function* exchange<Event>(options: Exchange<Event>): AsyncGenerator<Event> {
  const { endpoint, signal } = options;
  const request = new AbortController();
  const abort = (): void => request.abort(signal.reason);
  // Each SDK rewraps what its `fetch` throws, and loses fields on the way.
  let failure: unknown;
  let sent = false;

  async function send(url: string | URL | Request, init?: RequestInit): Promise<Response> {
    try {
      const headers = headersOf(options);
      const body = typeof init?.body === "string" ? mendEscapes(init.body) : init?.body;
      sent = true;
      const response = await endpoint.fetch(String(url), { method: "POST", headers, body, signal: request.signal });
      if (response.ok) return new Response(response.body?.pipeThrough(eventsOnly()), { headers: response.headers });
      const text = await textOf(response);
      throw classify(parseJson(text) ?? (text.startsWith("<") ? response.statusText : text), response);
    } catch (error) {
      failure = error;
      throw error;
    }
  }

  signal.throwIfAborted();
  signal.addEventListener("abort", abort);
  let finished = false;
  try {
    yield* await options.open(send);
    finished = true;
  } catch (thrown) {
    signal.throwIfAborted();
    const cause = failure ?? thrown;
    if (cause instanceof ModelError) throw cause;
    if (!sent) throw new ModelError("invalid", `The request could not be made: ${messageOf(cause)}`, { cause });
    const event = options.errorEvent(cause);
    if (event) throw classify(event);
    const what = failure ? `Could not reach ${new URL(endpoint.baseUrl).host}` : "The reply broke off";
    // Bun ends its message with advice for programmers.
    const why = messageOf(rootOf(cause)).replace(/ For more information, pass .*/, "");
    throw new ModelError("transient", `${what}: ${why}`, { cause });
  } finally {
    signal.removeEventListener("abort", abort);
    if (!finished) request.abort();
  }
  signal.throwIfAborted(); // the SDKs end an aborted stream quietly
}

function headersOf({ endpoint, headers: own }: Exchange<unknown>): Record<string, string> {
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

async function textOf(response: Response): Promise<string> {
  let text = "";
  for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += piece;
    if (text.length > PLAIN_BODY_CHARS) break;
  }
  return text.trim();
}

/** Tells an event stream from a JSON body or a web page by its first character, since `content-type` can be wrong. */
function eventsOnly(): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  let plain = "";
  let streaming = false;
  return new TransformStream({
    transform(bytes, out): void {
      if (!streaming) plain += decoder.decode(bytes, { stream: true });
      streaming ||= /^\s*[^\s{[<]/.test(plain);
      if (streaming) out.enqueue(bytes);
      else if (plain.length > PLAIN_BODY_CHARS) throw notAStream();
    },
    flush(out): void {
      if (streaming || !plain.trim()) return;
      const body = objectOf(parseJson(plain));
      if (body.error || body.object === "error") throw classify(body);
      if (!body.choices && !body.candidates) throw notAStream();
      out.enqueue(new TextEncoder().encode(`data: ${JSON.stringify(body)}\n\n`));
    },
  });
}

function notAStream(): ModelError {
  return new ModelError("invalid", "The server's answer is not a model's reply. Check the base URL.");
}

function rootOf(error: unknown): unknown {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  return inner instanceof Error ? rootOf(inner) : error;
}
