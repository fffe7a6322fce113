import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readSync, type Stats, statSync } from "node:fs";
import type { Target } from "./target.ts";

/** Files up to this size are read whole, and known by their hash. */
export const SMALL_FILE = 1024 * 1024;
/** Never waits on a FIFO, and never follows a link that has appeared since the path was resolved. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;

export function statOf(target: Target): Stats | undefined {
  return statSync(target.real, { throwIfNoEntry: false });
}

export function assertRegular(target: Target, stats: Stats): void {
  if (stats.isFile()) return;
  if (stats.isDirectory()) throw new Error(`${target.shown} is a folder, not a file. Use list_files to see into it.`);
  const kind = stats.isFIFO() ? "a named pipe (FIFO)" : stats.isSocket() ? "a socket" : "a device";
  throw new Error(`${target.shown} is ${kind}, not a regular file.`);
}

export function readStart(path: string, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  const descriptor = openSync(path, READ_FLAGS);
  try {
    let filled = 0;
    while (filled < length) {
      const count = readSync(descriptor, buffer, filled, length - filled, null);
      if (count === 0) break;
      filled += count;
    }
    return buffer.subarray(0, filled);
  } finally {
    closeSync(descriptor);
  }
}

/** Differs once a file has changed. For a big file `bytes` is not looked at. */
export function fingerprint(stats: Stats, bytes: Uint8Array): string {
  if (stats.size > SMALL_FILE) return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  return createHash("sha256").update(bytes).digest("base64");
}
