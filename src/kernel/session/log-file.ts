import {
  closeSync,
  fdatasyncSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { entriesOf, makePrivateFolder, PRIVATE_FILE } from "../../host/files.ts";
import { tryLock } from "../../host/lock.ts";
import { messageOf } from "../../util/errors.ts";
import type { Header } from "./format.ts";

const DRAFT = ".draft";

/** How much of a file is good, and whether that part ends in a newline. */
export type Extent = { bytes: number; whole: boolean };

/** The writing end of a log. A line is added whole or not at all, and the file appears with its first entry. */
export class LogFile {
  readonly #path: string;
  readonly #header: Header;
  #release: (() => void) | undefined;
  #descriptor: number | undefined;
  #good: Extent = { bytes: 0, whole: true };
  #torn = false;
  #unsynced = false;
  #folderUnsynced = false;
  #closed = false;

  constructor(path: string, header: Header) {
    this.#path = path;
    this.#header = header;
  }

  /** Makes this the only writer. */
  lock(): void {
    if (this.#release) return;
    makePrivateFolder(dirname(this.#path));
    const lock = lockLog(this.#path);
    if (typeof lock === "number") {
      throw new Error(
        `Session ${this.#header.id} is in use by another ZenCode (process ${lock}). Close that one, or add --fork to go on in a copy.`,
      );
    }
    this.#release = lock;
  }

  /** Begins the file with many entries. It appears only once it has them all, so a crash leaves no short copy. */
  fill(batches: Iterable<string>): void {
    const draft = this.#path + DRAFT;
    removeDeadDrafts(dirname(this.#path));
    try {
      this.#saving(() => this.#create(draft));
      for (const batch of batches) this.append(batch);
      this.sync();
      this.#saving(() => renameSync(draft, this.#path));
      syncFolder(dirname(this.#path));
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Goes on after the good part of a file that exists, and cuts off what follows it. */
  adopt(good: Extent, torn: boolean): void {
    this.#descriptor = openSync(this.#path, "a");
    this.#good = good;
    this.#torn = torn;
    this.#cutTear(this.#descriptor);
  }

  append(line: string): void {
    if (this.#closed) throw new Error("This session is closed.");
    const lead = this.#good.bytes === 0 ? `${JSON.stringify(this.#header)}\n` : this.#good.whole ? "" : "\n";
    const bytes = Buffer.from(`${lead}${line}\n`);
    this.#saving(() => {
      const descriptor = this.#descriptor ?? this.#create(this.#path);
      this.#cutTear(descriptor);
      this.#torn = true; // until the write is known to be whole
      writeFileSync(descriptor, bytes);
      this.#torn = false;
    });
    this.#good = { bytes: this.#good.bytes + bytes.length, whole: true };
    this.#unsynced = true;
  }

  sync(): void {
    const descriptor = this.#descriptor;
    if (!this.#unsynced || descriptor === undefined) return;
    this.#saving(() => fdatasyncSync(descriptor));
    if (this.#folderUnsynced) syncFolder(dirname(this.#path));
    this.#unsynced = this.#folderUnsynced = false;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#release?.();
  }

  #create(path: string): number {
    this.lock();
    this.#descriptor = openSync(path, "ax", PRIVATE_FILE);
    this.#folderUnsynced = true;
    return this.#descriptor;
  }

  #cutTear(descriptor: number): void {
    if (this.#torn) ftruncateSync(descriptor, this.#good.bytes);
    this.#torn = false;
  }

  #saving(work: () => void): void {
    try {
      work();
    } catch (cause) {
      throw new Error(`The session could not be saved to ${this.#path}: ${messageOf(cause)}`, { cause });
    }
  }
}

function lockLog(path: string): ReturnType<typeof tryLock> {
  return tryLock(path.replace(/\.jsonl$/, ".lock"));
}

function removeDeadDrafts(folder: string): void {
  for (const { name } of entriesOf(folder).filter((entry) => entry.name.endsWith(DRAFT))) {
    const release = lockLog(join(folder, basename(name, DRAFT)));
    if (typeof release === "number") continue;
    rmSync(join(folder, name), { force: true });
    release();
  }
}

/** A new file survives a power cut only if its name does. */
function syncFolder(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } catch {
    // Some network file systems cannot sync a folder.
  } finally {
    closeSync(descriptor);
  }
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
    let begun: Buffer[] = [];
    let offset = 0;
    let number = 0;
    while (true) {
      const chunk = buffer.subarray(0, readSync(descriptor, buffer, 0, chunkBytes, offset));
      if (chunk.length === 0) break;
      let start = 0;
      for (let stop = chunk.indexOf(NEWLINE); stop >= 0; stop = chunk.indexOf(NEWLINE, start)) {
        const rest = chunk.subarray(start, stop);
        const text = (begun.length > 0 ? Buffer.concat([...begun, rest]) : rest).toString();
        begun = [];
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
