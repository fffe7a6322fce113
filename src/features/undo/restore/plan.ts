import { orNothing } from "../../../host/files.ts";
import type { FileChange, FileState, Uncovered } from "../../../kernel/change.ts";
import { codeOf } from "../../../util/errors.ts";
import type { Histories } from "../change-index.ts";
import { diskPath, namesIn, statAt, type TimeSlicer } from "../disk.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import { ancestorsOf, byPath, childOf, isCache, isFolder, isInCache, nameOf, parentOf, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import { restorePath } from "./restore-path.ts";

const NEW_FOLDER = { kind: "folder", mode: 0o755 } as const;
/** A restored file is written under this name first. It is fixed, so that one left by a crash can be found. */
export const DRAFT_NAME = ".zencode-undo.tmp";

export interface Plan {
  /** Sorted by path. */
  steps: FileChange[];
  merged: string[];
  conflicts: Uncovered[];
  gaps: Uncovered[];
  /** Folders that stay because of what else they hold. */
  kept: Uncovered[];
  /** Paths that need nothing, or for which nothing can be done. */
  settled: string[];
}

/** Works out how to reverse these changes from where `view` stands, and moves `view` on. It changes no file. */
export async function planReversal(histories: Histories, view: View, store: Store, slicer: TimeSlicer): Promise<Plan> {
  const plan: Plan = { steps: [], merged: [], conflicts: [], gaps: [], kept: [], settled: [] };
  const steps: FileChange[] = [];
  const merged = new Set<string>();

  // Deepest first, so that whether a folder will be empty is known when its turn comes.
  for (const path of [...histories.keys()].sort().reverse()) {
    if (slicer.due) await slicer.rest();
    if (!isSafe(path)) throw new Error(`The session's log names a path that undo must not write: ${path}`);
    const before = view.at(path);
    const restored = restorePath(store, histories.get(path) ?? [], before);
    const after = restored.state;
    const goes = isFolder(before) && !isFolder(after);
    if (goes) await clearCaches(path, view, steps, slicer);
    const [leftover] = goes ? view.pathsIn(path) : [];
    if (restored.gap) plan.gaps.push({ path, reason: restored.gap });
    if (restored.conflict) plan.conflicts.push({ path, reason: restored.conflict });
    if (leftover !== undefined) {
      (after === null ? plan.kept : plan.conflicts).push({
        path,
        reason: `the folder still holds ${nameOf(leftover)}`,
      });
    } else if (!sameState(before, after)) {
      steps.push({ path, before, after });
      view.plan(path, after);
      if (restored.merged) merged.add(path);
    } else if (!restored.conflict) plan.settled.push(path);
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
async function clearCaches(folder: string, view: View, steps: FileChange[], slicer: TimeSlicer): Promise<void> {
  for (const path of view.pathsIn(folder)) {
    if (slicer.due) await slicer.rest();
    const isDoomed = isSafe(path) && (isInCache(path) || (isCache(path) && isFolder(view.at(path))));
    const before = isDoomed ? view.at(path) : null;
    if (isFolder(before)) await clearCaches(path, view, steps, slicer);
    if (before === null || before.kind === "unsaved" || view.pathsIn(path).length > 0) continue;
    steps.push({ path, before, after: null });
    view.plan(path, null);
  }
}

function isSafe(path: string): boolean {
  return path.split("/").every((name) => name !== "" && name !== "." && name !== ".." && !isGitName(name));
}

/** The workspace as it will be once what has been planned is done. It never looks through a link. */
export class View {
  readonly #workspace: string;
  readonly #store: Store;
  readonly #onDisk = new Map<string, FileState>();
  readonly #planned = new Map<string, FileState>();
  readonly #plannedNames = new Map<string, Set<string>>();

  constructor(workspace: string, store: Store) {
    this.#workspace = workspace;
    this.#store = store;
  }

  at(path: string): FileState {
    const planned = this.#planned.get(path);
    return planned === undefined ? this.#read(path) : planned;
  }

  plan(path: string, state: FileState): void {
    this.#planned.set(path, state);
    const names = this.#plannedNames.get(parentOf(path)) ?? new Set();
    this.#plannedNames.set(parentOf(path), names.add(nameOf(path)));
  }

  pathsIn(folder: string): string[] {
    const listed = isFolder(this.#read(folder)) ? orNothing(() => namesIn(diskPath(this.#workspace, folder))) : [];
    return [...new Set([...(listed ?? []), ...(this.#plannedNames.get(folder) ?? [])])]
      .filter((name) => name !== DRAFT_NAME)
      .map((name) => childOf(folder, name))
      .filter((path) => this.#planned.get(path) !== null);
  }

  #read(path: string): FileState {
    let state = this.#onDisk.get(path);
    if (state !== undefined) return state;
    const parent = parentOf(path);
    const disk = diskPath(this.#workspace, path);
    try {
      state = parent === "" || isFolder(this.#read(parent)) ? this.#store.capture(disk, statAt(disk)) : null;
    } catch (error) {
      state = { kind: "unsaved", stamp: "", reason: `it could not be read (${codeOf(error)})` };
    }
    this.#onDisk.set(path, state);
    return state;
  }
}
