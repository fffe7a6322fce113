import { orNothing } from "../../../host/files.ts";
import { isInside, type Paths, shownPath } from "../../../host/paths.ts";
import type { FileChange, FileState, RecordedUncovered } from "../../../kernel/change.ts";
import { diskPath, statAt } from "../disk.ts";
import { coveredPath } from "../scan/roots.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import { ancestorsOf, isFolder } from "../state.ts";
import type { Store } from "../store/store.ts";

// A call that names the files it will write needs no scan, so it is covered wherever in the workspace they are.

export type PathState = { path: string; state: FileState };

/** Undefined for a target that undo does not cover. */
function writablePath(paths: Paths, target: string): string | undefined {
  const path = coveredPath(paths, target);
  return path && !path.split("/").some(isGitName) ? path : undefined;
}

export function stateAt(workspace: string, store: Store, path: string): FileState {
  const disk = diskPath(workspace, path);
  return store.capture(disk, statAt(disk));
}

/** Each target, and the folders that would have to be made for it. */
export function statesBefore(paths: Paths, store: Store, targets: readonly string[]): PathState[] {
  const covered = targets.flatMap((target) => writablePath(paths, target) ?? []);
  return [...new Set(covered.flatMap((path) => [...ancestorsOf(path), path]))]
    .map((path) => ({ path, state: stateAt(paths.workspace, store, path) }))
    .filter(({ state }) => !isFolder(state));
}

export function writtenChanges(workspace: string, store: Store, written: readonly PathState[]): FileChange[] {
  return written.map(({ path, state }) => ({ path, before: state, after: stateAt(workspace, store, path) }));
}

/** Returns a function that tells which of the targets that undo does not cover have been written since. */
export function watchUncovered(paths: Paths, targets: readonly string[]): () => RecordedUncovered[] {
  const { workspace } = paths;
  const stampOf = (target: string): string | undefined => {
    const stats = orNothing(() => statAt(target));
    return stats && `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
  };
  const watched = targets.filter((target) => target !== workspace && !writablePath(paths, target));
  const stamps = watched.map(stampOf);
  return () =>
    watched.flatMap((target, index) => {
      if (stampOf(target) === stamps[index]) return [];
      const where = isInside(workspace, target)
        ? "a file tool's write in .git is not recorded"
        : "it is outside the workspace";
      const lost = stamps[index] !== undefined;
      const what = lost ? "changed, and there is no copy" : "created, and left in place";
      return [{ path: shownPath(workspace, target), reason: `${what}: ${where}`, lost }];
    });
}
