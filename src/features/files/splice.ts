import { changedRuns, linesOf, sharedEdges, withLf } from "../../host/diff.ts";
import type { Codec } from "./encoding.ts";

/** A file's bytes after any byte order mark, and the text that they decode to. */
type Document = { codec: Codec; bytes: Buffer; text: string };
/** `text`, with LF endings, is to stand in place of a stretch of a document's text. */
export type Replacement = { start: number; end: number; text: string };

export function documentOf(codec: Codec, bytes: Buffer): Document {
  return { codec, bytes, text: codec.decode(bytes) };
}

/** Makes replacements, which must be in order. Only what differs is encoded: all other bytes are copied. */
export function replaced(document: Document, replacements: readonly Replacement[]): Document {
  const { codec, bytes, text } = document;
  const endingAt = lineEndings(text);
  const endOf = (part: string, from: number): number => from + byteLength(codec, bytes.subarray(from), part);
  const pieces: Buffer[] = [];
  let expected = "";
  let [at, byteAt] = [0, 0];
  for (const change of replacements.flatMap((replacement) => differences(text, replacement, endingAt))) {
    const kept = text.slice(at, change.start);
    const start = endOf(kept, byteAt);
    pieces.push(bytes.subarray(byteAt, start), encoded(codec, change.text));
    expected += kept + change.text;
    [at, byteAt] = [change.end, endOf(text.slice(change.start, change.end), start)];
  }
  const result = { codec, bytes: Buffer.concat([...pieces, bytes.subarray(byteAt)]), text: expected + text.slice(at) };
  if (codec.decode(result.bytes) !== result.text) {
    throw new Error(`The change touches bytes that are not valid ${codec.name}, and could damage the text near them.`);
  }
  return result;
}

/** Narrows a replacement to what it really changes, and gives each new line the ending of the one that it replaces. */
function differences(text: string, { start, end, text: wanted }: Replacement, endingAt: LineEndings): Replacement[] {
  const [old, fresh] = [linesOf(text.slice(start, end)), linesOf(wanted)];
  const starts = [start];
  for (const line of old) starts.push((starts.at(-1) ?? 0) + line.length);
  const startOf = (line: number): number => starts[line] ?? end;
  return changedRuns(old.map(withLf), fresh).flatMap(({ from, to, newFrom, newTo }) => {
    const lines = fresh.slice(newFrom, newTo).map((line, index) => {
      const counterpart = Math.max(from, Math.min(from + index, to - 1));
      return line.endsWith("\n") ? line.slice(0, -1) + endingAt(startOf(counterpart)) : line;
    });
    if (lines.length !== to - from) return [narrowed(text, startOf(from), startOf(to), lines.join(""))];
    return lines.map((line, index) => narrowed(text, startOf(from + index), startOf(from + index + 1), line));
  });
}

function narrowed(text: string, start: number, end: number, wanted: string): Replacement {
  let { head, tail } = sharedEdges(text.slice(start, end), wanted);
  if (/[\ud800-\udbff]/.test(wanted.charAt(head - 1))) head--;
  if (/[\udc00-\udfff]/.test(wanted.charAt(wanted.length - tail))) tail--;
  return { start: start + head, end: end - tail, text: wanted.slice(head, wanted.length - tail) };
}

/** The ending of the line at a position. Positions must not go backwards, which keeps one long line linear. */
type LineEndings = (position: number) => string;

function lineEndings(text: string): LineEndings {
  const last = text.lastIndexOf("\n");
  let next = -1;
  return (position) => {
    if (position > next) next = position > last ? last : text.indexOf("\n", position);
    return text[next - 1] === "\r" ? "\r\n" : "\n";
  };
}

/** How many of the first bytes decode to `text`. */
function byteLength(codec: Codec, bytes: Buffer, text: string): number {
  const usual = codec.encode(text).length;
  if (usual <= bytes.length && codec.decode(bytes.subarray(0, usual)) === text) return usual;
  // Invalid bytes do not encode back to their own length, so look for the longest start that is not too long.
  let [low, high] = [0, Math.min(bytes.length, text.length * 4)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (codec.decode(bytes.subarray(0, middle)).length <= text.length) low = middle;
    else high = middle - 1;
  }
  return low;
}

function encoded(codec: Codec, text: string): Buffer {
  const bytes = codec.encode(text);
  if (codec.decode(bytes) === text) return bytes;
  const lost = [...text].find((character) => codec.decode(codec.encode(character)) !== character);
  throw new Error(
    `The file's encoding, ${codec.name}, cannot hold ${JSON.stringify(lost)}. Use an escape or other text.`,
  );
}
