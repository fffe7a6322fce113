import type {
  DiffOptions,
  Direction,
  FileChange,
  TurnDiff,
  Uncovered,
  UndoOptions,
  UndoReport,
} from "../../../kernel/change.ts";
import { type UserMessage, userMessage } from "../../../kernel/message.ts";
import { ConfigError } from "../../../util/errors.ts";
import { type ChangeIndex, extend, gapKey, type Histories, netChanges } from "../change-index.ts";
import { TimeSlicer } from "../disk.ts";
import type { JournalNeeds } from "../journal.ts";
import { describe } from "../patch.ts";
import { ancestorsOf, blobsOf, byPath, inverse, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import { Restorer, removeDrafts } from "./apply.ts";
import { chooseReversal, type Reversal, resumeReversal, Selection } from "./choose.ts";
import { type Plan, planReversal, View } from "./plan.ts";
import { restorePath } from "./restore-path.ts";

/** A report on an undo of thousands of files need not hold them all. */
const REPORT_PATCH_CHARACTERS = 4_000_000;
const MOST_NAMED = 30;

/** One diff, undo or redo. The store must be held while it lives. */
export class Reverter {
  readonly #needs: JournalNeeds;
  readonly #changeIndex: ChangeIndex;
  readonly #store: Store;
  readonly #slicer: TimeSlicer;

  constructor(needs: JournalNeeds, changeIndex: ChangeIndex, store: Store, slicer: TimeSlicer) {
    this.#needs = needs;
    this.#changeIndex = changeIndex;
    this.#store = store;
    this.#slicer = slicer;
  }

  /** Without a turn, it shows what the next undo would take back. */
  async diff({ turn, paths }: DiffOptions): Promise<TurnDiff> {
    const reversal = await chooseReversal(this.#changeIndex, {
      ...this.#request("undo", turn, paths),
      trial: async () => [],
    });
    const selection = this.#select(paths);
    const inTurn = turn === undefined ? undefined : this.#changeIndex.of(turn);
    const work = inTurn ? new Map([...selection.of(inTurn.made), ...(reversal?.work ?? [])]) : reversal?.work;
    if (!work) return { turn: null, files: [], notCovered: [] };
    // Where the user edited a file between two calls, their edit is no part of the turn.
    const changes = netChanges(work).map((net) => {
      const history = work.get(net.path) ?? [];
      const restored = history.length > 1 ? restorePath(this.#store, history, net.after) : undefined;
      return restored && !restored.conflict && !restored.gap ? { ...net, before: restored.state } : net;
    });
    const { files, pruned } = await describe(changes, this.#store, { slicer: this.#slicer, budget: Infinity });
    const notCovered = distinct([
      ...(inTurn ? [inTurn] : (reversal?.turns ?? [])).flatMap((one) => selection.gaps(one)),
      ...pruned,
    ]);
    const isEmpty = files.length + notCovered.length === 0;
    return { turn: isEmpty ? null : (turn ?? reversal?.turn ?? null), files, notCovered };
  }

  async reverse(direction: Direction, { turn, paths, dryRun }: UndoOptions): Promise<UndoReport> {
    const request = this.#request(direction, turn, paths);
    const trial = async (work: Histories): Promise<FileChange[]> => (await this.#plan(work, this.#view())).steps;
    const unfinished = this.#changeIndex.unfinished();
    const reversal = unfinished
      ? resumeReversal(unfinished, request)
      : await chooseReversal(this.#changeIndex, { ...request, trial });
    return this.#run(direction, reversal ? [reversal] : [], request.selection, dryRun);
  }

  async undoSince(turn: number, dryRun: boolean | undefined): Promise<UndoReport> {
    const all = this.#select(undefined);
    const unfinished = this.#changeIndex.unfinished();
    if (unfinished && !dryRun) await this.reverse(unfinished.direction, {});
    const turns = this.#changeIndex.turns().filter((inTurn) => inTurn.turn >= turn);
    const reversals = turns.map((inTurn) => ({ turn: inTurn.turn, work: all.work(inTurn, "undo"), turns: [inTurn] }));
    return this.#run("undo", reversals, all, dryRun);
  }

  async #run(
    direction: Direction,
    reversals: readonly Reversal[],
    selection: Selection,
    dryRun = false,
  ): Promise<UndoReport> {
    const done: Histories = new Map();
    const plans: Plan[] = [];
    let view = this.#view();
    for (const reversal of reversals) {
      const plan = await this.#plan(reversal.work, view);
      if (!selection.isAll) plan.kept = plan.kept.filter(({ path }) => selection.has(path));
      if (!dryRun) {
        await this.#carryOut(direction, reversal, plan, selection);
        view = this.#view();
      }
      for (const step of plan.steps) extend(done, step);
      plans.push(plan);
    }

    const options = { slicer: this.#slicer, budget: REPORT_PATCH_CHARACTERS };
    const { files } = await describe(netChanges(done), this.#store, options);
    const conflicts = distinct(plans.flatMap((plan) => plan.conflicts));
    const known = reversals.flatMap((reversal) => reversal.turns).flatMap((inTurn) => selection.gaps(inTurn));
    const named = new Set(selection.isAll ? [] : done.keys());
    const gaps = [...known.filter(({ path }) => !named.has(path)), ...plans.flatMap((plan) => plan.gaps)];
    const kept = plans.flatMap((plan) => plan.kept).filter(({ path }) => view.at(path) !== null);
    const explained = new Set([...conflicts, ...gaps, ...kept].flatMap(({ path }) => ancestorsOf(path)));
    const report: UndoReport = {
      turn: reversals.at(-1)?.turn ?? null,
      files,
      merged: [...new Set(plans.flatMap((plan) => plan.merged))],
      conflicts,
      notCovered: distinct([...gaps, ...kept.filter(({ path }) => !explained.has(path))]),
    };
    if (!dryRun && (files.length > 0 || reversals[0]?.resumes)) {
      this.#needs.session.append({ type: "message", message: noteForModel(direction, report) });
    }
    if (!dryRun && reversals.length > 0) this.#needs.session.sync();
    return report;
  }

  /** Logs the plan, changes the files and logs what was done. It leaves in `plan` only the steps that were. */
  async #carryOut(direction: Direction, reversal: Reversal, plan: Plan, selection: Selection): Promise<void> {
    const { session, paths } = this.#needs;
    const { resumes } = reversal;
    const goesOn = resumes?.direction === direction ? resumes : undefined;
    if (resumes) removeDrafts(paths.workspace, resumes.changes);
    if (resumes && !goesOn) {
      const { target, changes, settled, left, reported } = resumes;
      session.append({ type: "undo", direction: resumes.direction, target, changes, settled, left, reported });
    }

    // What is logged for a resumed plan covers the part that was done before the crash as well.
    const whole = (step: FileChange): FileChange => {
      const first = resumes && reversal.work.get(step.path)?.[0];
      return first && sameState(first.before, step.after) ? inverse(first) : step;
    };
    const already = resumes ? plan.settled.flatMap((path) => reversal.work.get(path) ?? []).map(inverse) : [];
    const log = (planned: boolean): void =>
      session.append({
        ...{ type: "undo", direction, target: reversal.turn, planned },
        changes: [...already, ...plan.steps.map(whole)].sort(byPath),
        settled: [...(goesOn?.settled ?? []), ...plan.settled],
        left: [...(goesOn?.left ?? []), ...[...plan.conflicts, ...plan.kept].map(({ path }) => path)],
        reported: goesOn?.reported ?? (selection.isAll ? reversal.turns.map((inTurn) => inTurn.turn) : []),
      });

    if (plan.steps.length > 0) {
      this.#store.markUsed(blobsOf(plan.steps));
      await this.#store.sync();
      log(true);
      session.sync();
      // With a slicer of its own, which closing does not cut short.
      const { failures } = await new Restorer(paths.workspace, this.#store, plan.steps).run(new TimeSlicer());
      plan.steps = plan.steps.filter(({ path }) => !failures.has(path));
      plan.merged = plan.merged.filter((path) => !failures.has(path));
      for (const [path, reason] of failures) plan.conflicts.push({ path, reason });
    }
    log(false);
    if (goesOn) plan.steps = [...already, ...plan.steps];
  }

  #request(
    direction: Direction,
    turn: number | undefined,
    paths: DiffOptions["paths"],
  ): Parameters<typeof resumeReversal>[1] {
    const last = this.#needs.session.turn();
    if (turn !== undefined && !(Number.isInteger(turn) && turn >= 1 && turn <= last)) {
      throw new ConfigError(`This session has no turn ${turn}. Its last turn is ${last}.`);
    }
    return { direction, turn, selection: this.#select(paths) };
  }

  #select(paths: DiffOptions["paths"]): Selection {
    return new Selection(this.#needs.paths.workspace, paths);
  }

  #view(): View {
    return new View(this.#needs.paths.workspace, this.#store);
  }

  #plan(work: Histories, view: View): Promise<Plan> {
    return planReversal(work, view, this.#store, this.#slicer);
  }
}

function distinct(gaps: readonly Uncovered[]): Uncovered[] {
  return [...new Map(gaps.map((gap) => [gapKey(gap), gap])).values()].sort(byPath);
}

/** Without this, the model would go on as if its changes were still there. */
export function noteForModel(direction: Direction, report: UndoReport): UserMessage {
  const named = (change: string): string[] =>
    report.files.filter((file) => file.change === change).map(({ path }) => JSON.stringify(path));
  const explained = ({ path, reason }: Uncovered): string => `${JSON.stringify(path)} (${reason})`;
  const lines = [
    direction === "undo"
      ? "The user undid file changes that you made earlier. Do not make them again unless asked."
      : "The user brought back file changes of yours that had been undone.",
    listed(direction === "undo" ? "Reverted" : "Changed again", named("modified")),
    listed("Brought back", named("created")),
    listed("Removed", named("deleted")),
    listed("Left as they were", [...report.conflicts, ...report.notCovered].map(explained)),
    "Read these files again before you edit them.",
  ];
  return userMessage("agent", lines.filter(Boolean).join("\n"));
}

function listed(label: string, items: readonly string[]): string {
  const more = items.length > MOST_NAMED ? `, and ${items.length - MOST_NAMED} more` : "";
  return items.length === 0 ? "" : `${label}: ${items.slice(0, MOST_NAMED).join(", ")}${more}`;
}
