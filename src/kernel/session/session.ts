import { join } from "node:path";
import { maskRecord } from "../../host/mask.ts";
import type { Paths } from "../../host/paths.ts";
import type { ContextRecord, Entry, LogRecord } from "../event.ts";
import type { Call, Message } from "../message.ts";
import { entryOf, FORMAT, type Header } from "./format.ts";
import { LogFile, linesOf } from "./log-file.ts";
import { LogState, load, type Spent } from "./state.ts";
import { findSession, headerOf, idsIn, isId, type LogFolder, logPath, newId, putBlob, readBlob } from "./store.ts";

interface SessionChoice {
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
  /** The text of the last reply, with its start if that was cut off and went on in another reply. */
  answer(): string;
  /** Blobs belong to the workspace, so a fork or a subagent can read them too. */
  putBlob(bytes: Uint8Array): string;
  readBlob(hash: string): Uint8Array;
  close(): void;
}

interface SessionListener {
  onEntry(entry: Entry): void;
  onNotice(text: string): void;
  /** Keys, which must not reach the log. */
  secrets?(): readonly string[];
}

export async function openSession(paths: Paths, choice: SessionChoice, listener: SessionListener): Promise<Session> {
  const wanted = choice.resume ?? (choice.fork ? "latest" : undefined);
  if (wanted === undefined) return assemble(newLog(paths, "sessions", newId()), listener);

  const found = findSession(paths, wanted);
  const original = logPath(paths.projectDir, "sessions", found);
  const parts = choice.fork
    ? newLog(paths, "sessions", newId(), { forkOf: found, root: headerOf(original)?.root ?? found })
    : newLog(paths, "sessions", found);
  const { path, file, state } = parts;
  try {
    file.lock();
    const cutAt = choice.fork && copyLog(original, file);
    if (cutAt) listener.onNotice(`${cutAt} This copy holds only what came before it.`);
    const { header, good, torn, damage } = load(path, state);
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
  return assemble(newLog(paths, "subagents", newId()), listener);
}

/** A session as it is on disk now, for reading only: it takes no lock and mends nothing. A subagent's id works too. */
export function readSession(paths: Paths, wanted = "latest"): Session {
  const isChild = idsIn(paths.projectDir, "subagents").includes(wanted);
  const parts = isChild ? newLog(paths, "subagents", wanted) : newLog(paths, "sessions", findSession(paths, wanted));
  const { header, damage } = load(parts.path, parts.state);
  if (damage) throw new Error(damage);
  parts.file.close();
  return assemble(parts, { onEntry() {}, onNotice() {} }, header?.root);
}

const CALL_SHOWN = 200;

type OpenLog = { paths: Paths; folderName: LogFolder; id: string; path: string; file: LogFile; state: LogState };

/** Nothing is read or written yet. */
function newLog(paths: Paths, folderName: LogFolder, id: string, fork?: { forkOf: string; root: string }): OpenLog {
  const { projectDir, workspace } = paths;
  const path = logPath(projectDir, folderName, id);
  const at = new Date().toISOString();
  const file = new LogFile(path, { type: "session", format: FORMAT, id, workspace, forkOf: null, ...fork, at });
  return { paths, folderName, id, path, file, state: new LogState(path) };
}

/** The session over a log. Whatever is appended, and whichever write fails, its history stays valid. */
function assemble({ paths, folderName, id, file, state }: OpenLog, listener: SessionListener, root?: string): Session {
  const { openCalls } = state;
  const waiting: LogRecord[] = [];

  function write(record: LogRecord): void {
    const turn = state.turn + (record.type === "turn_start" ? 1 : 0);
    const entry = entryOf(maskRecord(record, listener.secrets?.() ?? []), turn);
    const line = JSON.stringify(entry);
    file.append(line);
    // What is kept comes from the line: it is what a resume will read, and it pins no larger string in memory.
    state.apply(JSON.parse(line));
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

  return {
    id,
    dir: join(paths.projectDir, folderName, id),
    sharedDir: join(paths.projectDir, folderName, isId(root) ? root : id),
    append,
    closeOpenCalls,
    turn: () => state.turn,
    sync: () => file.sync(),
    messages: () => state.history.messages(),
    context: () => state.context,
    records: () => state.records,
    entries: () => ({ [Symbol.iterator]: () => state.entries() }),
    spent: () => state.spent,
    answer: () => state.answer,
    putBlob: (bytes) => putBlob(paths, bytes),
    readBlob: (hash) => readBlob(paths, hash),
    close: () => file.close(),
  };
}

function interruption({ name, input }: Call, started: boolean): string {
  const call = `${name} ${input.length > CALL_SHOWN ? `${input.slice(0, CALL_SHOWN)}…` : input}`.toWellFormed();
  return started
    ? `This call was interrupted, and its outcome is unknown. It was not run again: ${call}`
    : `This call was interrupted before it could change anything: ${call}`;
}

/** How many characters go in one write. */
const BATCH = 1024 * 1024;

/**
 * Copies a log's entries as they are, those of unknown types too. The original is only read, so it may be in use.
 * Returns the damage that ended the copy early, if any did.
 */
function copyLog(from: string, file: LogFile): string | undefined {
  const { good, damage } = load(from, new LogState(from));
  if (damage && good.bytes === 0) throw new Error(damage);
  file.fill(batchesOf(from, good.bytes));
  return damage;
}

/** The lines after the header, up to that many bytes. */
function* batchesOf(path: string, bytes: number): Generator<string> {
  let batch = "";
  for (const { text, number, end } of linesOf(path)) {
    if (number > 1 && bytes > 0) batch += batch ? `\n${text}` : text;
    if (end >= bytes) break;
    if (batch.length > BATCH) {
      yield batch;
      batch = "";
    }
  }
  yield batch;
}

/** `damage` says why the entries end early, if they do. */
export type WholeLog = { header: Header | undefined; entries: readonly Entry[]; damage: string | undefined };

/** All of a log that can be read. It takes no lock and mends nothing. */
export function readLog(paths: Paths, folderName: LogFolder, id: string): WholeLog {
  const path = logPath(paths.projectDir, folderName, id);
  const state = new LogState(path);
  const { header, damage } = load(path, state);
  return { header, entries: [...state.entries()], damage };
}
