import OpenAI, { APIError } from "openai";
import type { Endpoint } from "../wire.ts";
import { exchange, SDK_OPTIONS } from "./exchange.ts";

/** One streamed request through the `openai` SDK, which speaks both Chat Completions and Responses. */
export function openaiEvents<Event>(
  endpoint: Endpoint,
  signal: AbortSignal,
  create: (client: OpenAI) => PromiseLike<AsyncIterable<Event>>,
): AsyncIterable<Event> {
  const unset = { adminAPIKey: null, organization: null, project: null, webhookSecret: null };
  return exchange({
    endpoint,
    signal,
    headers: { authorization: endpoint.apiKey && `Bearer ${endpoint.apiKey}` },
    open: (fetch) => create(new OpenAI({ ...SDK_OPTIONS, ...unset, baseURL: endpoint.baseUrl, fetch })),
    errorEvent: (thrown) => thrown instanceof APIError && thrown.error,
  });
}
