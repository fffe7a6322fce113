import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { isatty } from "node:tty";
import { loadFeatures } from "../../agent/project.ts";
import { entriesOf, removeTree, statsOf } from "../../host/files.ts";
import { holdersOf, tryLock } from "../../host/lock.ts";
import type { Paths } from "../../host/paths.ts";
import type { SessionInfo } from "../../kernel/outcome.ts";
import { linesOf } from "../../kernel/session/log-file.ts";
import { idsIn, logPath, sessionsIn } from "../../kernel/session/store.ts";
import { EXIT } from "../../util/exit.ts";
import { formatBytes } from "../../util/figures.ts";
import { confirm } from "../../util/lines.ts";
import { printError } from "../../util/print.ts";
import { plural } from "../../util/words.ts";

const DAY_MS = 86_400_000;
/** Where forks and subagents share files. */
const SHARED = ["sessions", "subagents", "blobs"];
/** Quotes inside a string are escaped, so this finds only fields, in a log of any version and even a damaged one. */
const REFERENCE = /(?<="(?:id|root|sessionId|blob)":")[0-9a-f]+(?=")/g;

type PruneOptions = { days: number; all?: boolean; yes?: boolean; show(sessions: SessionInfo[]): void };

export async function pruneSessions(here: Paths, { days, all, yes, show }: PruneOptions): Promise<number> {
  const isOld = ({ updatedAt }: SessionInfo): boolean => Date.parse(updatedAt) < Date.now() - days * DAY_MS;
  const folders = (all ? everyFolder(here) : [here]).map((paths) => {
    const old = sessionsIn(paths).filter(isOld);
    const open = old.filter(({ id }) => holdersOf(lockOf(paths, id)).length > 0);
    for (const { id } of open) printError(`Session ${id} is open, and is kept.`);
    return { paths, old: old.filter((session) => !open.includes(session)) };
  });
  const listed = folders.flatMap(({ old }) => old);
  show(listed);
  if (listed.length === 0) {
    printError(
      `There is no session to remove${all ? "" : " in this folder"} that is older than ${plural(days, "day")}.`,
    );
    return EXIT.done;
  }
  const what = `${plural(listed.length, "session")}, undo data included`;
  if (!yes && !(isatty(0) && isatty(1))) {
    printError(`Nothing was removed. Add --yes to remove ${what}.`);
    return EXIT.usage;
  }
  if (!yes && !(await confirm(`Remove ${what}? This cannot be undone.`))) {
    printError("Nothing was removed.");
    return EXIT.done;
  }
  let [count, freed] = [0, 0];
  for (const { paths, old } of folders.filter(({ old }) => old.length > 0)) {
    freed += sizeOfSessions(paths);
    count += remove(paths, old);
    for (const feature of Object.values(await loadFeatures())) await feature.prune?.(paths, printError);
    freed -= sizeOfSessions(paths);
  }
  printError(`Removed ${plural(count, "session")}, and freed ${formatBytes(Math.max(0, freed))}.`);
  return EXIT.done;
}

/** Removes those that nobody has opened since they were listed, and the files that only they need. Gives their count. */
function remove(paths: Paths, listed: readonly SessionInfo[]): number {
  const { projectDir } = paths;
  const locks = listed.map((session) => ({ ...session, release: tryLock(lockOf(paths, session.id)) }));
  try {
    const updated = new Map(sessionsIn(paths).map(({ id, updatedAt }) => [id, updatedAt]));
    const ids = locks
      .filter(({ id, updatedAt, release }) => typeof release !== "number" && updated.get(id) === updatedAt)
      .map(({ id }) => id);
    const unneeded = referencesOf(paths, ids);
    // The logs go first, so a crash leaves no session with a part missing.
    for (const id of ids) {
      rmSync(logPath(projectDir, "sessions", id));
      rmSync(join(projectDir, "pages", `${id}.html`), { force: true });
    }
    for (const name of referencesOf(paths, idsIn(projectDir, "sessions"))) unneeded.delete(name);
    for (const folder of SHARED.map((name) => join(projectDir, name))) {
      for (const { name } of entriesOf(folder)) {
        if (unneeded.has(name.replace(/\.jsonl$/, ""))) removeTree(join(folder, name));
      }
    }
    return ids.length;
  } finally {
    for (const { release } of locks) if (typeof release !== "number") release();
  }
}

/** These sessions' own ids, and the sessions, subagents and images that their logs name. */
function referencesOf({ projectDir }: Paths, ids: readonly string[]): Set<string> {
  const names = new Set(ids);
  function read(path: string): void {
    for (const { text } of linesOf(path)) for (const name of text.match(REFERENCE) ?? []) names.add(name);
  }
  for (const id of ids) read(logPath(projectDir, "sessions", id));
  for (const id of idsIn(projectDir, "subagents")) if (names.has(id)) read(logPath(projectDir, "subagents", id));
  return names;
}

function lockOf({ projectDir }: Paths, id: string): string {
  return join(projectDir, "sessions", `${id}.lock`);
}

/** The data of each folder that ZenCode has worked in, whether or not that folder still exists. */
export function everyFolder(here: Paths): Paths[] {
  const projects = dirname(here.projectDir);
  return entriesOf(projects).map(({ name }) => ({ ...here, projectDir: join(projects, name) }));
}

/** In bytes, with undo's data. */
export function sizeOfSessions({ projectDir }: Paths): number {
  const parts = entriesOf(projectDir).filter(({ name }) => SHARED.includes(name) || /^(pages|undo-\d+)$/.test(name));
  return parts.reduce((sum, { name }) => sum + sizeOf(join(projectDir, name)), 0);
}

/** A file that has another name, as in the workspace, takes no room here. */
function sizeOf(path: string): number {
  const stats = statsOf(path);
  if (!stats?.isDirectory()) return stats?.nlink === 1 ? stats.size : 0;
  return entriesOf(path).reduce((sum, { name }) => sum + sizeOf(join(path, name)), 0);
}
