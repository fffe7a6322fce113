import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { LlamaChat } from "node-llama-cpp";
import type { Thinking } from "../../kernel/model.ts";
import { messageOf } from "../../util/errors.ts";
import { type EmbeddedOptions, MOST_WINDOW, RUNTIME_VERSION } from "./choice.ts";
import type { Library } from "./library.ts";
import { type PrefixStore, prefixStore } from "./prefix-store.ts";
import { chatFormatOf } from "./template.ts";

/** A model in memory, with one sequence of evaluated tokens. */
export interface Engine {
  chat: LlamaChat;
  library: Library;
  /** The chat template cannot carry calls and results. */
  callsInText: boolean;
  thinking: Thinking | undefined;
  prefixes: PrefixStore;
  contextWindow: number;
  onGpu: boolean;
  close(): Promise<void>;
}

export async function openEngine(
  library: Library,
  path: string,
  options: EmbeddedOptions,
  signal: AbortSignal,
): Promise<Engine> {
  let complaint = "";
  const llama = await library.getLlama({
    build: "never",
    progressLogs: false,
    logLevel: library.LlamaLogLevel.error,
    logger(_level, message) {
      complaint ||= message.trim();
    },
  });
  try {
    // The threads spin while they wait for each other, so one too many slows them all.
    llama.maxThreads = Math.max(1, Math.min(llama.cpuMathCores, availableParallelism()));
    const model = await llama.loadModel({ modelPath: path, loadSignal: signal });
    const onGpu = llama.gpu !== false && model.gpuLayers > 0;
    const size = options.contextWindow ?? Math.min(model.trainContextSize, MOST_WINDOW);
    const context = await model.createContext({
      contextSize: options.contextWindow ?? { min: Math.min(size, 4096), max: size },
      threads: llama.maxThreads,
      // On a CPU, flash attention is the slower kind once the prompt is long.
      ...(!onGpu && { flashAttention: false, batchSize: 128 }),
      createSignal: signal,
    });
    const { chatWrapper, callsInText } = chatFormatOf(library, model, options.thinking);
    const contextSequence = context.getSequence();
    // With two runtimes in a process, a message can miss the logger and land on the terminal.
    llama.logLevel = library.LlamaLogLevel.disabled;
    const { size: bytes, mtimeMs, ino } = statSync(path);
    const identity = JSON.stringify([RUNTIME_VERSION, llama.gpu, context.flashAttention, path, bytes, mtimeMs, ino]);
    return {
      chat: new library.LlamaChat({ contextSequence, chatWrapper }),
      library,
      callsInText,
      thinking: options.thinking,
      prefixes: prefixStore(join(options.paths.dataDir, "models", "prefixes"), identity, contextSequence),
      contextWindow: Math.min(size, context.contextSize),
      onGpu,
      close: () => llama.dispose(),
    };
  } catch (error) {
    await llama.dispose();
    signal.throwIfAborted();
    const isMemory = error instanceof library.InsufficientMemoryError;
    const advice = isMemory
      ? "Choose a smaller model or --context-window."
      : "Is it a whole GGUF file of a chat model?";
    throw new Error(`${path} could not be loaded (${complaint || messageOf(error)}). ${advice}`);
  }
}
