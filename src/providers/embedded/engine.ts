import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { LlamaChat } from "node-llama-cpp";
import { messageOf } from "../../core/errors.ts";
import { MOST_WINDOW, RUNTIME_VERSION } from "./choice.ts";
import type { Dialect } from "./dialect.ts";
import type { Library } from "./library.ts";
import { nativeDialect } from "./native.ts";
import type { EmbeddedNeeds } from "./needs.ts";
import { plainDialect } from "./plain.ts";
import { type PrefixStore, prefixStore } from "./prefix-store.ts";

/** A model in memory, with one sequence of evaluated tokens. */
export interface Engine {
  chat: LlamaChat;
  dialect: Dialect;
  prefixes: PrefixStore;
  contextWindow: number;
  onGpu: boolean;
  close(): Promise<void>;
}

export async function openEngine(
  library: Library,
  path: string,
  needs: EmbeddedNeeds,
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
    const size = needs.contextWindow ?? Math.min(model.trainContextSize, MOST_WINDOW);
    const context = await model.createContext({
      contextSize: needs.contextWindow ?? { min: Math.min(size, 4096), max: size },
      threads: llama.maxThreads,
      createSignal: signal,
    });
    const contextSequence = context.getSequence();
    const chatWrapper = library.resolveChatWrapper(model, { warningLogs: false });
    const knowsTools = /\btools\b/.test(model.fileInfo.metadata.tokenizer.chat_template ?? "");
    const { size: bytes, mtimeMs, ino } = statSync(path);
    const identity = JSON.stringify([RUNTIME_VERSION, llama.gpu, path, bytes, mtimeMs, ino]);
    return {
      chat: new library.LlamaChat({ contextSequence, chatWrapper }),
      dialect: knowsTools ? nativeDialect(needs.thinking) : plainDialect(llama),
      prefixes: prefixStore(join(needs.place.dataDir, "models", "prefixes"), identity, contextSequence),
      contextWindow: Math.min(size, context.contextSize),
      onGpu: llama.gpu !== false && model.gpuLayers > 0,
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
