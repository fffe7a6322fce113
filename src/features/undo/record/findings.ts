import { orNothing } from "../../../host/files.ts";
import { isInside, type Paths, shownPath } from "../../../host/paths.ts";
import type { ChangeRecord, FileChange, FileState, RecordedUncovered } from "../../../kernel/change.ts";
import { diskPath, statAt } from "../disk.ts";
import { coveredPath } from "../scan/roots.ts";
import type { Finding } from "../scan/scan.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import { TICK_MS } from "../scan/tree.ts";
import { ancestorsOf, blobsOf, isFolder, movable } from "../state.ts";
import type { Store } from "../store/store.ts";

export interface Outcome extends Pick<ChangeRecord, "unsure" | "checkedOut" | "git"> {
  changes: FileChange[];
  gaps: RecordedUncovered[];
}

/** Sorts what a scan found into what can be undone and what can only be reported. */
export function sortFindings(workspace: string, findings: readonly Finding[], turnStart: number): Outcome {
  const outcome: Outcome = { changes: [], gaps: [] };
  const knownInodes = new Set(findings.filter(({ before }) => before !== null).map(({ ino }) => ino));
  const knownBlobs = new Set(blobsOf(findings.map((finding) => ({ ...finding, after: null }))));
  const caches: string[] = [];

  /** If it is older than the turn and was not seen before, removing it would destroy the only one. */
  function wasMovedIn({ path, before, after }: FileChange): boolean {
    // Elsewhere, copying a file with its times also backdates its birth.
    if (process.platform !== "linux" || before !== null || after?.kind !== "file") return false;
    const stats = orNothing(() => statAt(diskPath(workspace, path)));
    if (!stats || knownInodes.has(stats.ino) || knownBlobs.has(after.hash)) return false;
    // Two spans, each by one clock, since a network disk's may differ from ours.
    const ageWhenMoved = stats.birthtimeMs > 0 ? stats.ctimeMs - stats.birthtimeMs : 0;
    return stats.nlink === 1 && ageWhenMoved > Date.now() - turnStart + TICK_MS;
  }

  for (const finding of findings) {
    const { path, wasSkipped, isSkipped } = finding;
    const change = { path, before: wasSkipped ? null : finding.before, after: isSkipped ? null : finding.after };
    // A new cache is recorded as a folder alone, and undo clears it out.
    if (isSkipped === "cache" && !wasSkipped) change.after = { kind: "folder", mode: 0o755 };
    else if (wasSkipped === "cache") caches.push(path);
    else if (wasSkipped || isSkipped) outcome.gaps.push(skippedGap(finding));
    if (wasMovedIn(change)) outcome.gaps.push({ path, reason: "moved here from a place that undo does not cover" });
    else if (change.before || change.after) outcome.changes.push(change);
  }
  if (caches[0] !== undefined) {
    const others = caches.length > 1 ? `, like ${caches.length - 1} more` : "";
    outcome.gaps.push({ path: caches[0], reason: `changed, and there is no copy: it is a cache${others}` });
  }
  return outcome;
}

function skippedGap({ path, before, after, wasSkipped, isSkipped }: Finding): RecordedUncovered {
  if (!wasSkipped) return { path, reason: `created, and left in place: ${after?.kind === "unsaved" && after.reason}` };
  const what = isSkipped === "git" ? "replaced" : isSkipped ? "changed" : "removed";
  const reason = `${what}, and there is no copy: ${before?.kind === "unsaved" && before.reason}`;
  return { path, reason, lost: isSkipped !== "generated" };
}

/** Gives the two ends of each move of something that has no copy the same id, so that undo can move it back. */
export function movesAmong(findings: readonly Finding[], knownId: (path: string) => string | undefined): FileChange[] {
  const byPath = new Map(findings.map((finding) => [finding.path, finding]));
  const moves = new Map<string, FileChange>();
  for (const { path, before, movedFrom = "", isSkipped } of findings) {
    const source = byPath.get(movedFrom);
    if (!source || isSkipped === "cache") continue;
    const state = movable(knownId(movedFrom));
    const left = source.after?.kind === "unsaved" ? movable() : source.after;
    moves.set(movedFrom, { path: movedFrom, before: state, after: moves.get(movedFrom)?.after ?? left });
    moves.set(path, { path, before: moves.get(path)?.before ?? before, after: state });
  }
  return [...moves.values()];
}

/** The latest time at which a change can have been made. A deletion is dated by the nearest folder that is left. */
export function timeOf(workspace: string, { path, before, after }: FileChange): number {
  for (const candidate of [path, ...ancestorsOf(path).reverse(), ""]) {
    const stats = orNothing(() => statAt(diskPath(workspace, candidate)));
    if (!stats) continue;
    const isNewFolder = before === null && after?.kind === "folder" && stats.birthtimeMs > 0;
    return isNewFolder ? stats.birthtimeMs : stats.ctimeMs;
  }
  return 0;
}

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
