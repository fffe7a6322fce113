// Runs in the browser.
import { oneLine } from "../../../util/escape.ts";
import { callout } from "./blocks.ts";
import { Book } from "./book.ts";
import { chart } from "./chart.ts";
import { detail } from "./detail.ts";
import { el, onKeys } from "./dom.ts";
import { outline } from "./outline.ts";
import { search } from "./search.ts";
import { summary } from "./summary.ts";
import { themeToggle } from "./theme.ts";

const KEYS = [
  ["↑ ↓", "move"],
  ["← →", "fold"],
  ["Enter", "details"],
  ["Esc", "timeline"],
  ["j k", "next or previous step"],
  ["n N", "next or previous match"],
];

const book = new Book(JSON.parse(document.getElementById("story")?.textContent ?? ""));
const { id, workspace, forkOf, warnings, preambles } = book.story;
const title = oneLine(book.text(book.roots.find((row) => row.kind === "turn")?.title), 200) || "Session";
const facts = [
  workspace,
  ...new Set(preambles.map(({ model }) => model)),
  `session ${id}`,
  forkOf && `fork of ${forkOf}`,
];

const pane = detail(book);
const timeline = outline(book, () => pane.focus());
const finder = search(book, pane);

document.title = `${oneLine(title, 60)} · ZenCode`;
document.body.append(
  el(
    "header",
    "top",
    el(
      "div",
      "titles",
      el("h1", "", title),
      el("p", "", el("b", "", "ZenCode"), ` · ${facts.filter(Boolean).join(" · ")}`),
    ),
    finder.element,
    themeToggle(),
  ),
  el(
    "main",
    "",
    el(
      "div",
      "overview",
      warnings.map((warning) => callout("warn", "Incomplete.", warning)),
      el("section", { class: "card", "aria-label": "Summary" }, summary(book.roots)),
      chart(book),
      timeline,
    ),
    pane,
  ),
  el("footer", "", ...KEYS.map(([keys, meaning]) => el("span", "", el("kbd", "", keys), meaning))),
);

const { steps } = book;
const here = (): number => book.picked?.index ?? 0;
onKeys(document.body, {
  "/": finder.focus,
  n: () => finder.go(1),
  N: () => finder.go(-1),
  j: () => book.pick(steps.find(({ index }) => index > here())),
  k: () => book.pick(steps.findLast(({ index }) => index < here())),
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  event.preventDefault(); // the search field would be cleared
  timeline.querySelector<HTMLElement>("[role=tree]")?.focus();
});
book.pick(steps[0] ?? book.rows[0]);
