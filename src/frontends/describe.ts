// Events and results in words, for every front end.

import type { AgentEvent, CheckRecord } from "../kernel/event.ts";
import { type Result, textOf, type Usage } from "../kernel/message.ts";
import type { AttemptSummary, TurnResult } from "../kernel/outcome.ts";
import { escapeControls, oneLine, spelledOut } from "../util/escape.ts";
import { formatBytes, formatCost, formatDuration, formatShare, formatTokens, progressBar } from "../util/figures.ts";
import { type Paint, plain } from "../util/paint.ts";
import { firstFew, plural, table } from "../util/words.ts";

const WIDTH = 160;
const FILES_NAMED = 6;
const COMMAND_WIDTH = 60;
const NEW_TESTS = {
  fail_before: ["green", "new tests fail without the fix, pass with it"],
  pass_before: ["yellow", "new tests pass on the old code too, so they prove no fix"],
  unclear: ["dim", "unclear whether the new tests fail without the fix"],
} as const;
const CHECK_LINES = 12;
/** A line of output that tells of an error. */
export const FAILURE = /^\s*(not ok|✖|(--- )?FAIL|ERROR)|\b(FAILED|error)\b|^\w*Error\b/;

/** An event as a line for a person, or undefined if it needs none. Replies are left to the front end. */
export function describeEvent(event: AgentEvent): string | undefined {
  switch (event.type) {
    case "call_start":
      return `→ ${event.preview?.type === "command" ? wholeCommand(event.preview.command) : oneLine(event.title, WIDTH)}`;
    case "message":
      return event.message.role === "tool" ? describeResult(event.message) : undefined;
    case "retry":
      return `${oneLine(event.reason, WIDTH)} Retry ${event.attempt} in ${formatDuration(event.delayMs)}.`;
    case "compaction":
      return `Compacted the conversation from ${formatTokens(event.tokensBefore)} to ${formatTokens(event.tokensAfter)} tokens.`;
    case "check":
      return describeCheck(event).join("\n");
    case "activity":
      return describeActivity(event);
    case "notice":
      return `${event.level === "warning" ? "Warning: " : ""}${escapeControls(event.text)}`;
    default:
      return undefined;
  }
}

/** Indenting keeps its lines from passing for ours. */
export function wholeCommand(command: string): string {
  return spelledOut(command.trim()).replaceAll("\n", "\n    ");
}

export function describeActivity({ text, done = 0, total }: Extract<AgentEvent, { type: "activity" }>): string {
  const progress = total ? `${progressBar(done / total)} ${formatBytes(done)} of ${formatBytes(total)} · ` : "";
  return progress + oneLine(text, WIDTH);
}

export function describeCheck({ command, passed, output, failedBefore }: CheckRecord, paint: Paint = plain): string[] {
  if (passed) return [`${paint("green", "✓ Check passed:")} ${oneLine(command, WIDTH)}`];
  const known = failedBefore ? "It was already failing before this turn." : "It passed before this turn.";
  return [
    `${paint("red", "✗ Check failed:")} ${oneLine(command, WIDTH)}`,
    ...failureLines(output).map((line) => paint("dim", `  │ ${oneLine(line, WIDTH)}`)),
    `  ${failedBefore === undefined ? "Whether it failed before this turn is unknown." : known}`,
  ];
}

/** A few lines of a failed check, from its first failure on: the end of a long report is only its totals. */
function failureLines(output: string): string[] {
  const lines = output.split("\n").filter((line) => line.trim());
  const first = lines.findIndex((line) => FAILURE.test(line));
  if (first < 0 || first >= lines.length - CHECK_LINES) return lines.slice(-CHECK_LINES);
  return [...lines.slice(first, first + CHECK_LINES - 2), "…", ...lines.slice(-1)];
}

function describeResult(result: Result): string {
  const { display, status } = result;
  const name = oneLine(result.name, WIDTH);
  const mark = status === "ok" ? "✓" : "✗";
  if (display?.type === "command" && typeof display.exitCode === "number")
    return `  ${mark} ${name}: exit ${display.exitCode}`;
  const text = oneLine(display?.type === "summary" ? display.text : textOf(result), WIDTH);
  return `  ${mark} ${name}${status === "ok" || status === "error" ? "" : ` (${status})`}: ${text}`;
}

/** Counts the current turn's steps, to say in which of them a command last ran. */
export class Steps {
  readonly of = new Map<string, number>();
  #count = 0;

  note(event: AgentEvent): void {
    if (event.type === "turn_start" && !event.agent) {
      this.of.clear();
      this.#count = 0;
    }
    const message = event.type === "message" ? event.message : undefined;
    if (message?.role === "assistant" && !event.agent) this.#count++;
    if (message?.role === "tool" && message.display?.type === "command")
      this.of.set(message.display.command, this.#count);
  }
}

/** How a turn ended, a line for each thing that the user should know. */
export function describeOutcome(result: TurnResult, ms: number, steps?: Steps): string[] {
  const { denied, verification } = result;
  const figures = [...describeWork(result, ms, steps), describeUsage(result)];
  return [
    ...describeAttempts(result, Number.POSITIVE_INFINITY),
    ...denied.map(({ title, allow }) => `Denied: ${oneLine(title, WIDTH)}${allow ? `. To allow it: ${allow}` : ""}`),
    ...warningsOf(result),
    ...(result.error ? [`${result.status === "limit" ? "Stopped" : "Error"}: ${result.error}`] : []),
    ...(result.status === "aborted" ? ["Interrupted."] : []),
    ...(verification?.passed === false
      ? [`Not verified: ${oneLine(verification.command, WIDTH)} has not passed.`]
      : []),
    figures.filter(Boolean).join(" · "),
  ].map(escapeControls);
}

/** The files that a turn changed, what the check said, and the time. */
export function describeWork(result: TurnResult, ms: number, steps?: Steps, paint: Paint = plain): string[] {
  const { changedFiles } = result;
  const names = escapeControls(firstFew(changedFiles, FILES_NAMED));
  return [
    ...(names ? [`${plural(changedFiles.length, "file")} changed ${paint("dim", `(${names})`)}`] : []),
    ...describeProof(result, steps, paint),
    paint("dim", formatDuration(ms)),
  ];
}

/** What the check said or, with none, what the model's own last run of the tests did. */
function describeProof(
  { verification, evidence, changedFiles }: TurnResult,
  steps: Steps | undefined,
  paint: Paint,
): string[] {
  if (verification) {
    const newTests = verification.newTests && NEW_TESTS[verification.newTests];
    const verdict = verification.passed ? paint("green", "check passed") : paint("red", "check failed");
    return newTests ? [verdict, paint(newTests[0], newTests[1])] : [verdict];
  }
  if (!evidence) return evidence === null && changedFiles.length > 0 ? [paint("dim", "no test was run")] : [];
  const { command, passed, changedSince } = evidence;
  const step = steps?.of.get(command);
  if (steps && !step && changedFiles.length === 0) return []; // an earlier receipt has said so
  const when = step ? ` at step ${step}` : steps ? " in an earlier turn" : "";
  const ran = `\`${oneLine(command, COMMAND_WIDTH)}\` ${passed ? "passed" : "failed"}${when}`;
  const since =
    changedSince.length > 0 ? `; ${plural(changedSince.length, "file has", "files have")} changed since` : "";
  return [paint(passed ? (since ? "yellow" : "green") : "red", ran + since)];
}

/** Empty if no model was asked. */
export function describeUsage({ usage, costUsd }: { usage?: Usage; costUsd?: number | null }): string {
  if (!usage?.input) return "";
  const { input, cached, output } = usage;
  const tokens = `${formatTokens(input)} tokens in (${formatShare(cached, input)} cached), ${formatTokens(output)} out`;
  return typeof costUsd === "number" ? `${tokens} · ${formatCost(costUsd)}` : tokens;
}

/** What every front end must point out about a turn, however it ended. */
export function warningsOf({ verification, lost = [] }: TurnResult): string[] {
  const named = lost.map((path) => (path === "." ? "what a command changed" : path));
  return [
    ...(verification?.weakenedTests.length ? [`Test changes to review: ${verification.weakenedTests.join(", ")}`] : []),
    ...(lost.length > 0 ? [`Undo cannot bring back: ${firstFew(named, FILES_NAMED)}`] : []),
  ];
}

/** A table of the attempts, and what went wrong with any of them. The lines are safe to print. */
export function describeAttempts({ attempts }: TurnResult, width: number): string[] {
  if (!attempts) return [];
  const rows = attempts.map((attempt, index) => [
    String(index + 1),
    oneLine(attempt.model, WIDTH),
    outcomeOf(attempt),
    String(attempt.changedFiles.length),
    String(attempt.changedLines),
    formatDuration(attempt.ms),
    describeSpending(attempt),
  ]);
  const cells = [["#", "Model", "Outcome", "Files", "Lines", "Time", "Cost"], ...rows];
  const aligned = table(cells).split("\n");
  // Columns that do not fit would be folded into a jumble, so there each row becomes a list.
  const lines = aligned.every((line) => line.length <= width) ? aligned : cells.map((row) => row.join(" · "));
  for (const [index, { error, verification }] of attempts.entries()) {
    const weakened = verification?.weakenedTests.join(", ");
    const note = error ?? (weakened && `test changes to review: ${weakened}`);
    if (note) lines.push(oneLine(`Attempt ${index + 1}: ${note}`, 2 * WIDTH));
  }
  return attempts.some(({ applied }) => applied) ? lines : [...lines, "Nothing was applied."];
}

/** The cost, or the tokens if the model is free or has no price. */
export function describeSpending({ usage, costUsd }: Pick<TurnResult, "usage" | "costUsd">): string {
  return costUsd ? formatCost(costUsd) : `${formatTokens(usage.input + usage.output)} tokens`;
}

function outcomeOf({ status, applied, verification }: AttemptSummary): string {
  if (applied) return "passed, applied";
  if (status === "done") return verification?.weakenedTests.length ? "passed, changed tests" : "passed";
  if (status === "unverified" && verification?.passed) return "passed, set aside";
  return { unverified: "check failed", failed: "error", limit: "stopped", aborted: "interrupted" }[status];
}

/** Like `describeEvent`, for a log: a subagent's lines are indented, and a download gets only one for each tenth. */
export function eventDescriber(): typeof describeEvent {
  let told: string | undefined;
  return (event) => {
    const last = told;
    told = event.type === "activity" && event.total ? progressBar((event.done ?? 0) / event.total) : undefined;
    const line = told && told === last ? undefined : describeEvent(event);
    return event.agent ? line?.replace(/^/gm, "    ") : line;
  };
}
