import {
  closeSync,
  constants,
  existsSync,
  fsyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  rmdirSync,
  type Stats,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../util/errors.ts";
import { writeAtomic } from "./files.ts";

/** The folder is closed to us, the owner is someone else, or the file is a mount point of its own. */
const CANNOT_SWAP: readonly unknown[] = ["EACCES", "EPERM", "EBUSY"];

/** Makes a file and its missing folders, or leaves nothing behind. `path` must be real. */
export function createFile(path: string, bytes: Uint8Array): void {
  const missing: string[] = [];
  for (let folder = dirname(path); !existsSync(folder); folder = dirname(folder)) missing.push(folder);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeAtomic(path, bytes);
  } catch (error) {
    for (const folder of missing) if (existsSync(folder)) rmdirSync(folder);
    throw error;
  }
}

/**
 * Gives a file new content, and keeps its mode and owner. `path` must be real.
 * Other hard links keep the old content: they may be outside the workspace, as in a package manager's store.
 */
export function replaceFile(path: string, bytes: Uint8Array, old: Stats): void {
  try {
    writeAtomic(path, bytes, old.mode & 0o7777, old);
  } catch (error) {
    if (!CANNOT_SWAP.includes(codeOf(error)) || old.nlink > 1) throw error;
    overwrite(path, bytes, old.size);
  }
}

function overwrite(path: string, bytes: Uint8Array, oldSize: number): void {
  const descriptor = openSync(path, constants.O_WRONLY | constants.O_NOFOLLOW);
  const write = (from: number, to: number): void => {
    for (let at = from; at < to; ) at += writeSync(descriptor, bytes, at, to - at, at);
  };
  try {
    // The part that needs new space goes first, so that a full disk is met while the old bytes are whole.
    try {
      write(oldSize, bytes.length);
    } catch (error) {
      ftruncateSync(descriptor, oldSize);
      throw error;
    }
    write(0, Math.min(oldSize, bytes.length));
    ftruncateSync(descriptor, bytes.length);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
