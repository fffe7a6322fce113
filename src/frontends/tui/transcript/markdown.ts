import { escapeControls } from "../../../util/escape.ts";
import { shown } from "../screen/layout.ts";
import { Highlighter } from "./highlight.ts";
import { renderBlock, renderTable } from "./markdown-block.ts";

const MARGIN = "  ";
const FENCE = /^(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#-]*)/;
/** Past these, a line or a table is written out in pieces, so that redrawing it stays cheap. */
const LONGEST_LINE = 4000;
const LONGEST_TABLE = 200;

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
    if (this.#table.length > 0) rows = renderTable(this.#table, width, MARGIN);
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
    if (this.#table.length > 0) this.#write(renderTable(this.#table.splice(0), width, MARGIN));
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
