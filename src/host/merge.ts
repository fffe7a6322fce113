import { diffIndices } from "node-diff3";

/** The comparison's time grows with the pairs of equal lines, so beyond this many it is not tried. */
const MOST_PAIRS = 20_000_000;

/** The base's lines from `start` up to `end` become `lines`. */
type Hunk = { start: number; end: number; lines: string[] };

/**
 * Makes in `current` the change that leads from `base` to `wanted`, or says why it cannot.
 * Each byte is treated as a character, so that line endings and any encoding pass through untouched.
 */
export function mergeBytes(current: Buffer, base: Buffer, wanted: Buffer): Buffer | string {
  if ([current, base, wanted].some((bytes) => bytes.includes(0))) return "changed since, and it is not text";
  const baseLines = linesOf(base);
  const [theirs, ours] = [current, wanted].map((bytes) => hunksFrom(baseLines, linesOf(bytes)));
  if (!theirs || !ours) return "changed since, and it is too long and repetitive to merge";
  const overlap = "changed since, in the same lines";

  // Unlike in `diff3Merge`, changes to lines that are merely next to each other do not conflict.
  const pieces: string[] = [];
  let previous: Hunk | undefined;
  for (const hunk of [...theirs, ...ours].sort((a, b) => a.start - b.start || a.end - b.end)) {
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

function linesOf(bytes: Buffer): string[] {
  return bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function hunksFrom(base: readonly string[], other: readonly string[]): Hunk[] | undefined {
  const shortest = Math.min(base.length, other.length);
  let head = 0;
  while (head < shortest && base[head] === other[head]) head++;
  let tail = 0;
  while (head + tail < shortest && base.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const [from, to] = [base.slice(head, base.length - tail), other.slice(head, other.length - tail)];

  const counts = new Map<string, number>();
  for (const line of from) counts.set(line, (counts.get(line) ?? 0) + 1);
  if (to.reduce((pairs, line) => pairs + (counts.get(line) ?? 0), 0) > MOST_PAIRS) return undefined;
  return diffIndices(from, to).map(({ buffer1: [start, length], buffer2Content }) => ({
    start: head + start,
    end: head + start + length,
    lines: buffer2Content,
  }));
}
