import type OpenAI from "openai";
import { messageOf } from "../../util/errors.ts";
import { bodyWriter } from "../protocol/body.ts";
import { finish } from "../protocol/draft.ts";
import { itemReader } from "../protocol/history.ts";
import { openaiStreamer } from "../protocol/openai-client.ts";
import { toolAdapter } from "../protocol/schema.ts";
import type { Adapter, Endpoint } from "../wire.ts";
import { dialectOf } from "./dialect.ts";
import { alternating, toMessages } from "./messages.ts";
import { readChunks } from "./read.ts";

/** Mistral's API and some chat templates refuse a note, or a prompt after a failed turn, that follows no reply. */
const WANTS_ALTERNATION = /roles must alternate|unexpected role 'user' after role 'tool'/i;

export function chatAdapter(endpoint: Endpoint): Adapter {
  const dialect = dialectOf(endpoint);
  const historyOf = itemReader(endpoint, (entry) => toMessages(entry, dialect));
  const written = bodyWriter("messages");
  const streamed = openaiStreamer(endpoint);
  const adapted = toolAdapter(dialect.schemas);
  let alternates = false;

  const ask: Adapter = async (request, stream) => {
    const messages = historyOf(request);
    if (request.system) messages.unshift({ role: "system", content: request.system });
    const tools = adapted(request.tools);
    const body: OpenAI.ChatCompletionCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      stream_options: { include_usage: true },
      ...dialect.fields,
      ...(dialect.takesCacheKey && { prompt_cache_key: request.cacheKey }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", function: spec })) }),
      messages: alternates ? alternating(messages) : messages,
    };
    const chunks = streamed(written(body), stream.signal, (client, options) =>
      client.chat.completions.create(body, options),
    );
    return finish(endpoint, await readChunks(chunks, tools, stream));
  };

  return async (request, stream) => {
    const didAlternate = alternates;
    try {
      return await ask(request, stream);
    } catch (error) {
      if (didAlternate || !WANTS_ALTERNATION.test(messageOf(error))) throw error;
      alternates = true;
      return ask(request, stream);
    }
  };
}
