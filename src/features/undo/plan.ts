import { isGitName } from "../../host/skipped-folders.ts";
import type { FileChange, Gap } from "../../kernel/change.ts";
import type { Pace } from "./disk.ts";
import { goBack } from "./go-back.ts";
import type { Histories } from "./ledger.ts";
import { ancestorsOf, byPath, isCache, isFolder, isInCache, nameOf, sameState } from "./state.ts";
import type { Store } from "./store.ts";
import type { View } from "./view.ts";

const NEW_FOLDER = { kind: "folder", mode: 0o755 } as const;

export interface Plan {
  /** Sorted by path. */
  steps: FileChange[];
  merged: string[];
  conflicts: Gap[];
  gaps: Gap[];
  /** Folders that stay because of what else they hold. */
  kept: Gap[];
  /** Paths that need nothing, or for which nothing can be done. */
  settled: string[];
}

/** Works out how to reverse these changes from where `view` stands, and moves `view` on. It changes no file. */
export async function planReversal(histories: Histories, view: View, store: Store, pace: Pace): Promise<Plan> {
  const plan: Plan = { steps: [], merged: [], conflicts: [], gaps: [], kept: [], settled: [] };
  const steps: FileChange[] = [];
  const merged = new Set<string>();

  // Deepest first, so that whether a folder will be empty is known when its turn comes.
  for (const path of [...histories.keys()].sort().reverse()) {
    if (pace.due) await pace.rest();
    if (!isSafe(path)) throw new Error(`The session's log names a path that undo must not write: ${path}`);
    const before = view.at(path);
    const retreat = goBack(store, histories.get(path) ?? [], before);
    const after = retreat.state;
    const goes = isFolder(before) && !isFolder(after);
    if (goes) await clearCaches(path, view, steps, pace);
    const [leftover] = goes ? view.pathsIn(path) : [];
    if (retreat.gap) plan.gaps.push({ path, reason: retreat.gap });
    if (retreat.conflict) plan.conflicts.push({ path, reason: retreat.conflict });
    if (leftover !== undefined) {
      (after === null ? plan.kept : plan.conflicts).push({
        path,
        reason: `the folder still holds ${nameOf(leftover)}`,
      });
    } else if (!sameState(before, after)) {
      steps.push({ path, before, after });
      view.plan(path, after);
      if (retreat.merged) merged.add(path);
    } else if (!retreat.conflict) plan.settled.push(path);
  }

  for (const step of steps.reverse()) {
    const missing = step.after === null ? [] : ancestorsOf(step.path).filter((path) => !isFolder(view.at(path)));
    const blocker = missing.find((path) => view.at(path) !== null);
    if (blocker !== undefined) {
      view.plan(step.path, step.before);
      plan.conflicts.push({ path: step.path, reason: `${blocker} is no longer a folder` });
      continue;
    }
    for (const path of missing) {
      view.plan(path, NEW_FOLDER);
      plan.steps.push({ path, before: null, after: NEW_FOLDER });
    }
    plan.steps.push(step);
    if (merged.has(step.path)) plan.merged.push(step.path);
  }
  for (const list of [plan.steps, plan.conflicts, plan.gaps, plan.kept]) list.sort(byPath);
  return plan;
}

/** A cache does not keep its folder from going. It is copied like anything else, so that redo stays exact. */
async function clearCaches(folder: string, view: View, steps: FileChange[], pace: Pace): Promise<void> {
  for (const path of view.pathsIn(folder)) {
    if (pace.due) await pace.rest();
    const isDoomed = isSafe(path) && (isInCache(path) || (isCache(path) && isFolder(view.at(path))));
    const before = isDoomed ? view.at(path) : null;
    if (isFolder(before)) await clearCaches(path, view, steps, pace);
    if (before === null || before.kind === "unsaved" || view.pathsIn(path).length > 0) continue;
    steps.push({ path, before, after: null });
    view.plan(path, null);
  }
}

function isSafe(path: string): boolean {
  return path.split("/").every((name) => name !== "" && name !== "." && name !== ".." && !isGitName(name));
}
