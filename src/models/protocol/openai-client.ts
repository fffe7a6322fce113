import OpenAI, { APIError } from "openai";
import type { Endpoint } from "../wire.ts";
import { exchange, SDK_OPTIONS } from "./exchange.ts";

type Create<Event> = (client: OpenAI, options: OpenAI.RequestOptions) => PromiseLike<AsyncIterable<Event>>;
type Streamer = <Event>(body: Uint8Array, signal: AbortSignal, create: Create<Event>) => AsyncIterable<Event>;
/** Making a client costs more than a request does, so there is one, and each request brings its own `fetch`. */
type OwnFetch = { send: typeof fetch };

/** Streamed requests through the `openai` SDK, which speaks both Chat Completions and Responses. */
export function openaiStreamer(endpoint: Endpoint): Streamer {
  const unset = { adminAPIKey: null, organization: null, project: null, webhookSecret: null };
  const ownFetch: typeof fetch = (url, init) => (init as OwnFetch).send(url, init);
  let client: OpenAI | undefined;
  return (body, signal, create) =>
    exchange({
      endpoint,
      signal,
      headers: { authorization: endpoint.apiKey && `Bearer ${endpoint.apiKey}` },
      open(send) {
        client ??= new OpenAI({ ...SDK_OPTIONS, ...unset, baseURL: endpoint.baseUrl, fetch: ownFetch });
        return create(client, { body, fetchOptions: { send } satisfies OwnFetch as object });
      },
      errorEvent: (thrown) => thrown instanceof APIError && thrown.error,
    });
}
