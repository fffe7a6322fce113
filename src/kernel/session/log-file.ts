import { closeSync, fdatasyncSync, fsyncSync, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, succeeds } from "../../host/files.ts";
import { tryLock } from "../../host/lock.ts";
import { messageOf } from "../../util/errors.ts";

/** The writing end of a log. A line is added whole or not at all, and the file appears with its first entry. */
export class LogFile {
  readonly #path: string;
  /** What must be written before the next line: the header, or a newline that the file lacks. */
  #lead: string;
  #release: (() => void) | undefined;
  #descriptor: number | undefined;
  #goodBytes = 0;
  #torn = false;
  #unsynced = false;
  #folderSynced = false;
  #closed = false;

  constructor(path: string, headerLine: string) {
    this.#path = path;
    this.#lead = headerLine;
  }

  /** Makes this the only writer. */
  lock(): void {
    if (this.#release) return;
    makePrivateFolder(dirname(this.#path));
    const lock = tryLock(this.#path.replace(/\.jsonl$/, ".lock"));
    if (typeof lock === "number") {
      throw new Error(
        `Session ${basename(this.#path, ".jsonl")} is in use by another ZenCode (process ${lock}). Close that one, or add --fork to go on in a copy.`,
      );
    }
    this.#release = lock;
  }

  /** Goes on after the last good line of a file that exists, and cuts off what follows it. */
  adopt(last: Line | undefined, torn: boolean): void {
    this.#descriptor = openSync(this.#path, "a");
    this.#goodBytes = last?.end ?? 0;
    if (last) this.#lead = last.whole ? "" : "\n";
    if (torn) ftruncateSync(this.#descriptor, this.#goodBytes);
  }

  append(line: string): void {
    if (this.#closed) throw new Error("This session is closed.");
    const bytes = Buffer.from(`${this.#lead}${line}\n`);
    saving(this.#path, () => {
      this.lock();
      this.#descriptor ??= openSync(this.#path, "ax", PRIVATE_FILE);
      if (this.#torn) ftruncateSync(this.#descriptor, this.#goodBytes);
      this.#torn = true; // until the write is known to be whole
      writeFileSync(this.#descriptor, bytes);
      this.#torn = false;
    });
    this.#goodBytes += bytes.length;
    this.#lead = "";
    this.#unsynced = true;
  }

  sync(): void {
    const descriptor = this.#descriptor;
    if (!this.#unsynced || descriptor === undefined) return;
    saving(this.#path, () => fdatasyncSync(descriptor));
    this.#unsynced = false;
    if (!this.#folderSynced) syncFolder(dirname(this.#path));
    this.#folderSynced = true;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#release?.();
  }
}

export function saving(path: string, work: () => void): void {
  try {
    work();
  } catch (cause) {
    throw new Error(`The session could not be saved to ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** A new file survives a power cut only if its name does. */
function syncFolder(path: string): void {
  const descriptor = openSync(path, "r");
  succeeds(() => fsyncSync(descriptor)); // some network file systems cannot sync a folder
  closeSync(descriptor);
}

const NEWLINE = 0x0a;

/** `end` is the offset after the line. Only the last line can lack its newline, and is then not `whole`. */
export type Line = { text: string; number: number; end: number; whole: boolean };

/** Whether a crash may have cut this line short. A file that does not even start as a log is not ours to mend. */
export function isTorn({ text, number, whole }: Line): boolean {
  return !whole && (number > 1 || text.startsWith("{"));
}

/** Reads a file a line at a time, holding no more than one chunk and one line. */
export function* linesOf(path: string, chunkBytes = 256 * 1024): Generator<Line> {
  const descriptor = openSync(path, "r");
  try {
    const buffer = Buffer.allocUnsafe(chunkBytes);
    const begun: Buffer[] = [];
    let offset = 0;
    let number = 0;
    while (true) {
      const chunk = buffer.subarray(0, readSync(descriptor, buffer, 0, chunkBytes, offset));
      if (chunk.length === 0) break;
      let start = 0;
      for (let stop = chunk.indexOf(NEWLINE); stop >= 0; stop = chunk.indexOf(NEWLINE, start)) {
        const rest = chunk.subarray(start, stop);
        const text = (begun.length > 0 ? Buffer.concat([...begun.splice(0), rest]) : rest).toString();
        start = stop + 1;
        yield { text, number: ++number, end: offset + start, whole: true };
      }
      if (start < chunk.length) begun.push(Buffer.from(chunk.subarray(start)));
      offset += chunk.length;
    }
    if (begun.length > 0)
      yield { text: Buffer.concat(begun).toString(), number: number + 1, end: offset, whole: false };
  } finally {
    closeSync(descriptor);
  }
}
