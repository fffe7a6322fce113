import { regExpFor } from "../../../util/escape.ts";
import type { Changes } from "../timeline.ts";
import { button, el, fill, onKeys } from "./dom.ts";
import { argumentsOf, type PageModel, type RowNode } from "./model.ts";
import { labelOf } from "./rows.ts";

const TYPING_MS = 150;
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
  let texts: Map<RowNode, string[]> | undefined;
  let query = "";
  let pattern: RegExp | undefined;
  let hits: RowNode[] = [];
  let timer: number | undefined;

  /** False if the query is as it was. */
  function refresh(): boolean {
    window.clearTimeout(timer);
    if (input.value === query) return false;
    query = input.value;
    const wanted = query ? new RegExp(regExpFor(query), "iu") : undefined;
    const badgesOf = (row: RowNode): string[] => labelOf(page, row).badges.map(([text]) => text);
    texts ??= new Map(page.rows.map((row) => [row, [...badgesOf(row), ...textsOf(page, row)]]));
    hits = wanted ? [...texts].filter(([, all]) => all.some((text) => wanted.test(text))).map(([row]) => row) : [];
    pattern = wanted;
    page.pick(hits[0] ?? page.picked);
    return true;
  }

  function go(direction: 1 | -1): void {
    if (refresh()) return;
    const from = page.picked?.index ?? 0;
    if (direction > 0) page.pick(hits.find(({ index }) => index > from) ?? hits[0]);
    else page.pick(hits.findLast(({ index }) => index < from) ?? hits.at(-1));
  }

  page.onPick((row) => {
    const position = hits.indexOf(row) + 1;
    const found = position > 0 ? `${position} of ${hits.length}` : `${hits.length || "None"} found`;
    fill(status, pattern && found);
    if (pattern) highlight(pane, pattern);
  });
  input.addEventListener("input", () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(refresh, TYPING_MS);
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
function textsOf(page: PageModel, row: RowNode): string[] {
  const ofChanges = ({ files }: Changes): string[] => files.flatMap(({ path, patch }) => [path, patch]);
  switch (row.kind) {
    case "turn":
      return [row.ending?.error ?? ""];
    case "step":
      return [page.textOf(row.reply, ["text", "reasoning"]), row.miss ?? ""];
    case "call": {
      const input = argumentsOf(row)?.map(([, value]) => value) ?? [row.input];
      const reasons = row.approvals.map(({ reason }) => reason ?? "");
      return [row.name, ...input, ...reasons, page.textOf(row.result), ...ofChanges(row.changes)];
    }
    case "message":
      return [page.textOf(row.message)];
    case "setup":
      return [row.model, row.system, ...row.tools.map(({ description }) => description)];
    case "partial":
      return [row.text];
    case "compaction":
      return [row.kind, row.summary ?? ""];
    case "check":
      return [row.command, row.output];
    default:
      return [row.kind, ...("changes" in row ? ofChanges(row.changes) : [])];
  }
}

/** Marks the matches in a pane, unfolds the one that matters most, and scrolls to it. */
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
  const first = pane.querySelector(".answer mark") ?? pane.querySelector("pre mark") ?? pane.querySelector("mark");
  if (!first) return;
  first.closest(".folded")?.querySelector("button")?.click();
  // Only the pane scrolls: on a narrow window, moving the page would take the search field out of view.
  const below = first.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (below > pane.clientHeight * 0.8) pane.scrollTop = below - pane.clientHeight / 2;
}
