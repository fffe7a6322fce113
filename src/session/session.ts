import { join } from "node:path";
import type { ContextRecord, Entry, LogRecord } from "../core/event.ts";
import type { Call, Message } from "../core/message.ts";
import type { Place } from "../host/place.ts";
import { putBlob, readBlob } from "./blobs.ts";
import { findSession } from "./find.ts";
import { copyLog } from "./fork.ts";
import { entryOf, FORMAT } from "./format.ts";
import { idsIn, logPath, newId, type Shelf } from "./ids.ts";
import { Ledger, load, type Spent } from "./ledger.ts";
import { LogFile } from "./log-file.ts";

export interface SessionChoice {
  /** A session's id or the start of one, or `latest`. Without it, a new session begins. */
  resume?: string;
  /** Goes on in a copy of the resumed session. */
  fork?: boolean;
}

export interface Session {
  readonly id: string;
  /** A private folder for what belongs to this session alone. Whoever needs it creates it. A fork's starts empty. */
  readonly dir: string;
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

const CALL_SHOWN = 200;

export async function openSession(place: Place, choice: SessionChoice, listener: SessionListener): Promise<Session> {
  const wanted = choice.resume ?? (choice.fork ? "latest" : undefined);
  if (wanted === undefined) return assemble(partsOf(place, "sessions", newId()), listener);

  const found = findSession(place, wanted);
  const parts = choice.fork ? partsOf(place, "sessions", newId(), found) : partsOf(place, "sessions", found);
  const { path, file, ledger } = parts;
  try {
    file.lock();
    const cutAt = choice.fork && copyLog(logPath(place.projectDir, "sessions", found), path, file);
    if (cutAt) listener.onNotice(`${cutAt} This copy holds only what came before it.`);
    const { good, torn, damage } = load(path, ledger);
    if (damage) throw new Error(`${damage} The file was left as it is. To go on from before that line, add --fork.`);
    if (!choice.fork) file.adopt(good, torn);
    if (torn) listener.onNotice("The last entry of this session was only half written, and has been dropped.");
    const session = assemble(parts, listener);
    session.closeOpenCalls();
    return session;
  } catch (error) {
    file.close();
    throw error;
  }
}

/** A subagent's session. It has a log of its own, which is never listed or resumed. */
export function openChildSession(place: Place, listener: SessionListener): Session {
  return assemble(partsOf(place, "subagents", newId()), listener);
}

/** A session as it is on disk now, for reading only: it takes no lock and mends nothing. A subagent's id works too. */
export function readSession(place: Place, wanted = "latest"): Session {
  const isChild = idsIn(place.projectDir, "subagents").includes(wanted);
  const parts = isChild ? partsOf(place, "subagents", wanted) : partsOf(place, "sessions", findSession(place, wanted));
  const { damage } = load(parts.path, parts.ledger);
  if (damage) throw new Error(damage);
  parts.file.close();
  return assemble(parts, { onEntry() {}, onNotice() {} });
}

type Parts = { place: Place; id: string; dir: string; path: string; file: LogFile; ledger: Ledger };

function partsOf(place: Place, shelf: Shelf, id: string, forkOf: string | null = null): Parts {
  const { projectDir, workspace } = place;
  const path = logPath(projectDir, shelf, id);
  const at = new Date().toISOString();
  const file = new LogFile(path, { type: "session", format: FORMAT, id, workspace, forkOf, at });
  return { place, id, dir: join(projectDir, shelf, id), path, file, ledger: new Ledger(path) };
}

function assemble({ place, id, dir, file, ledger }: Parts, listener: SessionListener): Session {
  const { openCalls } = ledger;
  const waiting: LogRecord[] = [];
  const readers = new Map<unknown, unknown>();

  function write(record: LogRecord): void {
    const entry = entryOf(record, ledger.turn + (record.type === "turn_start" ? 1 : 0));
    const line = JSON.stringify(entry);
    file.append(line);
    // What is kept comes from the line: it is what a resume will read, and it pins no larger string in memory.
    ledger.apply(JSON.parse(line));
    listener.onEntry(entry);
  }

  function writeWaiting(): void {
    while (waiting[0] && openCalls.isEmpty) {
      write(waiting[0]);
      waiting.shift();
    }
  }

  function closeOpenCalls(): void {
    for (const { call, result } of openCalls.standIns()) {
      write({ type: "message", message: result });
      listener.onNotice(interruption(call, result.status === "unknown"));
    }
    writeWaiting();
  }

  function append(record: LogRecord): void {
    if (record.type === "turn_start" || record.type === "turn_end" || record.type === "rewind") closeOpenCalls();
    if (record.type !== "message" || openCalls.admits(record.message)) write(record);
    else if (record.message.role === "user") waiting.push(record);
    else throw new Error("A reply or a result came out of order, and would have made the history invalid.");
    writeWaiting();
  }

  const session: Session = {
    id,
    dir,
    append,
    closeOpenCalls,
    turn: () => ledger.turn,
    sync: () => file.sync(),
    messages: () => ledger.history.messages(),
    context: () => ledger.context,
    records: () => ledger.records,
    entries: () => ({ [Symbol.iterator]: () => ledger.entries() }),
    spent: () => ledger.spent,
    reader<T>(create: (session: Session) => T): T {
      if (!readers.has(create)) readers.set(create, create(session));
      return readers.get(create) as T;
    },
    putBlob: (bytes) => putBlob(place, bytes),
    readBlob: (hash) => readBlob(place, hash),
    close: () => file.close(),
  };
  return session;
}

function interruption({ name, input }: Call, started: boolean): string {
  const call = `${name} ${input.length > CALL_SHOWN ? `${input.slice(0, CALL_SHOWN)}…` : input}`.toWellFormed();
  return started
    ? `This call was interrupted, and its outcome is unknown. It was not run again: ${call}`
    : `This call was interrupted before it could change anything: ${call}`;
}
