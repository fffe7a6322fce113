import { chmodSync, mkdirSync, rmdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FileChange } from "../kernel/change.ts";
import { entriesOf, realOrSame, statsOf, writeAtomic } from "./files.ts";
import { replaceFile } from "./save-file.ts";

/**
 * Gives each path its `after` state. `changes` are sorted by path. It writes nothing unless every image is at hand,
 * and never writes through a link.
 */
export async function placeStates(
  workspace: string,
  changes: readonly FileChange[],
  readImage: (hash: string, path: string) => Promise<Uint8Array | undefined>,
  relink: (target: string) => string,
): Promise<void> {
  const images = new Map<string, Uint8Array>();
  for (const { path, after } of changes) {
    const bytes = after?.kind === "file" ? await readImage(after.hash, path) : undefined;
    if (bytes) images.set(path, bytes);
    else if (after?.kind === "file" || after?.kind === "unsaved") throw new Error(`There is no copy of ${path}.`);
    if (path.startsWith("../")) throw new Error(`${path} is outside the workspace.`);
    if (!path.isWellFormed()) throw new Error(`The name ${path.toWellFormed()} is not UTF-8.`);
  }
  const isDirect = (at: string): boolean => realOrSame(dirname(at)) === dirname(at);

  for (const { path, after } of changes.toReversed()) {
    const at = join(workspace, path);
    const found = isDirect(at) ? statsOf(at) : undefined;
    if (!found || (after?.kind === "file" && found.isFile())) continue;
    if (!found.isDirectory()) rmSync(at);
    else if (after?.kind !== "folder" && entriesOf(at).length === 0) rmdirSync(at);
  }
  for (const { path, after } of changes) {
    if (after === null) continue;
    const at = join(workspace, path);
    if (!isDirect(at)) throw new Error(`A folder above ${path} has become a link.`);
    mkdirSync(after.kind === "folder" ? at : dirname(at), { recursive: true });
    if (after.kind === "link") symlinkSync(relink(after.target), at);
    const [bytes, found] = [images.get(path), statsOf(at)];
    if (after.kind !== "file" || !bytes) continue;
    if (found?.isFile()) replaceFile(at, bytes, found);
    else writeAtomic(at, bytes, after.mode);
    if (found && (found.mode & 0o7777) !== after.mode) chmodSync(at, after.mode);
  }
}
