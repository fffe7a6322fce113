import { isUtf8 } from "node:buffer";
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  type Stats,
} from "node:fs";
import { setImmediate } from "node:timers/promises";
import { orNothing } from "../../host/files.ts";
import type { FileChange } from "../../kernel/change.ts";
import { codeOf } from "../../util/errors.ts";
import { ancestorsOf, childOf } from "./state.ts";

export type DiskPath = string | Buffer;

/** A byte that is not UTF-8 travels as a lone surrogate, which no real name can hold and JSON keeps. */
const ESCAPE_BASE = 0xdc00;
const SLICE_MS = 10;
const QUIET = { throwIfNoEntry: false } as const;

export function toDisk(text: string): DiskPath {
  if (text.isWellFormed()) return text;
  const bytesOf = (character: string): Buffer =>
    character.isWellFormed() ? Buffer.from(character) : Buffer.of(character.charCodeAt(0) - ESCAPE_BASE);
  return Buffer.concat([...text].map(bytesOf));
}

function fromDisk(bytes: Uint8Array): string {
  if (isUtf8(bytes)) return Buffer.from(bytes).toString();
  return String.fromCharCode(...Array.from(bytes, (byte) => (byte < 0x80 ? byte : ESCAPE_BASE + byte)));
}

export function diskPath(workspace: string, path: string): DiskPath {
  return toDisk(path === "" ? workspace : `${workspace}/${path}`);
}

/** Undefined only when the path is proven absent: any other failure is thrown. */
export function statAt(path: DiskPath): Stats | undefined {
  try {
    return lstatSync(path, QUIET);
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function namesIn(folder: DiskPath): string[] {
  const names = readdirSync(folder);
  return names.some((name) => name.includes("\ufffd")) ? readdirSync(folder, "buffer").map(fromDisk) : names;
}

/** Each name, and whether it is surely a regular file with a path in UTF-8. */
export function listingOf(folder: DiskPath): Map<string, boolean> {
  const entries = typeof folder === "string" && orNothing(() => readdirSync(folder, { withFileTypes: true }));
  return entries && !entries.some(({ name }) => name.includes("\ufffd"))
    ? new Map(entries.map((entry) => [entry.name, entry.isFile()]))
    : new Map(namesIn(folder).map((name) => [name, false]));
}

/** The path and all that is under it, each folder before what it holds. Names are relative, the first being empty. */
export function* walk(
  top: string,
  skips?: (name: string, stats: Stats) => boolean,
): Generator<[name: string, stats: Stats]> {
  const names = [""];
  for (const name of names) {
    const stats = statAt(diskPath(top, name));
    if (!stats || skips?.(name, stats)) continue;
    yield [name, stats];
    for (const child of stats.isDirectory() ? namesIn(diskPath(top, name)) : []) names.push(childOf(name, child));
  }
}

/** The latest time at which a change can have been made. A deletion is dated by the nearest folder that is left. */
export function timeOf(workspace: string, { path, before, after }: FileChange): number {
  for (const candidate of [path, ...ancestorsOf(path).reverse(), ""]) {
    const stats = orNothing(() => statAt(diskPath(workspace, candidate)));
    if (!stats) continue;
    const isNewFolder = before === null && after?.kind === "folder" && stats.birthtimeMs > 0;
    return isNewFolder ? stats.birthtimeMs : stats.ctimeMs;
  }
  return 0;
}

/** A new name, which sorts after earlier ones. */
export function nameByAge(): string {
  return `${Date.now().toString(36)}-${crypto.randomUUID().slice(0, 8)}`;
}

export function isNoRoom(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(error) ?? "");
}

export function linkTarget(path: DiskPath): string {
  return fromDisk(readlinkSync(path, "buffer"));
}

/** Never follows a link or waits on a FIFO, even one that took the file's place a moment ago. */
export function readRegular(path: DiskPath, maxBytes: number): Buffer {
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(descriptor);
    if (!stats.isFile() || stats.size > maxBytes) throw new Error("it changed while it was being read");
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Synchronous calls are several times faster than promised ones, so long jobs use them, in slices. */
export class TimeSlicer {
  readonly #signal: AbortSignal | undefined;
  #until = performance.now() + SLICE_MS;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  get due(): boolean {
    return performance.now() > this.#until;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.#signal?.throwIfAborted();
    this.#until = performance.now() + SLICE_MS;
  }
}
