import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import { APIError } from "@anthropic-ai/sdk/core/error";
import type { MessageCreateParamsStreaming } from "@anthropic-ai/sdk/resources/beta/messages";
import type { RawMessageStreamEvent } from "@anthropic-ai/sdk/resources/messages";
import { ModelError } from "../../util/errors.ts";
import { bodyWriter } from "../protocol/body.ts";
import { finish } from "../protocol/draft.ts";
import { exchange, SDK_OPTIONS } from "../protocol/exchange.ts";
import { itemReader } from "../protocol/history.ts";
import { toolAdapter } from "../protocol/schema.ts";
import type { Adapter, Endpoint } from "../wire.ts";
import { toMessage } from "./messages.ts";
import { readEvents } from "./read.ts";
import { BINDING_BETA, bindsThinking, thinkingFields } from "./thinking.ts";

const CACHE_MARK = { type: "ephemeral" } as const;

export function anthropicAdapter(endpoint: Endpoint): Adapter {
  const maxTokens = Math.min(endpoint.maxOutput ?? 32_000, 64_000);
  const historyOf = itemReader(endpoint, toMessage);
  const written = bodyWriter("messages");
  const adapted = toolAdapter("plain");
  let bound = bindsThinking(endpoint.model);

  const ask: Adapter = async (request, stream) => {
    const tools = adapted(request.tools).map(({ parameters, ...named }) => {
      return { ...named, input_schema: { ...parameters, type: "object" as const } };
    });
    const body: MessageCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      max_tokens: maxTokens,
      ...thinkingFields(endpoint, maxTokens, bound),
      // This mark follows the end of the history without changing a message. The system prompt's outlives compaction.
      cache_control: CACHE_MARK,
      ...(request.system && { system: [{ type: "text", text: request.system, cache_control: CACHE_MARK }] }),
      ...(tools.length > 0 && { tools }),
      messages: historyOf(request),
    };
    const events = exchange({
      endpoint,
      signal: stream.signal,
      headers: {
        "x-api-key": endpoint.apiKey,
        "anthropic-version": "2023-06-01",
        "anthropic-beta": bound ? BINDING_BETA : undefined,
      },
      open(fetch) {
        const off = { webhookKey: null, streamIdleTimeout: null, openTelemetry: false } as const;
        const client = new BaseAnthropic({ ...SDK_OPTIONS, ...off, baseURL: endpoint.baseUrl, fetch });
        // Not `messages.create`, which prints its warnings to the console and brings in every other API.
        return client.post<AsyncIterable<RawMessageStreamEvent>>("/v1/messages", { body: written(body), stream: true });
      },
      errorEvent: (thrown) => thrown instanceof APIError && thrown.error,
    });
    return finish(endpoint, await readEvents(events, stream));
  };

  return async (request, stream) => {
    try {
      return await ask(request, stream);
    } catch (error) {
      // An alias hides which model it is, until that model refuses an edited history.
      if (bound || !(error instanceof ModelError && /bound to a different conversation/.test(error.message)))
        throw error;
      bound = true;
      return ask(request, stream);
    }
  };
}
