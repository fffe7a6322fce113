import { isAbsolute } from "node:path";
import { diffArrays } from "diff";

/** The search for a smallest diff is quadratic in its size, so it is given up past these. */
const EFFORT = { maxEditLength: 1000, timeout: 2000 };
const CONTEXT = 3;
const MAX_PATCH_CHARS = 200_000;

/** Old lines `from` up to `to` give way to new lines `newFrom` up to `newTo`. */
type Run = { from: number; to: number; newFrom: number; newTo: number };

/** The `@@` sections of a unified diff, without its header. Empty if the texts are the same. */
export function unifiedHunks(before: string, after: string): { hunks: string; added: number; removed: number } {
  const [old, fresh] = [linesOf(before), linesOf(after)];
  const runs = changedRuns(old, fresh);
  const range = (from: number, to: number): string => `${from === to ? from : from + 1},${to - from}`;
  const marked = (sign: string, lines: readonly string[]): string =>
    lines.map((line) => sign + (line.endsWith("\n") ? line : `${line}\n\\ No newline at end of file\n`)).join("");
  let [hunks, added, removed] = ["", 0, 0];
  for (const { from, to, newFrom, newTo, inside } of withContext(runs, old.length)) {
    hunks += `@@ -${range(from, to)} +${range(newFrom, newTo)} @@\n`;
    let at = from;
    for (const run of inside) {
      hunks += marked(" ", old.slice(at, run.from));
      hunks += marked("-", old.slice(run.from, run.to));
      hunks += marked("+", fresh.slice(run.newFrom, run.newTo));
      removed += run.to - run.from;
      added += run.newTo - run.newFrom;
      at = run.to;
    }
    hunks += marked(" ", old.slice(at, to));
  }
  return { hunks, added, removed };
}

/** A unified diff to show, cut short if it is very long. A side is undefined where there is no file. */
export function patchOf(
  path: string,
  before: string | undefined,
  after: string | undefined,
): { patch: string; added: number; removed: number } {
  const { hunks, added, removed } = unifiedHunks(before ?? "", after ?? "");
  const name = (side: string, text: string | undefined): string =>
    text === undefined ? "/dev/null" : isAbsolute(path) ? path : `${side}/${path}`;
  const shown = hunks.slice(0, hunks.lastIndexOf("\n", MAX_PATCH_CHARS) + 1);
  const omitted = linesOf(hunks.slice(shown.length)).length;
  const note = omitted > 0 ? `\\ The diff is too long to show. Lines left out: ${omitted}\n` : "";
  return { patch: `--- ${name("a", before)}\n+++ ${name("b", after)}\n${shown}${note}`, added, removed };
}

/** Each `@@` section of one file's patch. */
export function hunksOf(patch: string): string[] {
  return patch.split(/(?<=\n)(?=@@ )/).slice(1);
}

/** The text with one hunk of the patch that led to it taken back. */
export function withoutHunk(before: string, after: string, hunk: string): string {
  const [from = 0, count = 0, newFrom = 0, newCount = 0] = hunk.match(/\d+/g)?.map(Number) ?? [];
  const [start, newStart] = [count > 0 ? from - 1 : from, newCount > 0 ? newFrom - 1 : newFrom];
  const restored = linesOf(before).slice(start, start + count);
  return linesOf(after).toSpliced(newStart, newCount, restored.join("")).join("");
}

/** Widens each run by its context, and joins those that then touch. */
function withContext(runs: readonly Run[], oldLength: number): (Run & { inside: Run[] })[] {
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

/** Each line with its ending. */
export function linesOf(text: string): string[] {
  const lines: string[] = [];
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    lines.push(text.slice(start, end));
    start = end;
  }
  return lines;
}

export function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** How many items both start with, and how many of the rest both end with. */
export function sharedEdges(one: ArrayLike<string>, other: ArrayLike<string>): { head: number; tail: number } {
  const most = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && one[head] === other[head]) head++;
  while (head + tail < most && one[one.length - tail - 1] === other[other.length - tail - 1]) tail++;
  return { head, tail };
}

export function changedRuns(before: readonly string[], after: readonly string[]): Run[] {
  const { head: from, tail } = sharedEdges(before, after);
  const [to, newTo] = [before.length - tail, after.length - tail];
  if (from === to && from === newTo) return [];
  const whole = { from, to, newFrom: from, newTo };
  if (from === to || from === newTo || (to === from + 1 && newTo === to)) return [whole];
  const [old, fresh] = [before.slice(from, to), after.slice(from, newTo)];
  const quick = quickRuns(old, fresh);
  return (isFewest(quick, old, fresh) ? quick : (fewestRuns(old, fresh) ?? quick)).map((run) => ({
    from: from + run.from,
    to: from + run.to,
    newFrom: from + run.newFrom,
    newTo: from + run.newTo,
  }));
}

/** No search can keep more lines if none is both removed and added, as in most edits. */
function isFewest(runs: readonly Run[], old: readonly string[], fresh: readonly string[]): boolean {
  const removed = new Set(runs.flatMap(({ from, to }) => old.slice(from, to)));
  return !runs.some(({ newFrom, newTo }) => fresh.slice(newFrom, newTo).some((line) => removed.has(line)));
}

function fewestRuns(old: string[], fresh: string[]): Run[] | undefined {
  const parts = diffArrays(old, fresh, EFFORT);
  if (!parts) return undefined;
  const runs: Run[] = [];
  let [to, newTo] = [0, 0];
  for (const { added, removed, count } of parts) {
    const previous = runs.at(-1);
    const [from, newFrom] = [to, newTo];
    if (!added) to += count;
    if (!removed) newTo += count;
    if (!added && !removed) continue;
    if (previous?.to === from && previous.newTo === newFrom) Object.assign(previous, { to, newTo });
    else runs.push({ from, to, newFrom, newTo });
  }
  return runs;
}

/** Linear, and usually near the fewest: each run ends at the nearest line that both sides have. */
function quickRuns(old: readonly string[], fresh: readonly string[]): Run[] {
  function runFrom(from: number, newFrom: number): Run {
    const [inOld, inFresh] = [new Map<string | undefined, number>(), new Map<string | undefined, number>()];
    for (let [at, newAt] = [from, newFrom]; at < old.length || newAt < fresh.length; at++, newAt++) {
      const [line, newLine] = [old[at], fresh[newAt]];
      if (line !== undefined && !inOld.has(line)) inOld.set(line, at);
      if (newLine !== undefined && !inFresh.has(newLine)) inFresh.set(newLine, newAt);
      const [to, newTo] = [inOld.get(newLine), inFresh.get(line)];
      if (to !== undefined) return { from, to, newFrom, newTo: newAt };
      if (newTo !== undefined) return { from, to: at, newFrom, newTo };
    }
    return { from, to: old.length, newFrom, newTo: fresh.length };
  }

  const runs: Run[] = [];
  for (let [at, newAt] = [0, 0]; at < old.length || newAt < fresh.length; at++, newAt++) {
    if (old[at] === fresh[newAt]) continue;
    const run = runFrom(at, newAt);
    runs.push(run);
    [at, newAt] = [run.to, run.newTo];
  }
  return runs;
}
