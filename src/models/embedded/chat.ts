import type {
  ChatHistoryItem,
  ChatModelFunctions,
  ChatModelResponse,
  LlamaChatResponseFunctionCallParamsChunk,
  LlamaTextJSON,
} from "node-llama-cpp";
import type { Json, Part } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isObject } from "../../util/json.ts";
import { type Deltas, malformedCall } from "../protocol/draft.ts";
import { type Entry, type SentPart, type SentResult, textIn } from "../protocol/history.ts";
import type { Engine } from "./engine.ts";
import { grammarSchema } from "./grammar-schema.ts";

/** What the makers of the default models advise for code. With no randomness, their reasoning goes round in circles. */
const SAMPLING = { temperature: 0.6, topP: 0.95, topK: 20, repeatPenalty: false } as const;
const THOUGHT_TOKENS = { off: 0, minimal: 128, low: 512, medium: 2048, high: 8192, max: Infinity };
const CALLS_IN_A_REPLY = 8;

/** A request in the library's terms. It writes tools as the chat template does, and holds each call to a grammar. */
export interface Prompt {
  history: ChatHistoryItem[];
  functions?: ChatModelFunctions;
}

export function promptOf({ system, tools }: ModelRequest, entries: readonly Entry[]): Prompt {
  const history: ChatHistoryItem[] = [{ type: "system", text: system }];
  /** To the library, all the steps between two user messages are one response. */
  function response(): ChatModelResponse["response"] {
    const last = history.at(-1);
    if (last?.type === "model") return last.response;
    history.push({ type: "model", response: [] });
    return response();
  }
  for (const entry of entries) {
    if (entry.role === "user") history.push({ type: "user", text: textIn(entry.content) });
    else if (entry.role === "results") response().push(...entry.results.map(callWithResult));
    else response().push(...entry.parts.flatMap(saidIn));
  }
  response();
  return { history, functions: tools.length > 0 ? functionsOf(tools) : undefined };
}

export async function write(
  engine: Engine,
  { sampling }: ModelRequest,
  { history, functions }: Prompt,
  { signal, maxTokens, deltas }: { signal: AbortSignal; maxTokens: number; deltas: Deltas },
): Promise<{ parts: Part[]; cutOff: boolean }> {
  const { chat, library } = engine;
  const thinking = sampling && !sampling.thinks ? "off" : (engine.thinking ?? "low");
  const grammar = sampling?.grammar && (await chat.model.llama.createGrammar({ grammar: sampling.grammar }));
  const sizes: number[] = [];
  function onFunctionCallParamsChunk({
    callIndex,
    functionName,
    paramsChunk,
  }: LlamaChatResponseFunctionCallParamsChunk): void {
    sizes[callIndex] = (sizes[callIndex] ?? 0) + paramsChunk.length;
    deltas.call(functionName, sizes[callIndex]);
  }
  const writing = chat.generateResponse<ChatModelFunctions | undefined>(history, {
    ...SAMPLING,
    ...(sampling && { temperature: sampling.temperature, seed: history.length }),
    ...(grammar ? { grammar } : { functions, maxParallelFunctionCalls: CALLS_IN_A_REPLY, onFunctionCallParamsChunk }),
    signal,
    maxTokens,
    budgets: { thoughtTokens: Math.min(THOUGHT_TOKENS[thinking], maxTokens >> 1), includeCurrentResponse: false },
    onResponseChunk: ({ segmentType, text }) => (segmentType === "thought" ? deltas.reasoning : deltas.text)(text),
  });
  const reply = await writing.catch((error: unknown) => {
    // A grammar cannot rule out everything, such as the integer 1e999.
    throw error instanceof library.LlamaJsonSchemaValidationError ? malformedCall(error.message) : error;
  });
  const said = reply.fullResponse.map((piece): Part => {
    if (typeof piece === "string") return { type: "text", text: piece };
    if (piece.segmentType !== "thought") return { type: "text", text: piece.text };
    return { type: "reasoning", text: piece.text, state: piece.raw as Json };
  });
  const calls = (reply.functionCalls ?? []).map(({ functionName: name, params, raw }): Part => {
    const input = params ?? {};
    // Given back as it was written, a call need not be evaluated again.
    return { type: "call", id: "", name, input: JSON.stringify(input), state: { raw, input } as Json };
  });
  return { parts: [...said, ...calls], cutOff: reply.metadata.stopReason === "maxTokens" };
}

function functionsOf(tools: readonly ToolSpec[]): ChatModelFunctions {
  const entries = tools.map(({ name, description, parameters }) => [
    name,
    { description, params: grammarSchema(parameters) },
  ]);
  return Object.fromEntries(entries) as ChatModelFunctions;
}

function saidIn(part: SentPart): ChatModelResponse["response"] {
  if (part.type === "text") return [part.text];
  if (part.type !== "reasoning") return [];
  return [{ type: "segment", segmentType: "thought", text: part.text, ended: true, raw: part.state as LlamaTextJSON }];
}

function callWithResult({ call, failed, content }: SentResult, index: number): ChatModelResponse["response"][number] {
  // Compaction may have shortened the arguments since they were written.
  const written = isObject(call.state) && JSON.stringify(call.state.input) === call.input ? call.state.raw : undefined;
  return {
    type: "functionCall",
    name: call.name,
    params: call.args,
    result: `${failed ? "Error: " : ""}${textIn(content)}`,
    rawCall: written as LlamaTextJSON | undefined,
    startsNewChunk: index === 0,
  };
}
