import { join } from "node:path";
import type { FileChange, RecordedGap } from "../core/change.ts";
import { messageOf } from "../core/errors.ts";
import { Pace } from "./disk.ts";
import { headsIn, movedHeads, type Outcome, sortFindings, touchedFolders } from "./gaps.ts";
import type { JournalNeeds } from "./journal.ts";
import { gapKey, type Ledger } from "./ledger.ts";
import { abandonedNotes, type OpenCall, openCall, recoverCall, removeNote } from "./open-call.ts";
import { needsPruning, prune } from "./prune.ts";
import { imagesOf } from "./state.ts";
import { Store } from "./store.ts";
import type { Tree } from "./tree.ts";
import { type Snapshot, Watcher } from "./watcher.ts";
import { statesBefore, watchUncovered, writtenChanges } from "./writes.ts";

const NAMED_IN_NOTICE = 3;
const SLOW_MS = 1000;

/** The files that a call says it will write, and the commands or tools in it that may write any. */
export type Reach = { targets: readonly string[]; commands: readonly string[] };

type Ending = (pace: Pace) => Promise<void>;
type Owner = { callId: string; turn: number; turnStart: number };

/** Looks at the workspace before and after each call, and logs the difference. */
export class Recorder {
  readonly store: Store;
  readonly #needs: JournalNeeds;
  readonly #ledger: Ledger;
  readonly #watcher: Watcher;
  readonly #closing: AbortSignal;
  readonly #notesFolder: string;
  /** The scanned calls that are running. There are several only when one outlives an abort, or starts another. */
  readonly #running: Owner[] = [];
  readonly #announced = new Set<string>();
  #queue: Promise<unknown> = Promise.resolve();
  #recovered = false;

  constructor(needs: JournalNeeds, ledger: Ledger, closing: AbortSignal) {
    this.store = new Store(needs.place.projectDir, needs.settings.undo);
    this.#needs = needs;
    this.#ledger = ledger;
    this.#watcher = new Watcher(needs.place, this.store);
    this.#closing = closing;
    this.#notesFolder = join(needs.session.dir, "calls");
  }

  /** Runs jobs one at a time, with the store held and the calls of a killed process accounted for. */
  use<T>(job: (pace: Pace) => Promise<T>): Promise<T> {
    return this.#inOrder(async (pace) => {
      this.#closing.throwIfAborted();
      const release = await this.store.hold(pace);
      try {
        if (!this.#recovered) await this.#recover(pace);
        return await job(pace);
      } finally {
        release();
      }
    });
  }

  /** Undefined if this workspace is never scanned. */
  async scan(): Promise<Tree | undefined> {
    if (this.#watcher.unscannable) return undefined;
    return this.use((pace) => this.#catchUp(pace).then(() => this.#watcher.tree(pace)));
  }

  /**
   * Saves all that the call could destroy, and resolves to what must be called once it has ended.
   * A failure becomes a gap, and does not stop the call. An abort ends the wait, and lets the scan go on.
   */
  begin(callId: string, reach: Reach, signal: AbortSignal): Promise<() => Promise<void>> {
    const owner = { callId, turn: this.#needs.session.turn(), turnStart: this.#ledger.turnStart() };
    const failed = (error: unknown): void => {
      const reason = `what a call changed could not be recorded: ${messageOf(error)}`;
      if (!this.#closing.aborted) this.log(owner, { changes: [], gaps: [{ path: ".", reason, lost: true }] });
    };
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(signal.reason);
      signal.addEventListener("abort", giveUp);
      const slow = setTimeout(() => this.#needs.emit?.({ type: "activity", text: "Saving files for undo" }), SLOW_MS);
      const stopListening = (): void => signal.removeEventListener("abort", giveUp);
      this.use((pace) => this.#before(owner, reach, signal, stopListening, pace))
        .then(
          (end) => resolve(() => this.#inOrder(end).catch(failed)),
          (error) => resolve(async () => failed(error)),
        )
        .finally(() => {
          clearTimeout(slow);
          stopListening();
        });
    });
  }

  async close(): Promise<void> {
    await this.#queue;
    await this.store.close();
  }

  log({ callId, turn }: Pick<Owner, "callId" | "turn">, outcome: Outcome): void {
    const known = this.#ledger.book(turn)?.gaps;
    const gaps = [...new Map(outcome.gaps.map((gap) => [gapKey(gap), gap]))].filter(([key]) => !known?.has(key));
    if (outcome.changes.length + gaps.length === 0) return;
    const record = { callId, target: turn, changes: outcome.changes, gaps: gaps.map(([, gap]) => gap) };
    this.#needs.session.append({ type: "change", ...record });
    const made = this.#ledger.book(turn)?.made;
    const losses = outcome.changes.flatMap(({ path }) => {
      const before = made?.get(path)?.[0]?.before;
      return before?.kind === "unsaved" ? [{ path, reason: `there is no copy: ${before.reason}` }] : [];
    });
    this.#announce([...record.gaps.filter(({ lost }) => lost), ...losses]);
  }

  async #before(
    owner: Owner,
    { targets, commands }: Reach,
    signal: AbortSignal,
    opened: () => void,
    pace: Pace,
  ): Promise<Ending> {
    const { workspace } = this.#needs.place;
    const { unscannable } = this.#watcher;
    const snapshot = commands.length === 0 || unscannable ? undefined : await this.#catchUp(pace);
    const tree = snapshot && (await this.#watcher.tree(pace));
    const heads = tree && headsIn(tree);
    const written = statesBefore(workspace, this.store, targets);
    const uncovered = watchUncovered(workspace, targets);
    await this.store.sync();
    // Nobody may prune the before-images while the call runs.
    const release = await this.store.turnstile.share(pace);
    let call: OpenCall;
    try {
      signal.throwIfAborted();
      call = openCall(this.#notesFolder, { ...owner, written }, snapshot);
    } catch (error) {
      release();
      throw error;
    }
    if (tree) this.#running.push(owner);
    // From here the caller must get the ending, so an abort no longer ends its wait.
    opened();

    return async (after) => {
      let changes: FileChange[];
      try {
        this.#closing.throwIfAborted();
        const found = tree ? await this.#compare(owner, after) : { changes: [], gaps: [] };
        const gaps = [...found.gaps, ...uncovered()];
        if (tree && heads) {
          const listed = new Set(gaps.map(({ path }) => path));
          const touched = touchedFolders(tree, commands.join("\n"), call.startedAt);
          gaps.push(...touched.filter(({ path }) => !listed.has(path)), ...movedHeads(workspace, heads));
        } else if (commands.length > 0) {
          gaps.push({ path: ".", reason: `what commands change is not recorded: ${unscannable}`, lost: true });
        }
        changes = writtenChanges(workspace, this.store, written, found.changes);
        this.#keep(changes);
        this.log(owner, { changes, gaps });
        call.end();
      } catch (error) {
        if (this.#closing.aborted) call.abandon();
        else call.end();
        throw error;
      } finally {
        if (tree) this.#running.splice(this.#running.indexOf(owner), 1);
        release();
      }
      if (needsPruning(this.store)) await this.#prune(changes, after).catch(() => {});
    };
  }

  /** What changed since the last scan is the user's, unless a call is running. */
  async #catchUp(pace: Pace): Promise<Snapshot> {
    const owner = this.#running.at(-1);
    if (owner) {
      const outcome = await this.#compare(owner, pace);
      this.#keep(outcome.changes);
      this.log(owner, outcome);
    }
    return this.#watcher.update(pace);
  }

  async #compare({ turnStart }: Owner, pace: Pace): Promise<Outcome> {
    const { findings, unreadable } = await this.#watcher.compare(pace);
    const { changes, gaps } = sortFindings(this.#needs.place.workspace, findings, turnStart);
    return { changes, gaps: [...gaps, ...unreadable] };
  }

  #keep(changes: readonly FileChange[]): void {
    this.store.markUsed(imagesOf(changes));
    // Not awaited: it overlaps the model's time, and the next call waits for it.
    this.store.sync().catch(() => {});
  }

  async #prune(changes: readonly FileChange[], pace: Pace): Promise<void> {
    const nodes = (await this.#watcher.tree(pace)).nodes();
    const present = nodes.flatMap(({ state }) => (state?.kind === "file" ? [state.hash] : []));
    const latest = this.#ledger.books()[0]?.made.values() ?? [];
    const ofTurn = [...latest].flat();
    await prune(this.store, [...present, ...imagesOf(changes), ...imagesOf(ofTurn)], pace);
    const dropped = ofTurn.filter(({ before }) => before?.kind === "file" && !this.store.slots.has(before.hash));
    this.#announce(
      dropped.map(({ path }) => ({ path, reason: "its copy did not fit in the store (undo.maxStoreMb)" })),
    );
  }

  async #recover(pace: Pace): Promise<void> {
    const { place, session, readOnly } = this.#needs;
    const needs = { workspace: place.workspace, store: this.store, watcher: this.#watcher, pace };
    for (const stem of abandonedNotes(this.#notesFolder, !readOnly)) {
      const record = await recoverCall(stem, needs);
      this.#closing.throwIfAborted();
      if (record && readOnly) this.#ledger.addChanges(record);
      if (readOnly) continue;
      if (record) {
        this.#keep([...record.changes, ...(record.unsure ?? [])]);
        session.append(record);
        session.sync();
      }
      removeNote(stem);
    }
    this.#recovered = true;
  }

  /** Tells the user at once, and once. */
  #announce(gaps: readonly RecordedGap[]): void {
    const fresh = gaps.filter((gap) => !this.#announced.has(gapKey(gap)));
    if (fresh.length === 0) return;
    for (const gap of fresh) this.#announced.add(gapKey(gap));
    const named = fresh
      .slice(0, NAMED_IN_NOTICE)
      .map(({ path, reason }) => `${path === "." ? "everything" : path} (${reason})`);
    const more = fresh.length > NAMED_IN_NOTICE ? `, or ${fresh.length - NAMED_IN_NOTICE} more` : "";
    const text = `Undo cannot bring back ${named.join(", ")}${more}.`;
    this.#needs.emit?.({ type: "notice", level: "warning", text: text.toWellFormed() });
  }

  #inOrder<T>(job: (pace: Pace) => Promise<T>): Promise<T> {
    const result = this.#queue.then(() => job(new Pace(this.#closing)));
    this.#queue = result.catch(() => {});
    return result;
  }
}
