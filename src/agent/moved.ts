import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { entriesOf, isFolder, makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { MOVED_TO, ownerOf } from "../kernel/session/store.ts";

/** Trust and saved answers were given to the old path, and stay behind. */
const FOLLOWING = ["sessions", "subagents", "blobs", "undo-1", "prompts.jsonl"];
const SURE_LENGTH = 8;

/** Where the session is stored, if it belongs to a folder that is gone. */
export function findMoved(paths: Paths, wanted: string): ReturnType<typeof ownerOf> {
  // A short start could be any project's, and a name of this one's could look like one.
  const id = wanted.trim().toLowerCase();
  const owner = id.length >= SURE_LENGTH ? ownerOf(paths, id) : undefined;
  return owner && owner.projectDir !== paths.projectDir && !existsSync(owner.workspace) ? owner : undefined;
}

/** Brings all the sessions and undo data of such a folder here, and returns that folder. */
export function adoptMoved(paths: Paths, wanted: string): string | undefined {
  const owner = findMoved(paths, wanted);
  if (!owner) return undefined;
  makePrivateFolder(paths.projectDir);
  writeAtomic(join(paths.projectDir, MOVED_TO), paths.workspace, PRIVATE_FILE);
  for (const name of FOLLOWING) moveInto(join(owner.projectDir, name), join(paths.projectDir, name));
  return owner.workspace;
}

/** What this folder has of its own is never replaced. */
function moveInto(from: string, to: string): void {
  if (isFolder(to)) for (const { name } of entriesOf(from)) moveInto(join(from, name), join(to, name));
  else if (existsSync(from) && !existsSync(to)) renameSync(from, to);
}
