// The store, undo-1/ in the project's data folder:
//   packs/NAME.pack, NAME.index   copies end to end, each kept once; for each, its SHA-256, offset and length
//   trees/NAME.jsonl              a list of files with their stats and hashes
//   trash/, git/                  large things that were removed, and each repository's objects, singly or in archives
//   used                          the hashes that changes have needed, oldest first
//   activity.jsonl                when each session was in a call
//   busy/, idle                   a name for each session that is using the store, and NAME.alone for one that prunes

import { appendFileSync, readdirSync, type Stats } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrivateFolder, orNothing, PRIVATE_FILE } from "../../../host/files.ts";
import { sha256 } from "../../../host/hash.ts";
import { holdersOf, shareLock } from "../../../host/lock.ts";
import type { FileState } from "../../../kernel/change.ts";
import type { Settings } from "../../../settings/schema.ts";
import { codeOf, messageOf } from "../../../util/errors.ts";
import { type DiskPath, isNoRoom, linkTarget, readRegular, statAt, type TimeSlicer } from "../disk.ts";
import { type Blob, PackWriter, RECORD_BYTES, readSlot, type Slot, slotsIn } from "./pack.ts";
import { Trash } from "./trash.ts";

const MB = 1024 * 1024;
const DEFAULT_FILE_MB = 20;
const DEFAULT_STORE_MB = 1024;
/** A blob is read whole. */
const MOST_FILE_MB = 1024;
const POLL_MS = 20;
const ALONE = ".alone";
/** The first release's names, PID-ID.KIND, cannot tell a process from a later one with its id, so they lapse. */
const LAPSE_MS: Readonly<Record<string, number>> = { share: 24 * 3600_000, alone: 5 * 60_000, idle: 0 };
const PACK_BYTES = 64 * MB;
/** Pruning comes between calls, so one call may take the store past its cap, but only this far. */
const OVERDRAFT = 2;
/** How the cap is shared. What the present files and the trash do not take is for earlier versions of files. */
export const SHARES = { present: 0.5, trash: 0.4, gitObjects: 0.1 };

export const STORE_FULL = "the undo store had no room for it (undo.maxStoreMb)";

export function unsaved(stats: Stats, reason: string): FileState {
  // A link in the trash moves a file's ctime.
  const time = stats.isDirectory() ? stats.ctimeMs : stats.mtimeMs;
  return { kind: "unsaved", stamp: `${stats.ino}:${stats.size}:${time}`, reason };
}

export function modeOf({ mode }: Pick<Stats, "mode">): number {
  return mode & 0o7777;
}

/** The blobs of one workspace's files, each kept once under its hash, and shared by all its sessions. */
export class Store {
  readonly folder: string;
  readonly packsFolder: string;
  /** The hashes that changes have needed, oldest first. */
  readonly usedFile: string;
  /** The name in busy/, between two holds. */
  readonly idleFile: string;
  readonly maxFileBytes: number;
  readonly maxBytes: number;
  readonly trash: Trash;
  readonly slots = new Map<string, Slot>();
  /** The length of each pack, as far as it has been read. */
  readonly packs = new Map<string, number>();
  /** Goes up whenever blobs may have gone. */
  generation = 0;
  readonly #busy: string;
  #writers: PackWriter[] = [];
  #synced: Promise<unknown> = Promise.resolve();
  #size = 0;
  /** This session's holds, which share one name in the lock. */
  #holds = 0;
  #unlock: (() => void) | undefined;

  constructor(projectDir: string, limits: Settings["undo"] = {}) {
    // The format's version is in the folder's name, so that two releases never write each other's files.
    this.folder = join(projectDir, "undo-1");
    this.packsFolder = join(this.folder, "packs");
    this.usedFile = join(this.folder, "used");
    this.#busy = join(this.folder, "busy");
    this.idleFile = join(this.folder, "idle");
    this.maxFileBytes = Math.min(limits.maxFileMb ?? DEFAULT_FILE_MB, MOST_FILE_MB) * MB;
    this.maxBytes = (limits.maxStoreMb ?? DEFAULT_STORE_MB) * MB;
    this.trash = new Trash(join(this.folder, "trash"), this.maxBytes * SHARES.trash);
  }

  /** What the blobs may take. */
  get room(): number {
    return this.maxBytes * (1 - SHARES.gitObjects) - Math.min(this.trash.size, this.trash.maxBytes);
  }

  get size(): number {
    return this.#size + this.slots.size * RECORD_BYTES;
  }

  /** Until the returned function is called, no session prunes. Everything below needs that. */
  async hold(slicer: TimeSlicer): Promise<() => void> {
    if (this.#holds === 0) {
      makePrivateFolder(this.packsFolder);
      this.#unlock = shareLock(this.#busy, { idle: this.idleFile });
    }
    const release = this.holdAgain();
    try {
      while (this.#holders(ALONE).length > 0) await sleep(POLL_MS).then(() => slicer.rest());
      await this.refresh(slicer);
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** For one who holds the store, and needs it for longer. */
  holdAgain(): () => void {
    this.#holds++;
    return () => {
      if (--this.#holds === 0) this.#unlock?.();
    };
  }

  /**
   * For one who holds the store and means to prune it. Undefined if there is any other hold.
   * Each side leaves its own name before it looks for others, so of two that race at least one gives way.
   */
  holdAlone(): (() => void) | undefined {
    if (this.#holds > 1) return undefined;
    const release = shareLock(this.#busy, { ending: ALONE });
    const holders = this.#holders();
    // Two names are our own.
    if (holders.length === 2 && holders.every((pid) => pid === process.pid)) return release;
    release();
    return undefined;
  }

  #holders(ending = ""): number[] {
    return holdersOf(this.#busy, (name) => {
      const lapseMs = LAPSE_MS[/^\d+-\w+\.(\w+)$/.exec(name)?.[1] ?? ""];
      const age = (): number => Math.max(0, Date.now() - (statAt(join(this.#busy, name))?.ctimeMs ?? 0));
      return name.endsWith(ending) && (lapseMs === undefined || age() < lapseMs);
    });
  }

  /** Catches up with what other sessions have added and pruned. */
  async refresh(slicer: TimeSlicer): Promise<void> {
    const present = readdirSync(this.packsFolder).filter((name) => name.endsWith(".pack"));
    const names = new Set(present.sort().map((name) => basename(name, ".pack")));
    if ([...this.packs.keys()].some((pack) => !names.has(pack))) {
      await this.close();
      this.slots.clear();
      this.packs.clear();
      this.#size = 0;
      this.generation++;
    }
    for (const pack of names) {
      if (this.#writers.some(({ name }) => name === pack)) continue;
      const size = statAt(join(this.packsFolder, `${pack}.pack`))?.size ?? 0;
      const known = this.packs.get(pack);
      if (size === known || !statAt(join(this.packsFolder, `${pack}.index`))) continue;
      for (const [hash, slot] of slotsIn(this.packsFolder, pack, size)) {
        this.slots.set(hash, slot);
        if (slicer.due) await slicer.rest();
      }
      this.#size += size - (known ?? 0);
      this.packs.set(pack, size);
    }
  }

  /** What is at a path, with a copy kept if it is a file. Throws if the disk has no room for that. */
  capture(path: DiskPath, stats: Stats | undefined): FileState {
    if (!stats) return null;
    if (stats.isDirectory()) return { kind: "folder", mode: modeOf(stats) };
    try {
      if (stats.isSymbolicLink()) return { kind: "link", target: linkTarget(path) };
      if (!stats.isFile()) return { kind: "unsaved", stamp: `${stats.ino}`, reason: "it is a pipe, socket or device" };
      if (stats.size > this.maxFileBytes) {
        return unsaved(stats, `it is over ${this.maxFileBytes / MB} MB (undo.maxFileMb)`);
      }
      return {
        kind: "file",
        hash: this.put(readRegular(path, this.maxFileBytes)),
        mode: modeOf(stats),
      };
    } catch (error) {
      if (isNoRoom(error)) throw error;
      return unsaved(stats, codeOf(error) ? `it could not be copied (${codeOf(error)})` : messageOf(error));
    }
  }

  put(bytes: Uint8Array): string {
    const hash = sha256(bytes);
    if (!this.putAll([{ hash, bytes }])) throw new Error(STORE_FULL);
    return hash;
  }

  /** False if there is no room for them all. */
  putAll(blobs: readonly Blob[]): boolean {
    const fresh = [...new Map(blobs.map((blob) => [blob.hash, blob])).values()].filter(
      ({ hash }) => !this.slots.has(hash),
    );
    if (fresh.length === 0) return true;
    if (fresh.reduce((size, { bytes }) => size + bytes.length, this.size) > this.maxBytes * OVERDRAFT) return false;
    this.append(fresh);
    return true;
  }

  append(blobs: readonly Blob[]): void {
    let writer = this.#writers.at(-1);
    if (!writer || writer.size > PACK_BYTES) {
      writer = new PackWriter(this.packsFolder);
      this.#writers.push(writer);
      this.packs.set(writer.name, 0);
    }
    for (const [hash, slot] of writer.add(blobs)) {
      this.slots.set(hash, slot);
      this.#size += slot.length;
    }
    this.packs.set(writer.name, writer.size);
  }

  /** Undefined if the blob was pruned or is damaged. */
  read(hash: string): Buffer | undefined {
    const bytes = this.readUnchecked(hash);
    if (bytes && sha256(bytes) === hash) return bytes;
    // Forgotten, so that the next sight of these bytes stores them afresh.
    if (this.slots.delete(hash)) this.generation++;
    return undefined;
  }

  /** For bytes that are only compared, and never shown or written back. */
  readUnchecked(hash: string): Buffer | undefined {
    const slot = this.slots.get(hash);
    return slot && orNothing(() => readSlot(this.packsFolder, slot));
  }

  /** Unchecked. Neighbours in a pack are read together. */
  *smallBlobs(maxBytes: number): Generator<Uint8Array> {
    let last: { pack: string; offset: number; bytes: Uint8Array } | undefined;
    for (const { pack, offset, length } of this.slots.values()) {
      if (length > maxBytes) continue;
      if (last?.pack !== pack || offset < last.offset || offset + length > last.offset + last.bytes.length) {
        const bytes = orNothing(() => readSlot(this.packsFolder, { pack, offset, length: 32 * maxBytes }));
        last = { pack, offset, bytes: bytes ?? new Uint8Array() };
      }
      yield last.bytes.subarray(offset - last.offset, offset - last.offset + length);
    }
  }

  /** Makes these blobs the last to be pruned. */
  markUsed(hashes: readonly string[]): void {
    if (hashes.length > 0) appendFileSync(this.usedFile, Buffer.from(hashes.join(""), "hex"), { mode: PRIVATE_FILE });
  }

  /** After this, what was put survives the process. */
  flush(): void {
    for (const writer of this.#writers) writer.flush();
  }

  /** Once this resolves, it survives a power cut. */
  async sync(): Promise<unknown> {
    this.flush();
    const writers = [...this.#writers];
    const synced = this.#synced.then(() => Promise.all(writers.map((writer) => writer.sync())));
    this.#synced = synced.catch(() => {});
    return synced;
  }

  /** Ends the packs that are being written. A later `put` begins a new one. */
  async close(): Promise<void> {
    const writers = this.#writers.splice(0);
    for (const writer of writers) orNothing(() => writer.flush());
    await this.#synced;
    await Promise.allSettled(writers.map((writer) => writer.sync()));
    for (const writer of writers) writer.close();
  }
}
