import { button, el, fill, onKeys, swatch } from "./dom.ts";
import { type Extent, extentOf, type PageModel, type RowNode, withDescendants } from "./model.ts";
import { badge, labelOf, rowCells, TIME_KINDS } from "./rows.ts";

/** In pixels, as in the style sheet. */
const ROW_HEIGHT = 28;
const SPARE_ROWS = 12;
/** In a turn with more rows than this, a step is too thin to see on the turn's scale. */
const CROWDED = 80;

/** The turns, their steps and the calls, each on a timeline. Only the rows in view exist. */
export function outline(page: PageModel, enter: () => void): HTMLElement {
  const sheet = el("div", { class: "sheet", role: "none" });
  const tree = el("div", { class: "tree", role: "tree", tabindex: 0, "aria-label": "Turns, steps and calls" }, sheet);
  const closed = new Set<RowNode>();
  const made = new Map<RowNode, HTMLElement>();
  const extents = new Map<RowNode, Extent>();
  let listed: RowNode[] = [];
  let byStep = page.roots.some(({ children }) => children.length > CROWDED);

  function scaleOf(row: RowNode): Extent {
    const [top = row, step = top] = page.withAncestors(row).reverse();
    const owner = byStep ? step : top;
    const extent = extents.get(owner) ?? extentOf(owner);
    extents.set(owner, extent);
    return extent;
  }

  function itemFor(row: RowNode, position: number): HTMLElement {
    const { name, text, badges } = labelOf(page, row);
    const siblings = page.parentOf(row)?.children ?? page.roots;
    const twist = el("span", { class: "twist", "aria-hidden": true });
    const item = el(
      "div",
      {
        id: `row-${row.index}`,
        class: `row is-${row.kind}${row.thread ? " nested" : ""}`,
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-posinset": siblings.indexOf(row) + 1,
        "aria-setsize": siblings.length,
        "aria-expanded": row.children.length > 0 ? !closed.has(row) : undefined,
      },
      rowCells(row, scaleOf(row), twist, el("span", "name", name), el("span", "words", text), badges.map(badge)),
    );
    item.style.top = `${position * ROW_HEIGHT}px`;
    item.style.setProperty("--depth", `${row.depth}`);
    item.addEventListener("click", ({ target }) => {
      if (target === twist) setOpen(row, closed.has(row));
      page.pick(row);
    });
    return item;
  }

  function draw(): void {
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const last = first + Math.ceil(tree.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    // The picked row stays even when out of view, since a screen reader is on it.
    const wanted = (row: RowNode, position: number): boolean =>
      (position >= first && position < last) || row === page.picked;
    let previous: HTMLElement | undefined;
    listed.forEach((row, position) => {
      const old = made.get(row);
      if (!wanted(row, position)) {
        old?.remove();
        made.delete(row);
        return;
      }
      const item = old ?? itemFor(row, position);
      if (!old) sheet.insertBefore(item, previous ? previous.nextSibling : sheet.firstChild);
      item.ariaSelected = `${row === page.picked}`;
      made.set(row, item);
      previous = item;
    });
  }

  function relist(): void {
    listed = withDescendants(page.roots, (row) => !closed.has(row));
    made.clear();
    fill(sheet).style.height = `${listed.length * ROW_HEIGHT}px`;
    draw();
  }

  function setOpen(row: RowNode, open: boolean): void {
    if (open) closed.delete(row);
    else closed.add(row);
    relist();
  }

  page.onPick((row) => {
    for (const above of page.withAncestors(row).slice(1)) if (closed.has(above)) setOpen(above, true);
    const top = listed.indexOf(row) * ROW_HEIGHT;
    const [highest, lowest] = [top + ROW_HEIGHT - tree.clientHeight, top];
    const beyond = Math.max(highest - tree.scrollTop, tree.scrollTop - lowest);
    // After a jump the row is centred, so that what surrounds it shows.
    if (beyond > ROW_HEIGHT) tree.scrollTop = (highest + lowest) / 2;
    else tree.scrollTop = Math.min(Math.max(tree.scrollTop, highest), lowest);
    tree.setAttribute("aria-activedescendant", `row-${row.index}`);
    draw();
  });

  function move(distance: number): void {
    const position = (page.picked ? listed.indexOf(page.picked) : 0) + distance;
    page.pick(listed[Math.max(0, Math.min(position, listed.length - 1))]);
  }
  function sideways(open: boolean): void {
    const row = page.picked;
    if (row?.children.length && closed.has(row) === open) setOpen(row, open);
    else if (row) page.pick(open ? row.children[0] : page.parentOf(row));
  }
  const rowsInView = (): number => Math.floor(tree.clientHeight / ROW_HEIGHT);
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
  new ResizeObserver(draw).observe(tree);

  const zoom = button({ "aria-pressed": byStep, title: "Draw each step at full width" }, toggleZoom, "Zoom to steps");
  function toggleZoom(): void {
    byStep = !byStep;
    zoom.ariaPressed = `${byStep}`;
    relist();
  }
  relist();
  const legend = el("div", "legend", ...TIME_KINDS.map(({ kind, name }) => swatch(kind, name)));
  return el(
    "section",
    { class: "card outline", "aria-label": "Timeline" },
    el("header", "", el("h2", "", "Timeline"), legend, zoom),
    tree,
  );
}
