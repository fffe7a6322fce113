import { appendFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../util/errors.ts";
import { makePrivateFolder, PRIVATE_FILE } from "./files.ts";

const MAX_OUTPUT = 30_000;
const MIN_OUTPUT = 2_000;
const FILE_MB = 16;
const FILE_BYTES = FILE_MB << 20;
const FOLDER_BYTES = 256 << 20;
/** The end of a log says more than its start: errors and totals come last. */
const HEAD_SHARE = 0.4;
/** How far a cut may move to fall between two lines. */
const LINE_REACH = 200;
/** Enough for the words and numbers of the note that stands for what was cut. */
const NOTE_WORDS = 90;

/** The most characters that one result may have: about an eighth of a small window. */
export function outputLimit(contextWindow: number): number {
  return Math.max(MIN_OUTPUT, Math.min(MAX_OUTPUT, Math.floor(contextWindow / 2)));
}

/** Text that fits comes back as it is. Of longer text, the head and tail do, and a file in `folder` gets all of it. */
export function shorten(text: string, limit: number, folder: string): string {
  const capture = new Capture(limit, folder);
  capture.write(text);
  return capture.text();
}

/** Collects text of any length in flat memory. */
export class Capture {
  readonly #limit: number;
  readonly #folder: string;
  #head = "";
  #tail = "";
  #length = 0;
  #file: SpillFile | undefined;

  constructor(limit: number, folder: string) {
    this.#limit = limit;
    this.#folder = folder;
  }

  write(text: string): void {
    this.#length += text.length;
    if (this.#length > this.#limit) this.#spill().append(text);
    this.#head += text.slice(0, this.#limit - this.#head.length);
    this.#tail += text;
    if (this.#tail.length > 2 * this.#limit) this.#tail = this.#tail.slice(-this.#limit);
  }

  /** Where text that was too long is kept. */
  get path(): string | undefined {
    return this.#file?.path;
  }

  text(): string {
    if (this.#length <= this.#limit) return this.#head;
    const where = this.#spill().describe();
    const kept = Math.max(2, this.#limit - where.length - NOTE_WORDS);
    const head = startOf(this.#head, Math.floor(kept * HEAD_SHARE));
    const tail = endOf(this.#tail, kept - head.length);
    const cut = this.#length - head.length - tail.length;
    const note = `[${cut} characters cut here, from line ${head.split("\n").length}. ${where}]`;
    return `${head}${head.endsWith("\n") ? "" : "\n"}${note}\n${tail}`;
  }

  #spill(): SpillFile {
    if (!this.#file) {
      this.#file = new SpillFile(this.#folder);
      this.#file.append(this.#head);
    }
    return this.#file;
  }
}

function startOf(text: string, length: number): string {
  const part = text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
  const lineEnd = part.lastIndexOf("\n") + 1;
  return lineEnd > 0 && part.length - lineEnd < LINE_REACH ? part.slice(0, lineEnd) : part;
}

function endOf(text: string, length: number): string {
  const part = text.slice(-length).replace(/^[\udc00-\udfff]/, "");
  const lineStart = part.indexOf("\n") + 1;
  return lineStart < Math.min(LINE_REACH, part.length) ? part.slice(lineStart) : part;
}

/** A full disk must not cost the model the head and tail too, so a failure is only described. */
export class SpillFile {
  readonly #folder: string;
  readonly path: string;
  #bytes = 0;
  #failure: string | undefined;

  constructor(folder: string, prefix = "") {
    this.#folder = folder;
    this.path = join(folder, `${prefix}${crypto.randomUUID().slice(0, 8)}.txt`);
  }

  append(text: string): void {
    if (!text || this.#failure || this.#bytes > FILE_BYTES) return;
    try {
      if (this.#bytes === 0) makeRoom(this.#folder);
      const bytes = Buffer.from(text);
      let end = Math.min(bytes.length, FILE_BYTES - this.#bytes);
      while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--; // back to the start of a character
      appendFileSync(this.path, bytes.subarray(0, end), { mode: PRIVATE_FILE });
      this.#bytes += bytes.length;
    } catch (error) {
      this.#failure = messageOf(error);
    }
  }

  describe(): string {
    if (this.#failure) return `It could not be saved: ${this.#failure}`;
    return `${this.#bytes > FILE_BYTES ? `The first ${FILE_MB} MB are` : "The whole output is"} in ${this.path}`;
  }
}

/** Drops the oldest files until one more fits. */
function makeRoom(folder: string): void {
  makePrivateFolder(folder);
  const files = readdirSync(folder).map((name) => ({ path: join(folder, name), stats: statSync(join(folder, name)) }));
  let total = FILE_BYTES;
  for (const { path, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    total += stats.size;
    if (total > FOLDER_BYTES) rmSync(path, { force: true });
  }
}
