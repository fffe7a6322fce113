import { randomUUID } from "node:crypto";
import { cpSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf } from "../../util/errors.ts";
import { entriesOf, isFolder, makePrivateFolder, realOrSame, smallText, statsOf, writeAtomic } from "../files.ts";
import { ancestors, GIT_CONTROLS } from "../git-layout.ts";
import { isInside, shownPath } from "../paths.ts";
import { settingsIn } from "../protected-paths.ts";
import { type Access, gitFoldersOf } from "./access.ts";
import { type ConfigHistory, GIT_CONFIGS, harmlessConfig } from "./git-config.ts";
import { CLOCK_TICK_MS, type Findings } from "./scan.ts";
import { type FileState, isSame, type KnownVersions, snapshot } from "./tracked.ts";

// A mount needs something to cover, placeholders would litter the workspace, and git replaces the files that it writes.
// So some protected paths are checked after the command instead, and what may not stay is moved out of the workspace.

/** What stands at a path that no mount can cover: a link's target, or null for nothing. */
type Uncovered = Map<string, string | null>;

interface RevertOptions {
  found: Findings;
  access: Access;
  look(): Findings;
  versions: KnownVersions;
  /** Where what is taken back goes. */
  keptIn: string;
}

export interface Reverted {
  /** A sentence for each path. */
  takenBack: string[];
  /** The hooks and settings that a checkout changed. */
  checkedOut: string[];
  /** Those of `access.checked` that git wrote, which a running job's mounts therefore no longer cover. */
  replaced: string[];
}

/** Notes how things stand. The function that it returns puts back what may not change. */
export function prepareRevert({ found, access, look, versions, keptIn }: RevertOptions): () => Promise<Reverted> {
  const { workspace, checkouts } = found;
  const started = Date.now() - CLOCK_TICK_MS;
  const isRecent = (path: string): boolean => (statsOf(path)?.ctimeMs ?? 0) >= started;
  const isWritable = (path: string): boolean => access.writable.some((folder) => isInside(folder, path));
  // No command can write in such a folder, so whatever appears there is the user's.
  const isMountedOver = (path: string): boolean =>
    access.readOnly.some((folder) => folder !== path && isInside(folder, path) && isFolder(folder));
  const gitFolders = gitFoldersOf(checkouts);
  const isInGit = (path: string): boolean => gitFolders.some((folder) => isInside(folder, path));
  const trees = new Map(access.checked.filter((path) => !isInGit(path)).map((root) => [root, snapshot(root)]));
  for (const states of trees.values()) if (states) versions.see(states);
  const listed = uncovered(
    [
      ...access.readOnly.filter((path) => !isInGit(path)),
      ...settingsIn(workspace),
      ...checkouts.map((checkout) => join(checkout, ".git")),
    ].filter(
      (path) => isWritable(path) && !isMountedOver(path) && ![...trees.keys()].some((top) => isInside(top, path)),
    ),
  );
  // By identity, because a command may move a whole repository.
  const known = new Map(gitFolders.map((folder) => [identity(folder), controlsIn(folder, access.checked)]));

  return async () => {
    const result: Reverted = { takenBack: [], checkedOut: [], replaced: [] };
    const moveOut: MoveOut = (path, putBack) =>
      void result.takenBack.push(takeBack(path, shownPath(workspace, path), keptIn, putBack));
    function restore(path: string, state: FileState | undefined): void {
      // Never through a link that the command made, which could lead to files outside the sandbox.
      const detour = ancestors(dirname(path)).findLast((folder) => statsOf(folder)?.isSymbolicLink());
      if (detour) moveOut(detour);
      // A link that could not be removed is still in the way.
      if (!detour || (state && !statsOf(detour))) moveOut(path, state && (() => place(path, state)));
    }
    function restoreLink(path: string, link: string | null): void {
      if (linkAt(path) !== link) restore(path, link === null ? undefined : { link });
    }

    for (const [path, link] of listed) restoreLink(path, link);
    for (const checkout of look().checkouts) {
      const isSafePlace = (place: string): boolean =>
        /^(?!file:)[^/~.][^/]*:/.test(place) ||
        (!/^(file:|~)|[#;]/.test(place) && !isWritable(realOrSame(resolve(checkout, place))));
      for (const folder of gitFoldersOf([checkout]).filter(isWritable)) {
        const before = known.get(identity(folder));
        for (const [path, link] of before?.links ?? []) restoreLink(join(folder, basename(path)), link);
        for (const [name, old] of before?.configs ?? []) {
          if (isRecent(join(folder, name))) result.replaced.push(join(folder, name));
          cutDown(join(folder, name), moveOut, { old, isSafePlace });
        }
        if (!before && [folder, join(checkout, ".git")].some(isRecent)) stripPrograms(folder, moveOut);
      }
    }
    // After the configs, since this asks git.
    for (const [root, before] of trees) {
      if (!before) continue;
      const now = snapshot(root);
      if (!now) restore(root, undefined);
      const after = now ?? new Map<string, FileState>();
      for (const path of new Set([...after.keys(), ...before.keys()])) {
        if (isSame(before.get(path), after.get(path))) continue;
        result.replaced.push(root);
        const isGits = now && (await versions.isCheckout(path, before.get(path), after.get(path)));
        if (isGits) result.checkedOut.push(shownPath(workspace, path));
        else restore(path, before.get(path));
      }
    }
    return result;
  };
}

type MoveOut = (path: string, putBack?: () => void) => void;

function takeBack(path: string, shown: string, keptIn: string, putBack?: () => void): string {
  const kept = join(keptIn, `${randomUUID().slice(0, 8)}-${basename(path)}`);
  try {
    const stats = statsOf(path);
    makePrivateFolder(keptIn);
    const filter = (from: string): boolean => !statsOf(from)?.isFIFO() && !statsOf(from)?.isSocket();
    if (stats) cpSync(path, kept, { recursive: true, verbatimSymlinks: true, filter });
    rmSync(path, { recursive: true, force: true });
    putBack?.();
    return `${shown} is protected, so the change to it was taken back${stats ? `, and kept as ${kept}` : ""}.`;
  } catch (error) {
    return `${shown} is protected, but the change to it could not be taken back: ${messageOf(error)}`;
  }
}

function place(path: string, state: FileState): void {
  mkdirSync(dirname(path), { recursive: true });
  if ("link" in state) symlinkSync(state.link, path);
  else writeAtomic(path, state.bytes, state.mode);
}

/** Leaves a new repository as `git init`, `git clone` or `git worktree add` would, with nothing that runs a program. */
function stripPrograms(folder: string, moveOut: MoveOut): void {
  const hooks = join(folder, "hooks");
  if (statsOf(hooks) && !isFolder(hooks)) moveOut(hooks);
  for (const { name } of entriesOf(hooks)) if (!name.endsWith(".sample")) moveOut(join(hooks, name));

  const commondir = join(folder, "commondir");
  const isLinked = smallText(commondir).trim() === "../.." && basename(join(folder, "..")) === "worktrees";
  if (statsOf(commondir) && !isLinked) moveOut(commondir);
  for (const name of GIT_CONFIGS) cutDown(join(folder, name), moveOut);
}

function cutDown(config: string, moveOut: MoveOut, history?: ConfigHistory): void {
  const text = smallText(config);
  // It is gone, or is a link, a pipe or huge.
  const isUnread = text === "" && (history?.old ? true : statsOf(config) !== undefined && !isEmptyFile(config));
  const harmless = isUnread ? (history?.old ?? "") : harmlessConfig(text, history);
  if (harmless !== text || isUnread) moveOut(config, () => writeAtomic(config, harmless));
}

function isEmptyFile(path: string): boolean {
  const stats = statsOf(path);
  return stats?.isFile() === true && stats.size === 0;
}

/** The text of each config that git may write, and the other controls that no mount covers. */
function controlsIn(gitFolder: string, checked: readonly string[]): { configs: Map<string, string>; links: Uncovered } {
  const all = GIT_CONTROLS.map((name) => join(gitFolder, name));
  const open = all.filter((path) => checked.includes(path) && !statsOf(path)?.isSymbolicLink());
  return {
    configs: new Map(open.map((path) => [basename(path), smallText(path)])),
    links: uncovered(all.filter((path) => !open.includes(path))),
  };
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
