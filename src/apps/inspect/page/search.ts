import { regExpFor } from "../../../util/escape.ts";
import type { Changes } from "../story/story.ts";
import { type Book, type Listed, within } from "./book.ts";
import { button, el, fill, onKeys } from "./dom.ts";
import { highlight } from "./highlight.ts";
import { labelOf } from "./labels.ts";

const TYPING_MS = 150;

export interface Search {
  element: HTMLElement;
  focus(): void;
  go(direction: 1 | -1): void;
}

/** Finds the rows that hold some text, in any letter case, and marks it in `pane`. */
export function search(book: Book, pane: HTMLElement): Search {
  const input = el("input", {
    type: "search",
    placeholder: "Search the session  /",
    "aria-label": "Search the session",
  });
  const status = el("span", { class: "readout", role: "status" });
  let texts: Map<Listed, string[]> | undefined;
  let query = "";
  let pattern: RegExp | undefined;
  let hits: Listed[] = [];
  let timer: number | undefined;

  /** False if the query is as it was. */
  function refresh(): boolean {
    window.clearTimeout(timer);
    if (input.value === query) return false;
    query = input.value;
    const wanted = query ? new RegExp(regExpFor(query), "iu") : undefined;
    texts ??= new Map(within(book.roots).map((row) => [row, textsOf(book, row)]));
    hits = wanted ? [...texts].filter(([, all]) => all.some((text) => wanted.test(text))).map(([row]) => row) : [];
    pattern = wanted;
    book.pick(hits[0] ?? book.picked);
    return true;
  }

  function go(direction: 1 | -1): void {
    if (refresh()) return;
    const from = book.picked?.index ?? 0;
    if (direction > 0) book.pick(hits.find(({ index }) => index > from) ?? hits[0]);
    else book.pick(hits.findLast(({ index }) => index < from) ?? hits.at(-1));
  }

  book.onPick((row) => {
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
function textsOf(book: Book, row: Listed): string[] {
  const ofChanges = (changes: Changes | undefined): string[] =>
    changes?.files.flatMap(({ path, patch }) => [path, book.text(patch)]) ?? [];
  const badges = labelOf(book, row).badges.map(([text]) => text);
  switch (row.kind) {
    case "turn":
      return [...badges, row.ending?.error ?? ""];
    case "step":
      return [...badges, book.wordsOf(row.reply, ["text", "reasoning"]), row.miss ?? ""];
    case "call": {
      const input = book.argumentsOf(row)?.map(([, value]) => value) ?? [book.text(row.input)];
      const reasons = row.approvals.map(({ reason }) => reason ?? "");
      return [...badges, row.name, ...input, ...reasons, book.wordsOf(row.result), ...ofChanges(row.changes)];
    }
    case "message":
      return [book.wordsOf(row.message)];
    case "preamble": {
      const { model = "", system, tools = [] } = book.story.preambles[row.preamble] ?? {};
      return [model, book.text(system), ...tools.map(({ description }) => book.text(description))];
    }
    case "partial":
      return [...badges, book.text(row.text)];
    case "compaction":
      return [row.kind, book.text(row.summary)];
    case "check":
      return [...badges, row.command, book.text(row.output)];
    case "attempts":
    case "rewind":
      return [row.kind];
    default:
      return [row.kind, ...ofChanges(row.changes)];
  }
}
