import type { Paths } from "../../host/paths.ts";
import type { ContextRecord, Entry, LogRecord } from "../event.ts";
import type { Message } from "../message.ts";
import { assemble, partsOf } from "./assemble.ts";
import { findSession } from "./find.ts";
import { copyLog } from "./fork.ts";
import { idsIn, logPath, newId } from "./ids.ts";
import { load, type Spent } from "./ledger.ts";
import { headerOf } from "./list.ts";

export interface SessionChoice {
  /** A session's id or the start of one, or `latest`. Without it, a new session begins. */
  resume?: string;
  /** Goes on in a copy of the resumed session. */
  fork?: boolean;
}

export interface Session {
  readonly id: string;
  /** A private folder for what belongs to this session alone. Whoever needs it creates it. */
  readonly dir: string;
  /** Like `dir`, but shared with the session's forks, for files that the history names. */
  readonly sharedDir: string;
  /** The number of the current or last turn, which a `turn_start` raises. */
  turn(): number;
  /** Adds the record whole, or throws. A user message waits until the calls that are running have their results. */
  append(record: LogRecord): void;
  /** Makes what has been appended survive a power cut. */
  sync(): void;
  /** Gives a result to each call whose own will never come. Opening a session and each end of a turn do this too. */
  closeOpenCalls(): void;
  /** The history, as the next request will carry it. The same array grows until a compaction or a rewind. */
  messages(): readonly Message[];
  context(): ContextRecord | undefined;
  /** Every entry but the messages, in the order written, without the text of answers and compactions. */
  records(): readonly Entry[];
  /** Every entry, in the order written, read from disk. */
  entries(): Iterable<Entry>;
  spent(): Spent;
  /** What `create` made of this session the first time, for a reader that keeps a running count. */
  reader<T>(create: (session: Session) => T): T;
  /** Blobs belong to the workspace, so a fork or a subagent can read them too. */
  putBlob(bytes: Uint8Array): string;
  readBlob(hash: string): Uint8Array;
  close(): void;
}

export interface SessionListener {
  onEntry(entry: Entry): void;
  onNotice(text: string): void;
}

export async function openSession(paths: Paths, choice: SessionChoice, listener: SessionListener): Promise<Session> {
  const wanted = choice.resume ?? (choice.fork ? "latest" : undefined);
  if (wanted === undefined) return assemble(partsOf(paths, "sessions", newId()), listener);

  const found = findSession(paths, wanted);
  const original = logPath(paths.projectDir, "sessions", found);
  const parts = choice.fork
    ? partsOf(paths, "sessions", newId(), { forkOf: found, root: headerOf(original)?.root ?? found })
    : partsOf(paths, "sessions", found);
  const { path, file, ledger } = parts;
  try {
    file.lock();
    const cutAt = choice.fork && copyLog(original, file);
    if (cutAt) listener.onNotice(`${cutAt} This copy holds only what came before it.`);
    const { header, good, torn, damage } = load(path, ledger);
    if (damage) throw new Error(`${damage} The file was left as it is. To go on from before that line, add --fork.`);
    if (!choice.fork) file.adopt(good, torn);
    if (torn) listener.onNotice("The last entry of this session was only half written, and has been dropped.");
    const session = assemble(parts, listener, header?.root);
    session.closeOpenCalls();
    return session;
  } catch (error) {
    file.close();
    throw error;
  }
}

/** A subagent's session. It has a log of its own, which is never listed or resumed. */
export function openChildSession(paths: Paths, listener: SessionListener): Session {
  return assemble(partsOf(paths, "subagents", newId()), listener);
}

/** A session as it is on disk now, for reading only: it takes no lock and mends nothing. A subagent's id works too. */
export function readSession(paths: Paths, wanted = "latest"): Session {
  const isChild = idsIn(paths.projectDir, "subagents").includes(wanted);
  const parts = isChild ? partsOf(paths, "subagents", wanted) : partsOf(paths, "sessions", findSession(paths, wanted));
  const { header, damage } = load(parts.path, parts.ledger);
  if (damage) throw new Error(damage);
  parts.file.close();
  return assemble(parts, { onEntry() {}, onNotice() {} }, header?.root);
}
