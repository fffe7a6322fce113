import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  type Dirent,
  existsSync,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, sep } from "node:path";
import { codeOf } from "../util/errors.ts";
import { isInside, type Paths, realPath } from "./paths.ts";

export const PRIVATE_FILE = 0o600;

const SMALL_FILE_BYTES = 1 << 20;
const HUGE_FOLDER_BYTES = 128_000;

export function makePrivateFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/**
 * Makes a file that is needed only for a moment, and gives the function that removes it. In between it waits, empty,
 * as `idle`, since a disk on which much was just deleted takes a millisecond to find room for a new one.
 */
export function briefFile(path: string, idle: string | undefined, text = ""): () => void {
  if (idle) succeeds(() => renameSync(idle, path));
  writeFileSync(path, text, { mode: PRIVATE_FILE, flag: "a" });
  function park(to: string): void {
    if (text) truncateSync(path);
    renameSync(path, to);
  }
  return () => {
    if (!idle || !succeeds(() => park(idle))) rmSync(path, { force: true });
  };
}

type Owner = { uid: number; gid: number };

/** Replaces a file whole or not at all. `path` must be real, or a symlink there is replaced. */
export function writeAtomic(path: string, data: Uint8Array | string, mode?: number, owner?: Owner): void {
  const temporary = join(dirname(path), `.zencode-${process.pid}-${Math.random().toString(36).slice(2)}.tmp`);
  const descriptor = openSync(temporary, "wx", mode);
  try {
    writeFileSync(descriptor, data);
    if (owner) giveTo(descriptor, owner); // before the mode, since it clears the setuid bit
    if (mode !== undefined) fchmodSync(descriptor, mode);
    fsyncSync(descriptor);
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

function giveTo(descriptor: number, { uid, gid }: Owner): void {
  const now = fstatSync(descriptor);
  if (now.uid !== uid || now.gid !== gid) fchownSync(descriptor, uid, gid);
}

/** Reads a UTF-8 file that a person wrote, without its BOM and with LF line ends. Undefined if there is none. */
export function readTypedFile(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

// What follows looks at a disk that others are changing: whatever has gone, or may not be read, counts as not there.

export function orNothing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

export function succeeds(work: () => void): boolean {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

/** Does not follow a link. */
export function statsOf(path: string): Stats | undefined {
  return orNothing(() => lstatSync(path, { throwIfNoEntry: false }));
}

export function isFolder(path: string): boolean {
  return statsOf(path)?.isDirectory() ?? false;
}

export function entriesOf(folder: string): Dirent[] {
  // Many a folder is not there, and to learn that from an exception is slow.
  return (existsSync(folder + sep) && orNothing(() => readdirSync(folder, { withFileTypes: true }))) || [];
}

export function namesIn(folder: string): string[] {
  return entriesOf(folder).map(({ name }) => name);
}

/** Whether it may hold thousands of entries, and so be slow to list. A folder's own size grows with them. */
export function isHugeFolder(path: string): boolean {
  return (statsOf(path)?.size ?? 0) > HUGE_FOLDER_BYTES;
}

/** Empty for anything but a small regular file, since reading a FIFO would never end. */
export function smallText(path: string): string {
  const stats = statsOf(path);
  return (stats?.isFile() && stats.size <= SMALL_FILE_BYTES && orNothing(() => readFileSync(path, "utf8"))) || "";
}

/** `path` must be absolute. */
export function realOrSame(path: string): string {
  // Most of the paths asked about do not exist, and to learn that from an exception is slow.
  if (!statsOf(path) && path !== dirname(path)) return join(realOrSame(dirname(path)), basename(path));
  return orNothing(() => realPath(sep, path)) ?? path;
}

/** The PATH without the workspace and added folders, where a command could have put a program of any name. */
export function safePath({ env, workspace, addedDirs, home }: Paths): string[] {
  const writable = [workspace, ...addedDirs].filter((root) => !isInside(root, home));
  const isPlanted = (folder: string): boolean => writable.some((root) => isInside(root, folder));
  return (env.PATH ?? "/usr/bin:/bin").split(delimiter).filter((folder) => isAbsolute(folder) && !isPlanted(folder));
}

export function findProgram(paths: Paths, name: string): string | undefined {
  const folder = safePath(paths).find((one) => isProgram(`${one}/${name}`));
  return folder && join(folder, name);
}

export function isProgram(path: string): boolean {
  return existsSync(path) && succeeds(() => accessSync(path, constants.X_OK));
}

/** Lets the owner change everything in a folder. Links are not followed. */
export function makeWritable(path: string): void {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found || found.isSymbolicLink()) return;
  chmodSync(path, found.mode | (found.isDirectory() ? 0o700 : 0o600));
  if (found.isDirectory()) for (const name of readdirSync(path)) makeWritable(join(path, name));
}

/** Removes a folder of ours, also when a command has made parts of it read-only. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    makeWritable(path);
    rmSync(path, { recursive: true, force: true });
  }
}
