import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isFolder, namesIn, orNothing, PRIVATE_FILE, removeTree, writeAtomic } from "../../../host/files.ts";
import { holdersOf } from "../../../host/lock.ts";
import type { Paths } from "../../../host/paths.ts";
import { linesOf } from "../../../kernel/session/log-file.ts";
import { TimeSlicer } from "../disk.ts";
import { HASH_BYTES, RECORD_BYTES } from "./pack.ts";
import { Store } from "./store.ts";

/** Pruning goes this far below the cap, so that it is not due again at the next call. */
const LOW_WATER = 0.8;
/** Every session begins a pack, so small ones are gathered when there are this many. */
const MOST_SMALL_PACKS = 48;
const SMALL_PACK_BYTES = 1024 * 1024;
/** A blob's hash, or an id in the trash. Quotes inside a string are escaped, so this finds only fields. */
const REFERENCE = /(?<="(?:hash|id)":")[^"/]+/g;

export function needsPruning(store: Store, turnStart: number): boolean {
  const small = [...store.packs.values()].filter((size) => size < SMALL_PACK_BYTES);
  return store.trash.excess(turnStart).length > 0 || store.size > store.room || small.length > MOST_SMALL_PACKS;
}

/**
 * Brings the store under its cap, unless another session is using it. It keeps the blobs in `first`, in that order,
 * then those that the latest changes need, then the newest.
 */
export async function prune(
  store: Store,
  first: readonly string[],
  turnStart: number,
  slicer: TimeSlicer,
): Promise<void> {
  const release = store.holdAlone();
  if (!release) return;
  try {
    store.trash.prune(turnStart);
    await store.refresh(slicer);
    const used = usedNewestFirst(store);
    const kept = choose(store, first, [...used, ...[...store.slots.keys()].reverse()]);
    await keepOnly(store, kept, slicer);
    const stillUsed = used.filter((hash) => kept.has(hash)).reverse();
    writeAtomic(store.usedFile, Buffer.from(stillUsed.join(""), "hex"), PRIVATE_FILE);
    await store.refresh(slicer);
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
  fill(first, store.room);
  fill(rest, store.room * (store.size > store.room ? LOW_WATER : 1));
  return kept;
}

/** A pack goes only once what is kept of it is safe in a new one, so a crash here loses nothing. */
async function keepOnly(store: Store, kept: ReadonlySet<string>, slicer: TimeSlicer): Promise<void> {
  await store.close();
  const keptBytes = new Map<string, number>();
  for (const [hash, { pack, length }] of store.slots) {
    if (kept.has(hash)) keptBytes.set(pack, (keptBytes.get(pack) ?? 0) + length);
  }
  const wasteful = [...store.packs].filter(([pack, size]) => size < SMALL_PACK_BYTES || keptBytes.get(pack) !== size);
  const old = new Set(wasteful.map(([pack]) => pack));
  for (const [hash, { pack }] of store.slots) {
    const bytes = old.has(pack) && kept.has(hash) ? store.read(hash) : undefined;
    if (bytes) store.append([{ hash, bytes }]);
    if (slicer.due) await slicer.rest();
  }
  await store.sync();
  for (const pack of old) {
    for (const ending of [".index", ".pack"]) rmSync(join(store.packsFolder, pack + ending), { force: true });
  }
}

/** After sessions were removed: drops all that the others cannot need. The next scan copies the present files again. */
export async function sweep({ projectDir }: Paths, say: (text: string) => void): Promise<void> {
  const [store, slicer] = [new Store(projectDir), new TimeSlicer()];
  if (!isFolder(store.folder)) return;
  const release = await store.hold(slicer);
  const releaseAlone = store.holdAlone();
  try {
    const pathsIn = (folder: string): string[] => namesIn(folder).map((name) => join(folder, name));
    const all = pathsIn(join(projectDir, "sessions"));
    // An open session relies on copies that its log does not name yet.
    if (!releaseAlone || all.some((path) => path.endsWith(".lock") && holdersOf(path).length > 0))
      return say("A folder's undo data is in use by an open session, and is left for the next prune.");
    const logs = all.filter((path) => path.endsWith(".jsonl"));
    const crashNotes = all.flatMap((path) => pathsIn(join(path, "calls")));
    const needed = new Set<string>();
    for (const path of [...logs, ...crashNotes]) {
      for (const { text } of linesOf(path)) for (const name of text.match(REFERENCE) ?? []) needed.add(name);
    }
    await store.refresh(slicer);
    await keepOnly(store, needed, slicer);
    // Git's objects, whose ids have a dot, are named by no log, so they stay while any session does.
    const stays = (id: string): boolean => needed.has(id) || (id.includes(".") && logs.length > 0);
    for (const id of store.trash.ids()) if (!stays(id)) removeTree(store.trash.pathOf(id));
    if (logs.length > 0) return;
    for (const name of ["git", "trees", "used", "activity.jsonl"]) removeTree(join(store.folder, name));
  } finally {
    await store.close();
    releaseAlone?.();
    release();
    removeTree(store.idleFile);
  }
}
