import { formatTokens } from "../../../util/figures.ts";
import type { Step } from "../story/story.ts";
import { box, drawing, el } from "./dom.ts";

export const USE_KINDS = [
  ["system", "System"],
  ["tools", "Tool schemas"],
  ["user", "User"],
  ["replies", "Replies"],
  ["results", "Tool output"],
] as const;

const HEIGHT = 100;
/** A few steps do not become a few slabs. */
const FEWEST_SLOTS = 16;
/** With more steps than this, gaps between the bars would be all that showed. */
const MOST_WITH_GAPS = 120;
const GAP = 0.16;

/** A part of a lane's height. */
type Share = (step: Step) => number;

export function slotsFor(steps: readonly Step[]): number {
  return Math.max(steps.length, FEWEST_SLOTS);
}

export function sizeOf({ use }: Step): number {
  return USE_KINDS.reduce((sum, [kind]) => sum + use[kind], 0);
}

/** The lanes of the chart, each a label and a plot, with one slot for each step. Which lanes there are depends on the whole session. */
export function lanes(steps: readonly Step[], session: readonly Step[]): HTMLElement[] {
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
    return [
      kind,
      bars(
        ({ use }) => use[kind] / top,
        (step) => below(step) / top,
      ),
    ];
  });
  const dearest = most(({ costUsd }) => costUsd ?? 0) || 1;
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
      lane("strip", ["Cost"], [["cost", bars(({ costUsd }) => (costUsd ?? 0) / dearest)]]),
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
