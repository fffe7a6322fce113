import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { orNothing, PRIVATE_FILE } from "../../../host/files.ts";
import { isRunning } from "../../../host/lock.ts";
import { statAt } from "../disk.ts";
import type { Store } from "../store/store.ts";

/** Each command that changes something reads all of it. */
const MAX_BYTES = 4096;

/** A span of time in which a session wrote these paths or, if it `ranCommand`, perhaps any. */
export type Span = { start: number; end: number; paths: readonly string[]; ranCommand: boolean };

type Line = Omit<Span, "end"> & { end?: number; session: string; pid: number; id: number };

/** What the sessions of one workspace tell each other, so that none takes another's work for its own. */
export class Activity {
  readonly #store: Store;
  readonly #file: string;
  readonly #session = randomUUID();
  #count = 0;

  constructor(store: Store) {
    this.#store = store;
    this.#file = join(store.folder, "activity.jsonl");
  }

  /** Opens a span, and gives the function that ends it. The store must be held. */
  announce(written: readonly { path: string }[], ranCommand: boolean): () => void {
    // When nobody else is in a call, nobody needs the past.
    const release = (statAt(this.#file)?.size ?? 0) > MAX_BYTES ? this.#store.holdAlone() : undefined;
    if (release) rmSync(this.#file, { force: true });
    release?.();
    const line: Line = {
      session: this.#session,
      pid: process.pid,
      id: this.#count++,
      start: Date.now(),
      paths: written.map(({ path }) => path),
      ranCommand,
    };
    const write = (end?: number): void =>
      appendFileSync(this.#file, `${JSON.stringify({ ...line, end })}\n`, { mode: PRIVATE_FILE });
    write();
    return () => orNothing(() => write(Date.now()));
  }

  /** The other sessions' spans that were open at that time or later. */
  othersSince(time: number): Span[] {
    const lines = new Map<string, Line>();
    for (const text of orNothing(() => readFileSync(this.#file, "utf8").split("\n")) ?? []) {
      const line = text && !text.includes(this.#session) && orNothing(() => JSON.parse(text) as Line);
      if (line) lines.set(`${line.session} ${line.id}`, line);
    }
    return [...lines.values()]
      .map((line) => ({ ...line, end: line.end ?? (isRunning(line.pid) ? Infinity : line.start) }))
      .filter(({ end }) => end > time);
  }
}
