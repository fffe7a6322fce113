import type {
  ChangeRecord,
  Direction,
  FileChange,
  GitChanges,
  GitHeads,
  RecordedUncovered,
  Uncovered,
  UndoRecord,
} from "../../kernel/change.ts";
import type { Entry } from "../../kernel/event.ts";
import { byPath, gapIn, idOf, isFolder, sameState } from "./state.ts";

/**
 * What happened to each path, oldest first. Changes that follow on from each other are joined, so a path has more
 * than one only where someone else edited it in between.
 */
export type Histories = Map<string, FileChange[]>;

export interface PendingGit {
  readonly histories: Histories;
  readonly heads: GitHeads;
  readonly unsure?: boolean;
  /** The last try changed nothing. */
  left?: boolean;
}

/** The changes that going in one direction would reverse. */
export interface Pending {
  readonly histories: Histories;
  /** By repository. */
  readonly git: Map<string, PendingGit>;
  /** Paths that a conflict stopped last time, or that were already as they should be. */
  readonly left: Set<string>;
  /** The place in the log of the latest addition. */
  order: number;
  /** When the last of these changes was made, and where HEAD was then. */
  time: number;
  head?: string;
}

export interface TurnChanges extends Record<Direction, Pending> {
  readonly turn: number;
  /** What the turn did, whatever has been undone since. */
  readonly made: Histories;
  /** The same, without what git checked out. */
  readonly edits: Histories;
  /** The paths that git wrote for another branch or a new worktree. */
  readonly checkedOut: Set<string>;
  /** The changes that may be somebody else's. */
  readonly doubts: Histories;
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
  // What has no copy gets an id only when it is first moved or removed.
  const isSameThing = last?.before?.kind !== "unsaved" && last?.after?.kind === "unsaved" && !last.after.id;
  const joins = last && (sameState(last.after, change.before) || (isSameThing && idOf(change.before)));
  const next = joins ? { ...change, before: last.before } : change;
  if (joins) history.pop();
  if (!sameState(next.before, next.after)) history.push(next);
  if (history.length > 0) histories.set(change.path, history);
  else histories.delete(change.path);
}

function addGit({ git }: Pending, { repository, changes, heads, unsure }: GitChanges): void {
  const earlier = git.get(repository);
  const histories: Histories = earlier?.histories ?? new Map();
  for (const change of changes) extend(histories, change);
  if (histories.size > 0) git.set(repository, { histories, heads, unsure: unsure || earlier?.unsure });
  else git.delete(repository);
}

/** Each path from its first state to its last, sorted. */
export function netChanges(histories: Histories): FileChange[] {
  return [...histories]
    .map(([path, history]) => ({ path, before: history[0]?.before ?? null, after: history.at(-1)?.after ?? null }))
    .filter(({ before, after }) => !sameState(before, after))
    .sort(byPath);
}

/** By the turn's net change, so that a large file which it made and removed again is no loss. */
export function lossesIn({ gaps, made }: TurnChanges): Uncovered[] {
  const destroyed = [...made].flatMap(([path, [first]]) => {
    const reason = first?.before?.kind === "unsaved" && gapIn(first);
    return reason ? [{ path, reason }] : [];
  });
  return [...[...gaps.values()].filter(({ lost }) => lost), ...destroyed];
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

  addChanges(record: ChangeRecord, time = Date.now()): void {
    const { changes, gaps, unsure = [], git = [] } = record;
    const checkedOut = new Set(record.checkedOut);
    const inTurn = this.#open(record.target);
    for (const change of changes) {
      extend(inTurn.made, change);
      if (checkedOut.has(change.path)) inTurn.checkedOut.add(change.path);
      else extend(inTurn.edits, change);
      extend(inTurn.undo.histories, change);
      if (inTurn.unsure.has(change.path)) extend(inTurn.unsure, change);
      inTurn.undo.left.delete(change.path);
    }
    for (const change of unsure) {
      const { path } = change;
      if (!inTurn.unsure.has(path)) inTurn.unsure.set(path, [...(inTurn.undo.histories.get(path) ?? [])]);
      extend(inTurn.unsure, change);
      extend(inTurn.doubts, change);
    }
    for (const gap of gaps) inTurn.gaps.set(gapKey(gap), gap);
    for (const one of git) addGit(inTurn.undo, one);
    Object.assign(inTurn.undo, { time, head: record.head });
    if (changes.length > 0) this.#unfinished = undefined;
  }

  #catchUp(): void {
    const records = this.#records();
    for (; this.#read < records.length; this.#read++) {
      const entry = records[this.#read];
      if (entry?.type === "turn_start") this.#turnStart = Date.parse(entry.at);
      if (entry?.type === "change") this.addChanges(entry, Date.parse(entry.at));
      const ended = entry?.type === "turn_end" ? this.#turns.get(entry.turn) : undefined;
      if (entry && ended) ended.undo.time = Date.parse(entry.at);
      if (entry?.type !== "undo") continue;
      this.#unfinished = entry.planned ? entry : undefined;
      if (!entry.planned) this.#addReversal(entry, Date.parse(entry.at));
    }
  }

  #addReversal(record: UndoRecord, time: number): void {
    const { direction, target, changes, settled = [], left = [], reported = [], git = [] } = record;
    const inTurn = this.#open(target);
    const [from, to] = [inTurn[direction], inTurn[opposite(direction)]];
    for (const change of record.partial ? changes : []) extend(from.histories, change);
    for (const path of record.partial ? [] : left) from.left.add(path);
    for (const path of record.partial ? [] : [...settled, ...changes.map((change) => change.path)]) {
      from.histories.delete(path);
      from.left.delete(path);
      const doubts = record.spared ? inTurn.doubts.get(path) : undefined;
      if (doubts) inTurn.unsure.set(path, [...doubts]);
      else for (const histories of [inTurn.unsure, inTurn.doubts]) histories.delete(path);
    }
    for (const change of changes) extend(to.histories, change);
    for (const one of git) {
      const pending = from.git.get(one.repository);
      if (pending) pending.left = true;
      if (one.changes.length === 0) continue;
      from.git.delete(one.repository);
      addGit(to, one);
      from.head = record.head;
    }
    if (changes.length > 0 || git.some((one) => one.changes.length > 0)) {
      Object.assign(to, { order: this.#read, time, head: record.head });
    }
    if (direction === "undo") this.#passOver(target, changes);
    for (const turn of reported) this.#open(turn).reported = true;
  }

  /** Once an earlier turn goes back, a later one that was found undone already must not be tried again. */
  #passOver(turn: number, steps: readonly FileChange[]): void {
    for (const { undo } of [...this.#turns.values()].filter((later) => later.turn > turn)) {
      for (const { path, before } of steps) {
        const first = undo.histories.get(path)?.[0];
        if (first && undo.left.has(path) && sameState(first.before, before)) undo.histories.delete(path);
      }
    }
  }

  #open(turn: number): TurnChanges {
    const pending = (): Pending => ({ histories: new Map(), git: new Map(), left: new Set(), order: 0, time: 0 });
    const inTurn = this.#turns.get(turn) ?? {
      turn,
      made: new Map(),
      unsure: new Map(),
      gaps: new Map(),
      reported: false,
      edits: new Map(),
      checkedOut: new Set<string>(),
      doubts: new Map(),
      undo: pending(),
      redo: pending(),
    };
    this.#turns.set(turn, inTurn);
    return inTurn;
  }
}
