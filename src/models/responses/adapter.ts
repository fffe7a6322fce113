import type OpenAI from "openai";
import { bodyWriter } from "../protocol/body.ts";
import { finish } from "../protocol/draft.ts";
import { itemReader } from "../protocol/history.ts";
import { openaiStreamer } from "../protocol/openai-client.ts";
import { toolAdapter } from "../protocol/schema.ts";
import type { Adapter, Endpoint } from "../wire.ts";
import { toItems } from "./items.ts";
import { readEvents } from "./read.ts";

export function responsesAdapter(endpoint: Endpoint): Adapter {
  const reasoning = reasoningOf(endpoint);
  const historyOf = itemReader(endpoint, toItems);
  const written = bodyWriter("input");
  const streamed = openaiStreamer(endpoint);
  const adapted = toolAdapter("plain");
  return async (request, stream) => {
    const tools = adapted(request.tools);
    const body: OpenAI.Responses.ResponseCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      store: false,
      prompt_cache_key: request.cacheKey,
      ...(reasoning && { reasoning, include: ["reasoning.encrypted_content"] }),
      ...(request.system && { instructions: request.system }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", ...spec, strict: false })) }),
      input: historyOf(request),
    };
    const events = streamed(written(body), stream.signal, (client, options) => client.responses.create(body, options));
    return finish(endpoint, await readEvents(events, stream));
  };
}

/** A level that not every model has becomes the nearest that it is known to have. */
function reasoningOf({ model, thinking, reasons }: Endpoint): OpenAI.Reasoning | undefined {
  const version = Number(/gpt-(\d+(?:\.\d+)?)/.exec(model)?.[1] ?? 0);
  if (!(reasons ?? (version >= 5 || /^o\d/.test(model) || (!version && thinking)))) return undefined;
  const lowest = version === 5 ? "minimal" : "low";
  const off = version > 5 && version < 6 && !/codex|pro/.test(model) ? "none" : lowest;
  const max = version >= 5.2 ? "xhigh" : "high";
  const efforts = { off, minimal: lowest, low: "low", medium: "medium", high: "high", max } as const;
  return { effort: thinking && efforts[thinking], summary: "auto" };
}
