// Guards against what goes wrong in a request without the server saying so, or saying what would help.
import { type Content, type Message, type Reply, textOf, textPart } from "../kernel/message.ts";
import type { ModelRequest, ModelStream } from "../kernel/model.ts";
import { ModelError } from "../util/errors.ts";
import { remembered } from "../util/remembered.ts";
import type { Runner } from "./probe.ts";
import type { Adapter, WireStream } from "./wire.ts";

/** A longer delay makes a timer fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Each costs the whole wait, or the whole window, again. */
const RETRIES = { stalled: 2, endless: 1 };
/** Twice the usual, so that a reply which is this long is surely past the window. */
const MOST_CHARS_PER_TOKEN = 8;
const LEFT_OUT = textPart("[Image left out: the server refused it]");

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

/**
 * Ends a request that sends no event for `stallSeconds`, or whose reply has outgrown the window. Bytes do not count:
 * a gateway pings on after its model has died.
 */
export async function withinLimits(
  { stallSeconds, contextWindow }: { stallSeconds: number; contextWindow: number },
  { signal, emit }: ModelStream,
  ask: (stream: WireStream) => Promise<Reply>,
): Promise<Reply> {
  signal.throwIfAborted();
  const request = new AbortController();
  const either = AbortSignal.any([signal, request.signal]);
  const stalled = (): void => {
    const message = `The model stalled: it sent nothing for ${stallSeconds} s. If it is only slow, raise "stallSeconds" in settings.`;
    request.abort(new ModelError("transient", message, { retries: RETRIES.stalled }));
  };
  const timer = setTimeout(stalled, Math.min(stallSeconds * 1000, LONGEST_TIMER_MS));
  let room = contextWindow * MOST_CHARS_PER_TOKEN;
  // An event with no text counts as one character, so that a stream of those ends too.
  function alive(chars = 1): void {
    timer.refresh();
    room -= chars;
    if (room >= 0) return;
    throw new ModelError("transient", `The reply did not end: it outgrew the window of ${contextWindow} tokens.`, {
      correction: "Your last reply never ended, and was discarded. Be brief, and do not repeat yourself.",
      retries: RETRIES.endless,
    });
  }
  try {
    return await ask({ signal: either, emit, alive });
  } catch (error) {
    either.throwIfAborted();
    request.abort(); // or the server might go on writing a reply that nobody reads
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * An image that a server refuses, as damaged, too large or beyond its model, would fail every later request too.
 * So the request is made again without its images and, if that works, they stay out. A later image is tried afresh.
 */
export function survivingRefusedImages(ask: Adapter, warn: (text: string) => void): Adapter {
  let refused = new Set<string>();
  return async (request, stream) => {
    const messages = without(refused, request.messages);
    try {
      return await ask({ ...request, messages }, stream);
    } catch (error) {
      if (!blamesImage(error)) throw error;
      const suspects = new Set([...refused, ...messages.flatMap(imagesOf)]);
      if (suspects.size === refused.size) throw error;
      const reply = await ask({ ...request, messages: without(suspects, messages) }, stream);
      refused = suspects;
      warn(`The server refused an image, so the model went on without the images so far: ${error.message}`);
      return reply;
    }
  };
}

function blamesImage(error: unknown): error is ModelError {
  if (!(error instanceof ModelError)) return false;
  // Ollama and llama.cpp answer 500 for a model that cannot see.
  if (error.kind === "transient") return /image input/i.test(error.message);
  return (error.kind === "invalid" || error.kind === "unknown_model") && /image|multi-?modal/i.test(error.message);
}

function imagesOf(message: Message): string[] {
  return message.role === "assistant"
    ? []
    : message.content.flatMap((part) => (part.type === "media" ? part.blob : []));
}

function without(blobs: ReadonlySet<string>, messages: readonly Message[]): readonly Message[] {
  if (blobs.size === 0) return messages;
  const kept = (part: Content): Content => (part.type === "media" && blobs.has(part.blob) ? LEFT_OUT : part);
  return messages.map((message) =>
    message.role === "assistant" ? message : { ...message, content: message.content.map(kept) },
  );
}

/** Returns a function that is given each request with the prompt tokens reported for it, and warns of the first cut. */
export function watchForCuts(
  runner: Runner | undefined,
  warn: (text: string) => void,
): (request: ModelRequest, reported: number) => void {
  const charsOfMessage = remembered(charsOf);
  const charsOfTools = remembered((tools: ModelRequest["tools"]) => JSON.stringify(tools).length);
  let warned = false;
  return ({ system, tools, messages }, reported) => {
    if (warned || reported === 0) return;
    const opening = charsIn(system) + charsOfTools(tools);
    const chars = messages.reduce((sum, message) => sum + charsOfMessage(message), opening);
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
