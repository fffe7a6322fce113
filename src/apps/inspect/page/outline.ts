import { type Book, type Listed, within } from "./book.ts";
import { button, el, fill, onKeys, swatch } from "./dom.ts";
import { badge, durationOf, labelOf } from "./labels.ts";
import { type Extent, extentOf, TIME_KINDS, track } from "./time.ts";

/** In pixels, as in the style sheet. */
const ROW_HEIGHT = 28;
const SPARE_ROWS = 12;
/** In a turn with more rows than this, a step is too thin to see on the turn's scale. */
const CROWDED = 80;

/** The turns, their steps and the calls, each on a timeline. Only the rows in view exist. */
export function outline(book: Book, enter: () => void): HTMLElement {
  const sheet = el("div", { class: "sheet", role: "none" });
  const tree = el("div", { class: "tree", role: "tree", tabindex: 0, "aria-label": "Turns, steps and calls" }, sheet);
  const closed = new Set<Listed>();
  const made = new Map<Listed, HTMLElement>();
  const extents = new Map<Listed, Extent>();
  let listed: Listed[] = [];
  let byStep = book.roots.some(({ children }) => children.length > CROWDED);

  function scaleOf(row: Listed): Extent {
    const [top = row, step = top] = book.lineOf(row).reverse();
    const owner = byStep ? step : top;
    const extent = extents.get(owner) ?? extentOf(owner);
    extents.set(owner, extent);
    return extent;
  }

  function itemFor(row: Listed, position: number): HTMLElement {
    const { name, text, badges } = labelOf(book, row);
    const siblings = book.parentOf(row)?.children ?? book.roots;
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
      el("span", "label", twist, el("span", "name", name), el("span", "words", text), badges.map(badge)),
      el("span", "track", track(row, scaleOf(row))),
      el("span", "took", durationOf(row)),
    );
    item.style.top = `${position * ROW_HEIGHT}px`;
    item.style.setProperty("--depth", `${row.depth}`);
    item.addEventListener("click", ({ target }) => {
      if (target === twist) setOpen(row, closed.has(row));
      book.pick(row);
    });
    return item;
  }

  function draw(): void {
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const last = first + Math.ceil(tree.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    // The picked row stays even when out of view, since a screen reader is on it.
    const wanted = (row: Listed, position: number): boolean =>
      (position >= first && position < last) || row === book.picked;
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
      item.ariaSelected = `${row === book.picked}`;
      made.set(row, item);
      previous = item;
    });
  }

  function relist(): void {
    listed = within(book.roots, (row) => !closed.has(row));
    made.clear();
    fill(sheet).style.height = `${listed.length * ROW_HEIGHT}px`;
    draw();
  }

  function setOpen(row: Listed, open: boolean): void {
    if (open) closed.delete(row);
    else closed.add(row);
    relist();
  }

  book.onPick((row) => {
    for (const above of book.lineOf(row).slice(1)) if (closed.has(above)) setOpen(above, true);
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
    const position = (book.picked ? listed.indexOf(book.picked) : 0) + distance;
    book.pick(listed[Math.max(0, Math.min(position, listed.length - 1))]);
  }
  function sideways(open: boolean): void {
    const row = book.picked;
    if (row?.children.length && closed.has(row) === open) setOpen(row, open);
    else if (row) book.pick(open ? row.children[0] : book.parentOf(row));
  }
  const page = (): number => Math.floor(tree.clientHeight / ROW_HEIGHT);
  onKeys(tree, {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(page()),
    PageUp: () => move(-page()),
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
  const legend = el("div", "legend", ...TIME_KINDS.map(([kind, name]) => swatch(kind, name)));
  return el(
    "section",
    { class: "card outline", "aria-label": "Timeline" },
    el("header", "", el("h2", "", "Timeline"), legend, zoom),
    tree,
  );
}
