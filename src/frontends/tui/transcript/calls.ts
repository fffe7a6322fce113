// Tool calls as rows, while they run and once they have a result.

import { type CallStatus, type Display, type Result, type TodoItem, textOf } from "../../../kernel/message.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatDuration } from "../../../util/figures.ts";
import { capitalised, plural } from "../../../util/words.ts";
import { clip, dotted, paragraph, shown, visible, widthOf, wrap } from "../screen/layout.ts";
import { bold, cyan, dim, green, plain, red, yellow } from "../screen/style.ts";
import { elapsedSince } from "../status.ts";
import { firstRows, lastLines, outputEnd, outputLines, outputRows, savedOutput, viewDiff } from "./output.ts";

export interface RunningCall {
  heading: string;
  command?: string;
  /** When it began to run. Its result's timing also counts the wait for an approval. */
  start: number;
  output: string;
  /** A subagent's calls: how many so far, and the latest. */
  steps: number;
  step?: string;
}

interface CallFacts extends Partial<RunningCall> {
  /** A diff or command that a question has just shown, and that need not be shown again. */
  seen?: Display;
  /** The user ran it, so they want to see more of it, or have seen it all. */
  rows?: number;
}

/** `whole` is all of the output, for Ctrl+O. */
type CallView = { rows: string[]; whole(): string[] };

const ENDINGS: Partial<Record<CallStatus, string>> = {
  denied: "denied",
  skipped: "not run",
  aborted: "interrupted",
  unknown: "interrupted, effects unknown",
};
const ROWS = { diff: 24, command: 40, running: 4, ok: 3, failed: 8 };
const CALLS_SHOWN = 4;

/** Such as `Read src/a.ts` or `$ npm test`. Every title but a command starts with what the call does. */
export function callHeading(name: string, title = "", safe = (text: string): string => oneLine(text, 400)): string {
  if (name === "bash") return title ? `${bold("$")} ${safe(title)}` : bold("Command");
  return safe(title || name).replace(/^\S+/, (word) => bold(/^[a-z]+:?$/.test(word) ? capitalised(word) : word));
}

/** Every character of a command, for the terminal to wrap: wrapping by words would drop spaces, which can matter. */
export function commandLines(command: string, mark: string): string[] {
  const lines = visible(command.trimEnd()).split("\n");
  return lines.map((line, index) => (index === 0 ? `${mark} ${bold("$")} ` : "    ") + line);
}

/** On one row with its details if they fit. Otherwise it is wrapped, to at most `most` rows, and they follow. */
function commandRows(mark: string, command: string, details: string, most: number, width: number): string[] {
  const text = visible(command.trim());
  const row = `${mark} ${bold("$")} ${dotted([text, details])}`;
  if (!text.includes("\n") && widthOf(row) <= width) return [row];
  return [...firstRows(wrap(text, width, `${mark} ${bold("$")} `), most), ...wrap(details, width)];
}

export function runningRows(calls: readonly RunningCall[], width: number): string[] {
  const rowsOf = ({ heading, command, start, output, steps, step }: RunningCall): string[] => [
    ...(command
      ? commandRows(cyan("●"), command, dim(elapsedSince(start)), ROWS.running, width)
      : headed(cyan("●"), heading, dim(elapsedSince(start)), width)),
    ...(step ? [`  ${dim("└")} ${dotted([dim(plural(steps, "step")), step])}`] : []),
    ...outputRows(lastLines(output, calls.length > 1 ? 1 : ROWS.running), width),
  ];
  const more = calls.length > CALLS_SHOWN ? [dim(`  and ${calls.length - CALLS_SHOWN} more`)] : [];
  return [...calls.slice(0, CALLS_SHOWN).flatMap(rowsOf), ...more];
}

export function viewResult(result: Result, facts: CallFacts, width: number): CallView {
  const { name, title, status, timing, display } = result;
  const heading = callHeading(name, title);
  const mark = status === "ok" ? green("✓") : status === "error" ? red("✗") : yellow("–");
  const end = timing ? timing.start + timing.ms : Date.now();
  const ms = end - (facts.start ?? timing?.start ?? end);
  const ending = ENDINGS[status];
  const isTimed = display?.type === "command" || (ms >= 1000 && !ending && display?.type !== "diff");
  const { summary, rows, whole } = bodyOf(result, facts, width);
  const details = dotted([summary, isTimed && dim(formatDuration(Math.max(0, ms))), ending && yellow(ending)]);
  const command = display?.type === "command" ? display.command : facts.command;
  const isSeen = facts.seen?.type === "command" && facts.seen.command === command;
  const head =
    command && !isSeen
      ? commandRows(mark, command, details, ROWS.command, width)
      : headed(mark, heading, details, width);
  return {
    rows: [...head, ...rows],
    whole: () => [...(command ? commandLines(command, " ") : [`  ${heading}`]), ...whole()],
  };
}

function bodyOf(result: Result, facts: CallFacts, width: number): CallView & { summary?: string | false } {
  const { display, status } = result;
  const text = textOf(result);
  const whole = (): string[] => indented(facts.output || text);
  if (display?.type === "todo") return { rows: display.items.flatMap((item) => todoRows(item, width)), whole };
  if (display?.type === "diff") {
    const diff = viewDiff(display.patch, shown);
    const isSeen = facts.seen?.type === "diff" && facts.seen.patch === display.patch;
    const errors = outputLines(display.warning ?? "").map((line, at) => (at ? "  " : yellow("! ")) + line);
    const rows = [...(isSeen ? [] : firstRows(diff.rows, ROWS.diff)), ...firstRows(errors, ROWS.failed)];
    return {
      summary: diff.counts,
      rows: rows.map((row) => clip(row, 3 * width)),
      whole: () => [...diff.rows, ...errors],
    };
  }
  if (display?.type === "command") {
    const { exitCode, outputFile } = display;
    const summary = typeof exitCode === "number" && !ENDINGS[status] && (exitCode ? red : dim)(`exit ${exitCode}`);
    // Without an exit status, only the text says what happened: a time limit, or a job that goes on.
    const printed = summary || ENDINGS[status] ? (savedOutput(outputFile) ?? withoutNotes(text)) : text;
    return {
      summary,
      rows:
        facts.rows === 0
          ? []
          : outputEnd(printed, facts.rows ?? ROWS[status === "ok" ? "ok" : "failed"], width, status === "error"),
      whole: () => indented(savedOutput(outputFile) ?? text),
    };
  }
  if (status === "error" || status === "denied")
    return { rows: paragraph(oneLine(text, 2 * width), width, status === "error" ? red : dim), whole };
  const summary = status === "ok" && dim(oneLine(display?.type === "summary" ? display.text : text, 60));
  return { summary, rows: [], whole };
}

/** Those at the end of a command's result are for the model. The heading or a warning has told the user the same. */
function withoutNotes(text: string): string {
  return text.replace(/(^|\n)\[(exit status \d|interrupted\])(?!.*\n\[exit status \d).*/s, "");
}

export function indented(output: string): string[] {
  return outputLines(output).map((line) => `  ${line}`);
}

function todoRows({ text, status }: TodoItem, width: number): string[] {
  if (status === "done") return paragraph(text, width, dim, `  ${green("✓")} `);
  return status === "active" ? paragraph(text, width, bold, `  ${cyan("●")} `) : paragraph(text, width, plain, "  ○ ");
}

/** The heading gives way to the details. If that would leave too little of it, they get rows of their own. */
function headed(mark: string, heading: string, details: string, width: number): string[] {
  const room = width - 2 - (details ? widthOf(details) + 3 : 0);
  if (room >= Math.min(30, widthOf(heading))) return [`${mark} ${dotted([clip(heading, room), details])}`];
  return [`${mark} ${clip(heading, width - 2)}`, ...wrap(details, width)];
}
