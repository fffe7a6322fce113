import { unlinkSync } from "node:fs";
import { join } from "node:path";
import { orNothing } from "../../../host/files.ts";
import type { ChangeRecord, Uncovered } from "../../../kernel/change.ts";
import type { ChangeIndex } from "../change-index.ts";
import { TimeSlicer } from "../disk.ts";
import { GitWatch } from "../git/watch.ts";
import type { JournalContext } from "../journal.ts";
import { Activity } from "../record/activity.ts";
import { abandonedNotes, idleNote, recoverCall, removeLeftovers, removeNote } from "../record/call-note.ts";
import { WorkspaceIndex } from "../scan/workspace-index.ts";
import { blobsOf } from "../state.ts";
import { needsPruning, prune } from "./prune.ts";
import { Store } from "./store.ts";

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
    orNothing(() => unlinkSync(idleNote(this.notesFolder)));
  }

  async #recover(slicer: TimeSlicer): Promise<void> {
    const { paths, session, readOnly } = this.#context;
    this.#abandoned ??= abandonedNotes(this.notesFolder, !readOnly);
    for (const stem of [...this.#abandoned]) {
      if (!readOnly) removeLeftovers(paths.workspace, stem);
      const record = await recoverCall(stem, this.index, this.git, slicer);
      this.closing.throwIfAborted();
      if (record && readOnly) this.#changeIndex.addChanges(record);
      else if (record) {
        this.log(record);
        session.sync();
      }
      if (!readOnly) removeNote(stem);
      this.#abandoned.shift();
    }
  }
}
