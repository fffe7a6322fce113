import type { AttemptSummary } from "../../kernel/outcome.ts";
import { oneLine } from "../../util/escape.ts";
import { formatCost, formatDuration, formatTokens } from "../../util/figures.ts";
import { table } from "../../util/table.ts";

const WIDTH = 160;

/** A table of the attempts, and under it what went wrong with any. The lines are safe to print. */
export function describeAttempts(attempts: readonly AttemptSummary[]): string[] {
  const rows = attempts.map((attempt, index) => [
    String(index + 1),
    oneLine(attempt.model, WIDTH),
    outcomeOf(attempt),
    String(attempt.changedFiles.length),
    String(attempt.changedLines),
    formatDuration(attempt.ms),
    attempt.costUsd
      ? formatCost(attempt.costUsd)
      : `${formatTokens(attempt.usage.input + attempt.usage.output)} tokens`,
  ]);
  const notes = attempts.flatMap(({ error, verification }, index) => {
    const weakened = verification?.weakenedTests.join(", ");
    const note = error ?? (weakened && `weakened ${weakened}`);
    return note ? [oneLine(`Attempt ${index + 1}: ${note}`, 2 * WIDTH)] : [];
  });
  return [
    ...table([["#", "Model", "Outcome", "Files", "Lines", "Time", "Cost"], ...rows]).split("\n"),
    ...notes,
    ...(attempts.some(({ applied }) => applied) ? [] : ["Nothing was applied."]),
  ];
}

function outcomeOf({ status, applied, verification }: AttemptSummary): string {
  if (applied) return "passed, applied";
  if (status === "done") return verification?.weakenedTests.length ? "weakened tests" : "passed";
  if (status === "unverified" && verification?.passed) return "passed, set aside";
  return { unverified: "check failed", failed: "error", limit: "stopped", aborted: "interrupted" }[status];
}
