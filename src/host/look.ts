import { accessSync, constants, type Dirent, lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, sep } from "node:path";
import { isInside, type Paths, realPath } from "./paths.ts";

// Looks at a disk that others are changing: whatever has gone, or may not be read, counts as not there.

const SMALL_FILE_BYTES = 1 << 20;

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
  return orNothing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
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

/** Skips PATH entries in the workspace, where a command could have put a program of that name. */
export function findProgram({ env, workspace, home }: Paths, name: string): string | undefined {
  const isPlanted = (folder: string): boolean => isInside(workspace, folder) && !isInside(workspace, home);
  return (env.PATH ?? "/usr/bin:/bin")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !isPlanted(folder))
    .map((folder) => join(folder, name))
    .find((path) => statsOf(path) && succeeds(() => accessSync(path, constants.X_OK)));
}
