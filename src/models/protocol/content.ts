import type { Part } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import type { Deltas } from "./draft.ts";
import { OPENERS, Quoting, recoverCalls } from "./text-calls.ts";

const [THINK, END_THINK] = ["<think>", "</think>"];
const MARKS = [THINK, END_THINK, ...OPENERS];
/** How text ends when the tag after it is only spoken of: in the middle of a sentence, or with an opening quote. */
const MENTION = /([^\s.!?。！？] +|(^|\s)["'“‘(])$/;
const MENTION_CHARS = 8;

/**
 * Reads a reply's text, in which a server may have left `<think>` tags and tool calls unparsed. Text is shown as it
 * comes, up to what may be a call; the rest waits until the reply has ended.
 *
 * Some templates put the opening tag in the prompt, so that only the closing one is in the reply. Nothing tells such
 * reasoning from an answer until that tag comes. `startsInThought` says to expect it, as the last reply had one.
 */
export class ContentReader {
  lackedOpeningTag = false;
  readonly #tools: readonly ToolSpec[];
  readonly #show: Deltas;
  #quoting = new Quoting();
  #phase: "start" | "thinking" | "thought" | "text" | "call" = "start";
  /** Whether a closing tag would turn the text so far into reasoning. */
  #mayBeThought = true;
  /** Whether that text is being shown as reasoning meanwhile. */
  #shownAsThought: boolean;
  #given = "";
  #reasoning = "";
  #text = "";
  #textEnd = "";
  #pending = "";

  constructor(tools: readonly ToolSpec[], show: Deltas, startsInThought = false) {
    this.#tools = tools;
    this.#show = show;
    this.#shownAsThought = startsInThought;
  }

  add(piece: string): void {
    this.#given += piece;
    this.#pending += piece;
    if (this.#phase === "start") this.#readStart();
    if (this.#phase === "thinking") this.#readThinking();
    if (this.#phase === "thought") this.#skipGap();
    if (this.#phase === "text") this.#readText();
    if (this.#phase === "call") this.#show.call("", this.#pending.length);
  }

  /** Reasoning that the server has set apart itself, so the text holds none. */
  addReasoning(piece: string): void {
    this.#beginAnswer();
    this.#show.reasoning(piece);
  }

  /** The reply's parts, with the reasoning and calls that were in its text as parts of their own. */
  end(parts: readonly Part[]): Part[] {
    if (this.#phase === "thinking") this.#think(this.#take(this.#pending.length));
    const mayCall = this.#phase === "call" && !parts.some(({ type }) => type === "call");
    const recover = (): ReturnType<typeof recoverCalls> =>
      mayCall ? recoverCalls(this.#pending, this.#tools) : { text: this.#pending, calls: [] };
    let { text, calls } = recover();
    // Reasoning may try out a call. A tag inside a call, as in a file that it writes, closes nothing.
    if (this.#mayBeThought && closeIn(this.#text + text) >= 0) {
      const close = closeIn(this.#text + this.#pending) - this.#text.length;
      if (close >= 0) this.#closeAfter(close);
      ({ text, calls } = recover());
    }
    this.#beginAnswer();
    this.#show.text(text);
    const answer = this.#text + text;
    if (answer === this.#given) return [...parts];

    const lastText = parts.findLast(({ type }) => type === "text");
    const found: Part[] = [
      { type: "reasoning", text: this.#reasoning.trim() },
      { ...lastText, type: "text", text: calls.length > 0 ? answer.trimEnd() : answer },
      ...calls,
    ];
    return parts.flatMap((part) => (part === lastText ? found : part.type === "text" ? [] : part));
  }

  #readStart(): void {
    const start = this.#pending.replace(/^\s{1,64}/, "");
    const tag = [THINK, END_THINK].find((each) => start.startsWith(each));
    if (tag) {
      this.#beginAnswer();
      [this.#phase, this.#pending] = [tag === THINK ? "thinking" : "thought", start.slice(tag.length)];
    } else if (!THINK.startsWith(start) && !END_THINK.startsWith(start)) this.#phase = "text";
  }

  #readThinking(): void {
    const { at, mark } = findMark(this.#pending, [END_THINK]);
    this.#think(this.#take(at));
    if (mark) [this.#phase, this.#pending] = ["thought", this.#pending.slice(END_THINK.length)];
  }

  #skipGap(): void {
    this.#pending = this.#pending.trimStart();
    if (this.#pending) this.#phase = "text";
  }

  #readText(): void {
    while (this.#phase === "text") {
      const { at, mark } = findMark(this.#pending, MARKS);
      this.#say(this.#take(at));
      if (!mark) return;
      if (this.#quoting.quoted) this.#say(this.#take(1));
      else if (OPENERS.includes(mark) && this.#tools.length > 0) this.#phase = "call";
      else if (mark === END_THINK && this.#mayBeThought && !MENTION.test(this.#textEnd)) this.#closeAfter(0);
      else {
        // A later closing tag belongs to this opening one, or may be inside this call.
        if (mark !== END_THINK) this.#beginAnswer();
        this.#say(this.#take(1));
      }
    }
  }

  /** The text so far, and this much of what is pending, turn out to be reasoning. */
  #closeAfter(length: number): void {
    this.#reasoning = this.#text;
    this.#think(this.#take(length));
    // What was shown as text cannot be taken back, but it can be set apart.
    if (!this.#shownAsThought && this.#text) this.#show.text("\n\n");
    [this.#text, this.#textEnd, this.#quoting] = ["", "", new Quoting()];
    [this.#phase, this.#pending] = ["thought", this.#pending.slice(END_THINK.length)];
    this.lackedOpeningTag = true;
    this.#beginAnswer();
    this.#skipGap();
  }

  /** From here on, text is the answer, and so is any that has come. */
  #beginAnswer(): void {
    if (this.#shownAsThought) this.#show.text(this.#text);
    [this.#mayBeThought, this.#shownAsThought] = [false, false];
  }

  #take(length: number): string {
    const taken = this.#pending.slice(0, length);
    this.#pending = this.#pending.slice(length);
    return taken;
  }

  #think(text: string): void {
    this.#reasoning += text;
    this.#show.reasoning(text);
  }

  #say(text: string): void {
    this.#text += text;
    this.#textEnd = (this.#textEnd + text).slice(-MENTION_CHARS);
    this.#quoting.read(text);
    this.#show[this.#shownAsThought ? "reasoning" : "text"](text);
  }
}

/** Where a whole text has its first closing tag that is neither quoted nor spoken of, or -1. */
function closeIn(text: string): number {
  const quoting = new Quoting();
  let read = 0;
  for (const { index } of text.matchAll(/<\/think>/g)) {
    const { quoted } = quoting.read(text.slice(read, index));
    if (!quoted && !MENTION.test(text.slice(Math.max(0, index - MENTION_CHARS), index))) return index;
    read = index;
  }
  return -1;
}

/** Where the first mark starts, or what may turn out to be one when more has come; else the end of the text. */
function findMark(text: string, marks: readonly string[]): { at: number; mark?: string } {
  for (const { index: at } of text.matchAll(/[<[]/g)) {
    const mark = marks.find((each) => text.startsWith(each, at));
    if (mark || marks.some((each) => each.startsWith(text.slice(at)))) return { at, mark };
  }
  return { at: text.length };
}
