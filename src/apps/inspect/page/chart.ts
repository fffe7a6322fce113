import { formatCost, formatShare, formatTokens } from "../../../util/figures.ts";
import { type Step, setupOf } from "../timeline.ts";
import { box, drawing, el, fill, onKeys, swatch } from "./dom.ts";
import type { PageModel, RowNode } from "./model.ts";

const USE_KINDS = [
  ["system", "System"],
  ["tools", "Tool schemas"],
  ["user", "User"],
  ["replies", "Replies"],
  ["results", "Tool output"],
] as const;

const PAGE = 25;
const HEIGHT = 100;
/** A few steps do not become a few slabs. */
const FEWEST_SLOTS = 16;
/** With more steps than this, gaps between the bars would be all that showed. */
const MOST_WITH_GAPS = 120;
const GAP = 0.16;

/** A part of a lane's height. */
type Share = (step: Step) => number;

/** The context at each step. A subagent has a context of its own, which is shown while one of its rows is picked. */
export function chart(page: PageModel): HTMLElement {
  const [heading, readout, legend] = [el("h2", ""), el("span", "readout"), el("div", "legend")];
  const [plots, cursor, axis] = [el("div", ""), el("div", "cursor"), el("div", "axis")];
  const slider = el("div", { class: "slider", role: "slider", tabindex: 0, "aria-label": "Step" }, cursor);
  const section = el(
    "section",
    { class: "card chart", "aria-label": "Context chart" },
    el("header", "", heading, readout),
    el("div", "plots", plots, slider),
    axis,
    legend,
  );
  let thread: number | undefined;
  let steps: RowNode<Step>[] = [];
  let current = 0;

  function draw(): void {
    section.hidden = steps.length === 0;
    fill(heading, thread ? "Subagent's context" : "Context");
    fill(plots, lanes(steps, page.steps));
    const last = el("span", "", `${steps.length}`);
    last.style.marginRight = `${100 - (100 * steps.length) / slotsFor(steps)}%`;
    fill(axis, el("span", "", "Step 1"), steps.length > 2 && last);
    slider.ariaValueMin = "1";
    slider.ariaValueMax = `${steps.length}`;
  }

  function read(step: Step | undefined): void {
    if (!step) return;
    const window = setupOf(page.timeline, step.request)?.contextWindow;
    const figures = [
      `Step ${step.number}: ${formatTokens(sizeOf(step))}${window ? ` of ${formatTokens(window)}` : ""} tokens`,
      step.usage.cached > 0 && `${formatShare(step.usage.cached, step.usage.input)} cached`,
      step.miss && "cache miss",
      step.costUsd !== null && formatCost(step.costUsd),
    ];
    fill(readout, figures.filter(Boolean).join(" · "));
    fill(
      legend,
      USE_KINDS.map(([kind, name]) => swatch(kind, name, el("b", "", formatTokens(step.use[kind])))),
      (["compaction", "rewind"] as const).map(
        (edit) => steps.some(({ edits }) => edits.includes(edit)) && swatch(edit, edit),
      ),
      steps.some(({ miss }) => miss) && swatch("miss", "cache miss"),
    );
  }

  page.onPick((row) => {
    if (row.thread !== thread) {
      [thread, steps] = [row.thread, page.steps.filter((step) => step.thread === row.thread)];
      draw();
    }
    // A call belongs to the step before it, and anything else leads up to the step after it.
    const own = row.kind === "call" ? (row.parent ?? 0) : row.index;
    const found = steps.findIndex(({ index }) => index >= own);
    current = found < 0 ? steps.length - 1 : found;
    cursor.style.left = `${(100 * current) / slotsFor(steps)}%`;
    cursor.style.width = `${100 / slotsFor(steps)}%`;
    read(steps[current]);
    slider.ariaValueNow = `${current + 1}`;
    slider.ariaValueText = readout.textContent;
  });

  const stepAt = (position: number): RowNode<Step> | undefined =>
    steps[Math.max(0, Math.min(position, steps.length - 1))];
  function stepUnder({ clientX }: PointerEvent): RowNode<Step> | undefined {
    const { left, width } = slider.getBoundingClientRect();
    return stepAt(Math.floor(((clientX - left) / width) * slotsFor(steps)));
  }
  slider.addEventListener("pointerdown", (event) => page.pick(stepUnder(event)));
  slider.addEventListener("pointermove", (event) => {
    const step = stepUnder(event);
    if (event.buttons === 1 && step !== page.picked) page.pick(step);
    else read(step);
  });
  slider.addEventListener("pointerleave", () => read(steps[current]));
  const by = (distance: number) => (): void => page.pick(stepAt(current + distance));
  onKeys(slider, {
    ArrowLeft: by(-1),
    ArrowDown: by(-1),
    ArrowRight: by(1),
    ArrowUp: by(1),
    PageDown: by(-PAGE),
    PageUp: by(PAGE),
    Home: by(-Infinity),
    End: by(Infinity),
  });
  return section;
}

function slotsFor(steps: readonly Step[]): number {
  return Math.max(steps.length, FEWEST_SLOTS);
}

export function sizeOf({ use }: Step): number {
  return USE_KINDS.reduce((sum, [kind]) => sum + use[kind], 0);
}

/** The lanes of the chart, each a label and a plot, with one slot for each step. Which lanes there are depends on the whole session. */
function lanes(steps: readonly Step[], session: readonly Step[]): HTMLElement[] {
  const slots = slotsFor(steps);
  const most = (figure: (step: Step) => number): number => steps.reduce((top, step) => Math.max(top, figure(step)), 0);
  const bars = (size: Share, from: Share = () => 0): string => barsOf(steps, size, from);
  const lines = (isMarked: (step: Step) => unknown, offset: number): string =>
    steps.map((step, at) => (isMarked(step) ? `M${at + offset} 0V${HEIGHT}` : "")).join("");
  const lane = (name: string, ticks: string[], layers: (readonly [string, string])[]): HTMLElement =>
    el(
      "div",
      `lane ${name}`,
      el("div", "ticks", ...ticks.map((tick) => el("span", "", tick))),
      drawing(slots, HEIGHT, layers),
    );

  const top = roundedUp(most(sizeOf));
  const stacks = USE_KINDS.map(([kind], level): [string, string] => {
    const below = ({ use }: Step): number => USE_KINDS.slice(0, level).reduce((sum, [one]) => sum + use[one], 0);
    const size: Share = ({ use }) => use[kind] / top;
    return [kind, bars(size, (step) => below(step) / top)];
  });
  const highestCost = most(({ costUsd }) => costUsd ?? 0) || 1;
  return [
    lane(
      "context",
      [formatTokens(top), formatTokens(top / 2), "0"],
      [
        ["grid", [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${slots}`).join("")],
        ...stacks,
        ["compaction", lines(({ edits }) => edits.includes("compaction"), 0)],
        ["rewind", lines(({ edits }) => edits.includes("rewind"), 0)],
      ],
    ),
    session.some(({ usage }) => usage.cached + usage.cacheWrite > 0) &&
      lane(
        "strip",
        ["Cached"],
        [
          ["trough", bars(() => 1)],
          ["cached", bars(({ usage }) => Math.min(1, usage.cached / (usage.input || 1)))],
          ["miss", lines(({ miss }) => miss, 0.5)],
        ],
      ),
    session.some(({ costUsd }) => costUsd) &&
      lane("strip", ["Cost"], [["cost", bars(({ costUsd }) => (costUsd ?? 0) / highestCost)]]),
  ].filter((one) => one !== false);
}

function barsOf(steps: readonly Step[], size: Share, from: Share): string {
  const top = (step: Step): number => HEIGHT * (1 - from(step) - size(step));
  if (steps.length <= MOST_WITH_GAPS) {
    return steps.map((step, at) => box(at + GAP / 2, top(step), 1 - GAP, HEIGHT * size(step))).join("");
  }
  // One outline, since bars thinner than a pixel are slow to paint and leave stripes.
  const out = steps.map((step) => `V${top(step).toFixed(1)}h1`);
  const back = steps.map((step) => `V${(HEIGHT * (1 - from(step))).toFixed(1)}h-1`).reverse();
  return `M0 ${HEIGHT}${out.join("")}${back.join("")}z`;
}

function roundedUp(tokens: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(tokens, 10))) / 5;
  return Math.max(1, Math.ceil(tokens / unit)) * unit;
}
