import type OpenAI from "openai";
import { finish } from "../protocol/draft.ts";
import { historyReader } from "../protocol/history.ts";
import { openaiEvents } from "../protocol/openai-client.ts";
import { toolAdapter } from "../protocol/schema.ts";
import type { Adapter, Endpoint } from "../wire.ts";
import { dialectOf } from "./dialect.ts";
import { toMessages } from "./messages.ts";
import { readChunks } from "./read.ts";

export function chatAdapter(endpoint: Endpoint): Adapter {
  const dialect = dialectOf(endpoint);
  const historyOf = historyReader(endpoint);
  const adapted = toolAdapter(dialect.schemas);
  return async (request, stream) => {
    const tools = adapted(request.tools);
    const body: OpenAI.ChatCompletionCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      stream_options: { include_usage: true },
      ...dialect.fields,
      ...(dialect.takesCacheKey && { prompt_cache_key: request.cacheKey }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", function: spec })) }),
      messages: toMessages(request.system, historyOf(request), dialect),
    };
    const chunks = openaiEvents(endpoint, stream.signal, (client) => client.chat.completions.create(body));
    return finish(endpoint, await readChunks(chunks, tools, stream));
  };
}
