import type { Token } from "node-llama-cpp";
import type { ModelRequest, ModelStream } from "../../kernel/model.ts";
import { ModelError } from "../../util/errors.ts";
import { type Draft, deltasTo } from "../protocol/draft.ts";
import type { Entry } from "../protocol/history.ts";
import { type Prompt, promptOf, write } from "./chat.ts";
import type { Engine } from "./engine.ts";

/** A prompt that leaves less room than this for the reply has overflowed. */
const LEAST_REPLY = 128;
/** The library drops old messages when the window fills, so a reply is stopped this far short of that. */
const MARGIN = 32;
/** The end of a prompt is left to the library, which may write it in another way. */
const TAIL = 8;
/** A batch cannot be interrupted, so its size is the delay of Ctrl+C. */
const BATCH = { cpu: 32, gpu: 512 };
const WORTH_SAVING = 200;

/** One reply. Only the tokens that the sequence does not already start with are evaluated. */
export async function generate(
  engine: Engine,
  request: ModelRequest,
  entries: readonly Entry[],
  stream: ModelStream,
): Promise<Draft> {
  const { chat, contextWindow } = engine;
  const { signal } = stream;
  const prompt = promptOf(request, entries);
  const tokens = tokensOf(engine, prompt);
  const room = contextWindow - tokens.length - MARGIN;
  if (room < LEAST_REPLY) {
    const problem = `The prompt has ${tokens.length} tokens, which leaves no room in a window of ${contextWindow}.`;
    throw new ModelError("overflow", problem, { contextWindow });
  }

  const meter = chat.sequence.tokenMeter;
  const before = meter.getState();
  await readOpening(engine, request, tokens, signal);
  await read(engine, tokens.slice(0, -TAIL), signal);
  const cached = Math.max(0, reused(engine, tokens) - meter.diff(before).usedInputTokens);
  const maxTokens = Math.min(room, contextWindow >> 2);
  const deltas = deltasTo({ ...stream, alive() {} });
  const { parts, cutOff } = await write(engine, request, prompt, { signal, maxTokens, deltas });
  const output = Math.max(0, chat.sequence.nextTokenIndex - tokens.length);
  const usage = { input: tokens.length, cached, cacheWrite: 0, output };
  return { parts, stop: cutOff ? "length" : "end", usage, costUsd: 0 };
}

function tokensOf({ chat }: Engine, { history, functions }: Prompt): Token[] {
  const { contextText } = chat.chatWrapper.generateContextState({
    chatHistory: history,
    availableFunctions: functions,
  });
  return contextText.tokenize(chat.model.tokenizer);
}

function reused({ chat }: Engine, tokens: Token[]): number {
  return chat.sequence.compareContextTokens(tokens).firstDifferentIndex;
}

/** The tools and the system prompt take the longest to read, and hardly change between runs. */
async function readOpening(engine: Engine, request: ModelRequest, tokens: Token[], signal: AbortSignal): Promise<void> {
  const alone = tokensOf(engine, promptOf(request, [{ role: "user", content: [{ type: "text", text: "." }] }]));
  const firstDifferent = alone.findIndex((token, index) => token !== tokens[index]);
  const opening = alone.slice(0, Math.max(0, firstDifferent));
  const isMostlyRead = (): boolean => opening.length - reused(engine, opening) < WORTH_SAVING;
  if (isMostlyRead()) return;
  const name = JSON.stringify([request.tools, request.system]);
  await engine.prefixes.load(name);
  if (isMostlyRead()) return;
  await read(engine, opening, signal);
  await engine.prefixes.save(name);
}

async function read(engine: Engine, tokens: Token[], signal: AbortSignal): Promise<void> {
  const { sequence } = engine.chat;
  if (reused(engine, tokens) === tokens.length) return;
  await sequence.adaptStateToTokens(tokens, false);
  const size = BATCH[engine.onGpu ? "gpu" : "cpu"];
  for (let at = sequence.nextTokenIndex; at < tokens.length; at += size) {
    signal.throwIfAborted();
    await sequence.evaluateWithoutGeneratingNewTokens(tokens.slice(at, at + size));
  }
  // A recurrent model cannot drop its last tokens, and can only go back to a checkpoint.
  await sequence.takeCheckpoint();
}
