import { orNothing } from "../../../host/files.ts";
import { sha256 } from "../../../host/hash.ts";
import { within } from "../../../host/within.ts";
import { CHECK_CALL, type RecordedUncovered, type Uncovered } from "../../../kernel/change.ts";
import type { Action } from "../../../kernel/tool.ts";
import { messageOf } from "../../../util/errors.ts";
import { type ChangeIndex, gapKey, lossesIn } from "../change-index.ts";
import { diskPath, statAt, type TimeSlicer } from "../disk.ts";
import { headOf } from "../git/repository.ts";
import type { JournalContext } from "../journal.ts";
import { Listings } from "../scan/listings.ts";
import type { Tree } from "../scan/tree.ts";
import type { Snapshot } from "../scan/workspace-index.ts";
import { idOf } from "../state.ts";
import type { StoreSession } from "../store/store-session.ts";
import { withoutOthers, withoutUsers } from "./attribution.ts";
import { type CallNote, openCall } from "./call-note.ts";
import { type Destroyed, destroyedBy } from "./destroyed.ts";
import { coveredAmong, type Held, hold, tooLargeToHold } from "./held.ts";
import { JobWatch } from "./job-watch.ts";
import { type Outcome, outcomeOf } from "./outcome.ts";
import { statesBefore, watchUncovered } from "./written.ts";

const SLOW_MS = 1000;
const MOST_NAMED = 3;

export interface Reach {
  /** The files that a call says it will write. */
  targets: readonly string[];
  /** The commands or tools in it that may write any. */
  commands: readonly string[];
  /** Those of them that are shell commands, about to start. */
  sources: readonly string[];
  content?: Action["content"];
}

type Owner = { callId: string; turn: number; turnStart: number };

/** Records what the call changed. `ran` is false if it was given up before it began. */
type Ending = (ran: boolean) => Promise<void>;

/** Looks at the workspace before and after each call, and logs the difference. */
export class Recorder {
  readonly #storeSession: StoreSession;
  readonly #context: JournalContext;
  readonly #changeIndex: ChangeIndex;
  readonly #warned = new Set<string>();
  readonly #jobs: JobWatch;
  readonly #listings = new Listings();
  /** What a background job of this turn has named, and may yet remove. */
  readonly #heldForJobs: Held[] = [];
  /** The scanned calls that are running. There are several only when one outlives an abort, or starts another. */
  readonly #running = new Set<Owner>();
  /** The calls that were let through on the promise that undo covers them. */
  readonly #promised = new Set<string>();
  /** Why the last call could not be covered. */
  #trouble: string | undefined;

  constructor(context: JournalContext, changeIndex: ChangeIndex, storeSession: StoreSession) {
    this.#storeSession = storeSession;
    this.#context = context;
    this.#changeIndex = changeIndex;
    this.#jobs = new JobWatch(() => context.shell?.jobs() ?? []);
  }

  #namedBy(commands: readonly string[]): Destroyed[] {
    const { paths } = this.#context;
    const destroyed = commands.flatMap((command) => destroyedBy(command, paths));
    return coveredAmong(destroyed, paths);
  }

  /** Undefined if this workspace is never scanned. */
  async scan(): Promise<Tree | undefined> {
    const { index } = this.#storeSession;
    if (index.unscannable) return undefined;
    return this.#storeSession.use(async (slicer) => {
      await this.#catchUp(slicer);
      const tree = await index.tree(slicer);
      // Git too, so that the first command need not wait for the copy of its objects.
      if (this.#running.size === 0) await this.#storeSession.git.snapshot(tree, slicer);
      return tree;
    });
  }

  async trackJobs(): Promise<void> {
    if (this.#jobs.isWatching(this.#context.session.turn()))
      await this.#storeSession.use((slicer) => this.#account(slicer));
  }

  /** Why the user should be asked first. If there is no reason, the call will fail sooner than run uncovered. */
  review(callId: string, { sources }: Reach): string | undefined {
    const trouble = this.#trouble && `Undo may not cover this, since it could not save its copies: ${this.#trouble}.`;
    // It is asked once, so that a run with nobody to ask goes on when there is room again.
    this.#trouble = undefined;
    const reason =
      trouble ?? tooLargeToHold(this.#namedBy(sources), this.#context.paths, this.#storeSession.store.trash);
    if (!reason) this.#promised.add(callId);
    return reason;
  }

  /** Unless the call was promised cover, a failure to record becomes a gap and does not stop it. */
  async track<T>(callId: string, reach: Reach, work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const owner = this.#ownerNow(callId);
    const isPromised = this.#promised.delete(callId);
    const slow = setTimeout(() => this.#context.emit?.({ type: "activity", text: "Saving files for undo" }), SLOW_MS);
    const ready = this.#storeSession.use((slicer) => this.#begin(owner, reach, signal, slicer));
    await within(
      ready.catch(() => {}),
      Number.POSITIVE_INFINITY,
      signal,
    );
    clearTimeout(slow);
    if (signal.aborted) {
      // The scan goes on, for the next call's sake.
      ready.then((end) => end(false)).catch(() => {});
      throw signal.reason;
    }
    const end = await ready.catch((error): Ending => {
      this.#trouble = messageOf(error);
      const advice = "Try it once more, and the user will be asked.";
      if (isPromised)
        throw new Error(`It was not run, since undo could not save its copies: ${this.#trouble}. ${advice}`);
      const reason = `what a call changed could not be recorded: ${this.#trouble}`;
      return async () => this.#log(owner, { changes: [], gaps: [{ path: ".", reason, lost: true }] });
    });
    try {
      return await work();
    } finally {
      await end(true).catch((error) => {
        const text = `What that call changed is not recorded yet: ${messageOf(error)}. Undo will find it later.`;
        if (!this.#storeSession.closing.aborted) this.#context.emit?.({ type: "notice", level: "warning", text });
      });
    }
  }

  /** Saves all that the call could destroy. */
  async #begin(owner: Owner, reach: Reach, signal: AbortSignal, slicer: TimeSlicer): Promise<Ending> {
    const storeSession = this.#storeSession;
    const { store, closing } = storeSession;
    const started = Date.now();
    const { note, snapshot } = await this.#prepare(owner, reach, slicer);
    const uncovered = watchUncovered(this.#context.paths, reach.targets);
    const jobsBefore = this.#jobs.gaps();
    await store.sync();
    signal.throwIfAborted();
    const endActivity = storeSession.activity.announce(note.written, reach.commands.length > 0);
    const call = openCall(storeSession.notesFolder, note, snapshot);
    // Nobody may prune the copies while the call runs.
    const release = store.holdAgain();
    if (snapshot) this.#running.add(owner);

    return (ran) =>
      storeSession.inOrder(async (slicer) => {
        endActivity();
        try {
          if (ran) await this.#record(note, reach, started, [...jobsBefore, ...uncovered()], slicer);
          else this.#release(note.held ?? []);
          call.end();
          const pruned = ran ? await storeSession.tidy(owner.turn, slicer).catch(() => []) : [];
          this.#log(owner, { changes: [], gaps: pruned.map((gap) => ({ ...gap, lost: true })) });
        } catch (error) {
          call.abandon();
          if (!closing.aborted) storeSession.recoverLater(call.stem);
          throw error;
        } finally {
          this.#running.delete(owner);
          release();
        }
      });
  }

  async #prepare(owner: Owner, reach: Reach, slicer: TimeSlicer): Promise<{ note: CallNote; snapshot?: Snapshot }> {
    const { paths } = this.#context;
    const { store, index, git } = this.#storeSession;
    await this.#storeSession.tidy(owner.turn, slicer);
    const start = Date.now();
    // New ignore rules must find the folders already walked, or those would never be.
    const needsScan = reach.commands.length > 0 || reach.targets.some((target) => target.endsWith("/.gitignore"));
    let snapshot = needsScan && !index.unscannable ? await this.#catchUp(slicer) : undefined;
    const tree = snapshot && reach.commands.length > 0 ? await index.tree(slicer) : undefined;
    const written = statesBefore(paths, store, reach.targets);
    const large = written.filter(({ state }) => state?.kind === "unsaved");
    const named = [
      ...this.#namedBy(reach.sources),
      ...large.map(({ path }) => ({ path, fate: "overwritten" as const })),
    ];
    const held = await hold(named, tree, index, this.#knownId, slicer);
    if (tree && this.#running.size === 0) await this.#listings.update(tree, slicer);
    let repositories = tree && (await git.snapshot(tree, slicer));
    // What the user saved or committed during a long wait must not pass for the command's work.
    if (tree && Date.now() - start > SLOW_MS) {
      snapshot = await this.#catchUp(slicer);
      repositories = await git.snapshot(tree, slicer);
    }
    const note: CallNote = {
      ...owner,
      git: repositories,
      head: headOf(paths.workspace),
      written,
      intended: reach.content?.map((bytes) => (bytes ? sha256(bytes) : null)),
      held,
    };
    return { note, snapshot: tree && snapshot };
  }

  async #record(
    note: CallNote,
    reach: Reach,
    started: number,
    known: RecordedUncovered[],
    slicer: TimeSlicer,
  ): Promise<void> {
    const { workspace } = this.#context.paths;
    const { index, activity, closing } = this.#storeSession;
    closing.throwIfAborted();
    const gaps = [...known, ...this.#jobs.gaps()];
    if (reach.commands.length > 0 && index.unscannable) {
      gaps.push({ path: ".", reason: `what commands change is not recorded: ${index.unscannable}`, lost: true });
    }
    const found = await this.#compare(note, slicer);
    let outcome: Outcome = { ...found, gaps: [...gaps, ...found.gaps] };
    if (!note.git) this.#jobs.noteWrites(outcome.changes);
    else if (found.changes.length > 0 || found.git?.length) {
      outcome = withoutOthers(workspace, outcome, activity.othersSince(started), reach.commands.join("\n"));
    }
    this.#log(note, note.callId === CHECK_CALL && !this.#context.isCopy ? withoutUsers(outcome) : outcome);
  }

  /** What has changed since the note was made. Only one with a snapshot of git calls for a scan. */
  async #compare(note: CallNote, slicer: TimeSlicer): Promise<Outcome> {
    const { workspace } = this.#context.paths;
    const { store, index } = this.#storeSession;
    const tree = note.git && (await index.tree(slicer));
    const hasNewJob = tree && this.#jobs.beforeScan(note.turn);
    const { findings = [], unreadable = [] } = tree ? await index.compare(slicer) : {};
    const gone = tree && (await this.#listings.update(tree, slicer));
    const git = await this.#storeSession.git.compare(note.git ?? {}, tree, findings);
    for (const text of git.notices) this.#context.emit?.({ type: "notice", level: "info", text });

    const forJobs = tree ? this.#heldForJobs.splice(0) : [];
    const held = [...forJobs, ...(note.held ?? [])];
    const knownId = this.#knownId;
    const { spare, ...found } = outcomeOf(workspace, store, { ...note, held }, { findings, gone, git, knownId });
    const mayYetGo = hasNewJob || (forJobs.length > 0 && this.#jobs.isWatching(note.turn));
    for (const one of spare) {
      if (mayYetGo && statAt(diskPath(workspace, one.path))) this.#heldForJobs.push(one);
      else this.#release([one]);
    }
    return { ...found, gaps: [...found.gaps, ...unreadable] };
  }

  #release(held: readonly Held[]): void {
    for (const { id } of held) orNothing(() => this.#storeSession.store.trash.remove(id));
  }

  /** The id that this turn has given to what is at a path, if any. */
  readonly #knownId = (path: string): string | undefined =>
    idOf(this.#changeIndex.of(this.#context.session.turn())?.made.get(path)?.at(-1)?.after);

  #ownerNow(callId: string): Owner {
    return { callId, turn: this.#context.session.turn(), turnStart: this.#changeIndex.turnStart() };
  }

  async #catchUp(slicer: TimeSlicer): Promise<Snapshot> {
    const { index } = this.#storeSession;
    // A second scan would take what the call or job has written since the first for the user's.
    const isFresh = (await this.#account(slicer)) && index.hasEveryBlob;
    if (!isFresh) await index.update(slicer, Boolean(this.#changeIndex.of(this.#context.session.turn())?.made.size));
    return index.snapshot(slicer);
  }

  /**
   * What changed since the last scan is the user's, unless a call is running, or perhaps if a job is.
   * Resolves to whether it scanned.
   */
  async #account(slicer: TimeSlicer): Promise<boolean> {
    const running = [...this.#running].at(-1);
    const note: CallNote = { ...(running ?? this.#ownerNow("")), written: [], git: {} };
    if (running) this.#log(note, await this.#compare(note, slicer));
    else if (this.#jobs.isWatching(note.turn)) {
      this.#log(note, { changes: [], ...this.#jobs.doubtsIn(await this.#compare(note, slicer)) });
    } else {
      this.#release(this.#heldForJobs.splice(0));
      return false;
    }
    return true;
  }

  #log({ callId, turn }: Owner, outcome: Outcome): void {
    const { changes, unsure = [], git = [] } = outcome;
    const known = this.#changeIndex.of(turn)?.gaps;
    const distinct = new Map(outcome.gaps.map((gap) => [gapKey(gap), gap]));
    const gaps = [...distinct.values()].filter((gap) => !known?.has(gapKey(gap)));
    if (changes.length + gaps.length + unsure.length + git.length === 0) return;
    const filled = Object.fromEntries(Object.entries(outcome).filter(([, list]) => list?.length));
    const head = headOf(this.#context.paths.workspace);
    this.#storeSession.log({ type: "change", callId, target: turn, ...filled, changes, gaps, head });

    const inTurn = this.#changeIndex.of(turn);
    if (inTurn) this.#warnOf(lossesIn(inTurn));
  }

  /** Tells the user of a loss at once, and once. */
  #warnOf(losses: readonly Uncovered[]): void {
    const fresh = losses.filter((loss) => !this.#warned.has(gapKey(loss)));
    if (fresh.length === 0) return;
    for (const loss of fresh) this.#warned.add(gapKey(loss));
    const named = fresh.slice(0, MOST_NAMED).map(({ path, reason }) => (path === "." ? reason : `${path} ${reason}`));
    const more = fresh.length > MOST_NAMED ? `; and ${fresh.length - MOST_NAMED} more` : "";
    const text = `Undo cannot bring this back: ${named.join("; ")}${more}.`;
    this.#context.emit?.({ type: "notice", level: "warning", text: text.toWellFormed().replaceAll("\n", "\\n") });
  }
}
