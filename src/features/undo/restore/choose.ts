import { basename, dirname, join, relative, resolve } from "node:path";
import { orNothing } from "../../../host/files.ts";
import { isInside, realPath } from "../../../host/paths.ts";
import type { Direction, Uncovered, UndoRecord } from "../../../kernel/change.ts";
import { ConfigError } from "../../../util/errors.ts";
import { type ChangeIndex, type Histories, netChanges, type TurnChanges, touchesFile } from "../change-index.ts";
import { ancestorsOf, gapIn, inverse, isAdded, isCache, isFolder, isInCache, isWithin } from "../state.ts";

/** One turn's share of an undo or a redo. */
export interface Reversal {
  turn: number;
  work: Histories;
  /** Where `work` came from. It is missing when there is nothing but gaps to report, and for a resumed plan. */
  source?: TurnChanges;
  /** The turns whose gaps the report must list. */
  turns: readonly TurnChanges[];
  /** The plan, cut short by a crash, that this one finishes or takes back. */
  resumes?: UndoRecord;
  /** `work` is only a part of what the turn did to its paths. */
  partial?: boolean;
}

export interface Request {
  direction: Direction;
  turn: number | undefined;
  selection: Selection;
}

/** Whether it would change anything now. */
type Trial = (reversal: Reversal) => Promise<boolean>;

/** Picks the turn that an undo or a redo is about. */
export async function chooseReversal(
  changeIndex: ChangeIndex,
  request: Request,
  trial: Trial,
): Promise<Reversal | undefined> {
  const { direction, turn, selection } = request;
  const turns = changeIndex.turns().filter((inTurn) => turn === undefined || inTurn.turn === turn);
  if (direction === "redo") turns.sort((a, b) => b.redo.order - a.redo.order);
  /** Later turns that changed nothing which can go back, such as one that only wrote outside the workspace. */
  const passed: TurnChanges[] = [];
  for (const inTurn of turns) {
    const work = selection.work(inTurn, direction);
    const hasNews =
      direction === "undo" && (!inTurn.reported || turn !== undefined) && selection.gaps(inTurn).length > 0;
    // An undo that is meant for a loss must say so, and not take back the turn before it.
    const isLoss =
      hasNews &&
      [...inTurn.gaps.values()].some(({ path, lost }) => (lost || inTurn.unsure.has(path)) && selection.has(path));
    const reversal = {
      turn: inTurn.turn,
      work,
      source: inTurn,
      turns: direction === "undo" ? [...passed, inTurn] : [],
    };
    if (isLoss || (await isWorthTrying(reversal, inTurn, request, trial))) return reversal;
    if (hasNews) passed.push(inTurn);
  }
  return passed[0] && { turn: passed[0].turn, work: new Map(), turns: passed };
}

/** A conflict that has been reported does not stand in the way again, unless it is asked for or has been cleared. */
async function isWorthTrying(
  reversal: Reversal,
  inTurn: TurnChanges,
  request: Request,
  trial: Trial,
): Promise<boolean> {
  const { left, git } = inTurn[request.direction];
  const repositories = request.selection.isAll ? [...git.values()] : [];
  const paths = [...reversal.work.keys()].filter((path) => !isCache(path) && !isInCache(path));
  if (paths.length + repositories.length === 0) return false;
  if (request.turn !== undefined || !request.selection.isAll) return true;
  return paths.some((path) => !left.has(path)) || repositories.some((one) => !one.left) || trial(reversal);
}

/** After a crash, going the same way finishes the plan, and going the other way takes back what it had done. */
export function resumeReversal(plan: UndoRecord, { direction, turn, selection }: Request): Reversal {
  const asked = (turn ?? plan.target) === plan.target;
  if (!asked || !plan.changes.filter(touchesFile).every(({ path }) => selection.has(path))) {
    throw new ConfigError(
      `The last ${plan.direction}, of turn ${plan.target}, was cut short. Run ${plan.direction} with no turn or path to finish it first.`,
    );
  }
  const changes = direction === plan.direction ? plan.changes.map(inverse) : plan.changes;
  return {
    turn: plan.target,
    work: new Map(changes.map((change) => [change.path, [change]])),
    turns: [],
    resumes: plan,
    partial: plan.partial,
  };
}

/** The paths that the user named, or everything. */
export class Selection {
  readonly #paths: readonly string[] | undefined;

  constructor(workspace: string, paths: readonly string[] | undefined, changeIndex: ChangeIndex) {
    // Which folders were added is known only from what changed in them.
    const named = (given: string): string => {
      const path = relative(workspace, resolve(workspace, given));
      const isKnown = (inTurn: TurnChanges): boolean => [...inTurn.made.keys()].some((one) => isWithin(path, one));
      return isAdded(path) && changeIndex.turns().some(isKnown) ? path : inWorkspace(workspace, given);
    };
    this.#paths = paths?.length ? paths.map(named) : undefined;
  }

  get isAll(): boolean {
    return this.#paths === undefined;
  }

  has(path: string): boolean {
    return this.#paths?.some((named) => isWithin(named, path)) ?? true;
  }

  /** The selected paths' histories, with those of the folders that were made or removed for them. */
  of(histories: Histories): Histories {
    const chosen = new Map([...histories].filter(([path]) => this.has(path)));
    for (const folder of this.isAll ? [] : new Set([...chosen.keys()].flatMap(ancestorsOf))) {
      const history = histories.get(folder);
      if (history?.some(({ before, after }) => isFolder(before) !== isFolder(after))) chosen.set(folder, history);
    }
    return chosen;
  }

  /** What going in this direction would reverse. A change of uncertain origin is there only if it was named. */
  work(inTurn: TurnChanges, direction: Direction): Histories {
    const unsure = direction === "undo" && !this.isAll ? inTurn.unsure : [];
    return this.of(new Map([...inTurn[direction].histories, ...unsure]));
  }

  /** What the turn did to the selected paths that undo does not cover. */
  gaps(inTurn: TurnChanges): Uncovered[] {
    const unsaved = netChanges(inTurn.made).flatMap((change) => {
      const reason = gapIn(change);
      return reason ? [{ path: change.path, reason }] : [];
    });
    const touches = (path: string): boolean => this.#paths?.some((named) => isWithin(path, named)) ?? true;
    return [...inTurn.gaps.values(), ...unsaved]
      .filter(({ path }) => (this.has(path) || touches(path)) && !(isCache(path) && inTurn.made.has(path)))
      .map(({ path, reason }) => ({ path, reason }));
  }
}

/** The last part is not resolved, so that a link names itself. */
function inWorkspace(workspace: string, path: string): string {
  const absolute = resolve(workspace, path);
  const real = isInside(workspace, absolute)
    ? absolute
    : [
        orNothing(() => join(realPath(workspace, dirname(absolute)), basename(absolute))),
        orNothing(() => realPath(workspace, absolute)),
      ].find((candidate) => candidate !== undefined && isInside(workspace, candidate));
  if (path === "" || real === undefined) throw new ConfigError(`"${path}" is not a path in the workspace.`);
  return relative(workspace, real);
}
