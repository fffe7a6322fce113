import { getGraphemeSegmenter, sliceByColumn } from "@earendil-works/pi-tui/dist/utils.js";
import { widthOf } from "../screen/layout.ts";
import type { Frame } from "../screen/screen.ts";
import type { Draft } from "./draft.ts";

/** A row of the draft, and where in the text it starts. */
type Row = { start: number; text: string };

const MARGIN = 2;

/** At most `height` rows round the caret. `mark` is two cells wide. */
export function viewDraft(text: string, caret: number, mark: string, width: number, height: number): Frame {
  const rows = foldRows(text, width);
  const { row, column } = locate(rows, caret);
  const first = Math.max(0, Math.min(row - Math.floor(height / 2), rows.length - height));
  const visible = rows.slice(first, first + height).map((each, index) => (index ? "  " : mark) + untabbed(each.text));
  return { rows: visible, caret: { row: row - first, column: MARGIN + column } };
}

/** Where the caret lands one row up or down. Undefined at the first or last row. */
export function caretAfterMove({ text, caret }: Draft, by: -1 | 1, width: number): number | undefined {
  const rows = foldRows(text, width);
  const { row, column } = locate(rows, caret);
  const target = rows[row + by];
  return target && target.start + sliceByColumn(target.text.trimEnd(), 0, column, true).length;
}

function locate(rows: readonly Row[], caret: number): Frame["caret"] {
  const row = rows.findLastIndex(({ start }) => start <= caret);
  const { start, text } = rows[row] ?? { start: 0, text: "" };
  return { row, column: cellsOf(text.slice(0, caret - start)) };
}

/** Folds after a space where it can, drops no character, and leaves a cell for the caret. */
function foldRows(text: string, width: number): Row[] {
  const room = Math.max(2, width - MARGIN - 1);
  const rows: Row[] = [];
  let start = 0;
  for (const line of text.split("\n")) {
    let [row, cells] = ["", 0];
    for (const grapheme of graphemes(line)) {
      const size = cellsOf(grapheme);
      while (row && cells + size > room) {
        const end = row.lastIndexOf(" ") + 1 || row.length;
        rows.push({ start, text: row.slice(0, end) });
        start += end;
        row = row.slice(end);
        cells = cellsOf(row);
      }
      row += grapheme;
      cells += size;
    }
    rows.push({ start, text: row });
    start += row.length + 1;
  }
  return rows;
}

function graphemes(line: string): Iterable<string> {
  if (/^[ -~]*$/.test(line)) return line;
  return Array.from(getGraphemeSegmenter().segment(line), ({ segment }) => segment);
}

function cellsOf(text: string): number {
  return widthOf(untabbed(text));
}

function untabbed(text: string): string {
  return text.replaceAll("\t", "    ");
}
