import { relative } from "node:path";
import { orNothing } from "../../host/look.ts";
import { isInside, shownPath } from "../../host/paths.ts";
import { isGitName } from "../../host/skipped-folders.ts";
import type { FileChange, FileState, RecordedGap } from "../../kernel/change.ts";
import { diskPath, statAt } from "./disk.ts";
import { ancestorsOf, isFolder, sameState } from "./state.ts";
import type { Store } from "./store.ts";

// A call that names the files it will write needs no scan, so it is covered wherever in the workspace they are.

export type PathState = { path: string; state: FileState };

function isCovered(workspace: string, target: string): boolean {
  return target !== workspace && isInside(workspace, target) && !relative(workspace, target).split("/").some(isGitName);
}

export function stateAt(workspace: string, store: Store, path: string): FileState {
  const disk = diskPath(workspace, path);
  return store.capture(disk, statAt(disk));
}

/** Each target, and the folders that would have to be made for it. */
export function statesBefore(workspace: string, store: Store, targets: readonly string[]): PathState[] {
  const paths = targets.filter((target) => isCovered(workspace, target)).map((target) => relative(workspace, target));
  return [...new Set(paths.flatMap((path) => [...ancestorsOf(path), path]))]
    .map((path) => ({ path, state: stateAt(workspace, store, path) }))
    .filter(({ state }) => !isFolder(state));
}

/** The changes to the named paths, added to those that a scan found. */
export function writtenChanges(
  workspace: string,
  store: Store,
  written: readonly PathState[],
  scanned: readonly FileChange[],
): FileChange[] {
  const named = new Set(written.map(({ path }) => path));
  const exact = written
    .map(({ path, state }) => ({ path, before: state, after: stateAt(workspace, store, path) }))
    .filter(({ before, after }) => !sameState(before, after));
  return [...scanned.filter(({ path }) => !named.has(path)), ...exact];
}

/** Returns a function that tells which of the targets that undo does not cover have been written since. */
export function watchUncovered(workspace: string, targets: readonly string[]): () => RecordedGap[] {
  const stampOf = (target: string): string | undefined => {
    const stats = orNothing(() => statAt(target));
    return stats && `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
  };
  const watched = targets.filter((target) => target !== workspace && !isCovered(workspace, target));
  const stamps = watched.map(stampOf);
  return () =>
    watched.flatMap((target, index) => {
      if (stampOf(target) === stamps[index]) return [];
      const where = isInside(workspace, target) ? "undo never writes in .git" : "it is outside the workspace";
      const lost = stamps[index] !== undefined;
      const what = lost ? "changed, and there is no copy" : "created, and left in place";
      return [{ path: shownPath(workspace, target), reason: `${what}: ${where}`, lost }];
    });
}
