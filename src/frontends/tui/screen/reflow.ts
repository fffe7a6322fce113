import type { Frame } from "./frame.ts";
import { widthOf } from "./layout.ts";

/**
 * How far the cursor is below a frame's first row, once the terminal has narrowed to `width`. Terminals differ, and
 * where one is unknown this counts too few: that leaves a stale row, usually blank, where too many would erase text.
 */
export function rowsAboveCursor({ rows, caret }: Frame, width: number): number {
  const { TMUX, TERM = "", TERM_PROGRAM, XTERM_VERSION } = process.env;
  const addedBy = (some: readonly string[]): number =>
    some.reduce((sum, row) => sum + Math.max(0, Math.ceil(widthOf(row) / width) - 1), 0);
  const folded = caret.row + addedBy(rows.slice(0, caret.row));
  // These fold the cursor's own row too.
  if (TMUX || /^(tmux|screen)/.test(TERM)) return folded + Math.floor(caret.column / width);
  // In xterm.js, rows that fold beneath the cursor push it down.
  if (TERM_PROGRAM === "vscode") return folded + addedBy(rows.slice(caret.row + 1));
  // These cut long rows off.
  return XTERM_VERSION || TERM === "linux" ? caret.row : folded;
}
