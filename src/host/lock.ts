import { readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../util/errors.ts";
import { briefFile, entriesOf, makePrivateFolder, succeeds } from "./files.ts";

const WAIT_MS = 30_000;

let ownStart: string | undefined;

/**
 * Gives a function that releases the lock, or else the pid of its holder. The lock is a folder in which each
 * contender leaves its name and then looks for others, so taking over from a dead holder has no race. Two that
 * arrive together may both be refused, but never both let in.
 */
export function tryLock(path: string): (() => void) | number {
  const own = ownName();
  leaveName(path, own);
  function release(): void {
    rmSync(join(path, own), { force: true });
    succeeds(() => rmdirSync(path)); // unless another contender's name is in it
  }
  const [holder] = holdersOf(path, (name) => name !== own);
  if (holder === undefined) return release;
  release();
  return holder;
}

/** Holds the lock beside any others, and gives the function that releases it. `ending` goes on its name. */
export function shareLock(path: string, { idle, ending = "" }: { idle?: string; ending?: string } = {}): () => void {
  makePrivateFolder(path);
  return briefFile(join(path, ownName() + ending), idle);
}

/** The pid behind each hold on the lock. It clears away the names of the dead. */
export function holdersOf(path: string, counts = (_name: string): boolean => true): number[] {
  return entriesOf(path).flatMap(({ name }) => {
    if (!counts(name)) return [];
    // The first release's names in the undo store have no start time.
    const [, pid, started] = /^(\d+)(?:\.(\d+))?/.exec(name) ?? [];
    if (isRunning(Number(pid), started)) return [Number(pid)];
    rmSync(join(path, name), { force: true });
    return [];
  });
}

/** Waits for the lock, and holds it while `work` runs. */
export async function withLock<T>(path: string, work: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + WAIT_MS;
  let lock = tryLock(path);
  while (typeof lock === "number") {
    if (Date.now() > deadline) throw new Error(`Process ${lock} has held the lock ${path} for ${WAIT_MS / 1000} s.`);
    await sleep(5 + Math.random() * 45);
    lock = tryLock(path);
  }
  try {
    return await work();
  } finally {
    lock();
  }
}

function ownName(): string {
  ownStart ??= startTime(process.pid) ?? "";
  return `${process.pid}.${ownStart}.${Math.random().toString(36).slice(2)}`;
}

function leaveName(path: string, name: string, tries = 20): void {
  try {
    makePrivateFolder(path);
    writeFileSync(join(path, name), "");
  } catch (error) {
    // The last holder may remove the folder between those two steps.
    if (codeOf(error) !== "ENOENT" || tries === 0) throw error;
    leaveName(path, name, tries - 1);
  }
}

export function isRunning(pid: number, started?: string): boolean {
  if (!(pid > 0)) return false;
  if (started) return startTime(pid) === started;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** Tells a process from a later one with the same pid. Undefined for a dead one, and where there is no /proc. */
function startTime(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}
