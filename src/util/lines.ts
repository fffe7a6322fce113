import { createInterface } from "node:readline";

/** Lines of input, with the terminal's own editing and no cursor control. */
export class Lines {
  readonly #unread: string[] = [];
  #wake: (() => void) | undefined;
  #ended = false;

  constructor(input: NodeJS.ReadableStream) {
    createInterface({ input, terminal: false, crlfDelay: Number.POSITIVE_INFINITY })
      .on("line", (line) => {
        this.#unread.push(line);
        this.#wake?.();
      })
      .on("close", () => {
        this.#ended = true;
        this.#wake?.();
      });
  }

  /** How many lines have come and not been taken. */
  get waiting(): number {
    return this.#unread.length;
  }

  /** Takes the next line after the first `skip`. Undefined at the end of input, or once the signal fires. */
  async take(signal: AbortSignal, skip = 0): Promise<string | undefined> {
    const wake = (): void => this.#wake?.();
    signal.addEventListener("abort", wake);
    while (this.#unread.length <= skip && !this.#ended && !signal.aborted) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    signal.removeEventListener("abort", wake);
    return signal.aborted ? undefined : this.#unread.splice(skip, 1)[0];
  }

  putBack(line: string, skip: number): void {
    this.#unread.splice(skip, 0, line);
  }
}
