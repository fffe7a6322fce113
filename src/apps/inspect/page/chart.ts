import type { ContextUse } from "../../../kernel/outcome.ts";
import { formatTokens } from "../../../util/figures.ts";
import { type Step, setupOf } from "../timeline.ts";
import { bringForward, button, type Child, drawing, el, fill, swatch } from "./dom.ts";
import { type PageModel, type RowNode, USE_OF } from "./model.ts";
import { viewOf } from "./views.ts";

const USE_KINDS = [
  ["system", "System"],
  ["tools", "Tool schemas"],
  ["user", "User"],
  ["replies", "Replies"],
  ["results", "Tool output"],
] as const;

/** The context at each step. A subagent has a context of its own, which is shown while one of its rows is picked. */
export function chart(page: PageModel): HTMLElement {
  const [header, plots, legend] = [el("header", ""), el("div", "plots"), el("div", "legend")];
  const section = el("section", { class: "card chart", "aria-label": "Context chart" }, header, plots, legend);
  const slider = el("input", { type: "range", min: 1, "aria-label": "Step" });
  let steps: RowNode<Step>[] = [];
  let edits: RowNode[] = [];

  slider.addEventListener("input", () => page.pick(steps[slider.valueAsNumber - 1]));
  // Not on input, which would take the chart away in the middle of a drag. A touch on a slider makes no click.
  slider.addEventListener("pointerup", () => bringForward("details"));
  plots.addEventListener("click", () => bringForward("details"));
  page.onPick((row) => {
    if (row.thread !== steps[0]?.thread) {
      steps = page.steps.filter(({ thread }) => thread === row.thread);
      edits = page.rows.filter(({ kind, thread }) => thread === row.thread && ["compaction", "rewind"].includes(kind));
      slider.max = `${steps.length}`;
      const markers = edits.map((edit) => marker(page, edit, steps));
      fill(plots, lanes(page, steps), slider, markers).style.setProperty("--steps", slider.max);
    }
    // A call belongs to the step before it, and anything else leads up to the step after it.
    const own = row.kind === "call" ? (row.parent ?? 0) : row.index;
    const step = steps.find(({ index }) => index >= own) ?? steps.at(-1);
    section.hidden = !step;
    if (!step) return;
    const use = useOf(page, step);
    const window = formatTokens(setupOf(page.timeline, step.request)?.contextWindow ?? 0);
    const readout = `Step ${step.number} of ${steps.length}: ${formatTokens(sizeOf(use))} of ${window} tokens`;
    [slider.valueAsNumber, slider.ariaValueText] = [step.number, readout];
    fill(header, el("h2", "", row.thread ? "Subagent's context" : "Context"), el("span", "readout", readout));
    const sizes = USE_KINDS.map(([kind, name]) => swatch(kind, name, el("b", "", formatTokens(use[kind]))));
    const marks = [...new Set(edits.map(({ kind }) => kind))].map((kind) => swatch(kind, kind));
    fill(legend, sizes, marks, steps.some(({ miss }) => miss) && swatch("miss", "cache miss"));
  });
  return section;
}

/** The line of a compaction or a rewind, after the steps that came before it. It leads to its row. */
function marker(page: PageModel, row: RowNode, steps: readonly RowNode[]): HTMLElement {
  const { name, text } = viewOf(page, row);
  const made = button({ class: `marker ${row.kind}`, title: `${name}: ${text}`, tabindex: -1 }, () => page.pick(row));
  made.style.setProperty("--at", `${steps.findLastIndex(({ index }) => index < row.index) + 1}`);
  return made;
}

/** An estimate, scaled to add up to the provider's figure if it gave one. */
function useOf(page: PageModel, { request, usage }: Step): ContextUse {
  const use = { system: 0, tools: 0, ...setupOf(page.timeline, request)?.tokens, user: 0, replies: 0, results: 0 };
  for (const id of page.history(request)) use[USE_OF[page.message(id).from]] += page.message(id).tokens;
  const scale = usage.input / sizeOf(use) || 1;
  for (const [kind] of USE_KINDS) use[kind] = Math.round(use[kind] * scale);
  return use;
}

/** Of the first few kinds, or of all. */
function sizeOf(use: ContextUse, kinds?: number): number {
  return USE_KINDS.slice(0, kinds).reduce((sum, [kind]) => sum + use[kind], 0);
}

/** Each is a label and a plot, in which a step is one unit wide. */
function lanes(page: PageModel, steps: readonly Step[]): Child {
  const lane = (name: string, label: string, ...layers: [string, string][]): HTMLElement =>
    el("div", `lane ${name}`, el("span", "tick", label), drawing(steps.length, layers));
  const misses = steps.map(({ miss }, at) => (miss ? `M${at + 0.5} 0V1` : "")).join("");
  const uses = steps.map((step) => useOf(page, step));
  const top = highest(uses.map((use) => sizeOf(use)));
  const stackedTo = (kinds: number): string => bars(uses.map((use) => sizeOf(use, kinds) / top));
  // The tallest is painted first, so that each kind shows as a band.
  const stacks = USE_KINDS.map(([kind], level): [string, string] => [kind, stackedTo(level + 1)]).reverse();
  const cached = steps.map(({ usage }) => Math.min(1, usage.cached / (usage.input || 1)));
  const costs = steps.map(({ costUsd }) => costUsd ?? 0);
  const dearest = highest(costs);
  return [
    lane("context", formatTokens(top), ...stacks),
    steps.some(({ usage, miss }) => usage.cached > 0 || miss) &&
      lane("strip", "Cached", ["cached", bars(cached)], ["miss", misses]),
    dearest > 0 && lane("strip", "Cost", ["cost", bars(costs.map((cost) => cost / dearest))]),
  ];
}

/** One outline, since bars thinner than a pixel are slow to paint and leave stripes. */
function bars(heights: readonly number[]): string {
  return `M0 1${heights.map((height) => `V${(1 - (height || 0)).toFixed(3)}h1`).join("")}V1z`;
}

function highest(figures: readonly number[]): number {
  return figures.reduce((top, figure) => Math.max(top, figure), 0);
}
