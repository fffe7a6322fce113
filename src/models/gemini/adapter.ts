// The web build, because the Node build reads keys, URLs and Vertex settings from `process.env`.
import {
  ApiError,
  type GenerateContentConfig,
  GoogleGenAI,
  type ThinkingConfig,
  ThinkingLevel,
} from "@google/genai/web";
import { parseJson } from "../../util/json.ts";
import { finish } from "../protocol/draft.ts";
import { exchange } from "../protocol/exchange.ts";
import { itemReader } from "../protocol/history.ts";
import { toolAdapter } from "../protocol/schema.ts";
import type { Adapter, Endpoint } from "../wire.ts";
import { toContents } from "./contents.ts";
import { readResponses } from "./read.ts";

const BUDGETS = { off: 0, minimal: 512, low: 2048, medium: 8192, high: 16_384, max: 24_576 };

export function geminiAdapter(endpoint: Endpoint): Adapter {
  const { model, baseUrl } = endpoint;
  // An alias, such as `gemini-flash-latest`, stands for a recent model.
  const version = Number(/gemini-(\d+(?:\.\d+)?)/.exec(model)?.[1] ?? Number.POSITIVE_INFINITY);
  const historyOf = itemReader(endpoint, (entry) => toContents(entry, version));
  const adapted = toolAdapter("gemini");
  return async (request, stream) => {
    const contents = historyOf(request);
    const functionDeclarations = adapted(request.tools).map(({ parameters, ...named }) => {
      return { ...named, parametersJsonSchema: parameters };
    });
    const config: GenerateContentConfig = {
      ...(request.system && { systemInstruction: request.system }),
      ...(functionDeclarations.length > 0 && { tools: [{ functionDeclarations }] }),
      thinkingConfig: thinkingOf(endpoint, version),
      automaticFunctionCalling: { disable: true },
      // The SDK would send further requests by itself, unseen by the cost limit.
      automaticContinuation: false,
    };
    const responses = exchange({
      endpoint,
      signal: stream.signal,
      headers: { "x-goog-api-key": endpoint.apiKey },
      open(fetch) {
        const client = new GoogleGenAI({ apiKey: "unused", httpOptions: { baseUrl, apiVersion: "v1beta", fetch } });
        return client.models.generateContentStream({ model, contents, config });
      },
      errorEvent: (thrown) => thrown instanceof ApiError && parseJson(thrown.message.replace(/^[^{]*/, "")),
    });
    return finish(endpoint, await readResponses(responses, stream));
  };
}

/** From Gemini 3 on, thinking cannot be turned off, so `off` is the lowest level that the model has. */
function thinkingOf({ model, thinking, reasons }: Endpoint, version: number): ThinkingConfig | undefined {
  if (!(reasons ?? (model.includes("gemini") && version >= 2.5))) return undefined;
  if (!thinking) return { includeThoughts: true };
  const pro = model.includes("pro");
  if (version < 3) {
    const thinkingBudget = Math.max(BUDGETS[thinking], pro ? 128 : 0);
    return { includeThoughts: thinkingBudget > 0, thinkingBudget };
  }
  const { MINIMAL, LOW, MEDIUM, HIGH } = ThinkingLevel;
  const lowest = version < 3.7 && !pro ? MINIMAL : LOW;
  const levels = { off: lowest, minimal: lowest, low: LOW, medium: MEDIUM, high: HIGH, max: HIGH };
  return { includeThoughts: true, thinkingLevel: levels[thinking] };
}
