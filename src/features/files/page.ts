import { open } from "node:fs/promises";
import { READ_FLAGS, SMALL_FILE } from "./disk.ts";

/** `first` counts from 1. `room` and `longestLine` are in bytes. */
export type PageRequest = { first: number; limit: number; room: number; longestLine: number; countAll: boolean };
/** `bytes` is the line without its LF, or just its start if `size` is greater. */
export type Line = { bytes: Buffer; size: number; ended: boolean };
/** `total` is known only if the scan reached the end of the file. */
export type Page = { lines: Line[]; total?: number };

/** What the notice on a cut line takes up. */
const CUT_NOTICE = 50;

/** A file from `position` on. Each chunk is valid only until the next is asked for. */
export async function* chunksOf(path: string, position: number, signal: AbortSignal): AsyncGenerator<Buffer> {
  const file = await open(path, READ_FLAGS);
  try {
    const buffer = Buffer.allocUnsafe(SMALL_FILE);
    for (let at = position; ; ) {
      signal.throwIfAborted();
      const { bytesRead } = await file.read(buffer, 0, buffer.length, at);
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** Picks out a range of lines without decoding, or holding on to, anything else. `newline` is LF in their encoding. */
export async function pageOf(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  newline: Buffer,
  { first, limit, room, longestLine, countAll }: PageRequest,
): Promise<Page> {
  const lines: Line[] = [];
  let pieces: Buffer[] = [];
  let [number, size, used, full] = [1, 0, 0, false];

  function endLine(ended: boolean): void {
    if (number >= first && !full) {
      used += Math.min(size, longestLine + CUT_NOTICE) + newline.length;
      full = used > room && lines.length > 0;
      if (!full) lines.push({ bytes: Buffer.concat(pieces), size, ended });
      full ||= lines.length === limit;
      pieces = [];
    }
    number++;
    size = 0;
  }

  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (full && !countAll) return { lines };
      const found = indexOfNewline(chunk, newline, at);
      const end = found === -1 ? chunk.length : found;
      if (number >= first && !full && size < longestLine) {
        pieces.push(Buffer.from(chunk.subarray(at, Math.min(end, at + longestLine - size))));
      }
      size += end - at;
      if (found !== -1) endLine(true);
      at = end + newline.length;
    }
  }
  if (size > 0) endLine(false);
  return { lines, total: number - 1 };
}

function indexOfNewline(chunk: Buffer, newline: Buffer, from: number): number {
  if (newline.length === 1) return chunk.indexOf(0x0a, from);
  let at = chunk.indexOf(newline, from);
  // In a wide encoding, the same bytes can also straddle two characters.
  while (at !== -1 && at % newline.length !== 0) at = chunk.indexOf(newline, at + 1);
  return at;
}
