import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { maskRecord } from "../../host/mask.ts";
import type { Paths } from "../../host/paths.ts";
import type { Entry, LogRecord } from "../event.ts";
import { resultOf } from "../message.ts";
import { entryOf, type Header, headerLine } from "./format.ts";
import { LogFile, saving } from "./log-file.ts";
import { LogState } from "./state.ts";
import { findSession, idsIn, isId, type LogFolder, logPath, newId, putBlob, readBlob } from "./store.ts";

const CALL_SHOWN = 200;
const UNKNOWN =
  "Interrupted: ZenCode stopped before this call's result was saved, so its effects are unknown. " +
  "It was not run again. Check what it did before you repeat it.";
const SKIPPED = "Not run: ZenCode was interrupted before this call could have any effect.";

interface SessionListener {
  onEntry(entry: Entry): void;
  onNotice(text: string): void;
  /** Keys, which must not reach the log. */
  secrets?(): readonly string[];
}

/** A log that can be added to. Whatever is appended, and whichever write fails, its history stays valid. */
export class Session extends LogState {
  readonly id: string;
  /** A private folder for what belongs to this session alone. Whoever needs it creates it. */
  readonly dir: string;
  readonly #paths: Paths;
  readonly #listener: SessionListener;
  readonly #file: LogFile;
  readonly #waiting: LogRecord[] = [];

  /** Nothing is read or written yet. A subagent's log goes in `subagents`, and is never listed or resumed. */
  constructor(paths: Paths, folderName: LogFolder, listener: SessionListener, id = newId()) {
    super(logPath(paths.projectDir, folderName, id));
    this.id = id;
    this.dir = join(paths.projectDir, folderName, id);
    this.#paths = paths;
    this.#listener = listener;
    this.#file = new LogFile(this.path, headerLine(id, paths.workspace));
  }

  /** Like `dir`, but shared with the session's forks, for files that the history names. */
  get sharedDir(): string {
    return isId(this.header?.root) ? join(dirname(this.dir), this.header.root) : this.dir;
  }

  /** Blobs belong to the workspace, so a fork or a subagent can read them too. */
  putBlob = (bytes: Uint8Array): string => putBlob(this.#paths, bytes);
  readBlob = (hash: string): Uint8Array => readBlob(this.#paths, hash);
  /** Makes what has been appended survive a power cut. */
  sync = (): void => this.#file.sync();
  close = (): void => this.#file.close();

  /** Takes over the log on disk, and mends what a crash left. */
  resume(): void {
    this.#file.lock();
    const { last, torn, damage } = this.load();
    if (damage) throw new Error(`${damage} The file was left as it is. To go on from before that line, add --fork.`);
    this.#file.adopt(last, torn ?? false);
    if (torn) this.#listener.onNotice("The last entry of this session was only half written, and has been dropped.");
    this.closeOpenCalls();
  }

  /** Adds the record whole, or throws. A user message waits until the calls that are running have their results. */
  append(record: LogRecord): void {
    if (record.type === "turn_start" || record.type === "turn_end" || record.type === "rewind") this.closeOpenCalls();
    if (this.admits(record)) this.#write(record);
    else if (record.type === "message" && record.message.role === "user") this.#waiting.push(record);
    else throw new Error("A reply or a result came out of order, and would have made the history invalid.");
    this.#writeWaiting();
  }

  /** Gives a result to each call whose own will never come. Opening a session and each end of a turn do this too. */
  closeOpenCalls(): void {
    for (const { call, started } of this.openCalls) {
      const message = started ? resultOf(call, "unknown", UNKNOWN) : resultOf(call, "skipped", SKIPPED);
      this.#write({ type: "message", message });
      const input = call.input.length > CALL_SHOWN ? `${call.input.slice(0, CALL_SHOWN)}…` : call.input;
      const how = started ? ", and its outcome is unknown. It was not run again" : " before it could change anything";
      this.#listener.onNotice(`This call was interrupted${how}: ${call.name} ${input}`.toWellFormed());
    }
    this.#writeWaiting();
  }

  #writeWaiting(): void {
    while (this.#waiting[0] && this.openCalls.length === 0) {
      this.#write(this.#waiting[0]);
      this.#waiting.shift();
    }
  }

  #write(record: LogRecord): void {
    const turn = this.turn() + (record.type === "turn_start" ? 1 : 0);
    const entry = entryOf(maskRecord(record, this.#listener.secrets?.() ?? []), turn);
    const line = JSON.stringify(entry);
    this.#file.append(line);
    // What is kept comes from the line: it is what a resume will read, and it pins no larger string in memory.
    this.apply(JSON.parse(line));
    this.#listener.onEntry(entry);
  }
}

/** `resume` is a session's id, the start of one, or `latest`. With `fork`, the session goes on in a copy. */
type SessionChoice = { resume?: string; fork?: boolean };

export async function openSession(paths: Paths, choice: SessionChoice, listener: SessionListener): Promise<Session> {
  if (choice.resume === undefined && !choice.fork) return new Session(paths, "sessions", listener);
  const found = findSession(paths, choice.resume ?? "latest");
  const session = new Session(paths, "sessions", listener, choice.fork ? fork(paths, found, listener) : found);
  try {
    session.resume();
    return session;
  } catch (error) {
    session.close();
    throw error;
  }
}

/** Copies a log's entries as they are, those of unknown types too. The original is only read, so it may be in use. */
function fork({ projectDir, workspace }: Paths, forkOf: string, listener: SessionListener): string {
  const original = new LogState(logPath(projectDir, "sessions", forkOf));
  const { last, damage } = original.load();
  if (damage && !last) throw new Error(damage);
  if (damage) listener.onNotice(`${damage} This copy holds only what came before it.`);
  const id = newId();
  const header = Buffer.from(headerLine(id, workspace, { forkOf, root: original.header?.root ?? forkOf }));
  const good = readFileSync(original.path).subarray(0, last?.end ?? 0);
  const entries = good.subarray(good.indexOf("\n") + 1 || good.length);
  const path = logPath(projectDir, "sessions", id);
  // It appears only once it has them all, so a crash leaves no short copy.
  saving(path, () => writeAtomic(path, Buffer.concat([header, entries]), PRIVATE_FILE));
  return id;
}

/** A session as it is on disk now, for reading only: it takes no lock and mends nothing. A subagent's id works too. */
export function readSession(paths: Paths, wanted = "latest", options?: { withMessages: boolean }): Session {
  const isChild = idsIn(paths.projectDir, "subagents").includes(wanted);
  const id = isChild ? wanted : findSession(paths, wanted);
  const session = new Session(paths, isChild ? "subagents" : "sessions", { onEntry() {}, onNotice() {} }, id);
  const { damage } = session.load(options);
  if (damage) throw new Error(damage);
  session.close();
  return session;
}

/** `damage` says why the entries end early, if they do. */
export type WholeLog = { header: Header | undefined; entries: readonly Entry[]; damage: string | undefined };

/** All of a log that can be read. It takes no lock and mends nothing. */
export function readLog(paths: Paths, folderName: LogFolder, id: string): WholeLog {
  const log = new LogState(logPath(paths.projectDir, folderName, id));
  const { damage } = log.load();
  return { header: log.header, entries: [...log.entries()], damage };
}
