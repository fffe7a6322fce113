import {
  chmodSync,
  constants,
  copyFileSync,
  lchownSync,
  linkSync,
  lutimesSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { entriesOf, makePrivateFolder, orNothing, removeTree, succeeds } from "../../../host/files.ts";
import { codeOf } from "../../../util/errors.ts";
import { diskPath, statAt, toDisk, walk } from "../disk.ts";

/** Files and folders that are kept whole, by id, because a link or a rename costs nothing at any size. */
export class Trash {
  readonly folder: string;
  readonly maxBytes: number;
  /** As of the last pruning. */
  size = 0;
  readonly #sizes = new Map<string, number>();

  constructor(folder: string, maxBytes: number) {
    this.folder = folder;
    this.maxBytes = maxBytes;
  }

  pathOf(id: string): string {
    return `${this.folder}/${id}`;
  }

  has(id: string): boolean {
    return statAt(toDisk(this.pathOf(id))) !== undefined;
  }

  ids(): string[] {
    return entriesOf(this.folder).map(({ name }) => name);
  }

  remove(id: string): void {
    rmSync(toDisk(this.pathOf(id)), { recursive: true, force: true });
  }

  /** Drops the oldest until the rest fit, but nothing that came in after `since`. The store must be held alone. */
  prune(since: number): void {
    const entries = this.#measure().sort((a, b) => a.time - b.time);
    // What could never fit goes first, or all else would go for its sake.
    for (const { id, time, bytes } of new Set([...entries.filter(({ bytes }) => bytes > this.maxBytes), ...entries])) {
      if (this.size <= this.maxBytes || time >= since) continue;
      removeTree(this.pathOf(id));
      this.size -= bytes;
    }
  }

  isOverfull(): boolean {
    this.#measure();
    return this.size > this.maxBytes;
  }

  #measure(): { id: string; time: number; bytes: number }[] {
    const entries = this.ids().map((id) => {
      const time = statAt(this.pathOf(id))?.ctimeMs ?? 0;
      const bytes = this.#sizes.get(`${id} ${time}`) ?? bytesIn(this.pathOf(id));
      this.#sizes.set(`${id} ${time}`, bytes);
      return { id, time, bytes };
    });
    this.size = entries.reduce((sum, { bytes }) => sum + bytes, 0);
    return entries;
  }
}

/** It stops counting once it is past `limit`. */
export function bytesIn(path: string, limit = Infinity): number {
  let bytes = 0;
  orNothing(() => {
    for (const [, stats] of walk(path)) {
      if (stats.isFile()) bytes += stats.size;
      if (bytes > limit) break;
    }
  });
  return bytes;
}

/** Links are not possible between disks, and do not guard against a write in place, so then it copies. */
export function duplicate(from: string, to: string, how: "link" | "copy"): void {
  makePrivateFolder(dirname(to));
  for (const [name, stats] of walk(from)) {
    const [source, target] = [diskPath(from, name), diskPath(to, name)];
    if (how === "link" && stats.isFile() && succeeds(() => linkSync(source, target))) continue;
    if (stats.isDirectory()) {
      mkdirSync(target);
      chmodSync(target, (stats.mode & 0o7777) | 0o700);
    } else if (stats.isSymbolicLink()) symlinkSync(readlinkSync(source, "buffer"), target);
    else if (stats.isFile()) copyFileSync(source, target, constants.COPYFILE_FICLONE);
    else continue;
    lutimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    if (process.getuid?.() === 0) orNothing(() => lchownSync(target, stats.uid, stats.gid));
  }
}

export function move(from: string, to: string): void {
  makePrivateFolder(dirname(to));
  try {
    renameSync(toDisk(from), toDisk(to));
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    // Under another name until it is whole, so that half a copy never passes for the real thing.
    const draft = `${dirname(to)}/.zencode-undo-move.tmp`;
    rmSync(toDisk(draft), { recursive: true, force: true });
    duplicate(from, draft, "copy");
    renameSync(toDisk(draft), toDisk(to));
    rmSync(toDisk(from), { recursive: true });
  }
}
