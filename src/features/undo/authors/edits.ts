// From one version of a file to the next, line by line. Each byte is a character, so that any encoding passes through.

import { changedRuns, linesOf } from "../../../host/diff.ts";
import type { FileState } from "../../../kernel/change.ts";
import type { Store } from "../store/store.ts";

/** The lines from `from` up to `to` give way to `texts`. */
export type Edit = { from: number; to: number; texts: string[] };

/** In bytes. Closer than this, comparing lines is quicker. */
const NEAR_ENOUGH = 128;

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** Undefined for what is not text, or has been pruned. */
export function textIn(state: FileState, store: Pick<Store, "read">): Buffer | undefined {
  const bytes = state === null ? NO_BYTES : state.kind === "file" ? store.read(state.hash) : undefined;
  return bytes?.includes(0) ? undefined : bytes;
}

export function linesIn(state: FileState, store: Store): string[] {
  return linesOf(textIn(state, store)?.toString("latin1") ?? "");
}

/** `lines` are those of `old`. Most versions differ in one place, so only the bytes between their shared ends are split. */
export function editsBetween(lines: readonly { text: string }[], old: Buffer, fresh: Buffer): Edit[] {
  const most = Math.min(old.length, fresh.length);
  const head = shared(most, (from, to) => old.compare(fresh, from, to, from, to));
  const tail = shared(most - head - NEAR_ENOUGH, (from, to) =>
    old.compare(fresh, fresh.length - to, fresh.length - from, old.length - to, old.length - from),
  );
  const { from, start } = lineAt(lines, head);
  // With one more shared byte before it, a line is sure to be a whole line in both.
  const last = lineAt(lines, old.length - tail + 1);
  const end = last.start + (lines[last.from]?.text.length ?? 0);
  const before = lines
    .slice(from, last.from + 1)
    .map(({ text }) => text)
    .filter(Boolean);
  const after = linesOf(fresh.toString("latin1", start, end + fresh.length - old.length));
  return changedRuns(before, after).map((run) => ({
    from: from + run.from,
    to: from + run.to,
    texts: after.slice(run.newFrom, run.newTo),
  }));
}

/** The first line that reaches this offset, and where it starts. */
function lineAt(lines: readonly { text: string }[], offset: number): { from: number; start: number } {
  let from = 0;
  let start = 0;
  for (let line = lines[0]; line && start + line.text.length < offset; line = lines[++from]) start += line.text.length;
  return { from, start };
}

/** How many bytes two versions share, or a few less, by bisection. */
function shared(most: number, compare: (from: number, to: number) => number): number {
  let low = 0;
  let high = most;
  while (high - low > NEAR_ENOUGH) {
    const middle = (low + high) >>> 1;
    if (compare(low, middle) === 0) low = middle;
    else high = middle;
  }
  return low;
}

/** The lines after these edits. `fill` gives those that an edit adds. */
export function withEdits<Line>(lines: Line[], edits: readonly Edit[], fill: (edit: Edit) => Line[]): Line[] {
  const [first, last] = [edits[0], edits.at(-1)];
  if (!first || !last) return lines;
  const middle = edits.flatMap((edit, at) => fill(edit).concat(lines.slice(edit.to, (edits[at + 1] ?? edit).from)));
  return lines.slice(0, first.from).concat(middle, lines.slice(last.to));
}
