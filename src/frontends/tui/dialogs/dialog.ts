import type { Frame } from "../screen/frame.ts";
import type { Input } from "../screen/keyboard.ts";

/** Something that waits for the user's answer. */
export interface Dialog {
  /** False if the input is for the draft. */
  handle(input: Input): boolean;
  /** With a caret, the dialog takes the prompt's place. Without, the prompt stays live beneath it. */
  view(width: number, height: number): Pick<Frame, "rows"> & Partial<Frame>;
}

/** Closes a dialog. Undefined means that the user backed out. */
export type Answer<T> = (value: T | undefined) => void;

/** Shows one dialog at a time, in the order that they were opened. */
export class Dialogs {
  #open: Dialog[] = [];
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get current(): Dialog | undefined {
    return this.#open[0];
  }

  show<T>(create: (answer: Answer<T>) => Dialog, signal?: AbortSignal): Promise<T | undefined> {
    if (signal?.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const withdraw = (): void => answer(undefined);
      const answer: Answer<T> = (value) => {
        signal?.removeEventListener("abort", withdraw);
        this.#open = this.#open.filter((other) => other !== dialog);
        this.#changed();
        resolve(value);
      };
      const dialog = create(answer);
      signal?.addEventListener("abort", withdraw);
      this.#open.push(dialog);
      this.#changed();
    });
  }
}

export function keyOf(input: Input): string {
  return input.type === "key" ? input.name : "";
}

export function backsOut(input: Input): boolean {
  return keyOf(input) === "escape" || keyOf(input) === "ctrl+c";
}
