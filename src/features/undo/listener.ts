import { type FSWatcher, readFileSync, type Stats, statfsSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder } from "../../host/files.ts";
import { orNothing } from "../../host/look.ts";
import { codeOf } from "../../util/errors.ts";
import { Bell } from "./bell.ts";
import { type Moment, TICK_MS } from "./stamp.ts";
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

/** Shared on purpose: a process's watches have one queue, so one session's events can push out another's. */
const queue = { heard: 0 };

/** `slack` is how far the workspace's file times may lag behind the bell's. */
type Terms = { device: number; slack: number; watches: number; events: number };

/**
 * Knows from Linux's inotify in which folders no file has been written, so that the scan before a command can pass
 * over their files. Whenever it is in doubt it knows nothing, and that scan looks at every file.
 */
export class Listener {
  readonly #bell: Bell;
  readonly #watches = new Map<TreeNode, FSWatcher>();
  readonly #quiet = new Set<TreeNode>();
  #terms: Terms | undefined;
  #events = 0;
  #queueWas = queue.heard;

  /** `ownFolder` is one that no other session writes in. */
  constructor(workspace: string, ownFolder: string) {
    this.#bell = new Bell(join(ownFolder, "bell"));
    this.#terms = keepsEventsInOrder() ? orNothing(() => termsFor(workspace, ownFolder)) : undefined;
  }

  /** Hears out every write that has been made so far. */
  async catchUp(): Promise<void> {
    if (this.#watches.size > 0 && !(await this.#bell.ring())) this.#dropAll();
    if (queue.heard - this.#queueWas > (this.#terms?.events ?? 0)) this.doubt();
    this.#queueWas = queue.heard;
    this.#events = 0;
  }

  /** When it last caught up. */
  get moment(): Moment | undefined {
    return this.#terms && { device: this.#terms.device, time: this.#bell.rungAt - this.#terms.slack };
  }

  /** Whether a write to this entry would be heard. One made through another of its names is not. */
  canHear(stats: Stats): boolean {
    return stats.dev === this.#terms?.device && (stats.nlink === 1 || stats.isDirectory());
  }

  /** Whether nothing has been heard in the folder since `listenAfresh`. */
  isQuiet(folder: TreeNode): boolean {
    return this.#quiet.has(folder);
  }

  /** For just before the folder's files are looked at. */
  listenAfresh(folder: TreeNode): void {
    if (!this.#watches.has(folder)) this.#watch(folder);
    if (this.#watches.has(folder)) this.#quiet.add(folder);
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
    const terms = this.#terms;
    if (!terms || !folder.audible || this.#watches.size >= terms.watches || typeof folder.disk !== "string") return;
    const hear = (_kind: string, name: string | null): void => {
      this.#quiet.delete(folder);
      queue.heard++;
      if (name !== null && ++this.#events <= terms.events) return;
      // Hearing out a flood would cost more than a scan. The rest of it goes uncounted, so it counts as too much.
      this.#dropAll();
      queue.heard += terms.events;
    };
    try {
      this.#bell.hang();
      const watcher = watch(folder.disk, { persistent: false }, hear).on("error", () => this.drop(folder));
      this.#watches.set(folder, watcher);
    } catch (error) {
      if (!["ENOSPC", "EMFILE"].includes(codeOf(error) ?? "")) return;
      // The allowance is used up, and the user's own tools need it more.
      this.#terms = undefined;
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

function termsFor(workspace: string, ownFolder: string): Terms | undefined {
  makePrivateFolder(ownFolder);
  if (![workspace, ownFolder].every((folder) => LOCAL_DISKS.has(statfsSync(folder).type >>> 0))) return undefined;
  const limit = (name: string): number => Number(readFileSync(`/proc/sys/fs/inotify/${name}`, "utf8"));
  const device = statSync(workspace).dev;
  return {
    device,
    slack: statSync(ownFolder).dev === device ? 0 : TICK_MS,
    watches: limit("max_user_watches") * WATCHES_SHARE,
    events: limit("max_queued_events") * QUEUE_SHARE,
  };
}
