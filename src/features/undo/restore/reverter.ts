import { changedRuns, withoutHunk } from "../../../host/diff.ts";
import { orNothing } from "../../../host/files.ts";
import type {
  DiffOptions,
  Direction,
  ExplainedDiff,
  FileChange,
  TurnDiff,
  Uncovered,
  UndoOptions,
  UndoReport,
} from "../../../kernel/change.ts";
import { type UserMessage, userMessage } from "../../../kernel/message.ts";
import { ConfigError, messageOf } from "../../../util/errors.ts";
import { firstFew } from "../../../util/words.ts";
import { linesIn } from "../authors/edits.ts";
import { sharesOf } from "../authors/share.ts";
import { agentSteps } from "../authors/steps.ts";
import {
  type ChangeIndex,
  extend,
  gapKey,
  type Histories,
  netChanges,
  type Pending,
  type TurnChanges,
} from "../change-index.ts";
import type { TimeSlicer } from "../disk.ts";
import { headOf } from "../git/repository.ts";
import { GitRestorer, gitSentences } from "../git/restore.ts";
import type { GitWatch } from "../git/watch.ts";
import type { JournalContext } from "../journal.ts";
import { describe } from "../patch.ts";
import type { Activity } from "../record/activity.ts";
import { ancestorsOf, blobsOf, byPath, idOf, inverse, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import type { StoreSession } from "../store/store-session.ts";
import { Restorer, removeDrafts } from "./apply.ts";
import { chooseReversal, type Request, type Reversal, resumeReversal, Selection } from "./choose.ts";
import { type Plan, planReversal, View } from "./plan.ts";
import { PRUNED, restorePath } from "./restore-path.ts";

/** A report on an undo of thousands of files need not hold them all. */
const REPORT_PATCH_CHARACTERS = 4_000_000;
const MOST_NAMED = 30;

/** `all` is for the whole session's changes, as far as they are still in the files. */
export type ShowOptions = DiffOptions & { all?: boolean };
/** `changes` are what the patches were made from. */
export type Shown = Omit<TurnDiff, "files"> & { files: readonly ExplainedDiff[]; changes: readonly FileChange[] };

type GitOutcome = { sentences: string[]; conflicts: Uncovered[] };

/** One diff, undo or redo. The store must be held while it lives. */
export class Reverter {
  readonly #context: JournalContext;
  readonly #changeIndex: ChangeIndex;
  readonly #store: Store;
  readonly #slicer: TimeSlicer;
  readonly #git: GitWatch;
  readonly #activity: Activity;

  constructor(context: JournalContext, changeIndex: ChangeIndex, storeSession: StoreSession, slicer: TimeSlicer) {
    this.#context = context;
    this.#changeIndex = changeIndex;
    this.#store = storeSession.store;
    this.#slicer = slicer;
    this.#git = storeSession.git;
    this.#activity = storeSession.activity;
  }

  /** Without a turn, it shows what the next undo would take back. */
  async diff({ turn, paths, all }: ShowOptions): Promise<Shown> {
    if (all && turn !== undefined) throw new ConfigError("Give --all or --turn, not both.");
    if (all) return this.#diffAll(this.#select(paths));
    const request = this.#request("undo", turn, paths);
    const { selection } = request;
    const reversal = await chooseReversal(this.#changeIndex, request, async () => false);
    const inTurn = turn === undefined ? undefined : this.#changeIndex.of(turn);
    const work = inTurn ? new Map([...selection.of(inTurn.made), ...(reversal?.work ?? [])]) : reversal?.work;
    if (!work) return { turn: null, files: [], notCovered: [], changes: [] };
    // Where the user edited a file between two calls, their edit is no part of the turn.
    const changes = netChanges(work).flatMap((net) => {
      const history = work.get(net.path) ?? [];
      const restored = history.length > 1 ? restorePath(this.#store, history, net.after) : undefined;
      const change = restored && !restored.conflict && !restored.gap ? { ...net, before: restored.state } : net;
      return sameState(change.before, change.after) ? [] : [change];
    });
    const { files, pruned } = await describe(changes, this.#store, { slicer: this.#slicer, budget: Infinity });
    const notCovered = distinct([
      ...(inTurn ? [inTurn] : (reversal?.turns ?? [])).flatMap((one) => selection.gaps(one)),
      ...pruned,
    ]);
    const pending = selection.isAll ? [...(reversal?.source?.undo.git ?? [])] : [];
    const git = pending.flatMap(([repository, { histories }]) =>
      gitSentences({ repository, changes: netChanges(histories) }, this.#store),
    );
    const isEmpty = files.length + notCovered.length + git.length === 0;
    return {
      turn: isEmpty ? null : (turn ?? reversal?.turn ?? null),
      files,
      notCovered,
      ...(git.length > 0 && { git }),
      changes,
    };
  }

  async #diffAll(selection: Selection): Promise<Shown> {
    const { session } = this.#context;
    const steps = agentSteps(session.records()).filter(({ path }) => selection.has(path));
    const changes = await sharesOf(steps, this.#view(), this.#store, this.#slicer);
    const { files, pruned } = await describe(changes, this.#store, { slicer: this.#slicer, budget: Infinity });
    const notCovered = distinct([...this.#changeIndex.turns().flatMap((inTurn) => selection.gaps(inTurn)), ...pruned]);
    return { turn: files.length + notCovered.length > 0 ? session.turn() : null, files, notCovered, changes };
  }

  /** Takes back one hunk of a change that `diff` showed, or all of it. Redo brings it back. */
  async takeBack(shown: FileChange, hunk: string | undefined, turn: number | undefined): Promise<void> {
    if (this.#changeIndex.unfinished()) throw new Error("The last undo was cut short. Run /undo to finish it first.");
    const { path, before, after } = shown;
    let change = shown;
    if (hunk && before?.kind === "file" && after?.kind === "file") {
      const [old, fresh] = [before, after].map(({ hash }) => this.#store.read(hash)?.toString());
      if (old === undefined || fresh === undefined) throw new Error(`${path} stays as it is: ${PRUNED}.`);
      change = { path, after, before: { ...after, hash: this.#store.put(Buffer.from(withoutHunk(old, fresh, hunk))) } };
    }
    const reversal = {
      turn: turn ?? this.#turnOf(change),
      work: new Map([[path, [change]]]),
      turns: [],
      partial: true,
    };
    const { conflicts, notCovered } = await this.#run("undo", [reversal], this.#select([path]));
    const [obstacle] = [...conflicts, ...notCovered];
    if (obstacle) throw new Error(`${path} stays as it is: ${obstacle.reason}.`);
  }

  /** The latest turn that wrote or removed one of the same lines. Undoing another must not bring the hunk back. */
  #turnOf(change: FileChange): number {
    const changedLines = ({ before, after }: FileChange): string[] => {
      const [old = [], fresh = []] = [before, after].map((state) => linesIn(state, this.#store));
      const runs = changedRuns(old, fresh);
      return runs.flatMap((run) => [...old.slice(run.from, run.to), ...fresh.slice(run.newFrom, run.newTo)]);
    };
    const lines = new Set(changedLines(change).filter((line) => /\w/.test(line)));
    const turns = this.#changeIndex.turns().filter(({ edits }) => edits.has(change.path));
    const wrote = ({ edits }: TurnChanges): boolean | undefined =>
      edits
        .get(change.path)
        ?.flatMap(changedLines)
        .some((line) => lines.has(line));
    return (turns.find(wrote) ?? turns[0])?.turn ?? this.#context.session.turn();
  }

  async reverse(direction: Direction, { turn, paths, dryRun }: UndoOptions): Promise<UndoReport> {
    const request = this.#request(direction, turn, paths);
    const trial = async (reversal: Reversal): Promise<boolean> => {
      const { files, git } = await this.#run(direction, [reversal], request.selection, true);
      return git !== undefined || files.some(({ path }) => !path.endsWith("/"));
    };
    for (const name of this.#context.readOnly ? [] : this.#git.names())
      orNothing(() => this.#git.open(name).objects.repair());
    const unfinished = this.#changeIndex.unfinished();
    const reversal = unfinished
      ? resumeReversal(unfinished, request)
      : await chooseReversal(this.#changeIndex, request, trial);
    return this.#run(direction, reversal ? [reversal] : [], request.selection, dryRun);
  }

  async undoSince(turn: number, dryRun: boolean | undefined): Promise<UndoReport> {
    const all = this.#select(undefined);
    const unfinished = this.#changeIndex.unfinished();
    if (unfinished && !dryRun) await this.reverse(unfinished.direction, {});
    const turns = this.#changeIndex.turns().filter((inTurn) => inTurn.turn >= turn);
    const reversals = turns.map((inTurn) => ({
      turn: inTurn.turn,
      work: all.work(inTurn, "undo"),
      source: inTurn,
      turns: [inTurn],
    }));
    return this.#run("undo", reversals, all, dryRun);
  }

  async #run(
    direction: Direction,
    reversals: readonly Reversal[],
    selection: Selection,
    dryRun = false,
  ): Promise<UndoReport> {
    const { session } = this.#context;
    const plans: Plan[] = [];
    const git: GitOutcome[] = [];
    const restorers = dryRun ? new Map<string, GitRestorer>() : undefined;
    const caution = this.#cautionFor(reversals[0]?.source?.[direction], selection);
    let view = this.#view();
    for (const reversal of reversals) {
      const outcome = await this.#reverseGit(direction, reversal, selection, restorers);
      git.push(outcome);
      // One branch's files must not land on another.
      const withheld = outcome.conflicts.length > 0 ? [...checkedOutIn(reversal).keys()] : [];
      const work = new Map(reversal.work);
      for (const path of withheld) work.delete(path);
      for (const round of reversal.resumes ? [work] : roundsOf(work, dryRun)) {
        const plan = await planReversal(round, view, this.#store, this.#slicer, reversal.source?.[direction].time);
        if (!selection.isAll) plan.kept = plan.kept.filter(({ path }) => selection.has(path));
        plans.push(plan);
        if (dryRun) continue;
        await this.#carryOut(direction, reversal, plan, selection, withheld);
        view = this.#view();
      }
    }

    const report = withGit(await this.#report(reversals, plans, selection, view), git, caution);
    if (!dryRun && (report.files.length > 0 || report.git || reversals[0]?.resumes)) {
      session.append({ type: "message", message: noteForModel(direction, report, reversals[0]?.partial) });
    }
    if (!dryRun && reversals.length > 0) session.sync();
    return report;
  }

  async #report(reversals: readonly Reversal[], plans: Plan[], selection: Selection, view: View): Promise<UndoReport> {
    const done: Histories = new Map();
    for (const step of plans.flatMap((plan) => plan.steps)) extend(done, step);
    const options = { slicer: this.#slicer, budget: REPORT_PATCH_CHARACTERS };
    const { files } = await describe(netChanges(done), this.#store, options);
    const conflicts = distinct(plans.flatMap((plan) => plan.conflicts));
    const known = reversals.flatMap((reversal) => reversal.turns).flatMap((inTurn) => selection.gaps(inTurn));
    const named = new Set(selection.isAll ? [] : done.keys());
    const gaps = [...known.filter(({ path }) => !named.has(path)), ...plans.flatMap((plan) => plan.gaps)];
    const kept = plans.flatMap((plan) => plan.kept).filter(({ path }) => view.at(path) !== null);
    const explained = new Set([...conflicts, ...gaps, ...kept].flatMap(({ path }) => ancestorsOf(path)));
    return {
      turn: reversals.at(-1)?.turn ?? null,
      files: files.map(({ omitted: _, ...file }) => file),
      merged: [...new Set(plans.flatMap((plan) => plan.merged))],
      conflicts,
      notCovered: distinct([...gaps, ...kept.filter(({ path }) => !explained.has(path))]),
    };
  }

  #cautionFor(pending: Pending | undefined, selection: Selection): string | undefined {
    const now = headOf(this.#context.paths.workspace);
    if (pending?.head && pending.head !== now)
      return `HEAD has moved since, from ${pending.head} to ${now ?? "nowhere"}.`;
    const isUnsure = selection.isAll && [...(pending?.git.values() ?? [])].some(({ unsure }) => unsure);
    return isUnsure ? "Git changed during a command that did not name it, so that may be your own work." : undefined;
  }

  /** Git goes before the files, which depend on how it went. `dryRun` carries its state from one turn to the next. */
  async #reverseGit(
    direction: Direction,
    reversal: Reversal,
    selection: Selection,
    dryRun: Map<string, GitRestorer> | undefined,
  ): Promise<GitOutcome> {
    const { turn, source } = reversal;
    const outcome: GitOutcome = { sentences: [], conflicts: [] };
    if (!source?.[direction].git.size || !selection.isAll) return outcome;
    const checkedOut = checkedOutIn(reversal);
    const trial = await planReversal(checkedOut, this.#view(), this.#store, this.#slicer, source[direction].time);
    const inTheWay = dryRun?.size ? undefined : trial.conflicts[0];

    for (const [repository, pending] of [...source[direction].git]) {
      const opened = this.#git.open(repository);
      const restorer =
        dryRun?.get(repository) ?? new GitRestorer(opened, this.#store, await opened.repository.read("all"));
      dryRun?.set(repository, restorer);
      const plan = await restorer.plan(pending, this.#slicer);
      let blocked = plan.blocked ?? (inTheWay && `${inTheWay.path}, which git checked out: ${inTheWay.reason}`);
      const isNeeded = plan.refs.length + plan.files.length + plan.lists.length > 0;
      if (isNeeded && !blocked && !dryRun) blocked = await restorer.carryOut(plan).then(() => undefined, messageOf);
      const changes = isNeeded && !blocked ? netChanges(pending.histories).map(inverse) : [];
      if (blocked) outcome.conflicts.push({ path: repository, reason: blocked });
      outcome.sentences.push(...gitSentences({ repository, changes }, this.#store));
      if (dryRun) continue;
      const git = [{ repository, changes, heads: (await opened.repository.read()).heads }];
      const head = headOf(this.#context.paths.workspace);
      this.#context.session.append({ type: "undo", direction, target: turn, changes: [], git, head });
    }
    return outcome;
  }

  /** Logs the plan, changes the files and logs what was done. It leaves in `plan` only the steps that were. */
  async #carryOut(
    direction: Direction,
    reversal: Reversal,
    plan: Plan,
    selection: Selection,
    withheld: readonly string[],
  ): Promise<void> {
    const { session, paths } = this.#context;
    const { resumes } = reversal;
    const goesOn = resumes?.direction === direction ? resumes : undefined;
    if (resumes) removeDrafts(paths.workspace, resumes.changes);
    if (resumes && !goesOn) {
      const { target, changes, settled, left, reported, partial } = resumes;
      session.append({ type: "undo", direction: resumes.direction, target, changes, settled, left, reported, partial });
    }

    // What is logged for a resumed plan covers the part that was done before the crash as well.
    const whole = (step: FileChange): FileChange => {
      const first = resumes && reversal.work.get(step.path)?.[0];
      return first && sameState(first.before, step.after) ? inverse(first) : step;
    };
    const already = resumes ? plan.settled.flatMap((path) => reversal.work.get(path) ?? []).map(inverse) : [];
    // A path that is already as it should be stays open, since the change may only be stashed or on another branch.
    const hopeless = new Set(plan.gaps.map(({ path }) => path));
    const open = new Set(resumes ? [] : plan.settled.filter((path) => !hopeless.has(path)));
    const log = (planned: boolean): void =>
      session.append({
        type: "undo",
        direction,
        target: reversal.turn,
        planned,
        spared: selection.isAll,
        partial: reversal.partial,
        head: headOf(paths.workspace),
        changes: [...already, ...plan.steps.map(whole)].sort(byPath),
        settled: [...(goesOn?.settled ?? []), ...plan.settled.filter((path) => !open.has(path))],
        left: [
          ...(goesOn?.left ?? []),
          ...open,
          ...withheld,
          ...[...plan.conflicts, ...plan.kept].map(({ path }) => path),
        ],
        reported: goesOn?.reported ?? (selection.isAll ? reversal.turns.map((inTurn) => inTurn.turn) : []),
      });

    if (plan.steps.length > 0) {
      this.#store.markUsed(blobsOf(plan.steps));
      await this.#store.sync();
      log(true);
      session.sync();
      const endActivity = this.#activity.announce(plan.steps, false);
      const failures = await new Restorer(paths.workspace, this.#store, plan.steps).run().finally(endActivity);
      plan.steps = plan.steps.filter(({ path }) => !failures.has(path));
      plan.merged = plan.merged.filter((path) => !failures.has(path));
      for (const [path, reason] of failures) plan.conflicts.push({ path, reason });
    }
    log(false);
    if (goesOn) plan.steps = [...already, ...plan.steps];
  }

  #request(direction: Direction, turn: number | undefined, paths: DiffOptions["paths"]): Request {
    const last = this.#context.session.turn();
    if (turn !== undefined && !(Number.isInteger(turn) && turn >= 1 && turn <= last)) {
      throw new ConfigError(`This session has no turn ${turn}. Its last turn is ${last}.`);
    }
    return { direction, turn, selection: this.#select(paths) };
  }

  #select(paths: DiffOptions["paths"]): Selection {
    return new Selection(this.#context.paths.workspace, paths, this.#changeIndex);
  }

  #view(): View {
    return new View(this.#context.paths.workspace, this.#store);
  }
}

function checkedOutIn({ work, source }: Reversal): Histories {
  return new Map([...work].filter(([path]) => source?.checkedOut.has(path)));
}

function withGit(report: UndoReport, outcomes: readonly GitOutcome[], doubt: string | undefined): UndoReport {
  const git = outcomes.flatMap(({ sentences }) => sentences);
  const blocked = outcomes.flatMap(({ conflicts }) => conflicts);
  const caution = blocked.length > 0 ? "Git stays as it is, so only the files can go back." : doubt;
  const conflicts = distinct([...blocked, ...report.conflicts]);
  return { ...report, conflicts, ...(git.length > 0 && { git }), ...(caution && { caution }) };
}

/**
 * A change inside something that moves whole can go back only while that is in its place, so it goes before or after
 * the rest. A dry run cannot see into the trash, and leaves out the last round.
 */
function roundsOf(work: Histories, dryRun: boolean): Histories[] {
  const [early, main, late]: [Histories, Histories, Histories] = [new Map(), new Map(), new Map()];
  for (const [path, history] of work) {
    const outer = ancestorsOf(path).flatMap((folder) => work.get(folder)?.[0] ?? []);
    const round = outer.some(({ before }) => idOf(before))
      ? late
      : outer.some(({ after }) => idOf(after))
        ? early
        : main;
    round.set(path, history);
  }
  return [early, main, late].filter((round) => round === main || (round.size > 0 && !(dryRun && round === late)));
}

function distinct(gaps: readonly Uncovered[]): Uncovered[] {
  return [...new Map(gaps.map((gap) => [gapKey(gap), gap])).values()].sort(byPath);
}

/** Without this, the model would go on as if its changes were still there. */
function noteForModel(direction: Direction, report: UndoReport, partial = false): UserMessage {
  const named = (change: string): string[] =>
    report.files.filter((file) => file.change === change).map(({ path }) => JSON.stringify(path));
  const explained = ({ path, reason }: Uncovered): string => `${JSON.stringify(path)} (${reason})`;
  const lines = [
    direction === "undo"
      ? "The user undid file changes that you made earlier. Do not make them again unless asked."
      : "The user brought back file changes of yours that had been undone.",
    listed(direction === "redo" ? "Changed again" : partial ? "Reverted in part" : "Reverted", named("modified")),
    listed("Brought back", named("created")),
    listed("Removed", named("deleted")),
    listed("In git", report.git ?? []),
    listed("Left as they were", [...report.conflicts, ...report.notCovered].map(explained)),
    "Read these files again before you edit them.",
  ];
  return userMessage("agent", lines.filter(Boolean).join("\n"));
}

function listed(label: string, items: readonly string[]): string {
  return items.length === 0 ? "" : `${label}: ${firstFew(items, MOST_NAMED)}`;
}
