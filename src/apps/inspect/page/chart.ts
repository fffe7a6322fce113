import { formatCost, formatShare, formatTokens } from "../../../util/figures.ts";
import type { Step } from "../story/story.ts";
import type { Book, Listed } from "./book.ts";
import { el, fill, onKeys, swatch } from "./dom.ts";
import { lanes, sizeOf, slotsFor, USE_KINDS } from "./plots.ts";

const PAGE = 25;

/** The context at each step. A subagent has a context of its own, which is shown while one of its rows is picked. */
export function chart(book: Book): HTMLElement {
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
  let steps: Listed<Step>[] = [];
  let current = 0;

  function draw(): void {
    section.hidden = steps.length === 0;
    fill(heading, thread ? "Subagent's context" : "Context");
    fill(plots, lanes(steps, book.steps));
    const last = el("span", "", `${steps.length}`);
    last.style.marginRight = `${100 - (100 * steps.length) / slotsFor(steps)}%`;
    fill(axis, el("span", "", "Step 1"), steps.length > 2 && last);
    slider.ariaValueMin = "1";
    slider.ariaValueMax = `${steps.length}`;
  }

  function read(step: Step | undefined): void {
    if (!step) return;
    const window = book.story.preambles[step.request.preamble]?.contextWindow;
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

  book.onPick((row) => {
    if (row.thread !== thread) {
      [thread, steps] = [row.thread, book.steps.filter((step) => step.thread === row.thread)];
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

  const stepAt = (position: number): Listed<Step> | undefined =>
    steps[Math.max(0, Math.min(position, steps.length - 1))];
  function stepUnder({ clientX }: PointerEvent): Listed<Step> | undefined {
    const { left, width } = slider.getBoundingClientRect();
    return stepAt(Math.floor(((clientX - left) / width) * slotsFor(steps)));
  }
  slider.addEventListener("pointerdown", (event) => book.pick(stepUnder(event)));
  slider.addEventListener("pointermove", (event) => {
    const step = stepUnder(event);
    if (event.buttons === 1 && step !== book.picked) book.pick(step);
    else read(step);
  });
  slider.addEventListener("pointerleave", () => read(steps[current]));
  const by = (distance: number) => (): void => book.pick(stepAt(current + distance));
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
