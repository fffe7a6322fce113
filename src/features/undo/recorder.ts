import { within } from "../../host/within.ts";
import type { FileChange } from "../../kernel/change.ts";
import { messageOf } from "../../util/errors.ts";
import { Alarm } from "./alarm.ts";
import type { Pace } from "./disk.ts";
import { headsIn, movedHeads, type Outcome, sortFindings } from "./gaps.ts";
import { JobWatch } from "./job-watch.ts";
import type { JournalNeeds } from "./journal.ts";
import { Keeper } from "./keeper.ts";
import { gapKey, type Ledger } from "./ledger.ts";
import { gapIn } from "./state.ts";
import { hashOf } from "./store.ts";
import { touchedFolders } from "./touched-folders.ts";
import type { Tree } from "./tree.ts";
import type { Snapshot } from "./watcher.ts";
import { statesBefore, watchUncovered, writtenChanges } from "./writes.ts";

const SLOW_MS = 1000;

/** The files that a call says it will write, and the commands or tools in it that may write any. */
export type Reach = { targets: readonly string[]; commands: readonly string[]; content?: Uint8Array };

type Owner = { callId: string; turn: number; turnStart: number };

/** Records what the call changed. `ran` is false if it was given up before it began. */
type Ending = (ran: boolean) => Promise<void>;

/** Looks at the workspace before and after each call, and logs the difference. */
export class Recorder {
  readonly keeper: Keeper;
  readonly #needs: JournalNeeds;
  readonly #ledger: Ledger;
  readonly #alarm: Alarm;
  readonly #jobs: JobWatch;
  /** The scanned calls that are running. There are several only when one outlives an abort, or starts another. */
  readonly #running = new Set<Owner>();

  constructor(needs: JournalNeeds, ledger: Ledger, closing: AbortSignal) {
    this.keeper = new Keeper(needs, ledger, closing);
    this.#needs = needs;
    this.#ledger = ledger;
    this.#alarm = new Alarm(needs.emit);
    this.#jobs = new JobWatch(() => needs.shell?.jobs() ?? []);
  }

  /** Looks at every file. Undefined if this workspace is never scanned. */
  async scan(): Promise<Tree | undefined> {
    const { watcher } = this.keeper;
    if (watcher.unscannable) return undefined;
    return this.keeper.use((pace) => this.#catchUp(pace, { everyFile: true }).then(() => watcher.tree(pace)));
  }

  async trackJobs(): Promise<void> {
    if (this.#jobs.isWatching(this.#needs.session.turn())) await this.keeper.use((pace) => this.#account(pace));
  }

  /** A failure to record becomes a gap, and does not stop the call. */
  async track<T>(callId: string, reach: Reach, work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const owner = this.#ownerNow(callId);
    const failed = (error: unknown): void => {
      const reason = `what a call changed could not be recorded: ${messageOf(error)}`;
      if (!this.keeper.closing.aborted) this.#log(owner, { changes: [], gaps: [{ path: ".", reason, lost: true }] });
    };
    const slow = setTimeout(() => this.#needs.emit?.({ type: "activity", text: "Saving files for undo" }), SLOW_MS);
    const ready = this.keeper
      .use((pace) => this.#begin(owner, reach, signal, pace))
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
  async #begin(owner: Owner, { targets, commands, content }: Reach, signal: AbortSignal, pace: Pace): Promise<Ending> {
    const { workspace } = this.#needs.paths;
    const { keeper } = this;
    const { store, watcher, closing } = keeper;
    await keeper.tidy(owner.turn, pace);
    const start = Date.now();
    let snapshot = commands.length === 0 || watcher.unscannable ? undefined : await this.#catchUp(pace);
    // What the user saved during a long scan must not pass for the command's work.
    if (snapshot && Date.now() - start > SLOW_MS) snapshot = await this.#catchUp(pace);
    const tree = snapshot && (await watcher.tree(pace));
    const heads = tree ? headsIn(tree) : new Map();
    const written = statesBefore(workspace, store, targets);
    const uncovered = watchUncovered(workspace, targets);
    const jobsBefore = this.#jobs.gaps();
    await store.sync();
    signal.throwIfAborted();
    const call = keeper.notes.open({ ...owner, written, intended: content && hashOf(content) }, snapshot);
    // Nobody may prune the before-images while the call runs.
    const release = await store.turnstile.share(pace);
    if (tree) this.#running.add(owner);

    const record = async (pace: Pace): Promise<void> => {
      closing.throwIfAborted();
      const gaps = [...jobsBefore, ...this.#jobs.gaps(), ...uncovered(), ...movedHeads(workspace, heads)];
      if (commands.length > 0 && !tree) {
        gaps.push({ path: ".", reason: `what commands change is not recorded: ${watcher.unscannable}`, lost: true });
      }
      const found = tree ? await this.#compare(owner, pace) : { changes: [], gaps: [] };
      const touched = tree ? touchedFolders(tree, commands.join("\n"), call.startedAt) : [];
      // A folder that this call made has been touched too, but that is no loss.
      const named = new Set(found.gaps.map(({ path }) => path));
      gaps.push(...found.gaps, ...touched.filter(({ path }) => !named.has(path)));
      const changes = writtenChanges(workspace, store, written, found.changes);
      if (!tree) this.#jobs.noteWrites(changes);
      this.#log(owner, { changes, gaps });
      call.end();
      this.#alarm.raise(await keeper.tidy(owner.turn, pace));
    };
    return (ran) =>
      keeper.inOrder(async (pace) => {
        try {
          if (ran) await record(pace);
        } finally {
          if (ran && closing.aborted) call.abandon();
          else call.end();
          this.#running.delete(owner);
          release();
        }
      });
  }

  #ownerNow(callId: string): Owner {
    return { callId, turn: this.#needs.session.turn(), turnStart: this.#ledger.turnStart() };
  }

  async #catchUp(pace: Pace, { everyFile = false } = {}): Promise<Snapshot> {
    const { watcher } = this.keeper;
    // A second scan would take what the call or job has written since the first for the user's.
    const isFresh = (await this.#account(pace)) && watcher.hasEveryImage;
    if (!isFresh) await watcher.update(pace, { everyFile });
    return watcher.snapshot(pace);
  }

  /**
   * What changed since the last scan is the user's, unless a call is running, or perhaps if a job is.
   * Resolves to whether it scanned.
   */
  async #account(pace: Pace): Promise<boolean> {
    const running = [...this.#running].at(-1);
    if (running) {
      this.#log(running, await this.#compare(running, pace));
      return true;
    }
    const owner = this.#ownerNow("");
    if (!this.#jobs.isWatching(owner.turn)) return false;
    const { unsure, gaps } = this.#jobs.doubtsIn(await this.#compare(owner, pace));
    this.#log(owner, { changes: [], gaps }, unsure);
    return true;
  }

  async #compare({ turn, turnStart }: Owner, pace: Pace): Promise<Outcome> {
    this.#jobs.beforeScan(turn);
    const { findings, unreadable } = await this.keeper.watcher.compare(pace);
    const { changes, gaps } = sortFindings(this.#needs.paths.workspace, findings, turnStart);
    return { changes, gaps: [...gaps, ...unreadable] };
  }

  #log({ callId, turn }: Owner, outcome: Outcome, unsure: readonly FileChange[] = []): void {
    const { changes } = outcome;
    const known = this.#ledger.book(turn)?.gaps;
    const distinct = new Map(outcome.gaps.map((gap) => [gapKey(gap), gap]));
    const gaps = [...distinct.values()].filter((gap) => !known?.has(gapKey(gap)));
    if (changes.length + gaps.length + unsure.length === 0) return;
    if (changes.length + unsure.length > 0) this.keeper.keepImages([...changes, ...unsure]);
    this.#needs.session.append({
      type: "change",
      callId,
      target: turn,
      changes,
      gaps,
      ...(unsure.length > 0 && { unsure }),
    });

    // By the turn's net change, so that a large file which it made and removed again is no loss.
    const made = this.#ledger.book(turn)?.made;
    const losses = changes.flatMap(({ path, after }) => {
      const before = made?.get(path)?.[0]?.before;
      const reason = before?.kind === "unsaved" && gapIn({ path, before, after });
      return reason ? [{ path, reason }] : [];
    });
    this.#alarm.raise([...gaps.filter(({ lost }) => lost), ...losses]);
  }
}
