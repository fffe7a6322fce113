import { orNothing } from "../../../host/files.ts";
import type { ChangeRecord, FileChange, RecordedUncovered } from "../../../kernel/change.ts";
import { diskPath, statAt } from "../disk.ts";
import type { GitFindings } from "../git/watch.ts";
import type { Finding } from "../scan/scan.ts";
import { TICK_MS } from "../scan/tree.ts";
import { ancestorsOf, blobsOf, isWithin, movable, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import type { CallNote } from "./call-note.ts";
import { compareHeld, type Held } from "./held.ts";
import { writtenChanges } from "./written.ts";

const GONE = "removed or moved, and there is no copy: it was in a large ignored folder";

export interface Outcome extends Pick<ChangeRecord, "unsure" | "checkedOut" | "git"> {
  changes: FileChange[];
  gaps: RecordedUncovered[];
}

interface Evidence {
  findings: readonly Finding[];
  /** What has gone from inside the folders that are not walked. */
  gone?: readonly string[];
  git: GitFindings;
  knownId(path: string): string | undefined;
}

/** What a call did, from its note and from what was found after it. `spare` may be dropped from the trash. */
export function outcomeOf(
  workspace: string,
  store: Store,
  { written, held = [], turnStart }: CallNote,
  { findings, gone = [], git, knownId }: Evidence,
): Outcome & { spare: Held[] } {
  const moves = movesAmong(findings, knownId);
  const moved = new Set(findings.map(({ movedFrom }) => movedFrom));
  const fromTrash = compareHeld(
    workspace,
    store,
    held.filter(({ path }) => !moved.has(path)),
  );
  const spare = [...fromTrash.spare, ...held.filter(({ path }) => moved.has(path))];
  const worktrees = git.newWorktrees.map((path) => topOfWorktree(path, findings));
  const unwalked = worktrees
    .filter((path) => !findings.some((finding) => finding.path === path && !finding.isSkipped))
    .map((path) => ({ path, before: null, after: movable() }));

  // Each of these knows more about its paths than the scan does.
  const known = [...unwalked, ...moves, ...writtenChanges(workspace, store, written), ...fromTrash.changes];
  const exact = new Map(known.map((change) => [change.path, change]));
  const explained = new Set([
    ...[...held, ...unwalked].flatMap(({ path }) => [...ancestorsOf(path), path]),
    ...git.folders,
  ]);
  const isExplained = ({ path, wasSkipped, isSkipped }: Finding): boolean =>
    exact.has(path) || (explained.has(path) && (wasSkipped === "git" || Boolean(wasSkipped && isSkipped)));
  const scanned = sortFindings(
    workspace,
    findings.filter((finding) => !isExplained(finding)),
    turnStart,
  );
  const changes = [...scanned.changes, ...exact.values()].filter(({ before, after }) => !sameState(before, after));
  const told = new Set([...exact.keys(), ...scanned.gaps.flatMap(({ path, lost }) => (lost ? path : []))]);
  const losses = gone
    .filter((path) => ![...ancestorsOf(path), path].some((part) => told.has(part)))
    .map((path) => ({ path, reason: GONE, lost: true }));

  const isCheckedOut = ({ path, after }: FileChange): boolean =>
    git.switched.get(path) === (after === null ? "removed" : "written") || worktrees.some((top) => isWithin(top, path));
  const checkedOut = new Set(changes.filter(isCheckedOut).flatMap(({ path }) => [...ancestorsOf(path), path]));
  return {
    changes,
    gaps: [...scanned.gaps, ...losses, ...fromTrash.gaps, ...git.gaps],
    checkedOut: changes.map(({ path }) => path).filter((path) => checkedOut.has(path)),
    git: git.changes,
    spare,
  };
}

/** The worktree, or a folder that was made for it and is not walked. */
function topOfWorktree(path: string, findings: readonly Finding[]): string {
  return findings.find((found) => found.before === null && found.isSkipped && isWithin(found.path, path))?.path ?? path;
}

/** Sorts what a scan found into what can be undone and what can only be reported. */
function sortFindings(workspace: string, findings: readonly Finding[], turnStart: number): Outcome {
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
function movesAmong(findings: readonly Finding[], knownId: (path: string) => string | undefined): FileChange[] {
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
