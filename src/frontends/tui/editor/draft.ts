import { getGraphemeSegmenter } from "@earendil-works/pi-tui/dist/utils.js";
import { escapeControls } from "../../../util/escape.ts";
import { plural } from "../../../util/words.ts";
import type { Input } from "../screen/keyboard.ts";

/** A longer paste is shown as a label, so that the draft stays quick to draw and easy to read. */
const PASTE_SHOWN = { lines: 10, chars: 1000 };
const LONGEST_EDITABLE = 20_000;
const LABEL = /\[Paste \d+: [\w ,]+\]/g;
const UNDO_STEPS = 100;
/** No word or grapheme that a key moves over is longer than this. */
const REACH = 200;

/** Text being typed, with a caret and readline's keys. */
export class Draft {
  text = "";
  caret = 0;
  readonly #pastes = new Map<string, string>();
  #killed = "";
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

  replace(from: number, to: number, text: string): void {
    // Letters typed in a row are undone together.
    if (from !== to || !/^\S$/u.test(text) || this.#earlier.length === 0)
      this.#earlier = [...this.#earlier.slice(-UNDO_STEPS), { text: this.text, caret: this.caret }];
    this.text = this.text.slice(0, from) + text + this.text.slice(to);
    this.caret = from + text.length;
  }

  insert(text: string): void {
    this.replace(this.caret, this.caret, text);
  }

  /** False if the input is not for editing. */
  handle(input: Input): boolean {
    if (input.type === "key") return this.#press(input.name);
    const { text } = input;
    const long = text.length > PASTE_SHOWN.chars || lineCount(text) > PASTE_SHOWN.lines;
    this.insert(long ? this.#labelFor(text) : escapeControls(text));
    return true;
  }

  #press(key: string): boolean {
    const target = this.#moveFor(key);
    const edge = this.#deletionFor(key);
    if (target !== undefined) this.caret = target;
    else if (edge !== undefined) this.#deleteTo(edge, !["backspace", "delete", "ctrl+d"].includes(key));
    else if (key === "ctrl+y") this.insert(this.#killed);
    else if (key === "ctrl+-") Object.assign(this, this.#earlier.pop());
    else if (key === "ctrl+t") this.#transpose();
    else return false;
    return true;
  }

  #moveFor(key: string): number | undefined {
    switch (key) {
      case "left":
      case "ctrl+b":
        return this.#previous();
      case "right":
      case "ctrl+f":
        return this.#next();
      case "alt+b":
      case "alt+left":
      case "ctrl+left":
        return this.#back(/[\p{L}\p{N}\p{M}]*[^\p{L}\p{N}\p{M}]*$/u);
      case "alt+f":
      case "alt+right":
      case "ctrl+right":
        return this.#forward(/^[^\p{L}\p{N}\p{M}]*[\p{L}\p{N}\p{M}]*/u);
      case "home":
      case "ctrl+a":
        return this.text.slice(0, this.caret).lastIndexOf("\n") + 1;
      case "end":
      case "ctrl+e":
        return `${this.text}\n`.indexOf("\n", this.caret);
      default:
        return undefined;
    }
  }

  #deletionFor(key: string): number | undefined {
    switch (key) {
      case "backspace":
        return this.#previous();
      case "delete":
      case "ctrl+d":
        return this.#next();
      case "ctrl+w":
        return Math.min(this.#back(/\S*\s*$/), this.#previous());
      case "alt+backspace":
        return Math.min(this.#moveFor("alt+b") ?? 0, this.#previous());
      case "alt+d":
        return this.#moveFor("alt+f");
      case "ctrl+u":
        return Math.min(this.#moveFor("home") ?? 0, this.#previous());
      case "ctrl+k":
        return Math.max(this.#moveFor("end") ?? 0, this.#next());
      default:
        return undefined;
    }
  }

  #deleteTo(edge: number, keep: boolean): void {
    const [from, to] = [Math.min(edge, this.caret), Math.max(edge, this.caret)];
    if (from === to) return;
    if (keep) this.#killed = this.text.slice(from, to);
    this.replace(from, to, "");
  }

  #transpose(): void {
    if (this.caret === this.text.length) this.caret = this.#previous();
    const [from, to] = [this.#previous(), this.#next()];
    this.replace(from, to, this.text.slice(this.caret, to) + this.text.slice(from, this.caret));
  }

  /** The caret steps over a whole grapheme, or a whole label. */
  #previous(): number {
    const before = this.#before();
    const label = [...this.#pastes.keys()].find((known) => before.endsWith(known));
    return this.caret - (label ?? graphemeAt(before, before.length - 1)).length;
  }

  #next(): number {
    const after = this.#after();
    const label = [...this.#pastes.keys()].find((known) => after.startsWith(known));
    return this.caret + (label ?? graphemeAt(after, 0)).length;
  }

  #back(pattern: RegExp): number {
    return this.caret - (pattern.exec(this.#before())?.[0].length ?? 0);
  }

  #forward(pattern: RegExp): number {
    return this.caret + (pattern.exec(this.#after())?.[0].length ?? 0);
  }

  #before(): string {
    return this.text.slice(Math.max(0, this.caret - REACH), this.caret);
  }

  #after(): string {
    return this.text.slice(this.caret, this.caret + REACH);
  }

  #labelFor(text: string): string {
    const lines = lineCount(text.trimEnd());
    const size = lines > 1 ? plural(lines, "line") : plural(text.length, "character");
    const label = `[Paste ${this.#pastes.size + 1}: ${size}]`;
    this.#pastes.set(label, text);
    return label;
  }
}

function graphemeAt(text: string, index: number): string {
  return getGraphemeSegmenter().segment(text).containing(index)?.segment ?? "";
}

function lineCount(text: string): number {
  let count = 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
