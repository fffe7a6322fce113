import { closeSync, constants, openSync, readSync, type Stats, statSync } from "node:fs";
import { basename, dirname, isAbsolute, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { entriesOf, statsOf } from "../../host/files.ts";
import { sha256 } from "../../host/hash.ts";
import { outputLimit } from "../../host/output.ts";
import { isInside, type Paths, realPath, shownPath, withHome } from "../../host/paths.ts";
import { filesUnder } from "../../host/walk.ts";
import type { Model } from "../../kernel/model.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Action, Effect, Live, Output } from "../../kernel/tool.ts";
import type { Policy } from "../../permissions/policy.ts";
import { codeOf } from "../../util/errors.ts";
import { unicodeEscape } from "../../util/escape.ts";
import { appearance, likenessTo } from "./likeness.ts";

export interface FileContext {
  readonly paths: Paths;
  readonly policy: Pick<Policy, "mayRead" | "locate">;
  readonly session: Pick<Session, "putBlob">;
  readonly keys: { values(): readonly string[] };
  /** By real path, the fingerprint that each file had when this agent last read or wrote it. */
  readonly seen: Map<string, string>;
  model(): Model;
}

/** A path as the model gave it, made absolute, with its links followed, and as it is shown. */
export type Target = { given: string; via: string; real: string; shown: string };

const MAX_PATH = 4096;
const ROOM_FOR_NOTES = 500;
const SUGGESTIONS = 3;
const LEAST_LIKENESS = 0.55;
const PATIENCE_MS = 2000;
/** Files up to this size are read whole, and known by their hash. */
export const SMALL_FILE = 1024 * 1024;
/** Never waits on a FIFO, and never follows a link that has appeared since the path was resolved. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;

export async function targetOf({ paths, policy }: FileContext, given: string): Promise<Target> {
  return resolveTarget(paths, await policy.locate(given));
}

function resolveTarget({ workspace, home }: Paths, given: string): Target {
  if (given.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  if (given.length > MAX_PATH) throw new Error(`A path cannot be over ${MAX_PATH} characters long.`);
  try {
    const typed = withHome(home, given);
    const path = spelledAsOnDisk(isAbsolute(typed) ? typed : `${workspace}/${typed}`);
    const real = realPath(workspace, path);
    return { given, via: resolve(workspace, path), real, shown: shownPath(workspace, real) };
  } catch (error) {
    throw explained(error, `Cannot use ${given}`);
  }
}

/** A name that does not exist stands for the one beside it that looks the same, if there is only one. */
function spelledAsOnDisk(path: string): string {
  if (statsOf(path) || path === dirname(path)) return path;
  // Not `join`: it would drop `link/..` as text.
  const folder = spelledAsOnDisk(dirname(path)).replace(/\/?$/, "/");
  const name = basename(path);
  const [twin, other] = entriesOf(folder).filter((entry) => appearance(entry.name) === appearance(name));
  return folder + (twin && !other ? twin.name : name);
}

export function effectOn({ real, via }: Target, type: "read" | "write"): Effect {
  return { type, target: real, ...(via !== real && { via }) };
}

/** What was judged is the real path, so the call must still lead there. */
export function assertUnmoved(paths: Paths, target: Target): void {
  if (resolveTarget(paths, target.given).real !== target.real) {
    throw new Error(`${target.given} now leads somewhere else, so nothing was done. Try again.`);
  }
}

/** An action that touches nothing until it has been allowed. `run` is called only for a path that exists. */
export function reading(
  context: FileContext,
  target: Target,
  title: string,
  run: (stats: Stats, signal: AbortSignal) => Promise<Output>,
): Action {
  async function runIfThere({ signal }: Live): Promise<Output> {
    try {
      assertUnmoved(context.paths, target);
      const stats = statOf(target);
      if (!stats) throw await missing(context, target);
      return await run(stats, signal);
    } catch (error) {
      throw explained(error, `Cannot read ${target.shown}`);
    }
  }
  return { title, effects: [effectOn(target, "read")], run: runIfThere };
}

/** How many characters a result may hold, beside its notes, and not be cut in the middle. */
export function roomFor(context: FileContext): number {
  return outputLimit(context.model().contextWindow) - ROOM_FOR_NOTES;
}

/** Notes go last and in brackets, so that they are not taken for a file's text. */
export function withNotes(body: string, notes: readonly (string | false | undefined)[]): string {
  const note = notes.filter(Boolean).join(" ");
  if (!note) return body;
  return body ? `${body}${body.endsWith("\n") ? "" : "\n"}\n[${note}]` : `[${note}]`;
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

/** Fills `buffer` from a file, and returns as much of it as the file had. */
export function readInto(buffer: Buffer, path: string, position = 0): Buffer {
  const descriptor = openSync(path, READ_FLAGS);
  try {
    for (let filled = 0; ; ) {
      const count = readSync(descriptor, buffer, filled, buffer.length - filled, position + filled);
      if (count === 0) return buffer.subarray(0, filled);
      filled += count;
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Differs once a file has changed. For a big file `bytes` is not looked at. */
export function fingerprint(stats: Stats, bytes: Uint8Array): string {
  if (stats.size > SMALL_FILE) return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
  return sha256(bytes);
}

/** The error for a path that does not exist, with the workspace's nearest names. */
export async function missing({ paths }: FileContext, target: Target): Promise<Error> {
  const problem = `${target.shown} does not exist.`;
  if (!isInside(paths.workspace, target.real)) return new Error(problem);
  const files = await filesUnder(paths, paths.workspace, AbortSignal.timeout(PATIENCE_MS)).then(
    (found) => found.files,
    () => [],
  );
  const known = new Set(files.flatMap((file) => [dirname(file), file]));
  const wanted = appearance(target.shown);
  const [likeName, byPath] = [likenessTo(basename(wanted)), likenessTo(wanted)];
  const byName = (path: string): number => likeName(appearance(basename(path)));
  const near = [...known]
    .filter((path) => byName(path) >= LEAST_LIKENESS)
    .map((path) => ({ path, score: byName(path) + byPath(path) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, SUGGESTIONS)
    // Of two names that look the same, only the escapes tell which is which.
    .map(({ path }) => (appearance(path) === wanted ? path.replace(/[^ -~]/g, unicodeEscape) : path));
  return new Error(near.length > 0 ? `${problem} Did you mean ${near.join(" or ")}?` : problem);
}

/** Puts a system error in the system's own words, and leaves any other as it is. */
export function explained(error: unknown, what: string): unknown {
  const cause = new Map(getSystemErrorMap().values()).get(codeOf(error) ?? "");
  return cause ? new Error(`${what}: ${cause} (${codeOf(error)}).`, { cause: error }) : error;
}
