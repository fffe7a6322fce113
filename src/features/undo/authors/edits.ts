// From one version of a file to the next, line by line. Each byte is a character, so that any encoding passes through.

import { changedRuns, linesOf } from "../../../host/diff.ts";
import type { FileState } from "../../../kernel/change.ts";
import type { Store } from "../store/store.ts";

/** The lines from `from` up to `to` give way to `texts`. */
export type Edit = { from: number; to: number; texts: string[] };

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** Undefined for what is not text, or has been pruned. */
export function textIn(state: FileState, store: Store): Buffer | undefined {
  const bytes = state === null ? NO_BYTES : state.kind === "file" ? store.read(state.hash) : undefined;
  return bytes?.includes(0) ? undefined : bytes;
}

export function linesIn(state: FileState, store: Store): string[] {
  return linesOf(textIn(state, store)?.toString("latin1") ?? "");
}

/** `lines` are those of `old`. Most versions differ in one place, so only the bytes between their shared ends are split. */
export function editsBetween(lines: readonly { text: string }[], old: Buffer, fresh: Buffer): Edit[] {
  const most = Math.min(old.length, fresh.length);
  const head = longest(most, (size) => old.compare(fresh, 0, size, 0, size) === 0);
  let [from, to, start, end] = [0, lines.length, 0, 0];
  const sizeAt = (index: number): number => lines[index]?.text.length ?? old.length;
  // With one more shared byte beyond it, a line is sure to be a whole line in both.
  while (start + sizeAt(from) < head) start += sizeAt(from++);
  const tail = longest(most - start, (size) => old.subarray(-size).equals(fresh.subarray(-size)));
  while (to > from && end + sizeAt(to - 1) < Math.max(tail, 1)) end += sizeAt(--to);
  const [before = [], after = []] = [old, fresh].map((bytes) =>
    linesOf(bytes.toString("latin1", start, bytes.length - end)),
  );
  return changedRuns(before, after).map((run) => ({
    from: from + run.from,
    to: from + run.to,
    texts: after.slice(run.newFrom, run.newTo),
  }));
}

/** The largest size that `holds`, by bisection. */
function longest(most: number, holds: (size: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const size = Math.ceil((low + high) / 2);
    if (holds(size)) low = size;
    else high = size - 1;
  }
  return low;
}

/** The lines after these edits. `fill` gives those that an edit adds. */
export function withEdits<Line>(lines: Line[], edits: readonly Edit[], fill: (edit: Edit) => Line[]): Line[] {
  const [first, last] = [edits[0], edits.at(-1)];
  if (!first || !last) return lines;
  const middle: Line[] = [];
  for (const [at, edit] of edits.entries()) {
    for (const line of fill(edit).concat(lines.slice(edit.to, (edits[at + 1] ?? edit).from))) middle.push(line);
  }
  return lines.slice(0, first.from).concat(middle, lines.slice(last.to));
}
