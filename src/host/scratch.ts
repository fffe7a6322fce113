import { mkdtempSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { entriesOf, removeTree, statsOf } from "./files.ts";
import { tryLock } from "./lock.ts";
import type { Paths } from "./paths.ts";

const SCRATCH_PREFIX = "zencode-copy-";
export const SCRATCH_NAME = /^zencode-copy-\w{6}$/;
const LOCK = "owner";

export interface Scratch {
  /** A real path. */
  readonly path: string;
  close(): void;
}

/** A private temporary folder that goes when the process does. Those that a killed process left are removed first. */
export function openScratch({ env }: Paths): Scratch {
  const parent = realpathSync(env.TMPDIR || "/tmp");
  for (const { name } of entriesOf(parent)) if (SCRATCH_NAME.test(name)) removeIfAbandoned(join(parent, name));
  const path = mkdtempSync(join(parent, SCRATCH_PREFIX));
  tryLock(join(path, LOCK));
  function close(): void {
    process.off("exit", close);
    process.setMaxListeners(process.getMaxListeners() - 1);
    discard(path);
  }
  // A second Ctrl+C exits without waiting for anyone to tidy up.
  process.setMaxListeners(process.getMaxListeners() + 1);
  process.on("exit", close);
  return { path, close };
}

function removeIfAbandoned(path: string): void {
  const stats = statsOf(path);
  // With no name in its lock yet, it is being made this very moment.
  if (!stats?.isDirectory() || stats.uid !== process.getuid?.() || entriesOf(join(path, LOCK)).length === 0) return;
  if (typeof tryLock(join(path, LOCK)) !== "number") discard(path);
}

function discard(path: string): void {
  try {
    // The lock goes last, so that a removal which is cut short is taken up again.
    for (const { name } of entriesOf(path)) if (name !== LOCK) removeTree(join(path, name));
    removeTree(path);
  } catch {
    // Something is still writing in it. A later run removes it.
  }
}
