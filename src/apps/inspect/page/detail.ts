import { oneLine } from "../../../util/escape.ts";
import { formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import { type Changes, type MessageId, NONE, type Request, type Step, setupOf } from "../timeline.ts";
import { button, type Child, el, fill, remarks } from "./dom.ts";
import { type PageModel, type RowNode, USE_OF } from "./model.ts";
import { summary } from "./summary.ts";
import { MESSAGE_NAMES, noLines, type Sections, setupSections, uncovered, viewOf } from "./views.ts";

/** Only the last few new messages start open, and not the model's own, so that the answer stays near. */
const OPEN_MESSAGES = 3;
const DIFF_STYLES: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

/** All that is known of the picked row. */
export function detail(page: PageModel, leave: () => void): HTMLElement {
  const pane = el("section", { class: "card detail", tabindex: 0, "aria-label": "Details" });
  page.onPick((row) => {
    const view = viewOf(page, row);
    const above = page.withAncestors(row).slice(1).reverse();
    const where = [above.map((one) => viewOf(page, one).name).join(" › "), new Date(row.at).toLocaleString()];
    const readout = el("span", "readout", where.filter(Boolean).join(" · "));
    const content = [
      (row.children.length > 0 || "usage" in row) && summary(page, [row]),
      remarks("callout", view.remarks),
      row.kind === "step" && newMessages(page, row),
      el("div", "own", view.changes && diffs(view.changes), sections(page, view.sections)),
      row.kind === "step" && wholeRequest(page, "Whole request", row.request),
      row.kind === "turn" && row.last && wholeRequest(page, "Request that was due next", row.last),
    ];
    const hadFocus = pane.contains(document.activeElement);
    const header = el(
      "header",
      "",
      button({ class: "back" }, leave, "← Back"),
      el("h2", "", view.name),
      remarks("badge", view.badges),
      readout,
    );
    fill(pane, header, el("div", "content", content));
    pane.scrollTop = 0;
    if (hadFocus) pane.focus({ preventScroll: true });
  });
  return pane;
}

function section(title: string, note: Child, ...content: Child[]): HTMLElement {
  return el("section", { "aria-label": title }, el("h3", "", title, el("small", "", note)), content);
}

function sections(page: PageModel, given: Sections = {}): Child {
  return Object.entries(given).map(
    ([title, content]) =>
      content !== undefined &&
      section(title, "", typeof content === "string" ? el("pre", "code", content) : messageBody(page, content)),
  );
}

function diffs({ files, gaps }: Changes): Child {
  const shown = files.map((file) => {
    const { path, change, patch } = file;
    if (noLines(file)) return section(path, change, caption(noLines(file)));
    const lines = patch.slice(patch.search(/^@@/m)).split(/(?<=\n)/);
    const styled = lines.map((line) => el("span", DIFF_STYLES[line.charAt(0)] ?? "", line));
    return section(path, change, el("pre", "code diff", styled));
  });
  return [shown, gaps.map((gap) => el("p", "callout warn", uncovered(gap)))];
}

function newMessages(page: PageModel, step: RowNode<Step>): HTMLElement {
  const previous = page.rows[step.previous ?? NONE];
  const sent = page.history(step.request);
  const earlier = previous?.kind === "step" ? page.history(previous.request) : [];
  const differs = sent.findIndex((id, at) => id !== earlier[at]);
  const fresh = differs < 0 ? [] : sent.slice(differs);
  const dropped = earlier.length - (sent.length - fresh.length);
  const note = `${plural(fresh.length, "message")}${dropped > 0 ? `, in place of ${dropped}` : ""}`;
  const folds = fresh.map((id, at) =>
    messageFold(page, id, at >= fresh.length - OPEN_MESSAGES && page.message(id).from !== "model"),
  );
  return section("New in this request", note, folds);
}

function wholeRequest(page: PageModel, title: string, request: Request): HTMLElement {
  const setup = setupOf(page.timeline, request);
  const folds = el("div", "folds");
  const toggle = button({}, () => show(!folds.classList.contains("expanded")));
  function show(open: boolean): void {
    const messages = (): Child => page.history(request).map((id) => messageFold(page, id, open));
    fill(toggle, open ? "Collapse all" : "Expand all");
    fill(
      folds,
      setup && fold("system", "System prompt and tools", open, () => sections(page, setupSections(setup))),
      fold("messages", `${plural(request.length, "message")}, oldest first`, open, messages),
    ).classList.toggle("expanded", open);
  }
  show(false);
  return section(title, [setup && `to ${setup.model}`, toggle], folds);
}

function messageFold(page: PageModel, id: MessageId, open: boolean): HTMLElement {
  const { from, tool, parts, tokens } = page.message(id);
  const words =
    page.textOf(id) || parts.flatMap((part) => (part.type === "call" ? [part.name, part.input] : [])).join(" ");
  const heading = [
    el("span", "name", MESSAGE_NAMES[from], tool && ` of ${tool}`),
    el("span", "words", oneLine(words, 160)),
    el("span", "took", `~${formatTokens(tokens)}`),
  ];
  return fold(USE_OF[from], heading, open, () => messageBody(page, id));
}

function messageBody(page: PageModel, id: MessageId): Child {
  const { from, parts } = page.message(id);
  return parts.map((part) => {
    if (part.type === "opaque") return caption("Encrypted reasoning, which only the provider can read");
    if (part.type === "media") {
      const src = page.timeline.images[part.blob]?.dataUrl;
      return src ? el("img", { src, alt: `An attached ${part.mime}` }) : caption(`${part.mime}, not shown`);
    }
    if (part.type === "call") return [caption(`Calls ${part.name} · ${part.id}`), el("pre", "code", part.input)];
    if (part.type === "reasoning") return part.text && [caption("Reasoning"), el("pre", "quiet", part.text)];
    return part.text && el("pre", from === "tool" ? "code" : "", part.text);
  });
}

/** Its content is made when it is first opened. */
function fold(kind: string, heading: Child, open: boolean, content: () => Child): HTMLElement {
  const body = el("div", "body", open && content());
  const details = el("details", `fold of-${kind}`, el("summary", "", heading), body);
  details.open = open;
  if (!open) details.addEventListener("toggle", () => fill(body, content()), { once: true });
  return details;
}

function caption(text: string): HTMLElement {
  return el("div", "caption", text);
}
