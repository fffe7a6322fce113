import type { Worker } from "node:worker_threads";
import { optimiseEarly } from "../../../host/platform.ts";
import type { TimeSlicer } from "../disk.ts";

/** For fewer, a second thread costs more memory than it saves time. */
export const MANY_ITEMS = 5000;
const CHUNK_ITEMS = 500;
/** Enough that the worker has the next one at hand while this thread is busy. */
const CHUNKS_LENT = 4;
const WORKER = `
  const { parentPort } = process.getBuiltinModule("node:worker_threads");
  const jobs = {};
  parentPort.on("message", ([job, input]) => parentPort.postMessage((jobs[job] ??= (0, eval)("(" + job + ")"))(input)));`;

export interface Task<Item, Input, Output> {
  inputOf(chunk: readonly Item[]): Input;
  /** It travels as text, so it may use nothing from outside itself but globals. It may be run twice on one input. */
  job(input: Input): Output;
  take(chunk: readonly Item[], output: Output): void;
}

export function* chunksOf<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let at = 0; at < items.length; at += CHUNK_ITEMS) yield items.slice(at, at + CHUNK_ITEMS);
}

/** Shares work on many files with a second thread. It never waits for that one, so a slow or dead one does no harm. */
export class Threads {
  #worker: Worker | undefined;
  /** Who takes each of the answers to come. */
  readonly #askers: ((output: unknown) => void)[] = [];

  async share<Item, Input, Output>(
    chunks: Iterable<Item[]> | AsyncIterable<Item[]>,
    { inputOf, job, take }: Task<Item, Input, Output>,
    slicer: TimeSlicer,
  ): Promise<void> {
    const lent = new Map<Item[], Output | undefined>();
    function finish(chunk: Item[]): void {
      take(chunk, lent.get(chunk) ?? job(inputOf(chunk)));
      lent.delete(chunk);
    }
    let count = 0;
    for await (const chunk of chunks) {
      count += chunk.length;
      if (count >= MANY_ITEMS) this.#worker ??= await this.#start();
      for (const [done, output] of lent) if (output) finish(done);
      if (this.#worker && lent.size < CHUNKS_LENT) {
        lent.set(chunk, undefined);
        this.#askers.push((output) => lent.has(chunk) && lent.set(chunk, output as Output));
        this.#worker.postMessage([String(job), inputOf(chunk)]);
      } else finish(chunk);
      if (this.#worker || slicer.due) await slicer.rest();
    }
    for (const chunk of [...lent.keys()].reverse()) {
      finish(chunk);
      await slicer.rest();
    }
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  async #start(): Promise<Worker> {
    optimiseEarly();
    const { Worker } = await import("node:worker_threads");
    const worker = new Worker(WORKER, { eval: true, execArgv: [], env: {} });
    worker.on("message", (output: unknown) => this.#askers.shift()?.(output)).on("error", () => {});
    worker.unref();
    return worker;
  }
}
