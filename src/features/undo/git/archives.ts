// An archive holds many small loose objects, since making a file for each takes many times as long as reading it.
// An entry is a line with the object's id and length, then git's own file, or a blob that is not yet deflated.

import { hash } from "node:crypto";
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync, inflateSync } from "node:zlib";
import { makePrivateFolder, namesIn, orNothing, PRIVATE_FILE, statsOf, succeeds } from "../../../host/files.ts";
import { nameByAge, readRegular, type TimeSlicer } from "../disk.ts";
import type { Store } from "../store/store.ts";
import { makeWhole, move } from "../store/trash.ts";

const ENDING = ".archive";
const ARCHIVE_BYTES = 1024 * 1024;
const SMALL_OBJECT_BYTES = 16 * 1024;
/** Even undeflated, such a blob takes no more room than the block of disk that git's file has. */
const SMALL_BLOB_BYTES = 4000;
/** Hashing this many of the store's copies takes as long as reading one file. */
const HASHES_A_READ = 4;
/** Some disks keep times in steps of two seconds. */
const CLEARLY_EARLIER_MS = 2000;
const READ_ONLY = 0o444;
const BLOB = "blob ";

/** An archive's ids, by the folder that git keeps them in. */
type Listing = Map<string, string[]>;
/** Where its line starts, and where its object starts and ends. */
type Entry = { id: string; line: number; start: number; end: number };

export function loosePath(id: string): string {
  return `${id.slice(0, 2)}/${id.slice(2)}`;
}

export function isArchive(name: string): boolean {
  return name.endsWith(ENDING);
}

/** The archives in one repository's backup, none of which ever changes. `live` is git's folder of objects. */
export class Archives {
  readonly #live: string;
  readonly #folder: string;
  readonly #store: Store;
  #listings = new Map<string, Listing>();

  constructor(live: string, folder: string, store: Store) {
    this.#live = live;
    this.#folder = folder;
    this.#store = store;
  }

  /** By each archive's name. */
  list(): ReadonlyMap<string, Listing> {
    const names = namesIn(this.#folder).filter(isArchive);
    this.#listings = new Map(
      names.map((name) => [name, this.#listings.get(name) ?? listingOf(join(this.#folder, name))]),
    );
    return this.#listings;
  }

  /** Archives the small ones of these while there is room, and takes them out of the set. Resolves to the room left. */
  async add(ids: Set<string>, room: number, slicer: TimeSlicer): Promise<number> {
    const buffer = Buffer.allocUnsafe(ARCHIVE_BYTES + 2 * SMALL_OBJECT_BYTES);
    let end = 0;
    for (const [id, object] of this.#candidates(ids)) {
      if (slicer.due) await slicer.rest();
      if (!object?.length) continue;
      const line = `${id} ${object.length}\n`;
      if (line.length + object.length > room) break;
      if (!ids.delete(id)) continue;
      end += buffer.write(line, end, "latin1");
      end += object.copy(buffer, end);
      room -= line.length + object.length;
      if (end < ARCHIVE_BYTES) continue;
      this.#save(buffer.subarray(0, end));
      end = 0;
    }
    if (end > 0) this.#save(buffer.subarray(0, end));
    return room;
  }

  /** Moves these objects to that folder. False if others had to go with them, for want of room to write them apart. */
  retire(gone: ReadonlySet<string>, folder: string): boolean {
    let areApart = true;
    for (const [name, listing] of this.list()) {
      if (![...listing.values()].some((ids) => ids.some((id) => gone.has(id)))) continue;
      const [file, retired] = [join(this.#folder, name), join(folder, name)];
      const [archive, time] = [readOrEmpty(file), statsOf(file)?.mtimeMs];
      const entries = [...entriesIn(archive)];
      const part = (isGone: boolean): Buffer =>
        Buffer.concat(
          entries.filter(({ id }) => gone.has(id) === isGone).map(({ line, end }) => archive.subarray(line, end)),
        );
      if (!succeeds(() => move(file, retired)) || entries.every(({ id }) => gone.has(id))) continue;
      // Both parts keep the archive's time, by which damage is told.
      areApart &&= succeeds(() => {
        this.#save(part(false), time);
        writeWhole(retired, part(true), PRIVATE_FILE, time);
      });
    }
    return areApart;
  }

  /** Replaces the objects that were written since this archive was, and with "all", puts back those that have gone. */
  putBack(file: string, savedMs: number, which: "all" | "damaged"): void {
    const archive = readOrEmpty(file);
    for (const { id, start, end } of entriesIn(archive)) {
      const target = `${this.#live}/${loosePath(id)}`;
      const live = statsOf(target);
      if (live ? live.mtimeMs < savedMs : which !== "all") continue;
      const bytes = archive.subarray(start, end);
      const object = bytes.toString("latin1", 0, BLOB.length) === BLOB ? bytes : orNothing(() => inflateSync(bytes));
      if (!object || hash(algorithmOf(id), object) !== id) continue;
      mkdirSync(dirname(target), { recursive: true });
      writeWhole(target, object === bytes ? deflateSync(bytes) : bytes, READ_ONLY, savedMs - CLEARLY_EARLIER_MS);
    }
  }

  /**
   * Git packs its objects once there are 6,700, so many more come from adding many files, which the store has just read.
   * A copy that hashes to an object's id is that object, whatever filters git ran.
   */
  *#candidates(ids: ReadonlySet<string>): Generator<[id: string, object: Buffer | undefined]> {
    if (ids.size * HASHES_A_READ > this.#store.slots.size) {
      const [anyId = ""] = ids;
      const buffer = Buffer.allocUnsafe(2 * SMALL_BLOB_BYTES);
      for (const bytes of this.#store.smallBlobs(SMALL_BLOB_BYTES)) {
        const start = buffer.write(`${BLOB}${bytes.length}\0`, "latin1");
        buffer.set(bytes, start);
        const object = buffer.subarray(0, start + bytes.length);
        yield [hash(algorithmOf(anyId), object), object];
      }
    }
    for (const id of ids)
      yield [id, orNothing(() => readRegular(`${this.#live}/${loosePath(id)}`, SMALL_OBJECT_BYTES))];
  }

  #save(archive: Uint8Array, timeMs?: number): void {
    makePrivateFolder(this.#folder);
    writeWhole(join(this.#folder, nameByAge() + ENDING), archive, PRIVATE_FILE, timeMs);
  }
}

function algorithmOf(id: string): string {
  return id.length === 40 ? "sha1" : "sha256";
}

function writeWhole(path: string, bytes: Uint8Array, mode: number, timeMs: number | undefined): void {
  makeWhole(path, (draft) => {
    writeFileSync(draft, bytes, { mode });
    if (timeMs) utimesSync(draft, timeMs / 1000, timeMs / 1000);
  });
}

/** Another session may have just retired it. */
function readOrEmpty(file: string): Buffer {
  return orNothing(() => readFileSync(file)) ?? Buffer.alloc(0);
}

function listingOf(file: string): Listing {
  const listing: Listing = new Map();
  for (const { id } of entriesIn(readOrEmpty(file))) {
    if (!listing.get(id.slice(0, 2))?.push(id)) listing.set(id.slice(0, 2), [id]);
  }
  return listing;
}

/** It stops at any that is cut short or has a damaged line. */
function* entriesIn(archive: Buffer): Generator<Entry> {
  for (let line = 0; ; ) {
    const start = archive.indexOf("\n", line) + 1;
    const [, id, length] = /^([0-9a-f]+) (\d+)\n$/.exec(archive.toString("latin1", line, start)) ?? [];
    const end = start + Number(length);
    if (!id || end > archive.length) return;
    yield { id, line, start, end };
    line = end;
  }
}
