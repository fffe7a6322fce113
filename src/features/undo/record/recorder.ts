import { within } from "../../../host/within.ts";
import type { FileChange, Uncovered } from "../../../kernel/change.ts";
import type { Progress } from "../../../kernel/event.ts";
import type { Action } from "../../../kernel/tool.ts";
import { messageOf } from "../../../util/errors.ts";
import { type ChangeIndex, gapKey } from "../change-index.ts";
import type { TimeSlicer } from "../disk.ts";
import type { JournalNeeds } from "../journal.ts";
import type { Tree } from "../scan/tree.ts";
import type { Snapshot } from "../scan/workspace-index.ts";
import { gapIn } from "../state.ts";
import { hashOf } from "../store/store.ts";
import { StoreSession } from "../store/store-session.ts";
import { openCall } from "./call-note.ts";
import {
  headsIn,
  movedHeads,
  type Outcome,
  sortFindings,
  statesBefore,
  watchUncovered,
  writtenChanges,
} from "./findings.ts";
import { JobWatch } from "./job-watch.ts";

const SLOW_MS = 1000;
const MOST_NAMED = 3;

/** The files that a call says it will write, and the commands or tools in it that may write any. */
export type Reach = { targets: readonly string[]; commands: readonly string[]; content?: Action["content"] };

type Owner = { callId: string; turn: number; turnStart: number };

/** Records what the call changed. `ran` is false if it was given up before it began. */
type Ending = (ran: boolean) => Promise<void>;

/** Looks at the workspace before and after each call, and logs the difference. */
export class Recorder {
  readonly storeSession: StoreSession;
  readonly #needs: JournalNeeds;
  readonly #changeIndex: ChangeIndex;
  readonly #losses: LossNotifier;
  readonly #jobs: JobWatch;
  /** The scanned calls that are running. There are several only when one outlives an abort, or starts another. */
  readonly #running = new Set<Owner>();

  constructor(needs: JournalNeeds, changeIndex: ChangeIndex, closing: AbortSignal) {
    this.storeSession = new StoreSession(needs, changeIndex, closing);
    this.#needs = needs;
    this.#changeIndex = changeIndex;
    this.#losses = new LossNotifier(needs.emit);
    this.#jobs = new JobWatch(() => needs.shell?.jobs() ?? []);
  }

  /** Undefined if this workspace is never scanned. */
  async scan(): Promise<Tree | undefined> {
    const { index } = this.storeSession;
    if (index.unscannable) return undefined;
    return this.storeSession.use((slicer) => this.#catchUp(slicer).then(() => index.tree(slicer)));
  }

  async trackJobs(): Promise<void> {
    if (this.#jobs.isWatching(this.#needs.session.turn()))
      await this.storeSession.use((slicer) => this.#account(slicer));
  }

  /** A failure to record becomes a gap, and does not stop the call. */
  async track<T>(callId: string, reach: Reach, work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const owner = this.#ownerNow(callId);
    const failed = (error: unknown): void => {
      const reason = `what a call changed could not be recorded: ${messageOf(error)}`;
      if (!this.storeSession.closing.aborted)
        this.#log(owner, { changes: [], gaps: [{ path: ".", reason, lost: true }] });
    };
    const slow = setTimeout(() => this.#needs.emit?.({ type: "activity", text: "Saving files for undo" }), SLOW_MS);
    const ready = this.storeSession
      .use((slicer) => this.#begin(owner, reach, signal, slicer))
      .catch(
        (error): Ending =>
          (ran) =>
            ran ? Promise.reject(error) : Promise.resolve(),
      );
    await within(ready, Number.POSITIVE_INFINITY, signal);
    clearTimeout(slow);
    if (signal.aborted) {
      // The scan goes on, for the next call's sake.
      ready.then((end) => end(false)).catch(() => {});
      throw signal.reason;
    }
    const end = await ready;
    try {
      return await work();
    } finally {
      await end(true).catch(failed);
    }
  }

  /** Saves all that the call could destroy. */
  async #begin(
    owner: Owner,
    { targets, commands, content }: Reach,
    signal: AbortSignal,
    slicer: TimeSlicer,
  ): Promise<Ending> {
    const { workspace } = this.#needs.paths;
    const { storeSession } = this;
    const { store, index, closing } = storeSession;
    await storeSession.tidy(owner.turn, slicer);
    const start = Date.now();
    let snapshot = commands.length === 0 || index.unscannable ? undefined : await this.#catchUp(slicer);
    // What the user saved during a long scan must not pass for the command's work.
    if (snapshot && Date.now() - start > SLOW_MS) snapshot = await this.#catchUp(slicer);
    const tree = snapshot && (await index.tree(slicer));
    const heads = tree ? headsIn(tree) : new Map();
    const written = statesBefore(workspace, store, targets);
    const uncovered = watchUncovered(workspace, targets);
    const jobsBefore = this.#jobs.gaps();
    await store.sync();
    signal.throwIfAborted();
    const call = openCall(
      storeSession.notesFolder,
      { ...owner, written, intended: content?.map((bytes) => (bytes ? hashOf(bytes) : null)) },
      snapshot,
    );
    // Nobody may prune the copies while the call runs.
    const release = await store.hold(slicer);
    if (tree) this.#running.add(owner);

    const record = async (slicer: TimeSlicer): Promise<void> => {
      closing.throwIfAborted();
      const gaps = [...jobsBefore, ...this.#jobs.gaps(), ...uncovered(), ...movedHeads(workspace, heads)];
      if (commands.length > 0 && !tree) {
        gaps.push({ path: ".", reason: `what commands change is not recorded: ${index.unscannable}`, lost: true });
      }
      const found = tree ? await this.#compare(owner, slicer) : { changes: [], gaps: [] };
      gaps.push(...found.gaps);
      const changes = writtenChanges(workspace, store, written, found.changes);
      if (!tree) this.#jobs.noteWrites(changes);
      this.#log(owner, { changes, gaps });
      call.end();
      this.#losses.tell(await storeSession.tidy(owner.turn, slicer));
    };
    return (ran) =>
      storeSession.inOrder(async (slicer) => {
        try {
          if (ran) await record(slicer);
        } finally {
          if (ran && closing.aborted) call.abandon();
          else call.end();
          this.#running.delete(owner);
          release();
        }
      });
  }

  #ownerNow(callId: string): Owner {
    return { callId, turn: this.#needs.session.turn(), turnStart: this.#changeIndex.turnStart() };
  }

  async #catchUp(slicer: TimeSlicer): Promise<Snapshot> {
    const { index } = this.storeSession;
    // A second scan would take what the call or job has written since the first for the user's.
    const isFresh = (await this.#account(slicer)) && index.hasEveryBlob;
    if (!isFresh) await index.update(slicer);
    return index.snapshot(slicer);
  }

  /**
   * What changed since the last scan is the user's, unless a call is running, or perhaps if a job is.
   * Resolves to whether it scanned.
   */
  async #account(slicer: TimeSlicer): Promise<boolean> {
    const running = [...this.#running].at(-1);
    if (running) {
      this.#log(running, await this.#compare(running, slicer));
      return true;
    }
    const owner = this.#ownerNow("");
    if (!this.#jobs.isWatching(owner.turn)) return false;
    const { unsure, gaps } = this.#jobs.doubtsIn(await this.#compare(owner, slicer));
    this.#log(owner, { changes: [], gaps }, unsure);
    return true;
  }

  async #compare({ turn, turnStart }: Owner, slicer: TimeSlicer): Promise<Outcome> {
    this.#jobs.beforeScan(turn);
    const { findings, unreadable } = await this.storeSession.index.compare(slicer);
    const { changes, gaps } = sortFindings(this.#needs.paths.workspace, findings, turnStart);
    return { changes, gaps: [...gaps, ...unreadable] };
  }

  #log({ callId, turn }: Owner, outcome: Outcome, unsure: readonly FileChange[] = []): void {
    const { changes } = outcome;
    const known = this.#changeIndex.of(turn)?.gaps;
    const distinct = new Map(outcome.gaps.map((gap) => [gapKey(gap), gap]));
    const gaps = [...distinct.values()].filter((gap) => !known?.has(gapKey(gap)));
    if (changes.length + gaps.length + unsure.length === 0) return;
    if (changes.length + unsure.length > 0) this.storeSession.keepBlobs([...changes, ...unsure]);
    this.#needs.session.append({
      type: "change",
      callId,
      target: turn,
      changes,
      gaps,
      ...(unsure.length > 0 && { unsure }),
    });

    // By the turn's net change, so that a large file which it made and removed again is no loss.
    const made = this.#changeIndex.of(turn)?.made;
    const losses = changes.flatMap(({ path, after }) => {
      const before = made?.get(path)?.[0]?.before;
      const reason = before?.kind === "unsaved" && gapIn({ path, before, after });
      return reason ? [{ path, reason }] : [];
    });
    this.#losses.tell([...gaps.filter(({ lost }) => lost), ...losses]);
  }
}

/** Tells the user of a loss at once, and once. */
class LossNotifier {
  readonly #emit: ((progress: Progress) => void) | undefined;
  readonly #told = new Set<string>();

  constructor(emit: ((progress: Progress) => void) | undefined) {
    this.#emit = emit;
  }

  tell(losses: readonly Uncovered[]): void {
    const fresh = losses.filter((loss) => !this.#told.has(gapKey(loss)));
    if (fresh.length === 0) return;
    for (const loss of fresh) this.#told.add(gapKey(loss));
    const named = fresh.slice(0, MOST_NAMED).map(({ path, reason }) => (path === "." ? reason : `${path} ${reason}`));
    const more = fresh.length > MOST_NAMED ? `; and ${fresh.length - MOST_NAMED} more` : "";
    const text = `Undo cannot bring this back: ${named.join("; ")}${more}.`;
    this.#emit?.({ type: "notice", level: "warning", text: text.toWellFormed().replaceAll("\n", "\\n") });
  }
}
