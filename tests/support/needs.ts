import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

/** For `test.skipIf(lacks(...))`: users see a skip with its reason, and CI fails. */
export function lacks(what: string, present: boolean) {
  if (present) return false;
  if (process.env.CI) throw new Error(`These tests need ${what}, which is missing.`);
  console.warn(`Skipping tests that need ${what}.`);
  return true;
}

export function lacksProgram(name: string) {
  return lacks(name, spawnSync("sh", ["-c", 'command -v "$0"', name]).status === 0);
}

/** Public test files, which are kept outside the repository. */
export const SHARED = resolve(import.meta.dirname, "../../../shared");

export function lacksShared() {
  if (process.env.ZENCODE_NO_RECORDINGS) return true;
  return lacks("the recorded API traffic", existsSync(resolve(SHARED, "recorded")));
}

/** The command under test is the single binary, which takes no preloaded script. */
export const IS_BINARY = Boolean(process.env.ZENCODE_BIN);
