import type { Direction, FileChange, UndoRecord } from "../../kernel/change.ts";
import { ConfigError } from "../../util/errors.ts";
import { type Histories, type Ledger, type TurnBook, touchesFile } from "./ledger.ts";
import type { Selection } from "./selection.ts";
import { inverse, isCache, isInCache } from "./state.ts";

/** One turn's share of an undo or a redo. */
export interface Job {
  turn: number;
  work: Histories;
  /** The turns whose gaps the report must list. */
  books: readonly TurnBook[];
  /** The plan, cut short by a crash, that this job finishes or takes back. */
  resumes?: UndoRecord;
}

export interface Request {
  direction: Direction;
  turn: number | undefined;
  selection: Selection;
  /** What reversing these changes would do now. */
  trial(work: Histories): Promise<readonly FileChange[]>;
}

/** Picks the turn that an undo or a redo is about. */
export async function chooseJob(ledger: Ledger, request: Request): Promise<Job | undefined> {
  const { direction, turn, selection } = request;
  const books = ledger.books().filter((book) => turn === undefined || book.turn === turn);
  if (direction === "redo") books.sort((a, b) => b.redo.order - a.redo.order);
  /** Later turns that changed nothing which can go back, such as one that only committed. */
  const passed: TurnBook[] = [];
  for (const book of books) {
    const work = selection.work(book, direction);
    const hasNews = direction === "undo" && (!book.reported || turn !== undefined) && selection.gaps(book).length > 0;
    // An undo that is meant for a loss must say so, and not take back the turn before it.
    const isLoss =
      hasNews &&
      [...book.gaps.values()].some(({ path, lost }) => (lost || book.unsure.has(path)) && selection.has(path));
    if (isLoss || (await isWorthTrying(work, book, request))) {
      return { turn: book.turn, work, books: direction === "undo" ? [...passed, book] : [] };
    }
    if (hasNews) passed.push(book);
  }
  return passed[0] && { turn: passed[0].turn, work: new Map(), books: passed };
}

/** A conflict that has been reported does not stand in the way again, unless it is asked for or has been cleared. */
async function isWorthTrying(work: Histories, book: TurnBook, request: Request): Promise<boolean> {
  const paths = [...work.keys()].filter((path) => !isCache(path) && !isInCache(path));
  if (paths.length === 0) return false;
  if (request.turn !== undefined || !request.selection.isAll) return true;
  const { left } = book[request.direction];
  return paths.some((path) => !left.has(path)) || (await request.trial(work)).some(touchesFile);
}

/** After a crash, going the same way finishes the plan, and going the other way takes back what it had done. */
export function resumeJob(plan: UndoRecord, { direction, turn, selection }: Omit<Request, "trial">): Job {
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
    books: [],
    resumes: plan,
  };
}
