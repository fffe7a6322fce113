// Runs in the browser.

import { oneLine } from "../../../util/escape.ts";
import { chart } from "./chart.ts";
import { detail } from "./detail.ts";
import { bringForward, button, el, fill, onKeys } from "./dom.ts";
import { PageModel } from "./model.ts";
import { outline } from "./outline.ts";
import { search } from "./search.ts";
import { outcome, summary } from "./summary.ts";

const KEYS = [
  ["↑ ↓", "move"],
  ["← →", "fold"],
  ["Enter", "details"],
  ["Esc", "timeline"],
  ["j k", "next or previous step"],
  ["n N", "next or previous match"],
];

/** Browsers limit how often the address may change, and a held key would pass that. */
const SAVE_DELAY_MS = 150;

/** The row and the theme are kept in the address, which outlasts a reload and can be passed on. */
const saved = new URLSearchParams(location.hash.slice(1));
let saving: number | undefined;

const page = new PageModel(JSON.parse(document.getElementById("timeline")?.textContent ?? ""));
const { id, workspace, forkOf, warnings } = page.timeline;
const title = oneLine(page.roots.find((row) => row.kind === "turn")?.title ?? "", 200) || "Session";
const models = new Set(page.rows.filter((row) => row.kind === "setup").map(({ model }) => model));
const facts = [workspace, ...models, `session ${id}`, forkOf && `fork of ${forkOf}`].filter(Boolean);

const pane = detail(page, leaveDetails);
const timeline = outline(page, () => {
  bringForward("details");
  pane.focus();
});
const finder = search(page, pane);

const subtitle = el("p", "", el("b", "", "ZenCode"), ` · ${facts.join(" · ")}`);
const overview = [
  warnings.map((warning) => el("p", "callout warn", warning)),
  outcome(page),
  el("section", { class: "card", "aria-label": "Summary" }, summary(page, page.roots)),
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
  leaveDetails();
});

const savedRow = page.rows.find(({ index }) => `${index}` === saved.get("row"));
const lastTurn = page.roots.findLast((row) => row.kind === "turn");
bringForward(savedRow ? "details" : "overview");
page.pick(savedRow ?? (lastTurn?.ending?.error ? lastTurn : steps[0]) ?? page.rows[0]);
page.onPick(({ index }) => save("row", `${index}`));

function leaveDetails(): void {
  bringForward("overview");
  timeline.querySelector<HTMLElement>("[role=tree]")?.focus();
  timeline.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

function save(name: "row" | "theme", value: string): void {
  saved.set(name, value);
  clearTimeout(saving);
  saving = window.setTimeout(() => history.replaceState(null, "", `#${saved}`), SAVE_DELAY_MS);
}

/** The page follows the system until this is pressed. */
function themeToggle(): HTMLElement {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  dataset.theme = saved.get("theme") ?? "";
  const other = (): string => ((dataset.theme ? dataset.theme === "dark" : system.matches) ? "light" : "dark");
  const relabel = (): HTMLElement => fill(toggle, other() === "dark" ? "Dark theme" : "Light theme");
  const toggle = button({ class: "theme" }, () => {
    dataset.theme = other();
    save("theme", dataset.theme);
    relabel();
  });
  system.addEventListener("change", relabel);
  return relabel();
}
