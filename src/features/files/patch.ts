import { isAbsolute } from "node:path";
import { changedRuns, linesOf, type Run, sharedEdges } from "./line-diff.ts";

const CONTEXT = 3;
const MAX_PATCH_CHARS = 200_000;

export type Patch = { patch: string; added: number; removed: number };

/** A unified diff. `before` is undefined for a new file. */
export function patchOf(path: string, before: string | undefined, after: string): Patch {
  const { skipped, old, fresh } = changedPart(before ?? "", after);
  const runs = changedRuns(old, fresh);
  const named = (side: string): string => (isAbsolute(path) ? path : `${side}/${path}`);
  const span = (from: number, to: number): string => `${skipped + from + (from === to ? 0 : 1)},${to - from}`;
  let patch = `--- ${before === undefined ? "/dev/null" : named("a")}\n+++ ${named("b")}\n`;
  let omitted = 0;
  function put(sign: string, lines: readonly string[]): void {
    for (const line of lines) {
      if (omitted > 0 || patch.length + line.length > MAX_PATCH_CHARS) omitted++;
      else patch += line.endsWith("\n") ? sign + line : `${sign}${line}\n\\ No newline at end of file\n`;
    }
  }

  for (const { from, to, newFrom, newTo, inside } of hunksOf(runs, old.length)) {
    if (omitted === 0) patch += `@@ -${span(from, to)} +${span(newFrom, newTo)} @@\n`;
    let at = from;
    for (const run of inside) {
      put(" ", old.slice(at, run.from));
      put("-", old.slice(run.from, run.to));
      put("+", fresh.slice(run.newFrom, run.newTo));
      at = run.to;
    }
    put(" ", old.slice(at, to));
  }
  return {
    patch: omitted > 0 ? `${patch}\\ The diff is too long to show. Lines left out: ${omitted}\n` : patch,
    added: runs.reduce((sum, run) => sum + run.newTo - run.newFrom, 0),
    removed: runs.reduce((sum, run) => sum + run.to - run.from, 0),
  };
}

/** The lines from the first change to the last, with their context. The rest of a big file is never split into lines. */
function changedPart(before: string, after: string): { skipped: number; old: string[]; fresh: string[] } {
  const { head, tail } = sharedEdges(before, after);
  const starts = [0];
  let skipped = 0;
  for (let at = before.indexOf("\n"); at !== -1 && at < head; at = before.indexOf("\n", at + 1)) {
    if (starts.push(at + 1) <= CONTEXT + 1) continue;
    starts.shift();
    skipped++;
  }
  let end = before.length - tail;
  for (let line = 0; line <= CONTEXT; line++) end = before.indexOf("\n", end) + 1 || before.length;
  const part = (text: string): string[] => linesOf(text.slice(starts[0], text.length - (before.length - end)));
  return { skipped, old: part(before), fresh: part(after) };
}

/** Widens each run by its context, and joins those that then touch. */
function hunksOf(runs: readonly Run[], oldLength: number): (Run & { inside: Run[] })[] {
  const hunks: (Run & { inside: Run[] })[] = [];
  for (const run of runs) {
    const [lead, trail] = [Math.min(CONTEXT, run.from), Math.min(CONTEXT, oldLength - run.to)];
    const end = { to: run.to + trail, newTo: run.newTo + trail };
    const open = hunks.at(-1);
    if (open && run.from - lead <= open.to) Object.assign(open, end).inside.push(run);
    else hunks.push({ from: run.from - lead, newFrom: run.newFrom - lead, ...end, inside: [run] });
  }
  return hunks;
}
