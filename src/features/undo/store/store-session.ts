import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { orNothing, PRIVATE_FILE, writeAtomic } from "../../../host/files.ts";
import type { ChangeRecord, Uncovered } from "../../../kernel/change.ts";
import type { ChangeIndex } from "../change-index.ts";
import { TimeSlicer } from "../disk.ts";
import { GitWatch } from "../git/watch.ts";
import type { JournalContext } from "../journal.ts";
import { Activity } from "../record/activity.ts";
import { abandonedNotes, recoverCall, removeLeftovers, removeNote } from "../record/call-note.ts";
import { WorkspaceIndex } from "../scan/workspace-index.ts";
import { blobsOf } from "../state.ts";
import { HASH_BYTES, RECORD_BYTES } from "./pack.ts";
import { Store } from "./store.ts";

/** Pruning goes this far below the cap, so that it is not due again at the next call. */
const LOW_WATER = 0.8;
/** Every session begins a pack, so small ones are gathered when there are this many. */
const MOST_SMALL_PACKS = 48;
const SMALL_PACK_BYTES = 1024 * 1024;

/** One session's way to the store: it takes jobs in order, recovers from crashes and prunes. */
export class StoreSession {
  readonly store: Store;
  readonly index: WorkspaceIndex;
  readonly git: GitWatch;
  readonly activity: Activity;
  readonly notesFolder: string;
  readonly closing: AbortSignal;
  readonly #context: JournalContext;
  readonly #changeIndex: ChangeIndex;
  #queue: Promise<unknown> = Promise.resolve();
  /** The notes of calls whose changes are not in the log. */
  #abandoned: string[] | undefined;

  constructor(context: JournalContext, changeIndex: ChangeIndex, closing: AbortSignal) {
    this.store = new Store(context.paths.projectDir, context.settings.undo);
    this.notesFolder = join(context.session.dir, "calls");
    this.index = new WorkspaceIndex(context.paths, this.store);
    this.git = new GitWatch(context, this.store);
    this.activity = new Activity(this.store);
    this.closing = closing;
    this.#context = context;
    this.#changeIndex = changeIndex;
  }

  /** Runs a job with the store held, and with the calls of a killed process accounted for. */
  use<T>(work: (slicer: TimeSlicer) => Promise<T>): Promise<T> {
    return this.inOrder(async (slicer) => {
      this.closing.throwIfAborted();
      const release = await this.store.hold(slicer);
      try {
        await this.#recover(slicer);
        return await work(slicer);
      } finally {
        release();
      }
    });
  }

  /** For a job that holds the store already. */
  inOrder<T>(work: (slicer: TimeSlicer) => Promise<T>): Promise<T> {
    const result = this.#queue.then(() => work(new TimeSlicer(this.closing)));
    this.#queue = result.catch(() => {});
    return result;
  }

  /** For a call whose changes could not be recorded. The next use of the store tries again. */
  recoverLater(stem: string): void {
    this.#abandoned?.push(stem);
  }

  /** Logs a call's changes, after the blobs that they need. */
  log(record: ChangeRecord): void {
    const { changes, unsure = [], git = [] } = record;
    const all = [...changes, ...unsure, ...git.flatMap((one) => one.changes)];
    if (all.length > 0) {
      this.store.markUsed(blobsOf(all));
      this.store.flush();
      // It overlaps the model's time, and the next call waits for it.
      setImmediate(() => this.store.sync().catch(() => {}));
    }
    this.#context.session.append(record);
  }

  /** Prunes if that is due, and resolves to what of this turn it could not keep. A failure only puts it off. */
  async tidy(turn: number, slicer: TimeSlicer): Promise<Uncovered[]> {
    const { store } = this;
    const turnStart = this.#changeIndex.turnStart();
    if (!needsPruning(store, turnStart)) return [];
    const nodes = (await this.index.tree(slicer)).nodes();
    const present = nodes.flatMap(({ state }) => (state?.kind === "file" ? [state.hash] : []));
    const changes = [...(this.#changeIndex.of(turn)?.made.values() ?? [])].flat();
    await prune(store, [...present, ...blobsOf(changes)], turnStart, slicer).catch(() => {});
    return changes
      .filter(({ before }) => before?.kind === "file" && !store.slots.has(before.hash))
      .map(({ path }) => ({ path, reason: "changed, and its copy did not fit in the store (undo.maxStoreMb)" }));
  }

  async close(): Promise<void> {
    await this.#queue;
    await Promise.all([this.store.close(), this.index.threads.close()]);
  }

  async #recover(slicer: TimeSlicer): Promise<void> {
    const { paths, session, readOnly } = this.#context;
    this.#abandoned ??= abandonedNotes(this.notesFolder, !readOnly);
    for (const stem of [...this.#abandoned]) {
      if (!readOnly) removeLeftovers(paths.workspace, stem);
      const record = await recoverCall(stem, this.index, this.git, slicer);
      this.closing.throwIfAborted();
      if (record && readOnly) this.#changeIndex.addChanges(record);
      if (record && !readOnly) {
        this.log(record);
        session.sync();
      }
      if (!readOnly) removeNote(stem);
      this.#abandoned.shift();
    }
  }
}

function needsPruning(store: Store, turnStart: number): boolean {
  const small = [...store.packs.values()].filter((size) => size < SMALL_PACK_BYTES);
  return store.trash.excess(turnStart).length > 0 || store.size > store.room || small.length > MOST_SMALL_PACKS;
}

/**
 * Brings the store under its cap, unless another session is using it. It keeps the blobs in `first`, in that order,
 * then those that the latest changes need, then the newest.
 */
async function prune(store: Store, first: readonly string[], turnStart: number, slicer: TimeSlicer): Promise<void> {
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
export async function keepOnly(store: Store, kept: ReadonlySet<string>, slicer: TimeSlicer): Promise<void> {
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
