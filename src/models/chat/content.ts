import type { Part } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import type { Deltas } from "../protocol/draft.ts";
import { Quoting } from "./quoting.ts";
import { OPENERS, recoverCalls } from "./text-calls.ts";

const [THINK, END_THINK] = ["<think>", "</think>"];
const CLOSING_LINE = /^<\/think>$/m;

/**
 * Reads a reply's `content`, in which a local server may have left `<think>` tags and tool calls unparsed.
 * Text is shown as it comes, up to what may be a call; the rest waits until the reply has ended.
 */
export class ContentReader {
  readonly #tools: readonly ToolSpec[];
  readonly #show: Deltas;
  readonly #quoting = new Quoting();
  #phase: "start" | "thinking" | "thought" | "text" | "call" = "start";
  #reasoning = "";
  #shown = "";
  #pending = "";

  constructor(tools: readonly ToolSpec[], show: Deltas) {
    this.#tools = tools;
    this.#show = show;
  }

  add(piece: string): void {
    if (!piece) return;
    this.#pending += piece;
    if (this.#phase === "start") this.#readStart();
    if (this.#phase === "thinking") this.#readThinking();
    if (this.#phase === "thought") this.#skipGap();
    if (this.#phase === "text") this.#readText();
    if (this.#phase === "call") this.#show.call("", this.#pending.length);
  }

  end({ hasCalls, hasReasoning }: { hasCalls: boolean; hasReasoning: boolean }): Part[] {
    if (this.#phase === "thinking") this.#think(this.#take(this.#pending.length));
    const mayCall = this.#phase === "call" && !hasCalls;
    const recover = (printed: string): ReturnType<typeof recoverCalls> =>
      mayCall ? recoverCalls(printed, this.#tools) : { text: printed, calls: [] };
    let { text, calls } = recover(this.#pending);
    this.#show.text(text);
    let [reasoning, answer] = [this.#reasoning, this.#shown + text];
    if (!reasoning && !hasReasoning && onlyClosesThinking(answer) && CLOSING_LINE.test(this.#shown + this.#pending)) {
      const whole = this.#shown + this.#pending;
      const close = whole.search(CLOSING_LINE);
      ({ text, calls } = recover(whole.slice(close + END_THINK.length)));
      [reasoning, answer] = [whole.slice(0, close), text.trimStart()];
    }
    if (calls.length > 0) answer = answer.trimEnd();
    return [{ type: "reasoning", text: reasoning.trim() }, { type: "text", text: answer }, ...calls];
  }

  #readStart(): void {
    const start = this.#pending.replace(/^\s{1,64}/, "");
    if (start.startsWith(THINK)) [this.#phase, this.#pending] = ["thinking", start.slice(THINK.length)];
    else if (!THINK.startsWith(start)) this.#phase = "text";
  }

  #readThinking(): void {
    const { at, whole } = findMark(this.#pending, [END_THINK]);
    this.#think(this.#take(at));
    if (whole) [this.#phase, this.#pending] = ["thought", this.#pending.slice(END_THINK.length)];
  }

  #skipGap(): void {
    this.#pending = this.#pending.trimStart();
    if (this.#pending) this.#phase = "text";
  }

  #readText(): void {
    while (this.#phase === "text") {
      const { at, whole } = findMark(this.#pending, this.#tools.length > 0 ? OPENERS : []);
      this.#say(this.#take(at));
      if (!whole) return;
      if (this.#quoting.quoted) this.#say(this.#take(1));
      else this.#phase = "call";
    }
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
    this.#shown += text;
    this.#quoting.read(text);
    this.#show.text(text);
  }
}

/** Some templates put the opening tag in the prompt, so that only the closing one is in the reply. */
function onlyClosesThinking(text: string): boolean {
  const close = text.search(CLOSING_LINE);
  return close >= 0 && !text.includes(THINK) && !new Quoting().read(text.slice(0, close)).quoted;
}

/** Where the first mark starts, or what may turn out to be one when more has come; else the end of the text. */
function findMark(text: string, marks: readonly string[]): { at: number; whole: boolean } {
  for (const { index: at } of text.matchAll(/[<[]/g)) {
    if (marks.some((mark) => text.startsWith(mark, at))) return { at, whole: true };
    if (marks.some((mark) => mark.startsWith(text.slice(at)))) return { at, whole: false };
  }
  return { at: text.length, whole: false };
}
