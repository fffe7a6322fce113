import type { UserMessage } from "../kernel/message.ts";

/** Something that needs the agent to itself: a turn, an undo or a compaction. */
export type Errand = (signal: AbortSignal) => Promise<void>;

type Item = { prompt: Errand; signal: AbortSignal };
/** It has no message yet while its files are being read. */
type Typed = { message?: UserMessage; settle(delivered: boolean): void };

/** What the user loop reads: errands in the order asked for, and messages typed while a turn runs. */
export class Inbox implements AsyncIterable<Item> {
  readonly #waiting: Item[] = [];
  readonly #unfinished = new Set<AbortController>();
  #typed: Typed[] = [];
  #wake: (() => void) | undefined;
  #closed = false;

  /** Runs `work` after everything queued before it. Its signal also fires when the inbox closes. */
  queue<T>(work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#closed) throw new Error("This agent is closed.");
    const controller = new AbortController();
    const abort = (): void => controller.abort(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    this.#unfinished.add(controller);
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        signal?.removeEventListener("abort", abort);
        this.#unfinished.delete(controller);
        for (const { settle } of this.#typed.splice(0)) settle(false);
      };
      // What `work` throws goes to its caller, even if it throws at once: it must not end the user loop.
      const prompt: Errand = (own) => (async () => work(own))().finally(finish).then(resolve, reject);
      this.#waiting.push({ prompt, signal: controller.signal });
      this.#wake?.();
    });
  }

  /** A message that has to be prepared takes its place in line at once, so it can reach no later turn. */
  steer(message: UserMessage | ((signal: AbortSignal) => Promise<UserMessage>)): Promise<boolean> {
    const [running] = this.#unfinished;
    if (!running) return Promise.resolve(false);
    return new Promise((settle) => {
      const typed: Typed = { settle };
      this.#typed.push(typed);
      if (typeof message !== "function") typed.message = message;
      else
        message(running.signal).then(
          (ready) => Object.assign(typed, { message: ready }),
          () => settle(false),
        );
    });
  }

  takeSteering(): UserMessage[] {
    const unready = this.#typed.findIndex(({ message }) => !message);
    return this.#typed.splice(0, unready < 0 ? this.#typed.length : unready).flatMap(({ message, settle }) => {
      settle(true);
      return message ?? [];
    });
  }

  close(): void {
    this.#closed = true;
    for (const controller of this.#unfinished) controller.abort();
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Item> {
    while (true) {
      const item = this.#waiting.shift();
      if (item) yield item;
      else if (this.#closed) return;
      else
        await new Promise<void>((wake) => {
          this.#wake = wake;
        });
    }
  }
}
