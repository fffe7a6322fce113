import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, join } from "node:path";
import { entriesOf, readTypedFile, realOrSame, statsOf } from "../../host/files.ts";
import { ancestors, commonFolderOf, gitFolderOf, worktreesOf } from "../../host/git-layout.ts";
import { isInside, locate } from "../../host/paths.ts";
import { ConfigError } from "../../util/errors.ts";

/** These differ between two copies of the same task. */
const LITTER = [".git", "__pycache__", ".DS_Store"];

export interface Task {
  name: string;
  /** A real path. */
  folder: string;
  prompt: string;
  /** Changes with the task, so that a result is never reused for another version of it. */
  hash: string;
}

/** The tasks in a folder of tasks, or the one task that the folder is. */
export function tasksIn(dir: string): Task[] {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw new ConfigError(`${dir} is not a folder.`);
  const inner = readdirSync(dir)
    .sort()
    .map((name) => join(dir, name));
  const isTask = (folder: string): boolean => ["prompt.md", "check"].some((name) => existsSync(join(folder, name)));
  const folders = isTask(dir) ? [dir] : inner.filter(isTask);
  if (folders.length === 0)
    throw new ConfigError(`${dir} has no tasks. A task is a folder with prompt.md, files/ and check/run.sh.`);
  return folders.map(readTask);
}

function readTask(given: string): Task {
  const folder = realpathSync(given);
  const prompt = readTypedFile(join(folder, "prompt.md"))?.trim();
  if (!prompt) throw new ConfigError(`${join(given, "prompt.md")} is missing or empty.`);
  if (/[\0\uFFFD]/.test(prompt)) throw new ConfigError(`${join(given, "prompt.md")} is not UTF-8. Save it as UTF-8.`);
  const script = join(folder, "check/run.sh");
  if (!existsSync(script)) throw new ConfigError(`${join(given, "check/run.sh")} is missing.`);
  if (/^\uFEFF|\r\n/.test(readFileSync(script, "utf8"))) {
    throw new ConfigError(
      `${join(given, "check/run.sh")} has CRLF line endings or a byte-order mark, which bash cannot run. Save it with LF, as plain UTF-8.`,
    );
  }
  return { name: basename(folder), folder, prompt, hash: hashOf(folder, prompt) };
}

function hashOf(folder: string, prompt: string): string {
  const hash = createHash("sha256").update(prompt);
  function add(path: string): void {
    const entries = readdirSync(join(folder, path), { withFileTypes: true }).filter(
      ({ name }) => !LITTER.includes(name),
    );
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const inner = join(path, entry.name);
      hash.update(`\0${inner}\0`);
      if (entry.isDirectory()) add(inner);
      else if (entry.isFile()) hash.update(readFileSync(join(folder, inner)));
      else if (entry.isSymbolicLink()) hash.update(readlinkSync(join(folder, inner)));
    }
  }
  ["files", "check"].filter((name) => existsSync(join(folder, name))).forEach(add);
  return hash.digest("hex").slice(0, 12);
}

/**
 * Every place that may hold the checks and solutions of the tasks. A task made from a project's
 * history has its fix and its test in that project, so each repository round them counts, with all its worktrees.
 */
export function answerPaths(dir: string, tasks: readonly Task[]): string[] {
  const { env, home } = locate();
  const programs = (env.PATH ?? "").split(delimiter).filter(isAbsolute).map(realOrSame);
  const given = [dir, ...tasks.flatMap(({ folder }) => [folder, join(folder, "check")])].map(realOrSame);
  const checkouts = [...new Set(given.flatMap(ancestors))].filter((folder) => statsOf(join(folder, ".git")));
  const histories = checkouts.map((checkout) => commonFolderOf(gitFolderOf(checkout)));
  const sources = [...checkouts, ...histories.flatMap(worktreesOf)]
    .filter((checkout) => !isInside(checkout, realOrSame(home))) // a repository of dotfiles is not a project
    .flatMap((checkout) => allBut(programs, checkout));
  const places = [...new Set([...given, ...histories, ...sources])];
  return places.filter((place) => !places.some((other) => other !== place && isInside(other, place)));
}

/** Commands still need the parts of a checkout that hold their programs, such as `.venv`. */
function allBut(programs: readonly string[], checkout: string): string[] {
  const isNeeded = (path: string): boolean => programs.some((folder) => isInside(path, folder));
  if (!isNeeded(checkout)) return [checkout];
  return entriesOf(checkout)
    .filter((entry) => !entry.isSymbolicLink())
    .map(({ name }) => join(checkout, name))
    .filter((path) => !isNeeded(path));
}
