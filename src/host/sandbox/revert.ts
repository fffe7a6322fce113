import { randomUUID } from "node:crypto";
import { cpSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../util/errors.ts";
import { entriesOf, isFolder, makePrivateFolder, smallText, statsOf, writeAtomic } from "../files.ts";
import { ancestors, GIT_CONTROLS } from "../git-layout.ts";
import { isInside, shownPath } from "../paths.ts";
import { SETTINGS_NAMES } from "../protected-paths.ts";
import { type Access, gitFoldersOf } from "./access.ts";
import { CLOCK_TICK_MS, type Findings, type WorkspaceScan } from "./scan.ts";

// A mount needs something to cover, and placeholders would litter the workspace. So a protected path that is absent,
// or is a link, is checked after the command instead, and whatever is found there is moved out of the workspace.

/** What stands at a path that no mount can cover: a link's target, or null for nothing. */
type Uncovered = Map<string, string | null>;

/**
 * Notes how things stand. The function that it returns puts them back, moves what it finds instead to `keptIn`, and
 * gives a sentence for each change.
 */
export function prepareRevert(scan: WorkspaceScan, found: Findings, access: Access, keptIn: string): () => string[] {
  const { workspace, checkouts } = found;
  const started = Date.now() - CLOCK_TICK_MS;
  const isWritable = (path: string): boolean => access.writable.some((folder) => isInside(folder, path));
  // No command can write in such a folder, so whatever appears there is the user's.
  const isMountedOver = (path: string): boolean =>
    access.readOnly.some((folder) => folder !== path && isInside(folder, path) && isFolder(folder));
  const gitFolders = gitFoldersOf(checkouts);
  const listed = uncovered(
    [
      ...access.readOnly.filter((path) => !gitFolders.some((folder) => isInside(folder, path))),
      ...SETTINGS_NAMES.map((name) => join(workspace, name)),
      ...checkouts.map((checkout) => join(checkout, ".git")),
    ].filter((path) => isWritable(path) && !isMountedOver(path)),
  );
  // By identity, because a command may move a whole repository.
  const known = new Map(gitFolders.map((folder) => [identity(folder), uncovered(controlsOf(folder))]));

  return () => {
    const sentences: string[] = [];
    function moveOut(path: string, putBack?: () => void): void {
      const shown = shownPath(workspace, path);
      const kept = join(keptIn, `${randomUUID().slice(0, 8)}-${basename(path)}`);
      try {
        const stats = statsOf(path);
        makePrivateFolder(keptIn);
        if (stats && !stats.isFIFO() && !stats.isSocket())
          cpSync(path, kept, { recursive: true, verbatimSymlinks: true });
        rmSync(path, { recursive: true, force: true });
        putBack?.();
        sentences.push(
          `${shown} is protected, so the change to it was taken back${stats ? `, and kept as ${kept}` : ""}.`,
        );
      } catch (error) {
        sentences.push(`${shown} is protected, but the change to it could not be taken back: ${messageOf(error)}`);
      }
    }
    function restore(path: string, link: string | null): void {
      if (linkAt(path) === link) return;
      // Never through a link that the command made, which could lead to files outside the sandbox.
      const detour = ancestors(dirname(path)).findLast((folder) => statsOf(folder)?.isSymbolicLink());
      if (detour) moveOut(detour);
      else moveOut(path, link === null ? undefined : () => symlinkSync(link, path));
    }

    for (const [path, link] of listed) restore(path, link);
    for (const checkout of scan.look().checkouts) {
      const isRecent = (path: string): boolean => (statsOf(path)?.ctimeMs ?? 0) >= started;
      for (const folder of gitFoldersOf([checkout]).filter(isWritable)) {
        const before = known.get(identity(folder));
        for (const [path, link] of before ?? []) restore(join(folder, basename(path)), link);
        if (!before && [folder, join(checkout, ".git")].some(isRecent)) stripPrograms(folder, moveOut);
      }
    }
    return sentences;
  };
}

/** Leaves a new repository as `git init`, `git clone` or `git worktree add` would, with nothing that runs a program. */
function stripPrograms(folder: string, moveOut: (path: string, putBack?: () => void) => void): void {
  const hooks = join(folder, "hooks");
  if (statsOf(hooks) && !isFolder(hooks)) moveOut(hooks);
  for (const { name } of entriesOf(hooks)) if (!name.endsWith(".sample")) moveOut(join(hooks, name));

  const commondir = join(folder, "commondir");
  const isLinked = smallText(commondir).trim() === "../.." && basename(join(folder, "..")) === "worktrees";
  if (statsOf(commondir) && !isLinked) moveOut(commondir);

  for (const config of [join(folder, "config"), join(folder, "config.worktree")]) {
    const text = smallText(config);
    const harmless = harmlessConfig(text);
    const isUnread = text === "" && (statsOf(config)?.size ?? 0) > 0;
    if (harmless !== text || isUnread) moveOut(config, () => writeAtomic(config, harmless));
  }
}

function controlsOf(gitFolder: string): string[] {
  return GIT_CONTROLS.map((name) => join(gitFolder, name));
}

function uncovered(paths: readonly string[]): Uncovered {
  const entries = paths.map((path) => [path, linkAt(path)] as const);
  return new Map(entries.flatMap(([path, state]) => (state === undefined ? [] : [[path, state]])));
}

/** Undefined for a file or folder. */
function linkAt(path: string): string | null | undefined {
  const stats = statsOf(path);
  return !stats ? null : stats.isSymbolicLink() ? readlinkSync(path) : undefined;
}

function identity(folder: string): string {
  const stats = statsOf(folder);
  return `${stats?.dev}:${stats?.ino}`;
}

/** The keys that git writes when it makes a repository, and those that people set next. None names a program. */
const HARMLESS: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    core: /^(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|worktree|sparsecheckout(cone)?)$/,
    extensions: /^(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)$/,
    user: /^(name|email)$/,
    init: /^defaultbranch$/,
    remote: /^(url|pushurl|fetch|tagopt|promisor|partialclonefilter)$/,
    branch: /^(remote|merge|rebase)$/,
    submodule: /^(url|active)$/,
    commit: /^gpgsign$/,
    pull: /^(rebase|ff)$/,
    gc: /^auto$/,
    lfs: /^repositoryformatversion$/,
  }),
);

/** A git config with only the lines that are plainly harmless. Anything that is not understood is left out. */
export function harmlessConfig(text: string): string {
  let keys: RegExp | undefined;
  const lines = text.split("\n").filter((line) => {
    if (line.trimStart().startsWith("[")) {
      keys = HARMLESS.get(/^\[(\w+)( "[^"\\]*")?\]$/.exec(line)?.[1]?.toLowerCase() ?? "");
      return keys !== undefined;
    }
    // A backslash could join the next line to this one, and `ext::` makes a URL a command.
    const key = /^[ \t]*(\w+) = (?!"?ext::)[^\\\r]*$/.exec(line)?.[1];
    return line === "" || (key !== undefined && keys?.test(key.toLowerCase()));
  });
  return lines.join("\n");
}
