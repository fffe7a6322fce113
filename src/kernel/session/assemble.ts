import { join } from "node:path";
import type { Paths } from "../../host/paths.ts";
import type { LogRecord } from "../event.ts";
import type { Call } from "../message.ts";
import { putBlob, readBlob } from "./blobs.ts";
import { entryOf, FORMAT } from "./format.ts";
import { isId, logPath, type Shelf } from "./ids.ts";
import { Ledger } from "./ledger.ts";
import { LogFile } from "./log-file.ts";
import type { Session, SessionListener } from "./session.ts";

const CALL_SHOWN = 200;

export type Parts = { paths: Paths; shelf: Shelf; id: string; path: string; file: LogFile; ledger: Ledger };

/** Nothing is read or written yet. */
export function partsOf(paths: Paths, shelf: Shelf, id: string, fork?: { forkOf: string; root: string }): Parts {
  const { projectDir, workspace } = paths;
  const path = logPath(projectDir, shelf, id);
  const at = new Date().toISOString();
  const file = new LogFile(path, { type: "session", format: FORMAT, id, workspace, forkOf: null, ...fork, at });
  return { paths, shelf, id, path, file, ledger: new Ledger(path) };
}

/** The session over a log. Whatever is appended, and whichever write fails, its history stays valid. */
export function assemble({ paths, shelf, id, file, ledger }: Parts, listener: SessionListener, root?: string): Session {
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
    dir: join(paths.projectDir, shelf, id),
    sharedDir: join(paths.projectDir, shelf, isId(root) ? root : id),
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
    putBlob: (bytes) => putBlob(paths, bytes),
    readBlob: (hash) => readBlob(paths, hash),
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
