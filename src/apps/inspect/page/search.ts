import { regExpFor, spelledOut } from "../../../util/escape.ts";
import { bringForward, button, el, fill, onKeys } from "./dom.ts";
import type { PageModel, RowNode } from "./model.ts";
import { noLines, setupSections, uncovered, viewOf } from "./views.ts";

const MOST_MARKS = 1000;

export interface Search {
  element: HTMLElement;
  focus(): void;
  go(direction: 1 | -1): void;
}

/** Finds the rows that hold some text, in any letter case, and marks it in `pane`. */
export function search(page: PageModel, pane: HTMLElement): Search {
  const input = el("input", {
    type: "search",
    placeholder: "Search the session  /",
    "aria-label": "Search the session",
  });
  const status = el("span", { class: "readout", role: "status" });
  let texts: Map<RowNode, string> | undefined;
  let pattern: RegExp | undefined;
  let hits: RowNode[] = [];
  /** A query that finds nothing leads back to the row where it was begun. */
  let origin: RowNode | undefined;

  function show(hit: RowNode | undefined): void {
    if (hit) bringForward("details");
    page.pick(hit ?? origin);
  }

  function go(direction: 1 | -1): void {
    if (hits.length === 0) return;
    const from = page.picked?.index ?? 0;
    const position = hits.findIndex(({ index }) => index === from);
    if (position >= 0) show(hits.at((position + direction) % hits.length));
    else if (direction > 0) show(hits.find(({ index }) => index > from) ?? hits[0]);
    else show(hits.findLast(({ index }) => index < from) ?? hits.at(-1));
  }

  page.onPick((row) => {
    const position = hits.indexOf(row) + 1;
    const found = position > 0 ? `${position} of ${hits.length}` : `${hits.length || "None"} found`;
    fill(status, pattern && found);
    if (pattern) highlight(pane, pattern);
  });
  input.addEventListener("focus", () => {
    origin = page.picked;
  });
  input.addEventListener("input", () => {
    texts ??= new Map(page.rows.map((row) => [row, textOf(page, row)]));
    // The timeline shows a row on one line, so any white space matches any other.
    const words = input.value.trim().split(/\s+/).map(regExpFor).join("\\s+");
    pattern = words ? new RegExp(words, "iu") : undefined;
    hits = page.rows.filter((row) => pattern?.test(texts?.get(row) ?? ""));
    // The system prompt and the tools hold most common words, and each setup repeats them. They come once, and last.
    const setup = page.rows.find(
      (row) => row.kind === "setup" && pattern?.test(Object.entries(setupSections(row)).flat().join("\n")),
    );
    if (setup && !hits.includes(setup)) hits.push(setup);
    show(hits[0]);
  });
  onKeys(input, { Enter: ({ shiftKey }) => go(shiftKey ? -1 : 1) });
  const element = el(
    "div",
    { class: "search", role: "search" },
    status,
    input,
    button({ "aria-label": "Previous match", title: "Previous match (Shift+Enter)" }, () => go(-1), "↑"),
    button({ "aria-label": "Next match", title: "Next match (Enter)" }, () => go(1), "↓"),
  );
  return { element, go, focus: () => input.select() };
}

/** What a row adds to the session, so that a text is found where it arose, and not in each request that carried it. */
function textOf(page: PageModel, row: RowNode): string {
  const { name, text, badges = [], remarks = [], changes, sections = {} } = viewOf(page, row);
  const own = Object.values(row.kind === "turn" || row.kind === "setup" ? {} : sections); // a turn's are its rows'
  const lines = [
    `${name} ${text}`,
    ...[...badges, ...remarks].map((remark) => (remark ? remark[1] : "")),
    ...(changes?.files ?? []).flatMap((file) => [file.path, file.change, noLines(file) || file.patch]),
    ...(changes?.gaps ?? []).map(uncovered),
    ...own.map((content) => (typeof content === "string" ? content : page.textOf(content, ["text", "reasoning"]))),
    row.kind === "call" ? row.input : "",
  ];
  return spelledOut(lines.join("\n").replaceAll("\r\n", "\n"));
}

/** Marks the matches in a pane, and scrolls to the first in what the row itself added. */
function highlight(pane: HTMLElement, pattern: RegExp): void {
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  let marks = 0;
  while (marks < MOST_MARKS && walker.nextNode()) {
    const node = walker.currentNode as Text;
    const match = pattern.exec(node.data);
    if (!match) continue;
    const found = node.splitText(match.index);
    found.splitText(match[0].length);
    const mark = document.createElement("mark");
    found.replaceWith(mark);
    mark.append(found);
    walker.currentNode = found;
    marks++;
  }
  const first = pane.querySelector(".own mark");
  if (!first) return;
  // Only the pane scrolls: on a narrow window, moving the page would take the search field out of view.
  const below = first.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (below > pane.clientHeight * 0.8) pane.scrollTop = below - pane.clientHeight / 2;
}
