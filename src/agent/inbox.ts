import { type UserMessage, userMessage } from "../core/message.ts";

/** Something that needs the agent to itself: a turn, an undo or a compaction. */
export type Errand = (signal: AbortSignal) => Promise<void>;

type Item = { prompt: Errand; signal: AbortSignal };

/** What the user loop reads: errands in the order asked for, and messages typed while a turn runs. */
export class Inbox implements AsyncIterable<Item> {
  readonly #waiting: Item[] = [];
  readonly #unfinished = new Set<AbortController>();
  #typed: { message: UserMessage; settle(delivered: boolean): void }[] = [];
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
      const prompt: Errand = (own) => work(own).finally(finish).then(resolve, reject);
      this.#waiting.push({ prompt, signal: controller.signal });
      this.#wake?.();
    });
  }

  steer(text: string): Promise<boolean> {
    if (this.#unfinished.size === 0) return Promise.resolve(false);
    return new Promise((settle) => this.#typed.push({ message: userMessage("person", text), settle }));
  }

  takeSteering(): UserMessage[] {
    return this.#typed.splice(0).map(({ message, settle }) => {
      settle(true);
      return message;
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
