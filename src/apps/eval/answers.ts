import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { entriesOf, realOrSame, smallText, statsOf } from "../../host/files.ts";
import { ancestors, commonFolderOf, gitFolderOf } from "../../host/git-layout.ts";
import { isInside, locate } from "../../host/paths.ts";

/**
 * Every place that may hold the checks and solutions of the tasks in these folders. A task made from a project's
 * history has its fix and its test in that project, so each repository round them counts, with all its worktrees.
 */
export function placesOfAnswers(folders: readonly string[]): string[] {
  const { env, home } = locate();
  const programs = (env.PATH ?? "").split(delimiter).filter(isAbsolute).map(realOrSame);
  const given = folders.map(realOrSame);
  const checkouts = [...new Set(given.flatMap(ancestors))].filter((folder) => statsOf(join(folder, ".git")));
  const histories = checkouts.map((checkout) => commonFolderOf(gitFolderOf(checkout)));
  const sources = [...checkouts, ...histories.flatMap(worktreesOf)]
    .filter((checkout) => !isInside(checkout, realOrSame(home))) // a repository of dotfiles is not a project
    .flatMap((checkout) => allBut(programs, checkout));
  const places = [...new Set([...given, ...histories, ...sources])];
  return places.filter((paths) => !places.some((other) => other !== paths && isInside(other, paths)));
}

function worktreesOf(history: string): string[] {
  const linked = entriesOf(join(history, "worktrees")).flatMap(({ name }) => {
    const folder = join(history, "worktrees", name);
    const pointer = smallText(join(folder, "gitdir")).trim();
    return pointer ? [resolve(folder, pointer)] : [];
  });
  return [history, ...linked].filter((path) => basename(path) === ".git").map((path) => realOrSame(dirname(path)));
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
