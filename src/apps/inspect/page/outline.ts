import { oneLine } from "../../../util/escape.ts";
import { formatElapsed } from "../../../util/figures.ts";
import { remembered } from "../../../util/remembered.ts";
import type { Span } from "../timeline.ts";
import { bringForward, button, drawing, el, fill, onKeys, remarks, swatch } from "./dom.ts";
import { type PageModel, type RowNode, spansIn, TIME_KINDS, totalOf, withDescendants } from "./model.ts";
import { viewOf } from "./views.ts";

/** In pixels, as in the style sheet. */
const ROW_HEIGHT = 28;
const SPARE_ROWS = 12;
const LABEL_LENGTH = 160;
/** In a turn with more rows than this, a step is too thin to see on the turn's scale. */
const CROWDED = 80;
/** A call of a millisecond still has to show. */
const THINNEST = 0.008;

type Extent = Pick<Span, "start" | "end">;

/** The turns, their steps and the calls, each on a timeline. Only the rows in view exist. */
export function outline(page: PageModel, enter: () => void): HTMLElement {
  const sheet = el("div", { class: "sheet", role: "none" });
  const tree = el("div", { class: "tree", role: "tree", tabindex: 0, "aria-label": "Turns, steps and calls" }, sheet);
  const closed = new Set<RowNode>();
  let listed = page.rows;
  let byStep = page.roots.some(({ children }) => children.length > CROWDED);
  const rowsInView = (): number => Math.floor(tree.clientHeight / ROW_HEIGHT);

  function itemFor(row: RowNode, position: number): HTMLElement {
    const { name, text, badges } = viewOf(page, row);
    const [turn = row, step = turn] = page.withAncestors(row).reverse();
    const siblings = page.parentOf(row)?.children ?? page.roots;
    const spans = spansOf(row);
    const twist = el("span", { class: "twist", "aria-hidden": true });
    const label = [el("span", "name", oneLine(name, LABEL_LENGTH)), el("span", "words", oneLine(text, LABEL_LENGTH))];
    const item = el(
      "div",
      {
        id: `row-${row.index}`,
        class: `row is-${row.kind}${row.thread ? " nested" : ""}`,
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-posinset": siblings.indexOf(row) + 1,
        "aria-setsize": siblings.length,
        "aria-selected": row === page.picked,
        "aria-expanded": row.children.length > 0 ? !closed.has(row) : undefined,
      },
      el("span", "label", twist, label, remarks("badge", badges)),
      el("span", "track", track(spans, extentOf(byStep ? step : turn), row.kind === "turn" ? 0 : THINNEST)),
      el("span", "took", spans.length + row.spans.length > 0 && formatElapsed(totalOf(spans))),
    );
    item.style.cssText = `top: ${position * ROW_HEIGHT}px; --depth: ${row.depth}`;
    item.addEventListener("click", ({ target }) => {
      if (target === twist && row.children.length > 0) toggle(row);
      else bringForward("details");
      page.pick(row);
    });
    return item;
  }

  function draw(): void {
    const first = Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS;
    const last = first + rowsInView() + 2 * SPARE_ROWS;
    // The picked row stays even when out of view, since a screen reader is on it.
    const items = listed.map((row, at) => ((at >= first && at < last) || row === page.picked) && itemFor(row, at));
    fill(sheet, items).style.height = `${listed.length * ROW_HEIGHT}px`;
  }

  function toggle(row: RowNode): void {
    if (!closed.delete(row)) closed.add(row);
    listed = withDescendants(page.roots, (one) => !closed.has(one));
    draw();
  }

  function scrollToPicked(): void {
    const top = (page.picked ? listed.indexOf(page.picked) : 0) * ROW_HEIGHT;
    const nearest = Math.min(Math.max(tree.scrollTop, top + ROW_HEIGHT - tree.clientHeight), top);
    // After a jump, what is on both sides of the row is of interest.
    const isJump = Math.abs(nearest - tree.scrollTop) > 2 * ROW_HEIGHT;
    tree.scrollTop = isJump ? top - (tree.clientHeight - ROW_HEIGHT) / 2 : nearest;
    draw();
  }

  page.onPick((row) => {
    for (const above of page.withAncestors(row).slice(1)) if (closed.has(above)) toggle(above);
    tree.setAttribute("aria-activedescendant", `row-${row.index}`);
    scrollToPicked();
  });

  function move(distance: number): void {
    const position = (page.picked ? listed.indexOf(page.picked) : 0) + distance;
    page.pick(listed[Math.max(0, Math.min(position, listed.length - 1))]);
  }
  function sideways(open: boolean): void {
    const row = page.picked;
    if (row?.children.length && closed.has(row) === open) toggle(row);
    else if (row) page.pick(open ? row.children[0] : page.parentOf(row));
  }
  onKeys(tree, {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(rowsInView()),
    PageUp: () => move(-rowsInView()),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    ArrowRight: () => sideways(true),
    ArrowLeft: () => sideways(false),
    Enter: enter,
  });
  tree.addEventListener("scroll", draw);
  new ResizeObserver(scrollToPicked).observe(tree);

  const zoom = button({ "aria-pressed": byStep, title: "Draw each step at full width" }, toggleZoom, "Zoom to steps");
  function toggleZoom(): void {
    byStep = !byStep;
    zoom.ariaPressed = `${byStep}`;
    draw();
  }
  const legend = el("div", "legend", ...TIME_KINDS.map(({ kind, name }) => swatch(kind, name)));
  const header = el("header", "", el("h2", "", "Timeline"), legend, zoom);
  return el("section", { class: "card outline", "aria-label": "Timeline" }, header, tree);
}

const spansOf = remembered((row: RowNode): Span[] => spansIn([row]));

function extentOf(row: RowNode): Extent {
  const spans = spansOf(row);
  return { start: spans[0]?.start ?? row.at, end: spans.at(-1)?.end ?? row.at + 1 };
}

function track(spans: readonly Span[], { start, end }: Extent, thinnest: number): SVGElement {
  const bar = (span: Span): string => {
    const width = Math.max((span.end - span.start) / (end - start), thinnest);
    return `M${Math.min((span.start - start) / (end - start), 1 - width)} 0h${width}v1h${-width}z`;
  };
  const barsOf = (kind: Span["kind"]): string => spans.map((span) => (span.kind === kind ? bar(span) : "")).join("");
  return drawing(
    1,
    TIME_KINDS.map(({ kind }): [string, string] => [kind, barsOf(kind)])
      .filter(([, path]) => path)
      .reverse(),
  );
}
