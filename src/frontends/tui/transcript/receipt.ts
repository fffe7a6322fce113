import type { TurnResult } from "../../../kernel/outcome.ts";
import { describeAttempts, describeSpending, describeWork, type Steps, warningsOf } from "../../describe.ts";
import { dotted, paragraph, wrap } from "../screen/layout.ts";
import { bold, dim, green, paint, red, yellow } from "../screen/style.ts";

/** How a turn ended: files changed, checks, time and cost. */
export function receipt(result: TurnResult, ms: number, steps: Steps, width: number): string[] {
  const { status, error, usage } = result;
  const ending = {
    done: green("Done"),
    aborted: yellow("Interrupted"),
    limit: yellow("Stopped"),
    unverified: red("Not verified"),
    failed: red("Failed"),
  }[status];
  const spent = usage.input + usage.output > 0 && dim(describeSpending(result));
  const facts = dotted([ending, ...describeWork(result, ms, steps, paint), spent]);
  return [
    ...describeAttempts(result, width - 2).flatMap((line) => wrap(line, width)),
    ...(error ? paragraph(error, width, red, red("✗ ")) : []),
    ...warningsOf(result).flatMap((warning) => paragraph(warning, width, bold, yellow("! "))),
    ...wrap(facts, width, dim("─ ")),
  ];
}
