// A bundle holds many small loose objects, since making a file for each takes ten times as long as reading it.
// It never changes. An entry is a line with the object's id and length, then git's file, or a blob not yet deflated.

import { hash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { makePrivateFolder, namesIn, orNothing, PRIVATE_FILE, statsOf, writeAtomic } from "../../../host/files.ts";
import { nameByAge, readRegular, type TimeSlicer } from "../disk.ts";
import type { Store } from "../store/store.ts";
import { move } from "../store/trash.ts";

const ENDING = ".bundle";
const BUNDLE_BYTES = 8 * 1024 * 1024;
const SMALL_BYTES = 16 * 1024;
const ID = /^[0-9a-f]+$/;
const SHA1_DIGITS = 40;
const BLOB = "blob ";
/** Hashing this many of the store's copies takes as long as reading one file. */
const HASHES_A_READ = 4;

/** A bundle's ids, by the folder that git keeps them in. */
type Listing = Map<string, string[]>;

export function loosePath(id: string): string {
  return `${id.slice(0, 2)}/${id.slice(2)}`;
}

export function isBundle(name: string): boolean {
  return name.endsWith(ENDING);
}

/** The bundles in one repository's backup. `live` is git's folder of objects. */
export class Bundles {
  readonly #live: string;
  readonly #folder: string;
  readonly #store: Store;
  #listings = new Map<string, Listing>();

  constructor(live: string, folder: string, store: Store) {
    this.#live = live;
    this.#folder = folder;
    this.#store = store;
  }

  list(): Listing[] {
    const names = namesIn(this.#folder).filter(isBundle);
    this.#listings = new Map(
      names.map((name) => [name, this.#listings.get(name) ?? listingOf(join(this.#folder, name))]),
    );
    return [...this.#listings.values()];
  }

  /** Bundles the small ones of these while there is room, and takes them out of the set. Resolves to the room left. */
  async add(ids: Set<string>, room: number, slicer: TimeSlicer): Promise<number> {
    const [{ length: digits } = ""] = ids;
    const buffer = Buffer.allocUnsafe(BUNDLE_BYTES);
    let [end, isFull] = [0, false];
    /** Without an id, `bytes` are a file's, and their hash says which object they are, if any. */
    const put = (bytes: Uint8Array, id?: string): void => {
      const header = id ? "" : `${BLOB}${bytes.length}\0`;
      const text = ` ${header.length + bytes.length}\n${header}`;
      const size = digits + text.length + bytes.length;
      if (end + size > buffer.length) {
        this.#save(buffer.subarray(0, end));
        end = 0;
      }
      const start = end + digits + buffer.write(text, end + digits, "latin1");
      buffer.set(bytes, start);
      id ??= hash(digits === SHA1_DIGITS ? "sha1" : "sha256", buffer.subarray(start - header.length, end + size));
      isFull = size > room;
      if (isFull || !ids.delete(id)) return;
      buffer.write(id, end, "latin1");
      end += size;
      room -= size;
    };
    // Git packs its objects once there are 6,700, so many more come from adding many files, which the store has read.
    for (const bytes of ids.size * HASHES_A_READ > this.#store.slots.size ? this.#store.smallBlobs(SMALL_BYTES) : []) {
      if (isFull) break;
      put(bytes);
      if (slicer.due) await slicer.rest();
    }
    for (const id of ids) {
      if (isFull) break;
      const bytes = orNothing(() => readRegular(`${this.#live}/${loosePath(id)}`, SMALL_BYTES));
      if (bytes?.length && id.length === digits) put(bytes, id);
      if (slicer.due) await slicer.rest();
    }
    if (end > 0) this.#save(buffer.subarray(0, end));
    return room;
  }

  /** Moves each listed bundle that has any of these. Its other objects stay, in a new one of the same age. */
  retire(gone: ReadonlySet<string>, folder: string): void {
    for (const [name, listing] of this.#listings) {
      if (![...listing.values()].some((ids) => ids.some((id) => gone.has(id)))) continue;
      const file = join(this.#folder, name);
      const [bundle, stats] = [readOrEmpty(file), statsOf(file)];
      const rest = [...entriesIn(bundle)]
        .filter(({ id }) => !gone.has(id))
        .map(({ line, end }) => bundle.subarray(line, end));
      if (stats && rest.length > 0) utimesSync(this.#save(Buffer.concat(rest)), stats.mtime, stats.mtime);
      orNothing(() => move(file, join(folder, name)));
    }
  }

  /** Replaces the objects that were written since this bundle was, and with "all", puts back those that have gone. */
  putBack(file: string, savedMs: number, which: "all" | "damaged"): void {
    const bundle = readOrEmpty(file);
    const earlier = new Date(savedMs - 2000);
    for (const { id, start, end } of entriesIn(bundle)) {
      const [target, object] = [`${this.#live}/${loosePath(id)}`, bundle.subarray(start, end)];
      const live = statsOf(target);
      if (live ? live.mtimeMs < savedMs : which !== "all") continue;
      const isDeflated = object.toString("latin1", 0, BLOB.length) !== BLOB;
      const draft = `${target}.${process.pid}.tmp`;
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(draft, isDeflated ? object : deflateSync(object), { mode: 0o444 });
      utimesSync(draft, earlier, earlier);
      renameSync(draft, target);
    }
  }

  #save(bundle: Uint8Array): string {
    const file = join(this.#folder, nameByAge() + ENDING);
    makePrivateFolder(this.#folder);
    writeAtomic(file, bundle, PRIVATE_FILE);
    return file;
  }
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

/** Where each one's line starts, and its object starts and ends. It stops at any that is damaged. */
function* entriesIn(bundle: Buffer): Generator<{ id: string; line: number; start: number; end: number }> {
  for (let line = 0; ; ) {
    const start = bundle.indexOf("\n", line) + 1;
    const [id = "", length] = bundle.toString("latin1", line, start).split(" ");
    const end = start + Number(length);
    if (!ID.test(id) || !(end >= start && end <= bundle.length)) return;
    yield { id, line, start, end };
    line = end;
  }
}
