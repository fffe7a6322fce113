// The pieces that the summary and the detail pane are made of.

import { addCost, addUsage, NO_USAGE } from "../../../kernel/message.ts";
import { oneLine } from "../../../util/escape.ts";
import { formatCost, formatElapsed, formatShare, formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Changes, Setup } from "../timeline.ts";
import { button, type Child, el, fill, swatch } from "./dom.ts";
import { type PageModel, type RowNode, spansIn, totalOf, withDescendants, withoutOverlaps } from "./model.ts";
import { type Badge, badge, MESSAGE_NAMES, TIME_KINDS } from "./rows.ts";

type Length = { lines: number; characters: number };

/** Text is folded past these. A message among others gets less room than the pane's own subject. */
const LONG: Length = { lines: 40, characters: 4000 };
const LONG_IN_LIST: Length = { lines: 8, characters: 700 };
const USE_OF = { person: "user", agent: "user", model: "replies", tool: "results" } as const;

export function part(title: string, note: string, ...content: Child[]): HTMLElement {
  return el("section", { "aria-label": title }, el("h3", "", title, el("small", "", note)), content);
}

export function callout(tone: Badge[1], lead: string, text = ""): HTMLElement {
  return el("p", `callout ${tone}`, el("b", "", lead), " ", text);
}

export function caption(...words: Child[]): HTMLElement {
  return el("div", "caption", words);
}

/** Long text is folded, and is all there for copying and finding. */
export function textBlock(text: string, style = "code", content: Child = text, long = LONG): HTMLElement {
  const block = el("div", "block", el("pre", style, content));
  const lines = text.split("\n").length;
  if (lines <= long.lines && text.length <= long.characters) return block;
  block.style.setProperty("--lines", `${Math.round(long.lines * 0.6)}`);
  const more = `Show all ${lines > long.lines ? `${lines} lines` : `${text.length} characters`}`;
  const toggle = button(
    { class: "more" },
    () => fill(toggle, block.classList.toggle("folded") ? more : "Show less"),
    more,
  );
  block.classList.add("folded");
  block.append(toggle);
  return block;
}

/** Its content is made when it is first opened. */
export function fold(kind: string, heading: Child, open: boolean, content: () => Child): HTMLElement {
  const body = el("div", "body", open && content());
  const details = el(
    "details",
    { class: `fold of-${kind}`, open: open || undefined },
    el("summary", "", heading),
    body,
  );
  if (!open) details.addEventListener("toggle", () => fill(body, content()), { once: true });
  return details;
}

export function heading(name: string, words: string, figure = ""): Child {
  return [el("span", "name", name), el("span", "words", oneLine(words, 160)), el("span", "took", figure)];
}

export function messageBody(page: PageModel, id: number, long = LONG): Child {
  const { from, parts } = page.message(id);
  const block = (text: string, style: string): HTMLElement => textBlock(text, style, text, long);
  return parts.map((part) => {
    if (part.type === "opaque") return caption("Encrypted reasoning, which only the provider can read");
    if (part.type === "media") {
      const src = page.timeline.images[part.blob]?.dataUrl;
      return src ? el("img", { src, alt: `An attached ${part.mime}` }) : caption(`${part.mime}, not shown`);
    }
    if (part.type === "call")
      return [caption("Calls ", el("b", "", part.name), ` · ${part.id}`), block(part.input, "code")];
    if (part.type === "reasoning") return part.text && [caption("Reasoning"), block(part.text, "prose quiet")];
    return part.text && block(part.text, from === "tool" ? "code" : "prose");
  });
}

export function messageFold(page: PageModel, id: number, open: boolean): HTMLElement {
  const { from, tool, parts, tokens } = page.message(id);
  const name = tool ? `${MESSAGE_NAMES[from]} of ${tool}` : MESSAGE_NAMES[from];
  const words = parts.map((part) =>
    part.type === "call" ? `${part.name} ${part.input}` : part.type === "text" ? part.text : "",
  );
  const title = heading(name, words.join("\n"), `~${formatTokens(tokens)}`);
  return fold(USE_OF[from], title, open, () => messageBody(page, id, LONG_IN_LIST));
}

export function setupFolds({ system, tools }: Setup, open: boolean): HTMLElement[] {
  const toolFolds = (): Child =>
    tools.map(({ name, description, parameters }) =>
      fold("tools", heading(name, description), open, () => [
        textBlock(description, "prose"),
        textBlock(JSON.stringify(parameters, null, 2)),
      ]),
    );
  return [
    fold("system", heading("System prompt", system), open, () => textBlock(system, "prose")),
    fold("tools", heading(plural(tools.length, "tool"), tools.map(({ name }) => name).join(", ")), open, toolFolds),
  ];
}

export function changesPart({ files, gaps }: Changes): HTMLElement {
  return part(
    "Changes",
    plural(files.length, "file"),
    files.map(({ path, change, patch }) => {
      const title = [el("span", "name path", path), badge([change, change === "deleted" ? "bad" : "good"])];
      return fold("file", title, true, () => diffBlock(patch));
    }),
    gaps.map(({ path, reason }) => callout("warn", "Undo does not cover", `${path}: ${reason}`)),
  );
}

function diffBlock(patch: string): HTMLElement {
  if (!patch) return caption("There are no lines to show.");
  const hunks = patch.slice(Math.max(0, patch.search(/^@@/m))).replace(/\r?\n$/, "");
  const styles: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = hunks.split(/\r?\n/).map((line) => el("span", styles[line.charAt(0)] ?? "", `${line}\n`));
  return textBlock(hunks, "code diff", lines);
}

export function tile(name: string, figure: string, ...note: Child[]): HTMLElement {
  return el("div", "tile", el("dt", "", name), el("dd", "figure", figure), el("dd", "note", note));
}

export function costText(costUsd: number | null): string {
  return costUsd === null ? "unknown" : formatCost(costUsd);
}

/** The totals of some rows and all that is under them, subagents, compactions and attempts included. */
export function summary(roots: readonly RowNode[]): HTMLElement {
  const rows = withDescendants(roots);
  const count = (isCounted: (row: RowNode) => unknown): number => rows.filter(isCounted).length;
  const counted = (noun: string, isCounted: (row: RowNode) => unknown): string[] =>
    count(isCounted) > 0 ? [plural(count(isCounted), noun)] : [];
  const paid = rows.flatMap((row) => ("usage" in row ? [row] : []));
  const usage = paid.map((row) => row.usage ?? NO_USAGE).reduce(addUsage, NO_USAGE);
  const cost = paid.map((row) => row.costUsd ?? null).reduce(addCost, 0);
  const misses = count((row) => row.kind === "step" && row.miss);
  const time = withoutOverlaps(spansIn(roots));
  const work = [
    ...(roots.length > 1 ? counted("turn", (row) => row.kind === "turn") : []),
    ...counted("call", (row) => row.kind === "call"),
    ...counted("subagent", (row) => row.kind === "call" && row.subagent),
  ];
  const times = TIME_KINDS.map(({ kind, short }) => {
    const ms = totalOf(time, kind);
    return ms > 0 && swatch(kind, `${short} ${formatElapsed(ms)}`);
  });
  const caches = usage.cached + usage.cacheWrite > 0;
  return el(
    "dl",
    "tiles",
    tile("Steps", count((row) => row.kind === "step").toLocaleString("en"), work.join(", ")),
    tile("Tokens in", formatTokens(usage.input), `${formatTokens(usage.output)} out`),
    tile(
      "Cached",
      caches ? formatShare(usage.cached, usage.input) : "–",
      caches ? plural(misses, "miss", "misses") : "none reported",
    ),
    tile(
      "Cost",
      costText(cost),
      cost === null ? "a model has no price" : counted("compaction", (row) => row.kind === "compaction"),
    ),
    tile("Time", formatElapsed(totalOf(time)), times),
  );
}
