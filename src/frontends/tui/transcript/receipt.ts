import type { CheckRecord } from "../../../kernel/event.ts";
import type { AttemptSummary, TurnResult } from "../../../kernel/outcome.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatDuration } from "../../../util/figures.ts";
import { plural, table } from "../../../util/words.ts";
import { attemptCells, attemptNotes, describeSpending, failureLines, warningsOf } from "../../describe.ts";
import { dotted, paragraph, shown, wrap } from "../screen/layout.ts";
import { bold, dim, green, red, yellow } from "../screen/style.ts";
import { headed } from "./calls.ts";
import { moreRow, outputLines, outputRows } from "./output.ts";

const FILES_NAMED = 4;
const CHECK_ROWS = 8;

/** How a turn ended: files changed, checks, time and cost. */
export function receipt(result: TurnResult, ms: number, width: number): string[] {
  const { status, error, changedFiles, verification, usage } = result;
  const ending = {
    done: green("Done"),
    aborted: yellow("Interrupted"),
    limit: yellow("Stopped"),
    unverified: red("Not verified"),
    failed: red("Failed"),
  }[status];
  const names = [...changedFiles.slice(0, FILES_NAMED), ...(changedFiles.length > FILES_NAMED ? ["…"] : [])];
  const facts = dotted([
    ending,
    changedFiles.length > 0 && `${plural(changedFiles.length, "file")} changed ${dim(`(${shown(names.join(", "))})`)}`,
    verification && (verification.passed ? green("check passed") : red("check failed")),
    dim(formatDuration(ms)),
    usage.input + usage.output > 0 && dim(describeSpending(result)),
  ]);
  return [
    ...(result.attempts ? attemptRows(result.attempts, width) : []),
    ...(error ? paragraph(error, width, red, red("✗ ")) : []),
    ...warningsOf(result).flatMap((warning) => paragraph(warning, width, bold, yellow("! "))),
    ...wrap(facts, width, dim("─ ")),
  ];
}

/** Columns that do not fit would be folded into a jumble, so there each row becomes a list. */
function attemptRows(attempts: readonly AttemptSummary[], width: number): string[] {
  const cells = attemptCells(attempts);
  const aligned = table(cells).split("\n");
  const fits = aligned.every((line) => line.length + 2 <= width);
  return [...(fits ? aligned : cells.map(dotted)), ...attemptNotes(attempts)].flatMap((line) => wrap(line, width));
}

export function checkRows({ command, passed, failedBefore, output, ms, round }: CheckRecord, width: number): string[] {
  const before = failedBefore ? "it failed before this turn too" : "it passed before this turn";
  const facts = dotted([
    passed ? green("passed") : red("failed"),
    !passed && failedBefore !== undefined && before,
    round > 1 && dim(`round ${round}`),
    dim(formatDuration(ms)),
  ]);
  const head = headed(passed ? green("✓") : red("✗"), `${bold("Check")} ${oneLine(command, 400)}`, facts, width);
  if (passed) return head;
  const lines = outputLines(output).filter((line) => line.trim());
  const excerpt = failureLines(lines, CHECK_ROWS);
  const hidden = lines.length - excerpt.filter((line) => line !== "…").length;
  return [...head, ...outputRows(excerpt, width), ...(hidden > 0 ? [moreRow(hidden)] : [])];
}
