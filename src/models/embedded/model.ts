import type { Reply } from "../../kernel/message.ts";
import type { Model, ModelRequest, ModelStream } from "../../kernel/model.ts";
import { finish } from "../protocol/draft.ts";
import { historyReader } from "../protocol/history.ts";
import { askInText } from "../text/index.ts";
import type { Speaker } from "../wire.ts";
import { type EmbeddedOptions, MOST_WINDOW, sourceOf } from "./choice.ts";
import { type Engine, openEngine } from "./engine.ts";
import { generate } from "./generate.ts";
import { importRuntime } from "./library.ts";
import { provide } from "./provide.ts";

/** A model that runs inside this process. Nothing is fetched or loaded until a turn needs it. */
export function embeddedModel(model: string, options: EmbeddedOptions): Model {
  const source = sourceOf(model, options.paths);
  const speaker: Speaker = { protocol: "embedded", provider: "local", model: source.name, seesImages: false };
  const entriesOf = historyReader(speaker);
  const closing = new AbortController();
  let engine: Engine | undefined;
  let queue: Promise<unknown> = Promise.resolve();

  /** Subagents and compaction share the one sequence, so requests take turns. An abort does not wait for its turn. */
  function inTurn<T>(given: AbortSignal, work: (engine: Engine, signal: AbortSignal) => Promise<T>): Promise<T> {
    const signal = AbortSignal.any([given, closing.signal]);
    const done = queue.then(async () => {
      signal.throwIfAborted();
      engine ??= await load(signal);
      return work(engine, signal);
    });
    queue = done.catch(() => {});
    return new Promise((resolve, reject) => {
      const stop = (): void => reject(signal.reason);
      signal.addEventListener("abort", stop);
      done.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
    });
  }

  async function load(signal: AbortSignal): Promise<Engine> {
    const { runtime, weights } = await provide(source, options, signal);
    options.emit({ type: "activity", text: `Loading ${source.name}` });
    return openEngine(await importRuntime(runtime), weights, options, signal);
  }

  return {
    id: source.id,
    get contextWindow() {
      return engine?.contextWindow ?? options.contextWindow ?? MOST_WINDOW;
    },
    hasPrice: true,
    seesImages: false,
    async prepare(signal) {
      if (!engine) await inTurn(signal, async () => {});
    },
    get callsInText() {
      return engine?.callsInText;
    },
    reply: (request, { signal: given, emit }) =>
      inTurn(given, (loaded, signal) => {
        const ask = async (sent: ModelRequest, stream: ModelStream): Promise<Reply> =>
          finish(speaker, await generate(loaded, sent, entriesOf(sent), stream));
        const stream: ModelStream = { signal, emit: (delta) => signal.aborted || emit(delta) };
        const thinks = (options.thinking ?? "off") !== "off";
        return loaded.callsInText ? askInText(ask, request, stream, { speaker, thinks }) : ask(request, stream);
      }),
    async close() {
      closing.abort(new Error("The model was closed."));
      await queue;
      await engine?.close();
    },
  };
}
