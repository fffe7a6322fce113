import { addCost, addUsage, NO_USAGE } from "../../../kernel/message.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatCost, formatElapsed, formatShare, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import { bringForward, button, type Child, el, swatch } from "./dom.ts";
import { type PageModel, type RowNode, spansIn, TIME_KINDS, totalOf, withDescendants } from "./model.ts";
import { ENDINGS } from "./views.ts";

/** The totals of some rows and all that is under them, subagents, compactions and attempts included. */
export function summary(page: PageModel, roots: readonly RowNode[]): HTMLElement {
  const rows = withDescendants(roots);
  const count = (kind: RowNode["kind"]): number => rows.filter((row) => row.kind === kind).length;
  const paid = rows.flatMap((row) => ("usage" in row ? row : []));
  const { input, output, cached, cacheWrite } = paid.map((row) => row.usage ?? NO_USAGE).reduce(addUsage, NO_USAGE);
  const cost = paid.map((row) => row.costUsd ?? null).reduce(addCost, 0);
  const misses = plural(rows.filter((row) => row.kind === "step" && row.miss).length, "miss", "misses");
  const others = (["turn", "call", "compaction"] as const).filter(count).map((kind) => plural(count(kind), kind));
  const time = spansIn(roots);
  const times = TIME_KINDS.map(({ kind, name }) => {
    const ms = totalOf(time, kind);
    return ms > 0 && swatch(kind, `${name} ${formatElapsed(ms)}`);
  });
  return el(
    "dl",
    "tiles",
    count("step") > 1 && tile("Steps", count("step").toLocaleString("en"), others.join(", ")),
    tile("Tokens in", formatTokens(input), `${formatTokens(output)} out`),
    page.steps.some(({ usage }) => usage.cached + usage.cacheWrite > 0)
      ? tile("Cached", formatShare(cached, input), misses, cacheWrite > 0 && `, ${formatTokens(cacheWrite)} written`)
      : tile("Cached", "–", "none reported"),
    cost === null ? tile("Cost", "unknown", "a model has no price") : tile("Cost", formatCost(cost)),
    tile("Time", formatElapsed(totalOf(time)), times),
  );
}

/** Names the latest turn that went wrong, and leads to it. An interruption matters only if nothing came after it. */
export function outcome(page: PageModel): Child {
  const turns = page.roots.filter((row) => row.kind === "turn");
  const troubled = turns.flatMap((turn) => {
    const status = turn.ending?.status ?? "unfinished";
    return status === "done" || (status === "aborted" && turn !== turns.at(-1)) ? [] : ({ turn, status } as const);
  });
  const latest = troubled.pop();
  if (!latest) return undefined;
  const { turn, status } = latest;
  const [tone, ending] = ENDINGS[status];
  const why = turn.ending?.error ?? (status === "unverified" && turn.ending?.verification?.command);
  const open = (): void => {
    bringForward("details");
    page.pick(turn);
  };
  return button(
    { class: `callout ${tone}` },
    open,
    el("b", "", `Turn ${turn.number} ${ending}`),
    why && `: ${oneLine(why, 200)}`,
    troubled.length > 0 && ` (${plural(troubled.length, "earlier turn")} also went wrong)`,
  );
}

function tile(name: string, figure: string, ...note: Child[]): HTMLElement {
  return el("div", "tile", el("dt", "", name), el("dd", "figure", figure), el("dd", "note", note));
}
