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
  type Stats,
  statfsSync,
  symlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { makePrivateFolder, namesIn, orNothing, removeTree, succeeds } from "../../../host/files.ts";
import { codeOf } from "../../../util/errors.ts";
import { type DiskPath, diskPath, statAt, type TimeSlicer, toDisk, walk } from "../disk.ts";

/** The start of the id of something that an install or a build makes again. */
export const GENERATED_ID = "generated-";
/** The trash may overflow only while the disk has this many times its size free. */
const FREE_TO_OVERFLOW = 10;

/** Files and folders that are kept whole, by id, because a link or a rename costs nothing at any size. */
export class Trash {
  readonly folder: string;
  readonly maxBytes: number;
  /** As it was last measured. */
  size = 0;
  #sizes = new Map<string, number>();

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
    return namesIn(this.folder);
  }

  /** Links are not possible between disks, and do not guard against a write in place, so then it copies. */
  async add(id: string, from: string, how: "link" | "copy", slicer: TimeSlicer): Promise<void> {
    makePrivateFolder(dirname(this.pathOf(id)));
    for (const [name, stats] of walk(from)) {
      const [source, target] = [diskPath(from, name), diskPath(this.pathOf(id), name)];
      const isLinked = how === "link" && stats.isFile() && succeeds(() => linkSync(source, target));
      if (!isLinked) copyEntry(source, target, stats);
      if (slicer.due) await slicer.rest();
    }
  }

  /** Links take no new room, but they keep a removal from freeing any, which matters on a disk that is nearly full. */
  mayOverflowFor(path: string): boolean {
    const probe = `probe-${process.pid}`;
    try {
      makePrivateFolder(this.folder);
      const { bavail, bsize } = statfsSync(this.folder);
      // Only a try can tell, since two mounts of one disk have the same device number.
      for (const [name, stats] of walk(path)) {
        if (!stats.isFile()) continue;
        linkSync(diskPath(path, name), this.pathOf(probe));
        this.remove(probe);
        break;
      }
      return bavail * bsize > this.maxBytes * FREE_TO_OVERFLOW;
    } catch {
      return false;
    }
  }

  remove(id: string): void {
    rmSync(toDisk(this.pathOf(id)), { recursive: true, force: true });
  }

  /** The store must be held alone. */
  prune(since: number): void {
    this.#sizes.clear();
    for (const id of this.excess(since)) removeTree(this.pathOf(id));
    this.#measure();
  }

  /** The oldest ids that must go for the rest to fit, but none that came in after `since`. */
  excess(since: number): string[] {
    this.#measure();
    if (this.size <= this.maxBytes) return [];
    const entries = [...this.#sizes]
      .map(([id, bytes]) => ({ id, bytes, time: statAt(this.pathOf(id))?.ctimeMs ?? 0 }))
      .sort((a, b) => a.time - b.time);
    // What could never fit, or can be made again, goes first. Nothing else goes for its sake, even while it must stay.
    const first = new Set(entries.filter(({ id, bytes }) => bytes > this.maxBytes || id.startsWith(GENERATED_ID)));
    const excess: string[] = [];
    let size = this.size;
    for (const entry of new Set([...first, ...entries])) {
      if (size <= this.maxBytes) break;
      if (entry.time < since) excess.push(entry.id);
      if (entry.time < since || first.has(entry)) size -= entry.bytes;
    }
    return excess;
  }

  #measure(): void {
    this.#sizes = new Map(this.ids().map((id) => [id, this.#sizes.get(id) ?? bytesIn(this.pathOf(id), this.maxBytes)]));
    this.size = [...this.#sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
  }
}

/** It stops counting once it is past `limit`. */
export function bytesIn(path: string, limit: number, skips?: Parameters<typeof walk>[1]): number {
  let bytes = 0;
  orNothing(() => {
    for (const [, stats] of walk(path, skips)) {
      if (stats.isFile()) bytes += stats.size;
      if (bytes > limit) break;
    }
  });
  return bytes;
}

function copyEntry(source: DiskPath, target: DiskPath, stats: Stats): void {
  if (stats.isDirectory()) {
    mkdirSync(target);
    chmodSync(target, (stats.mode & 0o7777) | 0o700);
  } else if (stats.isSymbolicLink()) symlinkSync(readlinkSync(source, "buffer"), target);
  else if (stats.isFile()) copyFileSync(source, target, constants.COPYFILE_FICLONE);
  else return;
  lutimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  if (process.getuid?.() === 0) orNothing(() => lchownSync(target, stats.uid, stats.gid));
}

/** By way of a draft, so that half of it never passes for the real thing. It does not wait for the disk. */
export function makeWhole(path: string, make: (draft: string) => void, draft = `${path}.${process.pid}.tmp`): void {
  const clear = (): unknown => statAt(toDisk(draft)) && rmSync(toDisk(draft), { recursive: true, force: true });
  clear();
  try {
    make(draft);
    renameSync(toDisk(draft), toDisk(path));
  } finally {
    clear();
  }
}

export function copyWhole(from: string, to: string, draft?: string): void {
  function copy(target: string): void {
    for (const [name, stats] of walk(from)) copyEntry(diskPath(from, name), diskPath(target, name), stats);
  }
  makeWhole(to, copy, draft);
}

export function move(from: string, to: string): void {
  makePrivateFolder(dirname(to));
  try {
    renameSync(toDisk(from), toDisk(to));
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    copyWhole(from, to, `${dirname(to)}/.zencode-undo-move.tmp`);
    rmSync(toDisk(from), { recursive: true });
  }
}
