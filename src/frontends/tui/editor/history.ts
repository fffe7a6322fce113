import type { PromptHistory } from "./prompt-history.ts";
import { holdsKey } from "./secrets.ts";

const KEPT = 1000;
/** A longer prompt is not stored, and can be recalled only until the next one. */
const LONGEST_STORED = 20_000;

/** Earlier prompts, and the place that Up and Down have reached in them. */
export class History {
  readonly #store: PromptHistory;
  #loaded: string[] | undefined;
  #stepsBack = 0;
  #unsent = "";

  constructor(store: PromptHistory) {
    this.#store = store;
  }

  /** Oldest first. The file is read when it is first needed. */
  get #entries(): string[] {
    this.#loaded ??= this.#store.read(KEPT);
    return this.#loaded;
  }

  add(text: string): void {
    const repeated = this.#entries.at(-1) === text;
    this.keep(text);
    if (!repeated && text.length <= LONGEST_STORED && !holdsKey(text)) this.#store.append(text);
  }

  /** For this run only: a draft that was cleared, and never sent. */
  keep(text: string): void {
    const entries = this.#entries;
    const last = entries.at(-1) ?? "";
    if (last === text || last.length > LONGEST_STORED) entries.pop();
    if (entries.push(text) > KEPT) entries.shift();
    this.#stepsBack = 0;
  }

  /** The prompt before or after the one shown. Past the newest is what was being typed. */
  step(by: -1 | 1, shown: string): string | undefined {
    const stepsBack = this.#stepsBack - by;
    if (stepsBack < 0 || stepsBack > this.#entries.length) return undefined;
    if (this.#stepsBack === 0) this.#unsent = shown;
    this.#stepsBack = stepsBack;
    return stepsBack === 0 ? this.#unsent : this.#entries.at(-stepsBack);
  }

  newestFirst(): string[] {
    return [...new Set(this.#entries.toReversed())];
  }
}
