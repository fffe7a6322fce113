import { getGraphemeSegmenter } from "@earendil-works/pi-tui/dist/utils.js";
import { escapeControls } from "../../../util/escape.ts";
import { plural } from "../../../util/words.ts";
import type { Input } from "../screen/keyboard.ts";

/** A longer paste is shown as a label, so that the draft stays quick to draw and easy to read. */
const PASTE_SHOWN = { lines: 10, chars: 1000 };
const LONGEST_EDITABLE = 20_000;
const LABEL = /\[(?:Paste|Image) \d+: [\w ,.]+\]/g;
const UNDO_STEPS = 100;
/** No word or grapheme that a key moves over is longer than this. */
const REACH = 200;

/** How far a key reaches, given the text on each side of the caret. Backwards is negative. */
type Motion = (before: string, after: string) => number;

function back(pattern: RegExp): Motion {
  return (before) => -(pattern.exec(before.slice(-REACH))?.[0].length ?? 0);
}

function forward(pattern: RegExp): Motion {
  return (_, after) => pattern.exec(after)?.[0].length ?? 0;
}

// The caret steps over a whole label, or a whole grapheme.
const labelLeft = back(new RegExp(`${LABEL.source}$`));
const labelRight = forward(new RegExp(`^${LABEL.source}`));
const left: Motion = (before, after) => labelLeft(before, after) || -graphemeLength(before.slice(-REACH), "last");
const right: Motion = (before, after) => labelRight(before, after) || graphemeLength(after.slice(0, REACH), "first");
const wordLeft = back(/[\p{L}\p{N}\p{M}]*[^\p{L}\p{N}\p{M}]*$/u);
const wordRight = forward(/^[^\p{L}\p{N}\p{M}]*[\p{L}\p{N}\p{M}]*/u);
const lineStart: Motion = (before) => before.lastIndexOf("\n") + 1 - before.length;
const lineEnd = forward(/^[^\n]*/);

/** A cut keeps what it deletes, for Ctrl+Y. */
const BINDINGS: readonly [action: "move" | "delete" | "cut", motion: Motion, ...keys: string[]][] = [
  ["move", left, "left", "ctrl+b"],
  ["move", right, "right", "ctrl+f"],
  ["move", wordLeft, "alt+b", "alt+left", "ctrl+left"],
  ["move", wordRight, "alt+f", "alt+right", "ctrl+right"],
  ["move", lineStart, "home", "ctrl+a"],
  ["move", lineEnd, "end", "ctrl+e"],
  ["delete", left, "backspace"],
  ["delete", right, "delete", "ctrl+d"],
  ["cut", (...sides) => Math.min(back(/\S*\s*$/)(...sides), left(...sides)), "ctrl+w"],
  ["cut", (...sides) => Math.min(wordLeft(...sides), left(...sides)), "alt+backspace"],
  ["cut", wordRight, "alt+d"],
  ["cut", (...sides) => lineStart(...sides) || left(...sides), "ctrl+u"],
  ["cut", (...sides) => lineEnd(...sides) || right(...sides), "ctrl+k"],
];

/** Text being typed, with a caret and readline's keys. */
export class Draft {
  text = "";
  caret = 0;
  readonly #pastes = new Map<string, string>();
  #cut = "";
  #earlier: { text: string; caret: number }[] = [];

  /** The text with each paste in place of its label. */
  get value(): string {
    return this.text.replace(LABEL, (label) => this.#pastes.get(label) ?? label);
  }

  set value(text: string) {
    this.#pastes.clear();
    this.#earlier = [];
    this.text = text.length > LONGEST_EDITABLE ? this.#labelFor(text) : escapeControls(text);
    this.caret = this.text.length;
  }

  get before(): string {
    return this.text.slice(0, this.caret);
  }

  /** Puts text at the caret, in place of what lies within `reach` of it. */
  insert(text: string, reach = 0): void {
    const [from, to] = [this.caret + Math.min(0, reach), this.caret + Math.max(0, reach)];
    // Letters typed in a row are undone together.
    if (reach !== 0 || !/^\S$/u.test(text) || this.#earlier.length === 0)
      this.#earlier = [...this.#earlier.slice(-UNDO_STEPS), { text: this.text, caret: this.caret }];
    this.text = this.text.slice(0, from) + text + this.text.slice(to);
    this.caret = from + text.length;
  }

  handle(input: Input): void {
    if (input.type !== "key") {
      const { text } = input;
      const isLong = text.length > PASTE_SHOWN.chars || text.split("\n").length > PASTE_SHOWN.lines;
      this.insert(isLong ? this.#labelFor(text) : escapeControls(text));
    } else if (input.name === "ctrl+y") this.insert(this.#cut);
    else if (input.name === "ctrl+-") Object.assign(this, this.#earlier.pop());
    else this.#press(input.name);
  }

  #press(key: string): void {
    const [action, motion] = BINDINGS.find(([, , ...keys]) => keys.includes(key)) ?? [];
    const reach = motion?.(this.before, this.text.slice(this.caret));
    if (!reach) return;
    if (action === "cut") this.#cut = this.text.substring(this.caret, this.caret + reach);
    if (action === "move") this.caret += reach;
    else this.insert("", reach);
  }

  #labelFor(text: string): string {
    const lines = text.trimEnd().split("\n").length;
    const size = lines > 1 ? plural(lines, "line") : plural(text.length, "character");
    const label = `[Paste ${this.#pastes.size + 1}: ${size}]`;
    this.#pastes.set(label, text);
    return label;
  }
}

function graphemeLength(text: string, which: "first" | "last"): number {
  const graphemes = getGraphemeSegmenter().segment(text);
  return graphemes.containing(which === "first" ? 0 : text.length - 1)?.segment.length ?? 0;
}
