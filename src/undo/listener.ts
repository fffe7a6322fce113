import { type FSWatcher, readFileSync, type Stats, statfsSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../core/errors.ts";
import { makePrivateFolder } from "../host/files.ts";
import { orNothing } from "../host/look.ts";
import { Bell } from "./bell.ts";
import { hasCoarseTimes } from "./stamp.ts";
import type { TreeNode } from "./tree.ts";

/** Local disks, by their `statfs` type. On a shared one, another machine's writes are silent. */
const LOCAL_DISKS: ReadonlySet<number> = new Set(
  Object.values({
    ext4: 0xef53,
    xfs: 0x58465342,
    btrfs: 0x9123683e,
    f2fs: 0xf2f52010,
    zfs: 0x2fc12fc1,
    tmpfs: 0x01021994,
    overlay: 0x794c7630,
  }),
);
/** The user's editor and dev servers draw on the same allowance of watches. */
const WATCHES_SHARE = 1 / 8;
/** A full queue drops events, and Node does not say so. So nothing is believed once this much of one has been heard. */
const QUEUE_SHARE = 1 / 4;

type Limits = { device: number; watches: number; events: number };

/**
 * Knows from Linux's inotify in which folders no file has been written, so that the scan before a command can pass
 * over their files. Whenever it is in doubt it knows nothing, and that scan looks at every file.
 */
export class Listener {
  readonly #bell: Bell;
  readonly #watches = new Map<TreeNode, FSWatcher>();
  readonly #quiet = new Set<TreeNode>();
  #limits: Limits | undefined;
  #events = 0;

  /** `ownFolder` is one that no other session writes in. */
  constructor(workspace: string, ownFolder: string) {
    this.#bell = new Bell(join(ownFolder, "bell"));
    this.#limits = keepsEventsInOrder() ? orNothing(() => limitsFor(workspace, ownFolder)) : undefined;
  }

  /** Hears out every write that has been made so far. */
  async catchUp(): Promise<void> {
    if (this.#watches.size > 0 && !(await this.#bell.ring())) this.#dropAll();
    this.#events = 0;
  }

  /** Whether the entry last changed before a `catchUp`. */
  predates(stats: Stats): boolean {
    return !hasCoarseTimes(stats) && stats.ctimeMs < this.#bell.rungAt;
  }

  /** Whether a write to this entry would be heard. One made through another of its names is not. */
  canHear(stats: Stats): boolean {
    return stats.dev === this.#limits?.device && (stats.nlink === 1 || stats.isDirectory());
  }

  /** For just before a folder's files are looked at. True if none has been heard of since the last time. */
  visit(folder: TreeNode): boolean {
    if (this.#quiet.has(folder)) return true;
    if (!this.#watches.has(folder)) this.#watch(folder);
    if (this.#watches.has(folder)) this.#quiet.add(folder);
    return false;
  }

  /** A watch follows its folder, not the path, so it must end when the path may have another folder or none. */
  drop(folder: TreeNode): void {
    this.#watches.get(folder)?.close();
    this.#watches.delete(folder);
    this.#quiet.delete(folder);
  }

  /** Has the next scan look at every file. */
  doubt(): void {
    this.#quiet.clear();
  }

  close(): void {
    this.#dropAll();
    this.#bell.close();
  }

  #dropAll(): void {
    for (const folder of this.#watches.keys()) this.drop(folder);
    this.#events = 0;
  }

  #watch(folder: TreeNode): void {
    const limits = this.#limits;
    if (!limits || !folder.audible || this.#watches.size >= limits.watches || typeof folder.disk !== "string") return;
    const hear = (_kind: string, name: string | null): void => {
      this.#quiet.delete(folder);
      if (name === null || ++this.#events > limits.events) this.#dropAll();
    };
    try {
      const watcher = watch(folder.disk, { persistent: false }, hear).on("error", () => this.drop(folder));
      this.#watches.set(folder, watcher);
    } catch (error) {
      if (!["ENOSPC", "EMFILE"].includes(codeOf(error) ?? "")) return;
      // The allowance is used up, and the user's own tools need it more.
      this.#limits = undefined;
      this.close();
    }
  }
}

/** Node does on Linux, with one queue for all its watches, and so does the Bun that the binary is built with. */
function keepsEventsInOrder(): boolean {
  const { bun, deno } = process.versions;
  const isOldBun = bun !== undefined && bun.localeCompare("1.5", "en", { numeric: true }) < 0;
  return process.platform === "linux" && !deno && !isOldBun;
}

function limitsFor(workspace: string, ownFolder: string): Limits | undefined {
  makePrivateFolder(ownFolder);
  if (![workspace, ownFolder].every((folder) => LOCAL_DISKS.has(statfsSync(folder).type >>> 0))) return undefined;
  const limit = (name: string): number => Number(readFileSync(`/proc/sys/fs/inotify/${name}`, "utf8"));
  return {
    device: statSync(workspace).dev,
    watches: limit("max_user_watches") * WATCHES_SHARE,
    events: limit("max_queued_events") * QUEUE_SHARE,
  };
}
