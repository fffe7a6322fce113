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
  unlinkSync,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../util/errors.ts";
import { writeAtomic } from "./files.ts";

/** The folder is closed to us, the owner is someone else, or the file is a mount point of its own. */
const CANNOT_SWAP: readonly unknown[] = ["EACCES", "EPERM", "EBUSY"];

/**
 * Makes, replaces or, without `bytes`, deletes a file, wholly or not at all. `path` must be real, and `mode` is for a new file.
 * Returns a function that takes the change back.
 */
export function changeFile(
  path: string,
  old: { bytes: Uint8Array; stats: Stats } | undefined,
  bytes: Uint8Array | undefined,
  mode?: number,
): () => void {
  if (!old) return bytes ? createFile(path, bytes, mode) : () => {};
  if (bytes) replaceFile(path, bytes, old.stats);
  else unlinkSync(path);
  return () => replaceFile(path, old.bytes, { ...old.stats, size: bytes?.length ?? 0 });
}

function createFile(path: string, bytes: Uint8Array, mode: number | undefined): () => void {
  const missing: string[] = [];
  for (let folder = dirname(path); !existsSync(folder); folder = dirname(folder)) missing.push(folder);
  function takeBack(): void {
    if (existsSync(path)) unlinkSync(path);
    for (const folder of missing) if (existsSync(folder)) rmdirSync(folder);
  }
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeAtomic(path, bytes, mode && mode & 0o777);
  } catch (error) {
    if (missing.length > 0) takeBack();
    throw error;
  }
  return takeBack;
}

/**
 * Gives a file new content, and keeps its mode and owner. `path` must be real.
 * Other hard links keep the old content: they may be outside the workspace, as in a package manager's store.
 */
export function replaceFile(
  path: string,
  bytes: Uint8Array,
  old: Pick<Stats, "mode" | "uid" | "gid" | "nlink" | "size">,
): void {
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
