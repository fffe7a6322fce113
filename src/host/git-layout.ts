import { basename, dirname, join, resolve } from "node:path";
import { entriesOf, isFolder, realOrSame, smallText, statsOf } from "./files.ts";

// Where a repository keeps what makes git run programs. Git itself is not asked, since it would obey those very files.

/** The entries of a git folder that name programs, or that send git to another folder for them. */
export const GIT_CONTROLS: readonly string[] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];

export function isGitFolder(path: string): boolean {
  return ["objects", "commondir"].some((name) => statsOf(join(path, name))) && !!statsOf(join(path, "HEAD"));
}

/** Whether writing this real path could change what git runs. */
export function isGitControl(path: string): boolean {
  if (/\/\.git(\/(modules\/.+|worktrees\/[^/]+))?\/(hooks(\/.*)?|config(\.worktree)?|commondir|gitdir)$/i.test(path)) {
    return true;
  }
  if (basename(path).toLowerCase() === ".git") return true;
  return ancestors(path).some((part) => GIT_CONTROLS.includes(basename(part)) && isGitFolder(dirname(part)));
}

/** The path itself, then each folder above it. */
export function ancestors(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...ancestors(dirname(path))];
}

/** The top of the checkout that a folder is in. */
export function checkoutOf(folder: string): string | undefined {
  return ancestors(folder).find((candidate) => statsOf(join(candidate, ".git")));
}

/** Follows the `.git` file of a linked worktree or a submodule. */
export function gitFolderOf(checkout: string): string {
  const dotGit = realOrSame(join(checkout, ".git"));
  const pointer = /^gitdir: (.+?)\r?$/m.exec(smallText(dotGit))?.[1];
  return pointer ? realOrSame(resolve(checkout, pointer)) : dotGit;
}

/** The folder with the objects, config and hooks, which linked worktrees share. */
export function commonFolderOf(gitFolder: string): string {
  const pointer = smallText(join(gitFolder, "commondir")).trim();
  return pointer ? realOrSame(resolve(gitFolder, pointer)) : gitFolder;
}

/**
 * The git folder that a commit in this checkout writes to. A `.git` file can name any folder,
 * so it is believed only if that folder names the checkout in return.
 */
export function ownedGitFolder(checkout: string): string | undefined {
  const dotGit = join(checkout, ".git");
  if (isFolder(dotGit)) return dotGit;
  const gitFolder = gitFolderOf(checkout);
  const leadsTo = (path: string | undefined, target: string): boolean =>
    !!path && realOrSame(resolve(gitFolder, path)) === target;
  if (leadsTo(gitSetting(join(gitFolder, "config"), "worktree"), checkout)) return gitFolder;
  const common = commonFolderOf(gitFolder);
  const isLinked = leadsTo(smallText(join(gitFolder, "gitdir")).trim(), dotGit) && leadsTo("../..", common);
  return isLinked && isGitFolder(common) ? common : undefined;
}

/** A git folder, and those of its linked worktrees and submodules. */
export function gitFoldersIn(folder: string): string[] {
  const below = (parent: string): string[] =>
    entriesOf(parent)
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(parent, name))
      .flatMap((child) => (isGitFolder(child) ? gitFoldersIn(child) : below(child)));
  return [folder, ...below(join(folder, "worktrees")), ...below(join(folder, "modules"))];
}

/** Every checkout that shares this common folder, the main one too. */
export function worktreesOf(common: string): string[] {
  const linked = entriesOf(join(common, "worktrees")).flatMap(({ name }) => {
    const folder = join(common, "worktrees", name);
    const pointer = smallText(join(folder, "gitdir")).trim();
    return pointer ? [resolve(folder, pointer)] : [];
  });
  return [common, ...linked].filter((path) => basename(path) === ".git").map((path) => realOrSame(dirname(path)));
}

/** Where the hooks of the checkout that holds `folder` really are, with `core.hooksPath` and links followed. */
export function hookFolders(folder: string): string[] {
  const checkout = checkoutOf(folder);
  if (!checkout) return [];
  const common = commonFolderOf(gitFolderOf(checkout));
  const hooks = join(common, "hooks");
  const linked = entriesOf(hooks).flatMap((entry) => (entry.isSymbolicLink() ? [join(hooks, entry.name)] : []));
  // Husky's stubs in `.husky/_` run the scripts one level up.
  const configured = gitSetting(join(common, "config"), "hooksPath")?.replace(/\/_$/, "");
  return [hooks, ...linked, ...(configured && configured !== "/dev/null" ? [resolve(checkout, configured)] : [])].map(
    realOrSame,
  );
}

/** The value of a key in the `core` section. As in git, the last one counts. */
export function gitSetting(file: string, key: string): string | undefined {
  const sections = smallText(file).split(/^\uFEFF?[ \t]*\[/m);
  const core = sections.flatMap((section) => /^core\](.*)/is.exec(section)?.[1] ?? []).join("\n");
  const setting = new RegExp(`^[ \\t]*${key}[ \\t]*=[ \\t]*(?:"(.*?)"|([^#;\\r\\n]*))`, "gim");
  const [, quoted, bare] = [...core.matchAll(setting)].at(-1) ?? [];
  return quoted || bare?.trim() || undefined;
}
