import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { orNothing } from "../../host/look.ts";
import type { Pace } from "./disk.ts";
import { HASH_BYTES, RECORD_BYTES } from "./pack.ts";
import type { Store } from "./store.ts";

/** Pruning goes this far below the cap, so that it is not due again at the next call. */
const LOW_WATER = 0.8;
/** Every session begins a pack, so small ones are gathered when there are this many. */
const MOST_SMALL_PACKS = 48;
const SMALL_PACK_BYTES = 1024 * 1024;

export function needsPruning(store: Store): boolean {
  const small = [...store.packs.values()].filter((size) => size < SMALL_PACK_BYTES);
  return store.size > store.maxBytes || small.length > MOST_SMALL_PACKS;
}

/**
 * Brings the store under its cap, unless another session is using it. It keeps the images in `first`, in that order,
 * then those that the latest changes need, then the newest.
 */
export async function prune(store: Store, first: readonly string[], pace: Pace): Promise<void> {
  const release = store.turnstile.alone();
  if (!release) return;
  try {
    await store.refresh(pace);
    const used = usedNewestFirst(store);
    const kept = choose(store, first, [...used, ...[...store.slots.keys()].reverse()]);
    await keepOnly(store, kept, pace);
    const stillUsed = used.filter((hash) => kept.has(hash)).reverse();
    writeAtomic(store.usedFile, Buffer.from(stillUsed.join(""), "hex"), PRIVATE_FILE);
    await store.refresh(pace);
  } finally {
    release();
  }
}

function usedNewestFirst(store: Store): string[] {
  const bytes = orNothing(() => readFileSync(store.usedFile)) ?? Buffer.alloc(0);
  const hashes = new Set<string>();
  for (let end = bytes.length; end >= HASH_BYTES; end -= HASH_BYTES) {
    hashes.add(bytes.toString("hex", end - HASH_BYTES, end));
  }
  return [...hashes];
}

function choose(store: Store, first: readonly string[], rest: readonly string[]): Set<string> {
  const kept = new Set<string>();
  let total = 0;
  function fill(hashes: readonly string[], limit: number): void {
    for (const hash of hashes) {
      const slot = store.slots.get(hash);
      if (!slot || kept.has(hash) || total + slot.length + RECORD_BYTES > limit) continue;
      kept.add(hash);
      total += slot.length + RECORD_BYTES;
    }
  }
  fill(first, store.maxBytes);
  fill(rest, store.maxBytes * (store.size > store.maxBytes ? LOW_WATER : 1));
  return kept;
}

/** A pack goes only once what is kept of it is safe in a new one, so a crash here loses nothing. */
async function keepOnly(store: Store, kept: ReadonlySet<string>, pace: Pace): Promise<void> {
  await store.close();
  const keptBytes = new Map<string, number>();
  for (const [hash, { pack, length }] of store.slots) {
    if (kept.has(hash)) keptBytes.set(pack, (keptBytes.get(pack) ?? 0) + length);
  }
  const wasteful = [...store.packs].filter(([pack, size]) => size < SMALL_PACK_BYTES || keptBytes.get(pack) !== size);
  const old = new Set(wasteful.map(([pack]) => pack));
  for (const [hash, { pack }] of store.slots) {
    const bytes = old.has(pack) && kept.has(hash) ? store.read(hash) : undefined;
    if (bytes) store.append(hash, bytes);
    if (pace.due) await pace.rest();
  }
  await store.sync();
  for (const pack of old) {
    for (const ending of [".index", ".pack"]) rmSync(join(store.packsFolder, pack + ending), { force: true });
  }
}
