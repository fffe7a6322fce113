import { closeSync, openSync, readSync } from "node:fs";

const NEWLINE = 0x0a;

/** `end` is the offset after the line. Only the last line can lack its newline, and is then not `whole`. */
export type Line = { text: string; number: number; end: number; whole: boolean };

/** Whether a crash may have cut this line short. A file that does not even start as a log is not ours to mend. */
export function isTorn({ text, number, whole }: Line): boolean {
  return !whole && (number > 1 || text.startsWith("{"));
}

/** Reads a file a line at a time, holding no more than one chunk and one line. */
export function* linesOf(path: string, chunkBytes = 256 * 1024): Generator<Line> {
  const descriptor = openSync(path, "r");
  try {
    const buffer = Buffer.allocUnsafe(chunkBytes);
    let begun: Buffer[] = [];
    let offset = 0;
    let number = 0;
    while (true) {
      const chunk = buffer.subarray(0, readSync(descriptor, buffer, 0, chunkBytes, offset));
      if (chunk.length === 0) break;
      let start = 0;
      for (let stop = chunk.indexOf(NEWLINE); stop >= 0; stop = chunk.indexOf(NEWLINE, start)) {
        const rest = chunk.subarray(start, stop);
        const text = (begun.length > 0 ? Buffer.concat([...begun, rest]) : rest).toString();
        begun = [];
        start = stop + 1;
        yield { text, number: ++number, end: offset + start, whole: true };
      }
      if (start < chunk.length) begun.push(Buffer.from(chunk.subarray(start)));
      offset += chunk.length;
    }
    if (begun.length > 0)
      yield { text: Buffer.concat(begun).toString(), number: number + 1, end: offset, whole: false };
  } finally {
    closeSync(descriptor);
  }
}
