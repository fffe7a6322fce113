// Reasoning and tool calls that a server has left in a reply's text.
import { type Call, type Part, textPart } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import type { Deltas } from "./draft.ts";
import { callAt, OPENERS } from "./printed-calls.ts";

const [THINK, END_THINK] = ["<think>", "</think>"];
const MARKS = [THINK, END_THINK, ...OPENERS];
/** How text ends when the tag after it is only spoken of: in the middle of a sentence, or with an opening quote. */
const MENTION = /([^\s.!?。！？] +|(^|\s)["'“‘(])$/;
const MENTION_CHARS = 8;
/** A model stuck in a loop can print a mark thousands of times, and each costs a scan of the whole. */
const MOST_FALSE_STARTS = 100;
/** Only the start of a line can make it a fence. */
const LINE_START_CHARS = 200;
const FENCE = /^\s*(?:[-*] |\d+\. )?(`{3,}(?!.*`)|~{3,})(.*)/;

/**
 * Text is shown as it comes, up to what may be a call; the rest waits until the reply has ended.
 *
 * Some templates put the opening tag in the prompt, so that only the closing one is in the reply. Nothing tells such
 * reasoning from an answer until that tag comes. `startsInThought` says to expect it, as the last reply had one.
 */
export class ContentReader {
  lackedOpeningTag = false;
  readonly #tools: readonly ToolSpec[];
  readonly #show: Deltas;
  #phase: "start" | "thinking" | "text" | "call" = "start";
  /** Whether a closing tag would turn the text so far into reasoning. */
  #mayBeThought = true;
  /** Whether that text is being shown as reasoning meanwhile. */
  #shownAsThought: boolean;
  #falseStarts = 0;
  /** All that has been read, and what has come but has not. */
  #read = "";
  #pending = "";
  #reasoning: string | undefined;
  #text = "";
  #calls: Call[] = [];

  constructor(tools: readonly ToolSpec[], show: Deltas, startsInThought = false) {
    this.#tools = tools;
    this.#show = show;
    this.#shownAsThought = startsInThought;
  }

  add(piece: string): void {
    this.#pending += piece;
    if (this.#phase === "start") this.#readStart();
    if (this.#phase === "thinking") this.#readThinking();
    if (this.#phase === "text") this.#readText(false);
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
    this.#readText(true, parts.some(({ type }) => type === "call") ? [] : this.#tools);
    this.#beginAnswer();
    if (this.#reasoning === undefined && this.#calls.length === 0) return [...parts];

    const lastText = parts.findLast(({ type }) => type === "text");
    const found: Part[] = [
      { type: "reasoning", text: this.#reasoning?.trim() ?? "" },
      { ...lastText, type: "text", text: this.#calls.length > 0 ? this.#text.trimEnd() : this.#text },
      ...this.#calls,
    ];
    return parts.flatMap((part) => (part === lastText ? found : part.type === "text" ? [] : part));
  }

  #readStart(): void {
    const start = this.#pending.replace(/^\s{1,64}/, "");
    const tag = [THINK, END_THINK].find((each) => start.startsWith(each));
    if (tag) {
      this.#beginAnswer();
      [this.#phase, this.#pending] = ["thinking", tag === THINK ? start.slice(tag.length) : start];
    } else if (!THINK.startsWith(start) && !END_THINK.startsWith(start)) this.#phase = "text";
  }

  #readThinking(): void {
    const { at, mark } = findMark(this.#pending, [END_THINK]);
    this.#think(this.#take(at));
    if (!mark) return;
    this.#take(mark.length);
    this.#phase = "text";
  }

  #readText(hasEnded: boolean, tools = this.#tools): void {
    for (;;) {
      const { at, mark } = findMark(this.#pending, this.#falseStarts > MOST_FALSE_STARTS ? [] : MARKS);
      this.#say(this.#take(hasEnded && !mark ? this.#pending.length : at));
      if (!mark) return;
      const isSpokenOf = mark === END_THINK && MENTION.test(this.#read.slice(-MENTION_CHARS));
      if (isSpokenOf || isQuoted(this.#text)) this.#passOver(mark);
      else if (mark === END_THINK && this.#mayBeThought) this.#closeThought();
      else if (!OPENERS.includes(mark) || this.#tools.length === 0) {
        // A later closing tag belongs to this opening one, or may be inside this call.
        this.#beginAnswer();
        this.#passOver(mark);
      } else if (hasEnded) this.#readCall(mark, tools);
      else break;
    }
    this.#phase = "call";
  }

  #readCall(mark: string, tools: readonly ToolSpec[]): void {
    const found = callAt(this.#pending, tools);
    if (found && tools.some(({ name }) => name === found.name)) {
      this.#calls.push({ type: "call", id: "", name: found.name, input: found.input });
      this.#take(found.whole.length);
      return;
    }
    // No call is looked for inside another tool's, but reasoning may have left that one unfinished.
    this.#passOver(found?.whole.split(END_THINK, 1)[0] ?? mark);
  }

  #passOver(text: string): void {
    this.#falseStarts++;
    this.#say(this.#take(text.length));
  }

  /** All so far turns out to be reasoning, and so do the calls that it tried out. */
  #closeThought(): void {
    // What was shown as text cannot be taken back, but it can be set apart.
    if (!this.#shownAsThought && this.#text) this.#show.text("\n\n");
    [this.#reasoning, this.#text, this.#calls] = [this.#read, "", []];
    this.#take(END_THINK.length);
    this.lackedOpeningTag = true;
    this.#beginAnswer();
  }

  /** From here on, text is the answer, and so is any that has come. */
  #beginAnswer(): void {
    if (this.#shownAsThought) this.#show.text(this.#text);
    [this.#mayBeThought, this.#shownAsThought] = [false, false];
  }

  #take(length: number): string {
    const taken = this.#pending.slice(0, length);
    this.#pending = this.#pending.slice(length);
    this.#read += taken;
    return taken;
  }

  #think(text: string): void {
    this.#reasoning = (this.#reasoning ?? "") + text;
    this.#show.reasoning(text);
  }

  #say(given: string): void {
    const text = this.#reasoning !== undefined && !this.#text ? given.trimStart() : given;
    this.#text += text;
    // The blank lines between calls are no part of the answer.
    if (this.#calls.length === 0 || text.trim()) this.#show[this.#shownAsThought ? "reasoning" : "text"](text);
  }
}

/** The text and the calls in a whole reply whose reasoning has been taken out. The calls have no ids yet. */
export function recoverCalls(printed: string, tools: readonly ToolSpec[]): { text: string; calls: Call[] } {
  const reader = new ContentReader(tools, { text() {}, reasoning() {}, call() {} });
  reader.addReasoning("");
  reader.add(printed);
  const parts = reader.end([textPart(printed)]);
  const text = parts.find((part) => part.type === "text")?.text ?? "";
  return { text, calls: parts.filter((part) => part.type === "call") };
}

/** Where the first mark starts, or what may turn out to be one when more has come; else the end of the text. */
function findMark(text: string, marks: readonly string[]): { at: number; mark?: string } {
  for (const { index: at } of text.matchAll(/[<[]/g)) {
    const mark = marks.find((each) => text.startsWith(each, at));
    if (mark || marks.some((each) => each.startsWith(text.slice(at)))) return { at, mark };
  }
  return { at: text.length };
}

/** Whether what follows this Markdown is in a code fence, a code span or a quotation. */
function isQuoted(before: string): boolean {
  const lines = before.split("\n");
  const last = lines.pop() ?? "";
  let fence = "";
  for (const line of lines) {
    const [, mark = "", after = ""] = FENCE.exec(line.slice(0, LINE_START_CHARS)) ?? [];
    if (!fence) fence = mark;
    else if (mark.startsWith(fence) && !after.trim()) fence = "";
  }
  const span = (last.match(/`+/g) ?? [""]).reduce((open, ticks) => (open === ticks ? "" : open || ticks));
  return fence !== "" || span !== "" || /^\s*(>|~~~)/.test(last);
}
