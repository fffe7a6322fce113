// Events and results in words, for every front end.

import type { AgentEvent, CheckRecord } from "../kernel/event.ts";
import { type Result, textOf } from "../kernel/message.ts";
import type { AttemptSummary, TurnResult } from "../kernel/outcome.ts";
import { escapeControls, oneLine } from "../util/escape.ts";
import { formatBytes, formatCost, formatDuration, formatShare, formatTokens } from "../util/figures.ts";
import { plural, table } from "../util/words.ts";

const WIDTH = 160;
const FILES_NAMED = 8;
const CHECK_LINES = 12;
const BAR_CELLS = 10;
const FIRST_FAILURE = /^\s*(not ok|✖|(--- )?FAIL|ERROR)|\b(FAILED|error)\b|^\w*Error\b/;

/** An event as a line for a person, or undefined if it needs none. Replies are left to the front end. */
export function describeEvent(event: AgentEvent): string | undefined {
  const line = lineFor(event);
  return line !== undefined && event.agent ? `    ${line}` : line;
}

function lineFor(event: AgentEvent): string | undefined {
  switch (event.type) {
    case "call_start":
      return `→ ${oneLine(event.title, WIDTH)}`;
    case "message":
      return event.message.role === "tool" ? describeResult(event.message) : undefined;
    case "retry":
      return `${oneLine(event.reason, WIDTH)} Retry ${event.attempt} in ${formatDuration(event.delayMs)}.`;
    case "compaction":
      return `Compacted the conversation from ${formatTokens(event.tokensBefore)} to ${formatTokens(event.tokensAfter)} tokens.`;
    case "check":
      return describeCheck(event);
    case "activity":
      return `${oneLine(event.text, WIDTH)}${event.total ? ` ${formatBytes(event.done ?? 0)} of ${formatBytes(event.total)}` : ""}`;
    case "notice":
      return `${event.level === "warning" ? "Warning: " : ""}${escapeControls(event.text)}`;
    default:
      return undefined;
  }
}

function describeCheck({ command, passed, output, failedBefore }: CheckRecord): string {
  if (passed) return `✓ Check passed: ${oneLine(command, WIDTH)}`;
  const known = failedBefore ? "It was already failing before this turn." : "It passed before this turn.";
  return [
    `✗ Check failed: ${oneLine(command, WIDTH)}`,
    ...failureLines(output.split("\n"), CHECK_LINES).map((line) => `  │ ${oneLine(line, WIDTH)}`),
    `  ${failedBefore === undefined ? "Whether it failed before this turn is unknown." : known}`,
  ].join("\n");
}

/** At most `count` lines of a failed check, from its first failure on: the end of a long report is only its totals. */
export function failureLines(output: readonly string[], count: number): string[] {
  const lines = output.filter((line) => line.trim());
  const first = lines.findIndex((line) => FIRST_FAILURE.test(line));
  const isLong = first >= 0 && first < lines.length - count;
  return isLong ? [...lines.slice(first, first + count - 2), "…", ...lines.slice(-1)] : lines.slice(-count);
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

/** How a turn ended, a line for each thing that the user should know. */
export function describeOutcome(result: TurnResult, ms: number): string[] {
  const { attempts, changedFiles, denied, usage, costUsd, verification } = result;
  const more = changedFiles.length > FILES_NAMED ? ", …" : "";
  const figures = [
    changedFiles.length > 0 &&
      `${plural(changedFiles.length, "file")} changed (${changedFiles.slice(0, FILES_NAMED).join(", ")}${more})`,
    verification && `check ${verification.passed ? "passed" : "failed"}`,
    formatDuration(ms),
    usage.input > 0 &&
      `${formatTokens(usage.input)} tokens in (${formatShare(usage.cached, usage.input)} cached), ${formatTokens(usage.output)} out`,
    usage.input > 0 && costUsd !== null && formatCost(costUsd),
  ];
  return [
    ...(attempts ? [table(attemptCells(attempts)), ...attemptNotes(attempts)] : []),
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

/** What every front end must point out about a turn, however it ended. */
export function warningsOf({ verification }: TurnResult): string[] {
  return verification?.weakenedTests.length ? [`Weakened tests: ${verification.weakenedTests.join(", ")}`] : [];
}

/** A table of the attempts, with its headings. The cells are safe to print. */
export function attemptCells(attempts: readonly AttemptSummary[]): string[][] {
  const rows = attempts.map((attempt, index) => [
    String(index + 1),
    oneLine(attempt.model, WIDTH),
    outcomeOf(attempt),
    String(attempt.changedFiles.length),
    String(attempt.changedLines),
    formatDuration(attempt.ms),
    describeSpending(attempt),
  ]);
  return [["#", "Model", "Outcome", "Files", "Lines", "Time", "Cost"], ...rows];
}

/** The cost, or the tokens if the model is free or has no price. */
export function describeSpending({ usage, costUsd }: Pick<TurnResult, "usage" | "costUsd">): string {
  return costUsd ? formatCost(costUsd) : `${formatTokens(usage.input + usage.output)} tokens`;
}

/** What went wrong with any of them. */
export function attemptNotes(attempts: readonly AttemptSummary[]): string[] {
  const notes = attempts.flatMap(({ error, verification }, index) => {
    const weakened = verification?.weakenedTests.join(", ");
    const note = error ?? (weakened && `weakened ${weakened}`);
    return note ? [oneLine(`Attempt ${index + 1}: ${note}`, 2 * WIDTH)] : [];
  });
  return attempts.some(({ applied }) => applied) ? notes : [...notes, "Nothing was applied."];
}

function outcomeOf({ status, applied, verification }: AttemptSummary): string {
  if (applied) return "passed, applied";
  if (status === "done") return verification?.weakenedTests.length ? "weakened tests" : "passed";
  if (status === "unverified" && verification?.passed) return "passed, set aside";
  return { unverified: "check failed", failed: "error", limit: "stopped", aborted: "interrupted" }[status];
}

/**
 * Shows a download's progress, and says whether the event was that. With `columns`, the width of a terminal, it is
 * one line that redraws itself. Without, it is a line for each tenth, so that a log stays short.
 */
export function progressShower(write: (text: string) => void, columns?: number): (event: AgentEvent) => boolean {
  let shown: number | undefined;
  return (event) => {
    if (event.type !== "activity" || !event.total) {
      if (columns && shown !== undefined) write("\n");
      shown = undefined;
      return false;
    }
    const { done = 0, total, text } = event;
    const cells = Math.min(BAR_CELLS, Math.floor((BAR_CELLS * done) / total));
    const line = `[${"#".repeat(cells).padEnd(BAR_CELLS, "-")}] ${formatBytes(done)} of ${formatBytes(total)} · ${text}`;
    if (columns) write(`\r${oneLine(line, columns - 1)}\x1b[K`);
    else if (cells !== shown) write(`${oneLine(line, WIDTH)}\n`);
    shown = cells;
    return true;
  };
}
