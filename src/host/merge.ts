import { changedRuns, linesOf } from "./diff.ts";

/** The base's lines from `start` up to `end` become `lines`. */
type Hunk = { start: number; end: number; lines: string[] };

/**
 * Makes in `current` the change that leads from `base` to `wanted`, or says why it cannot.
 * Each byte is treated as a character, so that line endings and any encoding pass through untouched.
 * With `overrides`, a wanted change replaces any other that lies wholly within its lines.
 */
export function mergeBytes(current: Buffer, base: Buffer, wanted: Buffer, overrides = false): Buffer | string {
  if ([current, base, wanted].some((bytes) => bytes.includes(0))) return "changed since, and it is not text";
  const baseLines = linesOf(base.toString("latin1"));
  const made = hunksFrom(baseLines, wanted);
  const stays = (hunk: Hunk): boolean =>
    !overrides || !made.some(({ start, end }) => start <= hunk.start && hunk.end <= end);
  const hunks = [...hunksFrom(baseLines, current).filter(stays), ...made];
  const overlap = "changed since, in the same lines";

  // Unlike in git, changes to lines that are merely next to each other do not conflict.
  const pieces: string[] = [];
  let previous: Hunk | undefined;
  for (const hunk of hunks.sort((a, b) => a.start - b.start || a.end - b.end)) {
    const samePlace = previous?.start === hunk.start && previous.end === hunk.end;
    if (samePlace && previous?.lines.join("") === hunk.lines.join("")) continue;
    if (samePlace || hunk.start < (previous?.end ?? 0)) return overlap;
    pieces.push(baseLines.slice(previous?.end ?? 0, hunk.start).join(""), hunk.lines.join(""));
    previous = hunk;
  }
  pieces.push(baseLines.slice(previous?.end ?? 0).join(""));
  const filled = pieces.filter((piece) => piece !== "");
  const joinsLines = filled.slice(0, -1).some((piece) => !piece.endsWith("\n"));
  return joinsLines ? overlap : Buffer.from(filled.join(""), "latin1");
}

function hunksFrom(base: readonly string[], bytes: Buffer): Hunk[] {
  const lines = linesOf(bytes.toString("latin1"));
  return changedRuns(base, lines).map(({ from, to, newFrom, newTo }) => ({
    start: from,
    end: to,
    lines: lines.slice(newFrom, newTo),
  }));
}
