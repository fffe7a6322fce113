import { dirname, join, relative, resolve } from "node:path";
import { orNothing } from "../../../host/files.ts";
import { checkoutOf } from "../../../host/git-layout.ts";
import { isInside, shownPath } from "../../../host/paths.ts";
import type { FileChange, FileState, RecordedUncovered } from "../../../kernel/change.ts";
import { diskPath, readRegular, statAt } from "../disk.ts";
import type { Finding } from "../scan/scan.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import { TICK_MS, type Tree } from "../scan/tree.ts";
import { ancestorsOf, blobsOf, isFolder, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";

const MOST_REPOSITORIES = 20;
const GUTTED = "lost its HEAD or its objects, and there is no copy: undo never writes in .git";
const MAX_BYTES = 64 * 1024 * 1024;

export interface Outcome {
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

/** Where HEAD points in the workspace's repository and in the nested ones, by the path of their `.git`. */
export function headsIn(tree: Tree): Map<string, string | undefined> {
  const nested = [...tree.skippedNodes].filter(({ skipped }) => skipped === "git").slice(0, MOST_REPOSITORIES);
  const checkout = checkoutOf(tree.workspace);
  const paths = new Set([checkout && join(checkout, ".git"), ...nested.map(({ path }) => `${tree.workspace}/${path}`)]);
  return new Map([...paths].flatMap((path) => (path ? [[path, headOf(path)]] : [])));
}

export function movedHeads(workspace: string, before: ReadonlyMap<string, string | undefined>): RecordedUncovered[] {
  return [...before].flatMap(([path, was]) => {
    const now = headOf(path);
    // The scan reports a `.git` that is gone altogether.
    if (!was || was === now || !orNothing(() => statAt(path))) return [];
    if (!now) return [{ path: relative(workspace, path), reason: GUTTED, lost: true }];
    const reason = `HEAD moved from ${was} to ${now}; undo changes files, not commits or branches`;
    return [{ path: relative(workspace, path), reason }];
  });
}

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
export function watchUncovered(workspace: string, targets: readonly string[]): () => RecordedUncovered[] {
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

/**
 * Where HEAD points, such as `main at 1a2b3c4`, or undefined if this is no working repository.
 * It reads git's files, since starting git costs more than a scan.
 */
function headOf(dotGit: string): string | undefined {
  const pointer = textOf(dotGit)?.replace(/^gitdir: /, "");
  const gitDir = pointer === undefined ? dotGit : resolve(dirname(dotGit), pointer);
  const shared = textOf(`${gitDir}/commondir`);
  const common = shared === undefined ? gitDir : resolve(gitDir, shared);
  const head = orNothing(() => statAt(`${common}/objects`)) && textOf(`${gitDir}/HEAD`);
  if (!head?.startsWith("ref: ")) return head?.slice(0, 7);
  const ref = head.slice("ref: ".length);
  const commit = textOf(`${common}/${ref}`) ?? packedRef(common, ref);
  return `${ref.replace(/^refs\/heads\//, "")}${commit ? ` at ${commit.slice(0, 7)}` : ""}`;
}

function packedRef(gitDir: string, ref: string): string | undefined {
  const packed = `${textOf(`${gitDir}/packed-refs`)}\n`;
  const end = packed.indexOf(` ${ref}\n`);
  return end < 0 ? undefined : packed.slice(packed.lastIndexOf("\n", end) + 1, end);
}

function textOf(path: string): string | undefined {
  return orNothing(() => (statAt(path)?.isFile() ? readRegular(path, MAX_BYTES).toString().trim() : undefined));
}
