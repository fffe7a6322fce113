import type { LendTerminal } from "../../../host/shell.ts";
import type { AgentEvent } from "../../../kernel/event.ts";
import type { Display, Result } from "../../../kernel/message.ts";
import { hideKeys } from "../../../util/key-shapes.ts";
import { describeCheck, describeEvent, Steps } from "../../describe.ts";
import { clip, paragraph, shown } from "../screen/layout.ts";
import type { Screen } from "../screen/screen.ts";
import { bold, dim, italic, PROMPT_MARK, paint, plain, red, yellow } from "../screen/style.ts";
import { callHeading, commandLines, indented, type RunningCall, runningRows, viewResult } from "./calls.ts";
import type { MarkdownStream } from "./markdown.ts";
import { appendOutput, firstRows, outputEnd, outputLines } from "./output.ts";
import { receipt } from "./receipt.ts";

/** Ctrl+O reaches this many outputs back. */
const OUTPUTS_KEPT = 20;
/** A row that is finished sooner than this is drawn only once, whole. */
const TAIL_AFTER_MS = 100;
const THOUGHT_ROWS = 3;
const PROMPT_ECHOED = 20_000;
const USER_COMMAND_ROWS = 40;

/** Turns events into finished rows, which go to the screen once, and the few rows that are still changing. */
export class Transcript {
  /** A question has shown this, so the call's result need not. */
  asked: Display | undefined;
  steps = new Steps();
  readonly #screen: Screen;
  readonly #running = new Map<string, RunningCall>();
  #markdown: (() => MarkdownStream) | undefined;
  #reply: MarkdownStream | undefined;
  #wroteAt = 0;
  #thought = "";
  #afterShortCall = false;
  #outputs: (() => string[])[] = [];
  #outputsBack = 0;
  /** The user's own command is running. It needs no receipt. */
  #userCommand = false;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  /** Must have finished before a reply is shown. */
  async loadMarkdown(): Promise<void> {
    const { MarkdownStream } = await import("./markdown.ts");
    this.#markdown = () => new MarkdownStream();
  }

  /** Rows that belong together, after a blank one. */
  block(rows: readonly string[]): void {
    this.#afterShortCall = false;
    if (rows.length > 0) this.#screen.print(["", ...rows]);
  }

  prompt(text: string): void {
    const start = text.length > PROMPT_ECHOED ? `${text.slice(0, PROMPT_ECHOED)}…` : text;
    this.block(paragraph(hideKeys(start), this.#screen.width, bold, PROMPT_MARK));
  }

  reply(text: string): void {
    this.#say(text);
    this.#endReply();
  }

  note(text: string, level: "info" | "warning" | "error" = "info"): void {
    const style = { info: dim, warning: plain, error: red }[level];
    const mark = { info: "  ", warning: yellow("! "), error: red("✗ ") }[level];
    // An address is left for the terminal to wrap, so that it can be clicked or copied whole.
    const [words = "", address] = text.split(/\n(?=\w+:\/\/\S+$)/);
    this.block([...paragraph(words, this.#screen.width, style, mark), ...(address ? [`  ${shown(address)}`] : [])]);
  }

  get runsCommand(): boolean {
    return [...this.#running.values()].some(({ command }) => command);
  }

  /** Shows a command of the user's own: more of its output, unless it had the terminal, and no receipt. */
  async userCommand(run: (lend: LendTerminal) => Promise<Result>): Promise<void> {
    let rows = USER_COMMAND_ROWS;
    const lend: LendTerminal = (use) => {
      rows = 0;
      return this.#screen.lend(use);
    };
    this.#userCommand = true;
    try {
      const result = await run(lend);
      this.result(result, rows);
    } finally {
      this.#userCommand = false;
    }
  }

  /** What such a command printed in an earlier run. */
  output(text: string): void {
    this.block(outputEnd(text, USER_COMMAND_ROWS, this.#screen.width));
    this.#keep(() => outputLines(text));
  }

  show(event: AgentEvent): void {
    const { width } = this.#screen;
    this.steps.note(event);
    if (event.agent !== undefined) this.#showSubagent(event, this.#running.get(event.agent));
    else if (event.type === "text_delta") this.#say(event.text);
    else if (event.type === "reasoning_delta") this.#thought = appendOutput(this.#thought, event.text);
    else if (event.type === "notice") this.note(event.text, event.level);
    else if (event.type === "compaction") this.note(describeEvent(event) ?? "");
    else if (event.type === "call_start") {
      const heading = callHeading(event.name, event.title);
      const command = event.preview?.type === "command" ? event.preview.command : undefined;
      this.#running.set(event.callId, { heading, command, start: Date.now(), output: "", steps: 0 });
    } else if (event.type === "call_output") {
      const call = this.#running.get(event.callId);
      if (call) call.output = appendOutput(call.output, event.text);
    } else if (event.type === "message") {
      this.#endReply();
      const { message } = event;
      if (message.role !== "tool") return;
      const stoppedAtQuestion = message.status === "aborted" && !this.#running.has(message.callId);
      this.result(stoppedAtQuestion ? { ...message, status: "skipped" } : message);
    } else if (event.type === "retry") {
      const spoke = this.#reply !== undefined;
      this.#endReply();
      if (spoke) this.note("That reply broke off, and is discarded.");
    } else if (event.type === "check") {
      this.block(describeCheck(event, paint).map((line) => clip(line, 2 * width)));
      this.#keep(() => outputLines(event.output));
    } else if (event.type === "turn_end") {
      this.#endReply();
      if (this.#userCommand) return; // its result comes after the end of its turn
      this.#running.clear();
      this.block(receipt(event.result, event.ms, this.steps, width));
    }
  }

  result(result: Result, outputRows?: number): void {
    const call = this.#running.get(result.callId);
    this.#running.delete(result.callId);
    this.#showResult(result, call, outputRows);
  }

  /** Of a subagent's work, only its edits, commands and warnings stay in the transcript. */
  #showSubagent(event: AgentEvent, parent: RunningCall | undefined): void {
    if (parent && event.type === "call_start") {
      parent.steps++;
      parent.step = callHeading(event.name, event.title);
    }
    if (event.type === "notice" && event.level === "warning") this.note(event.text, event.level);
    if (event.type !== "message" || event.message.role !== "tool") return;
    const { display } = event.message;
    if (display?.type === "diff" || display?.type === "command") this.#showResult(event.message);
  }

  #showResult(result: Result, call?: RunningCall, outputRows?: number): void {
    const facts = { ...call, seen: this.asked, rows: outputRows };
    const { rows, whole } = viewResult(result, facts, this.#screen.width);
    if (this.#afterShortCall && rows.length === 1) this.#screen.print(rows);
    else this.block(rows);
    this.#afterShortCall = rows.length === 1;
    this.asked = undefined;
    this.#keep(whole);
  }

  /** Prints the whole of the latest output. Each further use goes one output back. */
  expand(): void {
    const running = [...this.#running.values()].findLast(({ command, output }) => command || output);
    const rows = running
      ? [...(running.command ? commandLines(running.command, " ") : []), ...indented(running.output)]
      : this.#outputs.at(-++this.#outputsBack)?.();
    if (rows) this.block(rows);
    else {
      this.note(this.#outputs.length > 0 ? "There is no earlier output." : "There is no output to show yet.");
      this.#outputsBack = 0;
    }
  }

  liveRows(width: number): string[] {
    const thought = this.#thought.trim() ? this.#thoughtRows(this.#thought.slice(-width * 8)).slice(-THOUGHT_ROWS) : [];
    const rest = [...thought, ...runningRows([...this.#running.values()], width)];
    const lingers = Date.now() - this.#wroteAt >= TAIL_AFTER_MS;
    const tail = (lingers && this.#reply?.tail(width).slice(-Math.ceil(this.#screen.height / 2))) || [];
    return [...tail, ...(rest.length > 0 ? ["", ...rest] : [])];
  }

  #say(text: string): void {
    if (text.trim()) this.#endThought();
    if (!this.#reply) this.#wroteAt = Date.now();
    this.#reply ??= this.#markdown?.();
    this.#write(this.#reply?.push(text, this.#screen.width));
  }

  #endReply(): void {
    this.#endThought();
    this.#write(this.#reply?.end(this.#screen.width));
    this.#reply = undefined;
  }

  #write(rows: readonly string[] = []): void {
    if (rows.length === 0) return;
    this.#afterShortCall = false;
    this.#wroteAt = Date.now();
    this.#screen.print(rows);
  }

  #endThought(): void {
    if (!this.#thought) return;
    const rows = this.#thoughtRows(this.#thought);
    this.#thought = "";
    this.block(firstRows(rows, THOUGHT_ROWS));
    if (rows.length > THOUGHT_ROWS) this.#keep(() => rows);
  }

  #thoughtRows(thought: string): string[] {
    const text = thought.trim().replace(/\n\s*\n/g, "\n");
    return text ? paragraph(text, this.#screen.width, (line) => dim(italic(line))) : [];
  }

  #keep(whole: () => string[]): void {
    this.#outputs = [...this.#outputs.slice(1 - OUTPUTS_KEPT), whole];
    this.#outputsBack = 0;
  }
}
