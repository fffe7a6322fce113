import type { AgentEvent } from "../../../kernel/event.ts";
import { type CallStatus, type Display, type Result, type TodoItem, textOf } from "../../../kernel/message.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatDuration } from "../../../util/figures.ts";
import { capitalised, plural } from "../../../util/words.ts";
import { clip, dotted, paragraph, shown, widthOf, wrap } from "../screen/layout.ts";
import { bold, cyan, dim, green, plain, red, yellow } from "../screen/style.ts";
import { elapsedSince } from "../status.ts";
import { appendOutput, lastLines, moreRow, outputEnd, outputLines, outputRows, viewDiff } from "./output.ts";

interface CallView {
  rows: string[];
  /** All of the output, for Ctrl+O. */
  whole?: () => string[];
}

const ENDINGS: Partial<Record<CallStatus, string>> = {
  denied: "denied",
  skipped: "not run",
  aborted: "interrupted",
  unknown: "interrupted, effects unknown",
};
/** The notes in brackets that end a command's result. Those after the first are advice for the model. */
const NOTES = /^(\[.*\])(?:\n\[.*\])+(?![\s\S])/m;
const DIFF_ROWS = 24;
const OUTPUT_ROWS = { ok: 3, failed: 8 };

export interface CallFacts {
  /** What the call printed while it ran. */
  output?: string;
  /** When it began to run. Its timing also counts the wait for an approval. */
  start?: number;
  /** How many calls its subagent made. */
  steps?: number;
  /** A diff that a question has just shown, and that need not be shown again. */
  seen?: Display;
  /** The user ran it, so they want to see more of it. */
  rows?: number;
}

const VERBS: Readonly<Record<string, string>> = {
  bash: "$",
  read_file: "Read",
  list_files: "List",
  search: "Search",
  write_file: "Write",
  edit_file: "Edit",
  apply_patch: "Patch",
  web_fetch: "Fetch",
  job: "Job",
  task: "Task",
  todo: "To do",
};
/** Tools that do several things, as in "wait for job 1" or "follow a redirect". */
const TITLED_BY_DEED = ["job", "web_fetch"];

interface RunningCall {
  heading: string;
  start: number;
  output: string;
  /** A subagent's calls: how many so far, and the latest. */
  steps: number;
  step?: string;
}

const CALLS_SHOWN = 4;
const TAIL_ROWS = 4;

export function viewResult(result: Result, { output, start, steps, seen, rows }: CallFacts, width: number): CallView {
  const { display, status } = result;
  const text = textOf(result);
  const heading = callHeading(result.name, result.title);
  const mark = status === "ok" ? green("✓") : status === "error" ? red("✗") : yellow("–");
  const ms = runTime(result, start);
  const ending = ENDINGS[status] && yellow(ENDINGS[status]);
  const head = (...facts: (string | false | undefined)[]): string[] =>
    headed(mark, heading, dotted([...facts, ending]), width);
  const whole = (all: string) => (): string[] => [`  ${heading}`, ...outputLines(all).map((line) => `  ${line}`)];

  if (display?.type === "todo") return { rows: [...head(), ...display.items.flatMap((item) => todoRows(item, width))] };
  if (display?.type === "diff") {
    const diff = viewDiff(display.patch, shown);
    const body = seen?.type === "diff" && seen.patch === display.patch ? [] : diff.rows;
    const hidden = body.length - DIFF_ROWS;
    const visible = body.slice(0, hidden > 1 ? DIFF_ROWS : undefined).map((row) => clip(row, 3 * width));
    const errors = outputLines(display.warning ?? "").map((line, at) => (at ? "  " : yellow("! ")) + line);
    return {
      rows: [
        ...head(diff.counts),
        ...visible,
        ...(hidden > 1 ? [moreRow(hidden)] : []),
        ...errors.slice(0, OUTPUT_ROWS.failed).map((row) => clip(row, width)),
      ],
      whole: () => [`  ${heading}`, ...diff.rows, ...errors],
    };
  }
  if (display?.type === "command") {
    const { exitCode } = display;
    const exit = typeof exitCode === "number" && !ending && (exitCode === 0 ? dim : red)(`exit ${exitCode}`);
    // Without an exit status, only the text says what happened: a time limit, or a job that goes on.
    const printed = typeof exitCode === "number" || ending ? (output ?? text) : text.replace(NOTES, "$1");
    const count = rows ?? OUTPUT_ROWS[status === "ok" ? "ok" : "failed"];
    return {
      rows: [...head(exit, dim(formatDuration(ms))), ...outputEnd(printed, count, width)],
      whole: whole(output || text),
    };
  }
  if (status === "error" || status === "denied") {
    const reason = paragraph(oneLine(text.replace(/^Denied\. /, ""), 2 * width), width, status === "error" ? red : dim);
    return { rows: [...head(), ...reason], whole: whole(text) };
  }
  const time = status !== "skipped" && ms >= 1000 && dim(formatDuration(ms));
  if (result.name === "task") {
    const report = status === "ok" ? [clip(dim(`  └ ${oneLine(text, width)}`), width)] : [];
    return { rows: [...head(steps ? dim(plural(steps, "step")) : undefined, time), ...report], whole: whole(text) };
  }
  const summary = status === "ok" && dim(oneLine(display?.type === "summary" ? display.text : text, 60));
  return { rows: head(summary, time), whole: whole(text) };
}

function runTime({ timing }: Result, start: number | undefined): number {
  if (start === undefined) return timing?.ms ?? 0;
  return Math.max(0, (timing ? timing.start + timing.ms : Date.now()) - start);
}

function todoRows({ text, status }: TodoItem, width: number): string[] {
  if (status === "done") return paragraph(text, width, dim, `  ${green("✓")} `);
  return status === "active" ? paragraph(text, width, bold, `  ${cyan("●")} `) : paragraph(text, width, plain, "  ○ ");
}

/** Such as `Read src/a.ts` or `$ npm test`. */
export function callHeading(name: string, title = "", safe = (text: string): string => oneLine(text, 400)): string {
  const verb = Object.hasOwn(VERBS, name)
    ? String(VERBS[name])
    : oneLine(name.replace(/^mcp__/, "").replace("__", "/"), 60);
  if (title && TITLED_BY_DEED.includes(name)) return safe(title).replace(/^\w+/, (deed) => bold(capitalised(deed)));
  // A title has to stand alone, so most start with a word that the verb already says.
  const words = safe(title).split(" ");
  const synonyms = [verb, name, `${name}:`, name === "todo" ? "plan:" : name];
  const repeatsVerb = name !== "bash" && synonyms.some((word) => word.toLowerCase() === words[0]?.toLowerCase());
  return `${bold(verb)} ${words.slice(repeatsVerb ? 1 : 0).join(" ")}`.trimEnd();
}

/** The heading gives way to the facts. If that would leave too little of it, they get rows of their own. */
export function headed(mark: string, heading: string, facts: string, width: number): string[] {
  const room = width - 2 - (facts ? widthOf(facts) + 3 : 0);
  if (room >= Math.min(30, widthOf(heading))) return [`${mark} ${dotted([clip(heading, room), facts])}`];
  return [`${mark} ${clip(heading, width - 2)}`, ...wrap(facts, width)];
}

/** The calls that have started and have no result yet. */
export class RunningCalls {
  readonly #calls = new Map<string, RunningCall>();

  note(event: AgentEvent): void {
    const parent = event.agent === undefined ? undefined : this.#calls.get(event.agent);
    if (parent && event.type === "call_start") {
      parent.steps++;
      parent.step = callHeading(event.name, event.title);
    }
    if (event.agent !== undefined) return;
    if (event.type === "call_start") {
      const heading = callHeading(event.name, event.title);
      this.#calls.set(event.callId, { heading, start: Date.now(), output: "", steps: 0 });
    }
    const call = event.type === "call_output" && this.#calls.get(event.callId);
    if (call) call.output = appendOutput(call.output, event.text);
  }

  has(callId: string): boolean {
    return this.#calls.has(callId);
  }

  finish(callId: string): RunningCall | undefined {
    const call = this.#calls.get(callId);
    this.#calls.delete(callId);
    return call;
  }

  clear(): void {
    this.#calls.clear();
  }

  /** Everything that a running call has printed so far. */
  whole(): string[] | undefined {
    const call = [...this.#calls.values()].findLast(({ output }) => output);
    return call && [call.heading, ...outputLines(call.output)].map((line) => `  ${line}`);
  }

  rows(width: number): string[] {
    const calls = [...this.#calls.values()];
    const rows = calls
      .slice(0, CALLS_SHOWN)
      .flatMap(({ heading, start, output, steps, step }) => [
        ...headed(cyan("●"), heading, dim(elapsedSince(start)), width),
        ...(step ? [clip(`  ${dim("└")} ${dotted([dim(plural(steps, "step")), step])}`, width)] : []),
        ...outputRows(lastLines(output, calls.length > 1 ? 1 : TAIL_ROWS), width),
      ]);
    return calls.length > CALLS_SHOWN ? [...rows, dim(`  and ${calls.length - CALLS_SHOWN} more`)] : rows;
  }
}
