import { Markdown, type MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { setCapabilities } from "@earendil-works/pi-tui/dist/terminal-image.js";
import { type ParseOptions, parse, type TokenType } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";
import { escapeControls } from "../../../util/escape.ts";
import { shown, wrap } from "../screen/layout.ts";
import * as style from "../screen/style.ts";

const MARGIN = "  ";
const FENCE = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#-]*)/;
/** Past these, a line or a table is written out in pieces, so that redrawing it stays cheap. */
const LONGEST_LINE = 4000;
const LONGEST_TABLE = 200;

// A link shows its address as text, where it can be seen, and the library does not probe the terminal.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const { plain, dim } = style;
const THEME: MarkdownTheme = {
  ...style,
  heading: plain,
  link: plain,
  linkUrl: dim,
  code: style.cyan,
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: plain,
  quoteBorder: dim,
  hr: dim,
  listBullet: (marker) => dim(marker.replace(/^[-+*]/, "•")),
};
const RENDER_OPTIONS = { preserveOrderedListMarkers: true, renderLatex: false };
/** The parser recurses, and slows down sharply, on markup that is nested deeper than any real text. */
const TOO_DEEP = /(?:[>*_[(~+-] *|\d{1,9}[.)] +){24}/;
/** A rule, or the line under a table's heading: long, but not nested. */
const RULE = /^(?:([-*_])\1*|[-: ]*\|[-:| ]*)$/gm;

const TOKEN_STYLES: Partial<Record<TokenType, style.Style>> = {
  keyword: style.magenta,
  string: style.green,
  class: style.cyan,
  entity: style.blue,
  comment: dim,
};
const LONGEST_CONTEXT = 4000;

/** Markdown that is written as it streams. Only an unfinished row, or an unfinished table, is held back. */
export class MarkdownStream {
  #line = "";
  /** Set once the start of the line has been written: what its remaining rows begin with. */
  #hanging: string | undefined;
  #fence: { marker: string; indent: number; highlighter: Highlighter } | undefined;
  #table: string[] = [];
  #gap = true;
  #rows: string[] = [];

  /** Returns the rows that are now finished. */
  push(text: string, width: number): string[] {
    const lines = (this.#line + text).split("\n");
    this.#line = lines.pop() ?? "";
    for (const line of lines) this.#finishLine(shown(line), width);
    if (this.#line.length > width) this.#finishRows(width);
    return this.#rows.splice(0);
  }

  end(width: number): string[] {
    if (this.#line) this.#finishLine(shown(this.#line), width);
    this.#finishTable(width);
    return this.#rows.splice(0);
  }

  /** What is not finished, as it looks so far. */
  tail(width: number): string[] {
    const line = shown(this.#line);
    let rows: string[] = [];
    if (this.#table.length > 0) rows = renderBlock(this.#table.join("\n"), width, MARGIN);
    else if (/^\s*[`~]*$|^\s*```/.test(line)) return [];
    else rows = this.#fence ? [this.#code(line, false)] : this.#prose(line, width);
    return this.#gap ? ["", ...rows] : rows;
  }

  #finishLine(line: string, width: number): void {
    const fence = this.#hanging === undefined ? FENCE.exec(line) : null;
    const inTable = !this.#fence && this.#hanging === undefined && this.#isTableRow(line);
    if (!inTable || this.#table.length >= LONGEST_TABLE) this.#finishTable(width);
    if (this.#fence) {
      if (fence?.[2]?.startsWith(this.#fence.marker) && !fence[3]) [this.#fence, this.#gap] = [undefined, true];
      else this.#write([this.#code(line, true)]);
    } else if (fence) {
      const [, indent = "", marker = "", language = ""] = fence;
      this.#fence = { marker, indent: indent.length, highlighter: new Highlighter(language) };
      this.#gap = true;
    } else if (inTable) this.#table.push(line.trim());
    else if (line.trim()) this.#write(this.#prose(line, width));
    else this.#gap ||= this.#hanging === undefined;
    this.#hanging = undefined;
  }

  #isTableRow(line: string): boolean {
    return (
      line.length < LONGEST_LINE &&
      (/^\s*\|/.test(line) ||
        line.replace(/`[^`]*`/g, "").includes(" | ") ||
        (this.#table.length > 0 && line.includes("|")))
    );
  }

  #finishTable(width: number): void {
    if (this.#table.length > 0) this.#write(renderBlock(this.#table.splice(0).join("\n"), width, MARGIN));
  }

  /** Writes a long line's full rows, if it can be cut where the last row starts without cutting through markup. */
  #finishRows(width: number): void {
    const line = shown(this.#line);
    if (line.length > LONGEST_LINE) {
      this.#finishLine(line, width);
      [this.#line, this.#hanging] = ["", MARGIN];
      return;
    }
    if (this.#fence || this.#table.length > 0 || this.#isTableRow(line)) return;
    const rows = this.#prose(line, width);
    const [, hanging = "", rest = ""] = /^([ │]*)(\p{L}.*)$/u.exec(escapeControls(rows.at(-1) ?? "")) ?? [];
    const start = line.trimEnd().length - rest.length;
    if (rows.length < 2 || !rest || !line.startsWith(rest, start) || hasOpenMarkup(line.slice(0, start))) return;
    this.#write(rows.slice(0, -1));
    [this.#line, this.#hanging] = [line.slice(start), hanging];
  }

  #prose(line: string, width: number): string[] {
    const indent = Math.min(line.length - line.trimStart().length, Math.floor(width / 3));
    const margin = this.#hanging ?? MARGIN + " ".repeat(indent);
    if (line.length > 2 * LONGEST_LINE) return [margin + line];
    return renderBlock(line.trimStart().replace(/^#{3,6} /, "## "), width, margin);
  }

  /** Code is left for the terminal to wrap, so that a long line can be copied whole. */
  #code(line: string, finished: boolean): string {
    const { indent = 0, highlighter } = this.#fence ?? {};
    const code = line.slice(Math.min(indent, line.length - line.trimStart().length));
    return code && `${MARGIN}  ${highlighter?.line(code, finished)}`;
  }

  #write(rows: readonly string[]): void {
    if (this.#gap) this.#rows.push("");
    this.#gap = false;
    this.#rows.push(...rows);
  }
}

function hasOpenMarkup(text: string): boolean {
  const bare = text
    .replace(/^\s*\* /, "")
    .replace(/`[^`]*`|\[[^\]]*\](?:\([^)]*\)|(?!\())|(\*{1,3}|~~|\b_{1,2})\S.*?\1/g, "");
  return /[`[]|\*\S|~~|\b_/.test(bare);
}

/** A line, or the lines of a table, as styled rows that start with `margin`. */
function renderBlock(source: string, width: number, margin: string): string[] {
  const tooDeep = TOO_DEEP.test(source.replace(RULE, ""));
  const markdown = new Markdown(source, 0, 0, THEME, undefined, RENDER_OPTIONS);
  const rows = tooDeep ? [] : markdown.render(Math.max(8, width - margin.length)).map((row) => row.trimEnd());
  // A line that would vanish when read alone, such as a link's definition, is shown as it was written.
  return rows.some(Boolean) ? rows.map((row) => margin + row) : wrap(source, width, margin);
}

/** Colours a block of code a line at a time, as it streams in. */
class Highlighter {
  readonly #options: ParseOptions | undefined;
  /** The lines of a comment or string that is still open. */
  #context = "";

  constructor(language: string) {
    const id = lang(language);
    const known = languages.find((each) => each.id === id);
    this.#options = known && (known.config ?? {});
  }

  /** A `finished` line is remembered as far as the next one depends on it. */
  line(text: string, finished: boolean): string {
    if (!this.#options || text.length > LONGEST_CONTEXT) return text;
    const source = `${this.#context}${text}\n`;
    // How a word on the next line would be read tells whether anything is still open.
    const { lines } = parse(`${source}x`, this.#options);
    const open = lines.at(-1)?.tokens.some(({ type }) => type === "comment" || type === "string");
    if (finished) this.#context = open && source.length < LONGEST_CONTEXT ? source : "";
    const tokens = lines.at(-2)?.tokens ?? [];
    if (tokens.map(({ value }) => value).join("") !== text) return text;
    return tokens.map(({ type, value }) => (TOKEN_STYLES[type] ?? plain)(value)).join("");
  }
}
