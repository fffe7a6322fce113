import {
  closeSync,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { codeOf } from "../util/errors.ts";

export const PRIVATE_FILE = 0o600;

export function makePrivateFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

export type Owner = { uid: number; gid: number };

/** Replaces a file whole or not at all. `path` must be real, or a symlink there is replaced. */
export function writeAtomic(path: string, data: Uint8Array | string, mode?: number, owner?: Owner): void {
  const temporary = join(dirname(path), `.zencode-${process.pid}-${Math.random().toString(36).slice(2)}.tmp`);
  const descriptor = openSync(temporary, "wx", mode);
  try {
    writeFileSync(descriptor, data);
    if (owner) giveTo(descriptor, owner); // before the mode, since it clears the setuid bit
    if (mode !== undefined) fchmodSync(descriptor, mode);
    fsyncSync(descriptor);
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

function giveTo(descriptor: number, { uid, gid }: Owner): void {
  const now = fstatSync(descriptor);
  if (now.uid !== uid || now.gid !== gid) fchownSync(descriptor, uid, gid);
}

/** Reads a UTF-8 file that a person wrote, without its BOM and with LF line ends. Undefined if there is none. */
export function readTypedFile(path: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}
