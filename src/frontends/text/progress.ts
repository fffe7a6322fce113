import type { AgentEvent } from "../../kernel/event.ts";
import { oneLine } from "../../util/escape.ts";
import { formatBytes } from "../../util/figures.ts";

const CELLS = 10;

/**
 * Shows a download's progress, and says whether the event was that. With `columns`, the width of a terminal, it is
 * one line that redraws itself. Without, it is a line for each tenth, so that a log stays short.
 */
export function progressShower(write: (text: string) => void, columns?: number): (event: AgentEvent) => boolean {
  let shown: number | undefined;
  return (event) => {
    if (event.type !== "activity" || !event.total) {
      if (columns && shown !== undefined) write("\n");
      shown = undefined;
      return false;
    }
    const { done = 0, total, text } = event;
    const cells = Math.min(CELLS, Math.floor((CELLS * done) / total));
    const line = `[${"#".repeat(cells).padEnd(CELLS, "-")}] ${formatBytes(done)} of ${formatBytes(total)} · ${text}`;
    if (columns) write(`\r${oneLine(line, columns - 1)}\x1b[K`);
    else if (cells !== shown) write(`${oneLine(line, 160)}\n`);
    shown = cells;
    return true;
  };
}
