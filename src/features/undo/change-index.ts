import type { ChangeRecord, Direction, FileChange, RecordedUncovered, UndoRecord } from "../../kernel/change.ts";
import type { Entry } from "../../kernel/event.ts";
import { byPath, isFolder, sameState } from "./state.ts";

/**
 * What happened to each path, oldest first. Changes that follow on from each other are joined, so a path has more
 * than one only where someone else edited it in between.
 */
export type Histories = Map<string, FileChange[]>;

/** The changes that going in one direction would reverse. */
export interface Pending {
  readonly histories: Histories;
  /** Paths that a conflict stopped last time. */
  readonly left: Set<string>;
  /** The place in the log of the latest addition. */
  order: number;
}

export interface TurnChanges extends Record<Direction, Pending> {
  readonly turn: number;
  /** What the turn did, whatever has been undone since. */
  readonly made: Histories;
  /** The whole history of each path to which a change of uncertain origin was made. */
  readonly unsure: Histories;
  readonly gaps: Map<string, RecordedUncovered>;
  /** Whether an undo has told the user of the gaps. */
  reported: boolean;
}

function opposite(direction: Direction): Direction {
  return direction === "undo" ? "redo" : "undo";
}

export function gapKey({ path, reason }: RecordedUncovered): string {
  return `${path}\0${reason}`;
}

export function extend(histories: Histories, change: FileChange): void {
  const history = histories.get(change.path) ?? [];
  const last = history.at(-1);
  const joins = last !== undefined && sameState(last.after, change.before);
  const next = joins ? { ...change, before: last.before } : change;
  if (joins) history.pop();
  if (!sameState(next.before, next.after)) history.push(next);
  if (history.length > 0) histories.set(change.path, history);
  else histories.delete(change.path);
}

/** Each path from its first state to its last, sorted. */
export function netChanges(histories: Histories): FileChange[] {
  return [...histories]
    .map(([path, history]) => ({ path, before: history[0]?.before ?? null, after: history.at(-1)?.after ?? null }))
    .filter(({ before, after }) => !sameState(before, after))
    .sort(byPath);
}

export function touchesFile({ before, after }: FileChange): boolean {
  return [before, after].some((state) => state !== null && !isFolder(state));
}

/** What can be undone and redone. It is worked out from the session's log alone, reading each entry once. */
export class ChangeIndex {
  readonly #records: () => readonly Entry[];
  readonly #turns = new Map<number, TurnChanges>();
  #read = 0;
  #unfinished: UndoRecord | undefined;
  #turnStart = 0;

  constructor(records: () => readonly Entry[]) {
    this.#records = records;
  }

  /** Newest first. */
  turns(): TurnChanges[] {
    this.#catchUp();
    return [...this.#turns.values()].sort((a, b) => b.turn - a.turn);
  }

  of(turn: number): TurnChanges | undefined {
    this.#catchUp();
    return this.#turns.get(turn);
  }

  /** The plan of an undo or redo that a crash cut short, if nothing has happened to files since. */
  unfinished(): UndoRecord | undefined {
    this.#catchUp();
    return this.#unfinished;
  }

  /** When the latest turn began, in milliseconds since the epoch. */
  turnStart(): number {
    this.#catchUp();
    return this.#turnStart;
  }

  addChanges({ target, changes, gaps, unsure = [] }: ChangeRecord): void {
    const inTurn = this.#open(target);
    for (const change of changes) {
      extend(inTurn.made, change);
      extend(inTurn.undo.histories, change);
      if (inTurn.unsure.has(change.path)) extend(inTurn.unsure, change);
      inTurn.undo.left.delete(change.path);
    }
    for (const change of unsure) {
      const { path } = change;
      if (!inTurn.unsure.has(path)) inTurn.unsure.set(path, [...(inTurn.undo.histories.get(path) ?? [])]);
      extend(inTurn.unsure, change);
    }
    for (const gap of gaps) inTurn.gaps.set(gapKey(gap), gap);
    if (changes.length > 0) this.#unfinished = undefined;
  }

  #catchUp(): void {
    const records = this.#records();
    for (; this.#read < records.length; this.#read++) {
      const entry = records[this.#read];
      if (entry?.type === "turn_start") this.#turnStart = Date.parse(entry.at);
      if (entry?.type === "change") this.addChanges(entry);
      if (entry?.type !== "undo") continue;
      this.#unfinished = entry.planned ? entry : undefined;
      if (!entry.planned) this.#addReversal(entry);
    }
  }

  #addReversal({ direction, target, changes, settled = [], left = [], reported = [] }: UndoRecord): void {
    const inTurn = this.#open(target);
    const [from, to] = [inTurn[direction], inTurn[opposite(direction)]];
    for (const path of left) from.left.add(path);
    for (const path of [...settled, ...changes.map((change) => change.path)]) {
      from.histories.delete(path);
      from.left.delete(path);
      inTurn.unsure.delete(path);
    }
    for (const change of changes) extend(to.histories, change);
    if (changes.length > 0) to.order = this.#read;
    for (const turn of reported) this.#open(turn).reported = true;
  }

  #open(turn: number): TurnChanges {
    const pending = (): Pending => ({ histories: new Map(), left: new Set(), order: 0 });
    const inTurn = this.#turns.get(turn) ?? {
      ...{ turn, made: new Map(), unsure: new Map(), gaps: new Map(), reported: false },
      ...{ undo: pending(), redo: pending() },
    };
    this.#turns.set(turn, inTurn);
    return inTurn;
  }
}
