import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readSync, type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { codeOf } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import type { Action, Effect, Live, Output } from "../../core/tool.ts";
import { withHome } from "../../host/home.ts";
import { outputLimit } from "../../host/output.ts";
import { realPath, shownPath } from "../../host/paths.ts";
import type { Place } from "../../host/place.ts";
import type { Policy } from "../../permissions/policy.ts";
import type { Session } from "../../session/session.ts";

export interface FileNeeds {
  readonly place: Place;
  readonly policy: Pick<Policy, "mayRead">;
  readonly session: Pick<Session, "putBlob">;
  model(): Model;
}

export interface FileContext {
  readonly needs: FileNeeds;
  /** By real path, the fingerprint that each file had when this agent last read or wrote it. */
  readonly seen: Map<string, string>;
}

/** A path as the model gave it, made absolute, with its links followed, and as it is shown. */
export type Target = { given: string; via: string; real: string; shown: string };

/** Files up to this size are read whole, and known by their hash. */
export const SMALL_FILE = 1024 * 1024;
/** Never waits on a FIFO, and never follows a link that has appeared since the path was resolved. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;
const MAX_PATH = 4096;
const ROOM_FOR_NOTES = 500;

const CAUSES: Record<string, string> = {
  EACCES: "permission denied",
  EPERM: "permission denied",
  ENOSPC: "no space is left on the disk",
  EDQUOT: "the disk quota is used up",
  EFBIG: "the file would be too large for this system",
  EROFS: "the file system is read-only",
  ENOTDIR: "part of the path is a file, not a folder",
  ELOOP: "its symbolic links form a loop",
  ENAMETOOLONG: "the name is too long",
};

export function targetOf({ workspace, home }: Place, given: string): Target {
  if (given.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  if (given.length > MAX_PATH) throw new Error(`A path cannot be over ${MAX_PATH} characters long.`);
  try {
    const path = withHome(home, given);
    const real = realPath(workspace, path);
    return { given, via: resolve(workspace, path), real, shown: shownPath(workspace, real) };
  } catch (error) {
    throw explained(error, `Cannot use ${given}`);
  }
}

export function effectOn({ real, via }: Target, type: "read" | "write"): Effect {
  return { type, target: real, ...(via !== real && { via }) };
}

/** What was judged is the real path, so the call must still lead there. */
export function assertUnmoved(place: Place, target: Target): void {
  if (targetOf(place, target.given).real !== target.real) {
    throw new Error(`${target.given} now leads somewhere else, so nothing was done. Try again.`);
  }
}

/** An action that touches nothing until it has been allowed. */
export function reading(place: Place, target: Target, title: string, run: (live: Live) => Promise<Output>): Action {
  return {
    title,
    effects: [effectOn(target, "read")],
    async run(live) {
      assertUnmoved(place, target);
      return run(live).catch((error: unknown) => {
        throw explained(error, `Cannot read ${target.shown}`);
      });
    },
  };
}

/** Puts a system error in plain words, and leaves any other as it is. */
export function explained(error: unknown, what: string, outcome = ""): unknown {
  const code = codeOf(error) ?? "";
  return CAUSES[code] ? new Error(`${what}: ${CAUSES[code]} (${code}).${outcome}`, { cause: error }) : error;
}

export function statOf(target: Target): Stats | undefined {
  return statSync(target.real, { throwIfNoEntry: false });
}

export function assertRegular(target: Target, stats: Stats): void {
  if (stats.isFile()) return;
  if (stats.isDirectory()) throw new Error(`${target.shown} is a folder, not a file. Use list_files to see into it.`);
  const kind = stats.isFIFO() ? "a named pipe (FIFO)" : stats.isSocket() ? "a socket" : "a device";
  throw new Error(`${target.shown} is ${kind}, not a regular file.`);
}

export function readStart(path: string, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  const descriptor = openSync(path, READ_FLAGS);
  try {
    let filled = 0;
    while (filled < length) {
      const count = readSync(descriptor, buffer, filled, length - filled, null);
      if (count === 0) break;
      filled += count;
    }
    return buffer.subarray(0, filled);
  } finally {
    closeSync(descriptor);
  }
}

/** Differs once a file has changed. For a big file `bytes` is not looked at. */
export function fingerprint(stats: Stats, bytes: Uint8Array): string {
  if (stats.size > SMALL_FILE) return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  return createHash("sha256").update(bytes).digest("base64");
}

/** How many characters a result may hold, beside its notes, and not be cut in the middle. */
export function roomFor(needs: FileNeeds): number {
  return outputLimit(needs.model().contextWindow) - ROOM_FOR_NOTES;
}
