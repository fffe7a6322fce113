import { join, relative } from "node:path";
import { checkoutOf } from "../../host/git-layout.ts";
import { orNothing } from "../../host/look.ts";
import type { FileChange, RecordedGap } from "../../kernel/change.ts";
import { diskPath, statAt } from "./disk.ts";
import { headOf } from "./git-head.ts";
import type { Finding } from "./scan.ts";
import { TICK_MS } from "./stamp.ts";
import { imagesOf } from "./state.ts";
import type { Tree } from "./tree.ts";

const MOST_REPOSITORIES = 20;
const GUTTED = "lost its HEAD or its objects, and there is no copy: undo never writes in .git";

export interface Outcome {
  changes: FileChange[];
  gaps: RecordedGap[];
}

/** Sorts what a scan found into what can be undone and what can only be reported. */
export function sortFindings(workspace: string, findings: readonly Finding[], turnStart: number): Outcome {
  const outcome: Outcome = { changes: [], gaps: [] };
  const knownInodes = new Set(findings.filter(({ before }) => before !== null).map(({ ino }) => ino));
  const knownImages = new Set(imagesOf(findings.map((finding) => ({ ...finding, after: null }))));
  const caches: string[] = [];

  /** If it is older than the turn and was not seen before, removing it would destroy the only one. */
  function wasMovedIn({ path, before, after }: FileChange): boolean {
    // Elsewhere, copying a file with its times also backdates its birth.
    if (process.platform !== "linux" || before !== null || after?.kind !== "file") return false;
    const stats = orNothing(() => statAt(diskPath(workspace, path)));
    if (!stats || knownInodes.has(stats.ino) || knownImages.has(after.hash)) return false;
    // Two spans, each by one clock, since a network disk's may differ from ours.
    const ageWhenMoved = stats.birthtimeMs > 0 ? stats.ctimeMs - stats.birthtimeMs : 0;
    return stats.nlink === 1 && ageWhenMoved > Date.now() - turnStart + TICK_MS;
  }

  for (const finding of findings) {
    const { path, wasClosed, isClosed } = finding;
    const change = { path, before: wasClosed ? null : finding.before, after: isClosed ? null : finding.after };
    // A new cache is recorded as a folder alone, and undo clears it out.
    if (isClosed === "cache" && !wasClosed) change.after = { kind: "folder", mode: 0o755 };
    else if (wasClosed === "cache") caches.push(path);
    else if (wasClosed || isClosed) outcome.gaps.push(closedGap(finding));
    if (wasMovedIn(change)) outcome.gaps.push({ path, reason: "moved here from a place that undo does not cover" });
    else if (change.before || change.after) outcome.changes.push(change);
  }
  if (caches[0] !== undefined) {
    const others = caches.length > 1 ? `, like ${caches.length - 1} more` : "";
    outcome.gaps.push({ path: caches[0], reason: `changed, and there is no copy: it is a cache${others}` });
  }
  return outcome;
}

export function closedGap({ path, before, after, wasClosed, isClosed }: Finding): RecordedGap {
  if (!wasClosed) return { path, reason: `created, and left in place: ${after?.kind === "unsaved" && after.reason}` };
  const what = isClosed === "git" ? "replaced" : isClosed ? "changed" : "removed";
  const reason = `${what}, and there is no copy: ${before?.kind === "unsaved" && before.reason}`;
  return { path, reason, lost: isClosed !== "generated" };
}

/** Where HEAD points in the workspace's repository and in the nested ones, by the path of their `.git`. */
export function headsIn(tree: Tree): Map<string, string | undefined> {
  const nested = [...tree.closedNodes].filter(({ closed }) => closed === "git").slice(0, MOST_REPOSITORIES);
  const checkout = checkoutOf(tree.workspace);
  const paths = new Set([checkout && join(checkout, ".git"), ...nested.map(({ path }) => `${tree.workspace}/${path}`)]);
  return new Map([...paths].flatMap((path) => (path ? [[path, headOf(path)]] : [])));
}

export function movedHeads(workspace: string, before: ReadonlyMap<string, string | undefined>): RecordedGap[] {
  return [...before].flatMap(([path, was]) => {
    const now = headOf(path);
    // The scan reports a `.git` that is gone altogether.
    if (!was || was === now || !orNothing(() => statAt(path))) return [];
    if (!now) return [{ path: relative(workspace, path), reason: GUTTED, lost: true }];
    const reason = `HEAD moved from ${was} to ${now}; undo changes files, not commits or branches`;
    return [{ path: relative(workspace, path), reason }];
  });
}
