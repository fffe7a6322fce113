import { join } from "node:path";
import type { FileChange, Gap } from "../../kernel/change.ts";
import { Pace } from "./disk.ts";
import type { JournalNeeds } from "./journal.ts";
import type { Ledger } from "./ledger.ts";
import { CallNotes, removeNote } from "./open-call.ts";
import { needsPruning, prune } from "./prune.ts";
import { abandonedNotes, recoverCall, removeLeftovers } from "./recover-call.ts";
import { imagesOf } from "./state.ts";
import { Store } from "./store.ts";
import { Watcher } from "./watcher.ts";

/** One session's way to the store: it takes jobs in order, recovers from crashes and prunes. */
export class Keeper {
  readonly store: Store;
  readonly watcher: Watcher;
  readonly notes: CallNotes;
  readonly closing: AbortSignal;
  readonly #needs: JournalNeeds;
  readonly #ledger: Ledger;
  #queue: Promise<unknown> = Promise.resolve();
  #recovered = false;

  constructor(needs: JournalNeeds, ledger: Ledger, closing: AbortSignal) {
    this.store = new Store(needs.paths.projectDir, needs.settings.undo);
    this.notes = new CallNotes(join(needs.session.dir, "calls"));
    this.watcher = new Watcher(needs.paths, this.store, this.notes.folder);
    this.closing = closing;
    this.#needs = needs;
    this.#ledger = ledger;
  }

  /** Runs a job with the store held, and with the calls of a killed process accounted for. */
  use<T>(job: (pace: Pace) => Promise<T>): Promise<T> {
    return this.inOrder(async (pace) => {
      this.closing.throwIfAborted();
      const release = await this.store.hold(pace);
      try {
        if (!this.#recovered) await this.#recover(pace);
        return await job(pace);
      } finally {
        release();
      }
    });
  }

  /** For a job that holds the store already. */
  inOrder<T>(job: (pace: Pace) => Promise<T>): Promise<T> {
    const result = this.#queue.then(() => job(new Pace(this.closing)));
    this.#queue = result.catch(() => {});
    return result;
  }

  keepImages(changes: readonly FileChange[]): void {
    this.store.markUsed(imagesOf(changes));
    this.store.flush();
    // It overlaps the model's time, and the next call waits for it.
    setImmediate(() => this.store.sync().catch(() => {}));
  }

  /** Prunes if that is due, and resolves to what of this turn it could not keep. A failure only puts it off. */
  async tidy(turn: number, pace: Pace): Promise<Gap[]> {
    const { store } = this;
    if (!needsPruning(store)) return [];
    const nodes = (await this.watcher.tree(pace)).nodes();
    const present = nodes.flatMap(({ state }) => (state?.kind === "file" ? [state.hash] : []));
    const changes = [...(this.#ledger.book(turn)?.made.values() ?? [])].flat();
    await prune(store, [...present, ...imagesOf(changes)], pace).catch(() => {});
    return changes
      .filter(({ before }) => before?.kind === "file" && !store.slots.has(before.hash))
      .map(({ path }) => ({ path, reason: "changed, and its copy did not fit in the store (undo.maxStoreMb)" }));
  }

  async close(): Promise<void> {
    await this.#queue;
    this.watcher.close();
    this.notes.close();
    this.store.turnstile.close();
    await this.store.close();
  }

  async #recover(pace: Pace): Promise<void> {
    const { paths, session, readOnly } = this.#needs;
    const needs = { workspace: paths.workspace, store: this.store, watcher: this.watcher, pace };
    for (const stem of abandonedNotes(this.notes.folder, !readOnly)) {
      if (!readOnly) removeLeftovers(paths.workspace, stem);
      const record = await recoverCall(stem, needs);
      this.closing.throwIfAborted();
      if (record && readOnly) this.#ledger.addChanges(record);
      if (readOnly) continue;
      if (record) {
        this.keepImages([...record.changes, ...(record.unsure ?? [])]);
        session.append(record);
        session.sync();
      }
      removeNote(stem);
    }
    this.#recovered = true;
  }
}
