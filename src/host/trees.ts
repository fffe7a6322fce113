import { chmodSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/** Lets the owner change everything in a folder. Links are not followed. */
export function makeWritable(path: string): void {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found || found.isSymbolicLink()) return;
  chmodSync(path, found.mode | (found.isDirectory() ? 0o700 : 0o600));
  if (found.isDirectory()) for (const name of readdirSync(path)) makeWritable(join(path, name));
}

/** Removes a folder of ours, also when a command has made parts of it read-only. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    makeWritable(path);
    rmSync(path, { recursive: true, force: true });
  }
}
