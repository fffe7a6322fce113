import { addCost, addUsage, NO_USAGE } from "../../../kernel/message.ts";
import { formatCost, formatElapsed, formatShare, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Spending } from "../story/story.ts";
import { type Listed, spansIn, within } from "./book.ts";
import { type Child, el, swatch } from "./dom.ts";
import { flattened, TIME_KINDS, totalOf } from "./time.ts";

export function tile(name: string, figure: string, ...note: Child[]): HTMLElement {
  return el("div", "tile", el("dt", "", name), el("dd", "figure", figure), el("dd", "note", note));
}

export function costText(costUsd: number | null): string {
  return costUsd === null ? "unknown" : formatCost(costUsd);
}

/** The totals of some rows and all that is under them, subagents, compactions and attempts included. */
export function summary(roots: readonly Listed[]): HTMLElement {
  const rows = within(roots);
  const count = (isCounted: (row: Listed) => unknown): number => rows.filter(isCounted).length;
  const counted = (noun: string, isCounted: (row: Listed) => unknown): string[] =>
    count(isCounted) > 0 ? [plural(count(isCounted), noun)] : [];
  const paid = rows.flatMap((row): Spending[] =>
    row.kind === "step" ? [row] : "spent" in row && row.spent ? [row.spent] : [],
  );
  const usage = paid.map((one) => one.usage).reduce(addUsage, NO_USAGE);
  const cost = paid.map((one) => one.costUsd).reduce(addCost, 0);
  const misses = count((row) => row.kind === "step" && row.miss);
  const time = flattened(spansIn(roots));
  const work = [
    ...(roots.length > 1 ? counted("turn", (row) => row.kind === "turn") : []),
    ...counted("call", (row) => row.kind === "call"),
    ...counted("subagent", (row) => row.kind === "call" && row.subagent),
  ];
  const caches = usage.cached + usage.cacheWrite > 0;
  return el(
    "dl",
    "tiles",
    tile("Steps", count((row) => row.kind === "step").toLocaleString("en"), work.join(", ")),
    tile("Tokens in", formatTokens(usage.input), `${formatTokens(usage.output)} out`),
    tile(
      "Cached",
      caches ? formatShare(usage.cached, usage.input) : "–",
      caches ? plural(misses, "miss", "misses") : "none reported",
    ),
    tile(
      "Cost",
      costText(cost),
      cost === null ? "a model has no price" : counted("compaction", (row) => row.kind === "compaction"),
    ),
    tile(
      "Time",
      formatElapsed(totalOf(time)),
      TIME_KINDS.filter(([kind]) => totalOf(time, kind) > 0).map(([kind]) =>
        swatch(
          kind,
          `${{ model: "model", tool: "tools", wait: "waiting" }[kind]} ${formatElapsed(totalOf(time, kind))}`,
        ),
      ),
    ),
  );
}
