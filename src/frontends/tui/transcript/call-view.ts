import { type CallStatus, type Display, type Result, type TodoItem, textOf } from "../../../kernel/message.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatDuration } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import { clip, dotted, paragraph, shown } from "../screen/layout.ts";
import { bold, cyan, dim, green, plain, red, yellow } from "../screen/style.ts";
import { viewDiff } from "./diff.ts";
import { callHeading, headed } from "./heading.ts";
import { moreRow, outputEnd, outputLines } from "./output.ts";

export interface CallView {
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
/** What a language server adds to an edit's result. */
const NEW_ERRORS = /^New errors? after.*(?:\n.+)*/m;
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
    const errors = outputLines(NEW_ERRORS.exec(text)?.[0] ?? "").map((line, at) => (at ? "  " : yellow("! ")) + line);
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
