import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { stdout } from "./print.ts";

/** Lines of input, with the terminal's own editing and no cursor control. */
export class Lines {
  readonly unread: string[] = [];
  readonly #input = new EventEmitter();
  #ended = false;

  constructor(input: NodeJS.ReadableStream) {
    createInterface({ input, terminal: false, crlfDelay: Number.POSITIVE_INFINITY })
      .on("line", (line) => {
        this.unread.push(line);
        this.#input.emit("change");
      })
      .on("close", () => {
        this.#ended = true;
        this.#input.emit("change");
      });
  }

  /** Takes the next line after the first `skip`. Undefined at the end of input, or once the signal fires. */
  async take(signal: AbortSignal, skip = 0): Promise<string | undefined> {
    while (this.unread.length <= skip && !this.#ended && !signal.aborted)
      await once(this.#input, "change", { signal }).catch(() => {});
    return signal.aborted ? undefined : this.unread.splice(skip, 1)[0];
  }
}

/** Asks at the terminal. Only a yes counts. */
export async function confirm(question: string): Promise<boolean> {
  stdout().write(`${question} [y/N] `);
  const answer = await new Lines(process.stdin).take(new AbortController().signal);
  process.stdin.pause();
  if (answer === undefined) stdout().write("\n");
  return /^y(es)?$/i.test(answer?.trim() ?? "");
}
