// `--worktree`: a second checkout of the project, on a branch of its own.

import { existsSync, mkdirSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { makePrivateFolder, realOrSame, statsOf } from "../../host/files.ts";
import { isCache, isDependency } from "../../host/generated.ts";
import { commonFolderOf, gitFolderOf, worktreesOf } from "../../host/git-layout.ts";
import { checkoutFor, entriesIn, type Git, usersGit } from "../../host/git-query.ts";
import { holdersOf, shareLock } from "../../host/lock.ts";
import { isInside, locate, worktreesDir } from "../../host/paths.ts";
import { SETTINGS_NAMES } from "../../host/protected-paths.ts";
import { copyEntries } from "../../host/workspace-copy.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { shellWord } from "../../util/escape.ts";
import { firstFew, plural } from "../../util/words.ts";

/** For each ignored file or folder, other than installed packages. */
const MOST_COPIED_MB = 100;
const FILES_NAMED = 3;

interface Worktree {
  readonly workspace: string;
  /** Removes it if nothing would be lost, and says what became of it. */
  leave(): Promise<void>;
}

export async function enterWorktree(
  cwd: string | undefined,
  name: string,
  say: (text: string) => void,
): Promise<Worktree> {
  const paths = locate(cwd);
  const origin = checkoutFor("--worktree", paths);
  const git = usersGit(paths, origin);
  const succeeds = (...args: string[]): Promise<boolean> => git(args).then(Boolean, () => false);
  const branch = `refs/heads/${name}`;
  if (/^(-|(HEAD|@)$)/.test(name) || !(await succeeds("check-ref-format", branch))) {
    throw new ConfigError(
      `Git refuses "${name}" as a branch's name. Use letters, digits and dashes, as in --worktree fix-login.`,
    );
  }
  if (!(await succeeds("rev-parse", "--verify", "HEAD"))) {
    throw new ConfigError("A worktree starts from a commit, and this repository has none. Make one first.");
  }
  const checkedOut = String(await git(["branch", "--list", "--no-column", "--format=%(worktreepath)", name])).trim();
  const found = checkedOut ? realOrSame(checkedOut) : undefined;
  if (found === origin)
    throw new ConfigError(`This folder is on ${name} already. Leave out --worktree, or give another name.`);
  const ours = realOrSame(worktreesDir(paths.dataDir));
  const folder = found ?? join(ours, basename(paths.grantsDir), name.replaceAll("/", "+"));
  const isNewBranch = !(await succeeds("rev-parse", "--verify", branch));

  if (!existsSync(join(folder, ".git"))) {
    makePrivateFolder(ours);
    // With --force, git takes over the record of a worktree whose folder was deleted by hand.
    await git(["worktree", "add", "--quiet", "--force", folder, ...(isNewBranch ? ["-b", name] : [name])]).catch(
      (error) => {
        throw new ConfigError(`${messageOf(error)}\nPut that right, or give --worktree another name.`);
      },
    );
    const leftOut = [ours, realOrSame(paths.dataDir), ...worktreesOf(commonFolderOf(gitFolderOf(origin)))];
    const needed = (await neededIn(git, origin, paths.workspace)).filter((entry) => !statsOf(join(folder, entry)));
    const tooLarge = await copyEntries({ from: origin, to: folder, leftOut }, needed, MOST_COPIED_MB * 2 ** 20);
    if (tooLarge.length > 0) say(`Too large to copy into the worktree: ${firstFew(tooLarge, 10)}.`);
    if (existsSync(join(folder, ".gitmodules"))) say("For its submodules, run git submodule update --init there.");
  }
  const workspace = join(folder, relative(origin, paths.workspace));
  mkdirSync(workspace, { recursive: true });
  const lock = join(gitFolderOf(folder), "zencode-users");
  const release = shareLock(lock);

  async function leave(): Promise<string> {
    release();
    if (!isInside(ours, folder) || holdersOf(lock).length > 0) return `The worktree ${name} stays in ${folder}.`;
    const work = await workIn(usersGit(paths, folder), name, folder, origin);
    if (work) {
      return `The worktree ${name} has ${work}, and stays in ${folder}.
Go on with zencode -w ${shellWord(name)} -c
Bring its commits here with git merge ${shellWord(name)}
Throw it away with git worktree remove --force ${shellWord(folder)}`;
    }
    await git(["worktree", "remove", "--force", folder]);
    if (isNewBranch) await succeeds("branch", "--delete", name);
    return `The worktree ${name} had no changes, and has been removed.`;
  }
  const failed = (error: unknown): string => `The worktree ${name} stays in ${folder}. ${messageOf(error)}`;
  return { workspace, leave: () => leave().catch(failed).then(say) };
}

/** What a checkout lacks to run: ignored files, such as `.env` and `node_modules`, and settings that are not committed. */
async function neededIn(git: Git, origin: string, workspace: string): Promise<string[]> {
  const status = entriesIn(
    await git(["status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal"]),
  );
  const ignored = status.filter((entry) => entry.startsWith("!!")).map((entry) => entry.slice(3).replace(/\/$/, ""));
  const settings = SETTINGS_NAMES.map((name) => relative(origin, join(workspace, name)));
  return [...new Set([...ignored.filter((path) => !isCache(path)), ...settings])];
}

/** What removing it would lose, in words. A file that git does not track counts too, unless it is still only a copy. */
async function workIn(git: Git, name: string, folder: string, origin: string): Promise<string> {
  function isCopy(path: string): boolean {
    const [own, original] = [statsOf(join(folder, path)), statsOf(join(origin, path))];
    if (!own || !original) return false;
    return own.isSymbolicLink()
      ? original.isSymbolicLink()
      : own.isFile() && Math.abs(own.mtimeMs - original.mtimeMs) < 2;
  }
  const status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
  const unsaved = entriesIn(await git(status)).flatMap((entry) =>
    entry.startsWith("??") && (isCache(entry.slice(3)) || isCopy(entry.slice(3))) ? [] : entry.slice(3),
  );
  const ignored = entriesIn(await git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]));
  const files = [...unsaved, ...ignored.filter((path) => !isCache(path) && !isDependency(path) && !isCopy(path))];
  const commits = Number(await git(["rev-list", "--count", "HEAD", "--not", `--exclude=${name}`, "--branches"]));
  return [
    files.length > 0 && `changes to ${firstFew(files, FILES_NAMED)}`,
    commits > 0 && plural(commits, "new commit"),
    // Their branches and stashes are kept with the worktree, and would go with it.
    existsSync(join(gitFolderOf(folder), "modules")) && "submodules of its own",
  ]
    .filter(Boolean)
    .join(" and ");
}
