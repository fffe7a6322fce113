// Runs in the browser.

import { oneLine } from "../../../util/escape.ts";
import { chart } from "./chart.ts";
import { detail } from "./detail.ts";
import { button, el, fill, onKeys } from "./dom.ts";
import { PageModel } from "./model.ts";
import { outline } from "./outline.ts";
import { search } from "./search.ts";
import { summary } from "./summary.ts";

const KEYS = [
  ["↑ ↓", "move"],
  ["← →", "fold"],
  ["Enter", "details"],
  ["Esc", "timeline"],
  ["j k", "next or previous step"],
  ["n N", "next or previous match"],
];

const page = new PageModel(JSON.parse(document.getElementById("timeline")?.textContent ?? ""));
const { id, workspace, forkOf, warnings } = page.timeline;
const title = oneLine(page.roots.find((row) => row.kind === "turn")?.title ?? "", 200) || "Session";
const models = new Set(page.rows.filter((row) => row.kind === "setup").map(({ model }) => model));
const facts = [workspace, ...models, `session ${id}`, forkOf && `fork of ${forkOf}`].filter(Boolean);

const pane = detail(page);
const timeline = outline(page, () => pane.focus());
const finder = search(page, pane);

const subtitle = el("p", "", el("b", "", "ZenCode"), ` · ${facts.join(" · ")}`);
const overview = [
  warnings.map((warning) => el("p", "callout warn", warning)),
  el("section", { class: "card", "aria-label": "Summary" }, summary(page.roots)),
  chart(page),
  timeline,
];

document.title = `${oneLine(title, 60)} · ZenCode`;
document.body.append(
  el("header", "top", el("div", "titles", el("h1", "", title), subtitle), finder.element, themeToggle()),
  el("main", "", el("div", "overview", overview), pane),
  el("footer", "", ...KEYS.map(([keys, meaning]) => el("span", "", el("kbd", "", keys), meaning))),
);

const { steps } = page;
const here = (): number => page.picked?.index ?? 0;
onKeys(document.body, {
  "/": finder.focus,
  n: () => finder.go(1),
  N: () => finder.go(-1),
  j: () => page.pick(steps.find(({ index }) => index > here())),
  k: () => page.pick(steps.findLast(({ index }) => index < here())),
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing) return;
  event.preventDefault(); // the search field would be cleared
  timeline.querySelector<HTMLElement>("[role=tree]")?.focus();
});
page.pick(steps[0] ?? page.rows[0]);

/** The page follows the system until this is pressed. */
function themeToggle(): HTMLElement {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const other = (): string => ((dataset.theme ? dataset.theme === "dark" : system.matches) ? "light" : "dark");
  const relabel = (): HTMLElement => fill(toggle, other() === "dark" ? "Dark theme" : "Light theme");
  const toggle = button({ class: "theme" }, () => {
    dataset.theme = other();
    relabel();
  });
  system.addEventListener("change", relabel);
  return relabel();
}
