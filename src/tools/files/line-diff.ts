import { diffArrays } from "diff";

/** The search for a smallest diff is quadratic in its size, so it is given up past these. */
const EFFORT = { maxEditLength: 1000, timeout: 2000 };
const CONTEXT = 3;
const MAX_PATCH_CHARS = 200_000;

/** Old lines `from` up to `to` give way to new lines `newFrom` up to `newTo`. */
export type Run = { from: number; to: number; newFrom: number; newTo: number };
export type Patch = { patch: string; added: number; removed: number };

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

export function changedRuns(before: readonly string[], after: readonly string[]): Run[] {
  let [from, to, newTo] = [0, before.length, after.length];
  while (from < to && from < newTo && before[from] === after[from]) from++;
  for (; from < to && from < newTo && before[to - 1] === after[newTo - 1]; to--) newTo--;
  if (from === to && from === newTo) return [];
  const whole = { from, to, newFrom: from, newTo };
  if (from === to || from === newTo) return [whole];
  const [old, fresh] = [before.slice(from, to), after.slice(from, newTo)];
  return (fewestRuns(old, fresh) ?? quickRuns(old, fresh)).map((run) => ({
    from: from + run.from,
    to: from + run.to,
    newFrom: from + run.newFrom,
    newTo: from + run.newTo,
  }));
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

/** A unified diff. `before` is undefined for a new file. */
export function patchOf(path: string, before: string | undefined, after: string): Patch {
  const [old, fresh] = [linesOf(before ?? ""), linesOf(after)];
  const runs = changedRuns(old, fresh);
  let patch = `--- ${before === undefined ? "/dev/null" : `a/${path}`}\n+++ b/${path}\n`;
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

function span(from: number, to: number): string {
  return `${from === to ? from : from + 1},${to - from}`;
}
