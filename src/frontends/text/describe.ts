import type { AgentEvent, CheckRecord } from "../../kernel/event.ts";
import { type Result, textOf } from "../../kernel/message.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { escapeControls, oneLine } from "../../util/escape.ts";
import { formatBytes, formatCost, formatDuration, formatTokens } from "../../util/figures.ts";
import { plural } from "../../util/words.ts";
import { describeAttempts } from "./attempts.ts";

const WIDTH = 160;
const FILES_NAMED = 8;
const CHECK_LINES = 12;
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
  const { changedFiles, denied, usage, costUsd, verification } = result;
  const more = changedFiles.length > FILES_NAMED ? ", …" : "";
  const figures = [
    changedFiles.length > 0 &&
      `${plural(changedFiles.length, "file")} changed (${changedFiles.slice(0, FILES_NAMED).join(", ")}${more})`,
    verification && `check ${verification.passed ? "passed" : "failed"}`,
    formatDuration(ms),
    usage.input > 0 &&
      `${formatTokens(usage.input)} tokens in (${Math.round((100 * usage.cached) / usage.input)}% cached), ${formatTokens(usage.output)} out`,
    usage.input > 0 && costUsd !== null && formatCost(costUsd),
  ];
  return [
    ...(result.attempts ? describeAttempts(result.attempts) : []),
    ...denied.map(({ title, allow }) => `Denied: ${oneLine(title, WIDTH)}${allow ? `. To allow it: ${allow}` : ""}`),
    ...(verification?.weakenedTests.length ? [`Weakened tests: ${verification.weakenedTests.join(", ")}`] : []),
    ...(result.error ? [`${result.status === "limit" ? "Stopped" : "Error"}: ${result.error}`] : []),
    ...(result.status === "aborted" ? ["Interrupted."] : []),
    ...(verification?.passed === false
      ? [`Not verified: ${oneLine(verification.command, WIDTH)} has not passed.`]
      : []),
    figures.filter(Boolean).join(" · "),
  ].map(escapeControls);
}
