import type { JobInfo } from "../../../host/shell.ts";
import type { FileChange, FileState, RecordedUncovered } from "../../../kernel/change.ts";
import { sameState } from "../state.ts";
import type { Outcome } from "./outcome.ts";

const COMMAND_SHOWN = 80;
const UNSURE = "changed while a background job ran, so it may be your own work; name it to undo it";

/** Between calls, a background job's changes cannot be told from the user's. */
export class JobWatch {
  readonly #jobs: () => readonly JobInfo[];
  /** The jobs of the present turn that may have written since the last scan. */
  #watched: JobInfo[] = [];
  /** What file tools have written since then, which the scan has yet to see. */
  readonly #written = new Map<string, FileState>();
  #seen: number;
  #turn = 0;

  constructor(jobs: () => readonly JobInfo[]) {
    this.#jobs = jobs;
    this.#seen = jobs().length; // those of an earlier session are the user's by now
  }

  gaps(): RecordedUncovered[] {
    const reason = "a background job ran, and what it changes between calls cannot be told from your own work";
    return this.#jobs()
      .filter(({ running }) => running)
      .map(({ command }) => ({ path: ".", reason: `${reason}: ${command.slice(0, COMMAND_SHOWN).toWellFormed()}` }));
  }

  /** A job that outlives its turn is the user's, like a server that they had started themselves. */
  isWatching(turn: number): boolean {
    return turn === this.#turn && this.#watched.length > 0;
  }

  /** For just before a scan that compares, so that a job which ends during it is looked for once more. True if a new one runs. */
  beforeScan(turn: number): boolean {
    const started = this.#jobs().slice(this.#seen);
    this.#watched = [...(turn === this.#turn ? this.#watched : []), ...started].filter(({ running }) => running);
    this.#seen += started.length;
    if (turn !== this.#turn) this.#written.clear();
    this.#turn = turn;
    return started.some(({ running }) => running);
  }

  noteWrites(changes: readonly FileChange[]): void {
    if (this.#watched.length > 0) for (const { path, after } of changes) this.#written.set(path, after);
  }

  /** Those of a scan's changes that no call accounts for, each with the gap that names it. */
  doubtsIn({ changes, gaps }: Outcome): { unsure: FileChange[]; gaps: RecordedUncovered[] } {
    const unsure = changes
      .map((change) =>
        this.#written.has(change.path) ? { ...change, before: this.#written.get(change.path) ?? null } : change,
      )
      .filter(({ before, after }) => !sameState(before, after));
    this.#written.clear();
    // Listed with no warning of a loss, since the user may have done it.
    const listed = gaps.map(({ path, reason }) => ({ path, reason }));
    return { unsure, gaps: [...listed, ...unsure.map(({ path }) => ({ path, reason: UNSURE }))] };
  }
}
