// The pieces that the detail pane is made of.

import { oneLine } from "../../../util/escape.ts";
import { formatTokens } from "../../../util/figures.ts";
import { plural } from "../../../util/words.ts";
import type { Changes, Piece, Preamble } from "../story/story.ts";
import type { Book } from "./book.ts";
import { button, type Child, el, fill } from "./dom.ts";
import { type Badge, badge, SPEAKERS } from "./labels.ts";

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

export function messageBody(book: Book, id: number, long = LONG): Child {
  const { from, pieces } = book.message(id);
  return pieces.map((piece) => pieceBlock(book, piece, from === "tool" ? "code" : "prose", long));
}

export function messageFold(book: Book, id: number, open: boolean): HTMLElement {
  const { from, about, pieces, tokens } = book.message(id);
  const name = about ? `${SPEAKERS[from]} of ${about}` : SPEAKERS[from];
  const words = pieces.map((piece) =>
    piece.type === "call"
      ? `${piece.name} ${book.text(piece.text)}`
      : piece.type === "text"
        ? book.text(piece.text)
        : "",
  );
  const title = heading(name, words.join("\n"), `~${formatTokens(tokens)}`);
  return fold(USE_OF[from], title, open, () => messageBody(book, id, LONG_IN_LIST));
}

function pieceBlock(book: Book, piece: Piece, style: string, long: Length): Child {
  const caption = (...words: Child[]): HTMLElement => el("div", "caption", words);
  if (piece.type === "opaque") return caption("Encrypted reasoning, which only the provider can read");
  if (piece.type === "media") {
    const src = book.story.images[piece.image ?? -1]?.dataUrl;
    return src ? el("img", { src, alt: `An attached ${piece.mime}` }) : caption(`${piece.mime}, not shown`);
  }
  const text = book.text(piece.text);
  const block = (look: string): HTMLElement => textBlock(text, look, text, long);
  if (piece.type === "call") return [caption("Calls ", el("b", "", piece.name), ` · ${piece.id}`), block("code")];
  return text && (piece.type === "text" ? block(style) : [caption("Reasoning"), block("prose quiet")]);
}

export function preambleFolds(book: Book, { system, tools }: Preamble, open: boolean): HTMLElement[] {
  const toolFolds = (): Child =>
    tools.map(({ name, description, schema }) =>
      fold("tools", heading(name, book.text(description)), open, () => [
        textBlock(book.text(description), "prose"),
        textBlock(book.text(schema)),
      ]),
    );
  return [
    fold("system", heading("System prompt", book.text(system)), open, () => textBlock(book.text(system), "prose")),
    fold("tools", heading(plural(tools.length, "tool"), tools.map(({ name }) => name).join(", ")), open, toolFolds),
  ];
}

export function changesPart(book: Book, { files, gaps }: Changes): HTMLElement {
  return part(
    "Changes",
    plural(files.length, "file"),
    files.map(({ path, change, patch }) => {
      const title = [el("span", "name path", path), badge([change, change === "deleted" ? "bad" : "good"])];
      return fold("file", title, true, () => diffBlock(book.text(patch)));
    }),
    gaps.map(({ path, reason }) => callout("warn", "Undo does not cover", `${path}: ${reason}`)),
  );
}

function diffBlock(patch: string): HTMLElement {
  if (!patch) return el("div", "caption", "There are no lines to show.");
  const hunks = patch.slice(Math.max(0, patch.search(/^@@/m))).replace(/\r?\n$/, "");
  const styles: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = hunks.split(/\r?\n/).map((line) => el("span", styles[line.charAt(0)] ?? "", `${line}\n`));
  return textBlock(hunks, "code diff", lines);
}
