import type {
  DiffOptions,
  Direction,
  FileChange,
  Gap,
  TurnDiff,
  UndoOptions,
  UndoReport,
} from "../../kernel/change.ts";
import { ConfigError } from "../../util/errors.ts";
import { Restorer, removeDrafts } from "./apply.ts";
import { chooseJob, type Job, resumeJob } from "./choose.ts";
import { Pace } from "./disk.ts";
import { goBack } from "./go-back.ts";
import type { JournalNeeds } from "./journal.ts";
import { extend, gapKey, type Histories, type Ledger, netChanges } from "./ledger.ts";
import { describe } from "./patch.ts";
import { type Plan, planReversal } from "./plan.ts";
import { Selection } from "./selection.ts";
import { ancestorsOf, byPath, imagesOf, inverse, sameState } from "./state.ts";
import type { Store } from "./store.ts";
import { noteForModel } from "./tell-model.ts";
import { View } from "./view.ts";

/** A report on an undo of thousands of files need not hold them all. */
const REPORT_PATCH_CHARACTERS = 4_000_000;

/** One diff, undo or redo. The store must be held while it lives. */
export class Reverter {
  readonly #needs: JournalNeeds;
  readonly #ledger: Ledger;
  readonly #store: Store;
  readonly #pace: Pace;

  constructor(needs: JournalNeeds, ledger: Ledger, store: Store, pace: Pace) {
    this.#needs = needs;
    this.#ledger = ledger;
    this.#store = store;
    this.#pace = pace;
  }

  /** Without a turn, it shows what the next undo would take back. */
  async diff({ turn, paths }: DiffOptions): Promise<TurnDiff> {
    const job = await chooseJob(this.#ledger, { ...this.#request("undo", turn, paths), trial: async () => [] });
    const selection = this.#select(paths);
    const book = turn === undefined ? undefined : this.#ledger.book(turn);
    const work = book ? new Map([...selection.of(book.made), ...(job?.work ?? [])]) : job?.work;
    if (!work) return { turn: null, files: [], notCovered: [] };
    // Where the user edited a file between two calls, their edit is no part of the turn.
    const changes = netChanges(work).map((net) => {
      const history = work.get(net.path) ?? [];
      const retreat = history.length > 1 ? goBack(this.#store, history, net.after) : undefined;
      return retreat && !retreat.conflict && !retreat.gap ? { ...net, before: retreat.state } : net;
    });
    const { files, pruned } = await describe(changes, this.#store, { pace: this.#pace, budget: Infinity });
    const notCovered = distinct([
      ...(book ? [book] : (job?.books ?? [])).flatMap((one) => selection.gaps(one)),
      ...pruned,
    ]);
    const isEmpty = files.length + notCovered.length === 0;
    return { turn: isEmpty ? null : (turn ?? job?.turn ?? null), files, notCovered };
  }

  async reverse(direction: Direction, { turn, paths, dryRun }: UndoOptions): Promise<UndoReport> {
    const request = this.#request(direction, turn, paths);
    const trial = async (work: Histories): Promise<FileChange[]> => (await this.#plan(work, this.#view())).steps;
    const unfinished = this.#ledger.unfinished();
    const job = unfinished ? resumeJob(unfinished, request) : await chooseJob(this.#ledger, { ...request, trial });
    return this.#run(direction, job ? [job] : [], request.selection, dryRun);
  }

  async undoSince(turn: number, dryRun: boolean | undefined): Promise<UndoReport> {
    const all = this.#select(undefined);
    const unfinished = this.#ledger.unfinished();
    if (unfinished && !dryRun) await this.reverse(unfinished.direction, {});
    const books = this.#ledger.books().filter((book) => book.turn >= turn);
    const jobs = books.map((book) => ({ turn: book.turn, work: all.work(book, "undo"), books: [book] }));
    return this.#run("undo", jobs, all, dryRun);
  }

  async #run(direction: Direction, jobs: readonly Job[], selection: Selection, dryRun = false): Promise<UndoReport> {
    const done: Histories = new Map();
    const plans: Plan[] = [];
    let view = this.#view();
    for (const job of jobs) {
      const plan = await this.#plan(job.work, view);
      if (!selection.isAll) plan.kept = plan.kept.filter(({ path }) => selection.has(path));
      if (!dryRun) {
        await this.#carryOut(direction, job, plan, selection);
        view = this.#view();
      }
      for (const step of plan.steps) extend(done, step);
      plans.push(plan);
    }

    const options = { pace: this.#pace, budget: REPORT_PATCH_CHARACTERS };
    const { files } = await describe(netChanges(done), this.#store, options);
    const conflicts = distinct(plans.flatMap((plan) => plan.conflicts));
    const known = jobs.flatMap((job) => job.books).flatMap((book) => selection.gaps(book));
    const named = new Set(selection.isAll ? [] : done.keys());
    const gaps = [...known.filter(({ path }) => !named.has(path)), ...plans.flatMap((plan) => plan.gaps)];
    const kept = plans.flatMap((plan) => plan.kept).filter(({ path }) => view.at(path) !== null);
    const explained = new Set([...conflicts, ...gaps, ...kept].flatMap(({ path }) => ancestorsOf(path)));
    const report: UndoReport = {
      turn: jobs.at(-1)?.turn ?? null,
      files,
      merged: [...new Set(plans.flatMap((plan) => plan.merged))],
      conflicts,
      notCovered: distinct([...gaps, ...kept.filter(({ path }) => !explained.has(path))]),
    };
    if (!dryRun && (files.length > 0 || jobs[0]?.resumes)) {
      this.#needs.session.append({ type: "message", message: noteForModel(direction, report) });
    }
    if (!dryRun && jobs.length > 0) this.#needs.session.sync();
    return report;
  }

  /** Logs the plan, changes the files and logs what was done. It leaves in `plan` only the steps that were. */
  async #carryOut(direction: Direction, job: Job, plan: Plan, selection: Selection): Promise<void> {
    const { session, paths } = this.#needs;
    const { resumes } = job;
    const goesOn = resumes?.direction === direction ? resumes : undefined;
    if (resumes) removeDrafts(paths.workspace, resumes.changes);
    if (resumes && !goesOn) {
      const { target, changes, settled, left, reported } = resumes;
      session.append({ type: "undo", direction: resumes.direction, target, changes, settled, left, reported });
    }

    // What is logged for a resumed plan covers the part that was done before the crash as well.
    const whole = (step: FileChange): FileChange => {
      const first = resumes && job.work.get(step.path)?.[0];
      return first && sameState(first.before, step.after) ? inverse(first) : step;
    };
    const already = resumes ? plan.settled.flatMap((path) => job.work.get(path) ?? []).map(inverse) : [];
    const log = (planned: boolean): void =>
      session.append({
        ...{ type: "undo", direction, target: job.turn, planned },
        changes: [...already, ...plan.steps.map(whole)].sort(byPath),
        settled: [...(goesOn?.settled ?? []), ...plan.settled],
        left: [...(goesOn?.left ?? []), ...[...plan.conflicts, ...plan.kept].map(({ path }) => path)],
        reported: goesOn?.reported ?? (selection.isAll ? job.books.map((book) => book.turn) : []),
      });

    if (plan.steps.length > 0) {
      this.#store.markUsed(imagesOf(plan.steps));
      await this.#store.sync();
      log(true);
      session.sync();
      // At a pace of its own, which closing does not cut short.
      const { failures } = await new Restorer(paths.workspace, this.#store, plan.steps).run(new Pace());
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
  ): Parameters<typeof resumeJob>[1] {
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
    return planReversal(work, view, this.#store, this.#pace);
  }
}

function distinct(gaps: readonly Gap[]): Gap[] {
  return [...new Map(gaps.map((gap) => [gapKey(gap), gap])).values()].sort(byPath);
}
