import { randomUUID } from "node:crypto";
import { cpSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../util/errors.ts";
import { makePrivateFolder, writeAtomic } from "../files.ts";
import { ancestors, GIT_CONTROLS } from "../git-layout.ts";
import { entriesOf, isFolder, smallText, statsOf } from "../look.ts";
import { isInside, shownPath } from "../paths.ts";
import { SETTINGS_NAMES } from "../protected-paths.ts";
import { type Access, checkoutsOf, gitFoldersOf } from "./access.ts";
import { harmlessConfig } from "./git-config.ts";
import type { Findings } from "./survey.ts";

// A mount needs something to cover, and placeholders would litter the workspace. So a protected path that is absent,
// or is a link, is checked after the command instead, and whatever is found there is moved out of the workspace.

const CLOCK_TICK_MS = 50;

/** What stands at a path that no mount can cover: a link's target, or null for nothing. */
type Uncovered = Map<string, string | null>;

export interface SweepNeeds {
  workspace: string;
  access: Access;
  found: Findings;
  look(): Findings;
  /** Where what is taken away is kept. */
  quarantine: string;
}

/** Notes how things stand. The function that it returns puts them back, and gives a sentence for each change. */
export function prepareSweep({ workspace, access, found, look, quarantine }: SweepNeeds): () => string[] {
  const started = Date.now() - CLOCK_TICK_MS;
  const isWritable = (path: string): boolean => access.writable.some((folder) => isInside(folder, path));
  // No command can write in such a folder, so whatever appears there is the user's.
  const isMountedOver = (path: string): boolean =>
    access.readOnly.some((folder) => folder !== path && isInside(folder, path) && isFolder(folder));
  const checkouts = checkoutsOf(workspace, found);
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
    function takeAway(path: string, putBack?: () => void): void {
      const shown = shownPath(workspace, path);
      const kept = join(quarantine, `${randomUUID().slice(0, 8)}-${basename(path)}`);
      try {
        const stats = statsOf(path);
        makePrivateFolder(quarantine);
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
      if (standing(path) === link) return;
      // Never through a link that the command made, which could lead to files outside the sandbox.
      const detour = ancestors(dirname(path)).findLast((folder) => statsOf(folder)?.isSymbolicLink());
      if (detour) takeAway(detour);
      else takeAway(path, link === null ? undefined : () => symlinkSync(link, path));
    }

    for (const [path, link] of listed) restore(path, link);
    for (const checkout of checkoutsOf(workspace, look())) {
      const isRecent = (path: string): boolean => (statsOf(path)?.ctimeMs ?? 0) >= started;
      for (const folder of gitFoldersOf([checkout]).filter(isWritable)) {
        const before = known.get(identity(folder));
        for (const [path, link] of before ?? []) restore(join(folder, basename(path)), link);
        if (!before && [folder, join(checkout, ".git")].some(isRecent)) disarm(folder, takeAway);
      }
    }
    return sentences;
  };
}

/** Leaves a new repository as `git init`, `git clone` or `git worktree add` would, with nothing that runs a program. */
function disarm(folder: string, takeAway: (path: string, putBack?: () => void) => void): void {
  const hooks = join(folder, "hooks");
  if (statsOf(hooks) && !isFolder(hooks)) takeAway(hooks);
  for (const { name } of entriesOf(hooks)) if (!name.endsWith(".sample")) takeAway(join(hooks, name));

  const commondir = join(folder, "commondir");
  const isLinked = smallText(commondir).trim() === "../.." && basename(join(folder, "..")) === "worktrees";
  if (statsOf(commondir) && !isLinked) takeAway(commondir);

  for (const config of [join(folder, "config"), join(folder, "config.worktree")]) {
    const text = smallText(config);
    const harmless = harmlessConfig(text);
    const isUnread = text === "" && (statsOf(config)?.size ?? 0) > 0;
    if (harmless !== text || isUnread) takeAway(config, () => writeAtomic(config, harmless));
  }
}

function controlsOf(gitFolder: string): string[] {
  return GIT_CONTROLS.map((name) => join(gitFolder, name));
}

function uncovered(paths: readonly string[]): Uncovered {
  const entries = paths.map((path) => [path, standing(path)] as const);
  return new Map(entries.flatMap(([path, state]) => (state === undefined ? [] : [[path, state]])));
}

/** Undefined for a file or folder. */
function standing(path: string): string | null | undefined {
  const stats = statsOf(path);
  return !stats ? null : stats.isSymbolicLink() ? readlinkSync(path) : undefined;
}

function identity(folder: string): string {
  const stats = statsOf(folder);
  return `${stats?.dev}:${stats?.ino}`;
}
