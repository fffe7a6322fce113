import { type Message, textOf } from "../kernel/message.ts";
import type { ModelRequest } from "../kernel/model.ts";
import type { Runner } from "./probe.ts";

const CHARS_PER_TOKEN = 4;
/** Tokenizers differ, so only a count far below the estimate proves a cut. */
const SMALLEST_SHARE = 0.5;
const SMALLEST_LOSS = 2000;

const HOW_TO_RAISE: Record<Runner, string> = {
  Ollama: "Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more",
  "llama.cpp": "Restart llama-server with a larger --ctx-size",
  vLLM: "Restart vLLM with a larger --max-model-len",
  "LM Studio": "Load the model in LM Studio with a larger context length",
};

/** Returns a function that is given each request with the prompt tokens reported for it, and warns of the first cut. */
export function watchForCuts(
  runner: Runner | undefined,
  warn: (text: string) => void,
): (request: ModelRequest, reported: number) => void {
  // What was last counted in each conversation, so that a step counts only what it added.
  const counted = new Map<string, { length: number; last: Message | undefined; chars: number }>();
  let warned = false;
  return ({ system, tools, messages, cacheKey }, reported) => {
    if (warned || reported === 0) return;
    const before = counted.get(cacheKey);
    const extended = before?.last && messages[before.length - 1] === before.last ? before : undefined;
    const start = extended?.chars ?? charsIn(system) + JSON.stringify(tools).length;
    const chars = messages.slice(extended?.length).reduce((sum, message) => sum + charsOf(message), start);
    counted.set(cacheKey, { length: messages.length, last: messages.at(-1), chars });

    const sent = Math.round(chars / CHARS_PER_TOKEN);
    if (reported > sent * SMALLEST_SHARE || sent - reported < SMALLEST_LOSS) return;
    warned = true;
    const raise = runner
      ? HOW_TO_RAISE[runner]
      : "Raise the server's context window (for Ollama, OLLAMA_CONTEXT_LENGTH)";
    warn(
      `The server seems to have cut the prompt: it read ${reported} tokens of about ${sent}, so the model has lost part of the conversation. ${raise}, or give its real size with --context-window so that ZenCode compacts in time.`,
    );
  };
}

/** Reasoning is left out, since many chat templates drop it. */
function charsOf(message: Message): number {
  const calls = message.role === "assistant" ? message.parts.filter((part) => part.type === "call") : [];
  return calls.reduce((sum, { input }) => sum + charsIn(input), charsIn(textOf(message)));
}

/** A run of spaces, or a ruled line, is only a token or two. */
function charsIn(text: string): number {
  return text.replace(/\s+|[-=*#_.]{4,}/g, " ").length;
}
