import { orNothing } from "../../../host/files.ts";
import type { FileChange, FileState, Uncovered } from "../../../kernel/change.ts";
import { codeOf } from "../../../util/errors.ts";
import { type Histories, netChanges } from "../change-index.ts";
import { diskPath, namesIn, statAt, type TimeSlicer, walk } from "../disk.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import {
  ancestorsOf,
  byPath,
  childOf,
  folded,
  idOf,
  isCache,
  isFolder,
  isInCache,
  nameOf,
  parentOf,
  sameState,
} from "../state.ts";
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

/**
 * Works out how to reverse these changes from where `view` stands, and moves `view` on. It changes no file.
 * `madeAt` is when the last of the changes was made.
 */
export async function planReversal(
  histories: Histories,
  view: View,
  store: Store,
  slicer: TimeSlicer,
  madeAt = Infinity,
): Promise<Plan> {
  const plan: Plan = { steps: [], merged: [], conflicts: [], gaps: [], kept: [], settled: [] };
  const steps: FileChange[] = [];
  const merged = new Set<string>();
  view.tellApart([...histories.keys()]);
  const isAtHand = findMovables(histories, view, store, madeAt);

  // Deepest first, so that whether a folder will be empty is known when its turn comes.
  for (const path of [...histories.keys()].sort().reverse()) {
    if (slicer.due) await slicer.rest();
    if (!isSafe(path)) throw new Error(`The session's log names a path that undo must not write: ${path}`);
    const before = view.at(path);
    const restored = restorePath(store, histories.get(path) ?? [], before, isAtHand);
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

/** Tells `view` where the things that move whole are, and gives a test of whether one can be had. */
function findMovables(histories: Histories, view: View, store: Store, madeAt: number): (id: string) => boolean {
  const changes = netChanges(histories).filter(({ before, after }) => idOf(before) ?? idOf(after));
  const origins = new Map(changes.map((change) => [idOf(change.before), change]));
  const found = new Set<string | undefined>();
  for (const { path, after } of changes) {
    if (!idOf(after) || view.at(path) === null) continue;
    // A move back destroys nothing. A move to the trash would take along what the user has put in since.
    const origin = origins.get(idOf(after));
    if (origin ? origin.after === null && view.at(origin.path) !== null : view.changedSince(path, madeAt)) continue;
    view.plan(path, after);
    found.add(idOf(after));
  }
  const isAtHand = (id: string): boolean => found.has(id) || store.trash.has(id) || view.at(parkedName(id)) !== null;
  for (const { path, before, after } of changes) {
    // It was put back by hand, or by an undo that was cut short.
    const id = idOf(before);
    if (id && after === null && view.at(path) !== null && !isAtHand(id)) view.plan(path, before);
  }
  return isAtHand;
}

/** Between its two places, what is moved waits in the workspace, since the trash may be on another disk. */
export function parkedName(id: string): string {
  return `.zencode-undo-${id.replaceAll("/", "-")}.tmp`;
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

/** A `.git` may be moved whole, or be a worktree's file, but what is in one is git's to write. */
function isSafe(path: string): boolean {
  const names = path.replace(/^(\.\.\/)+/, "").split("/");
  return names.every((name) => name !== "" && name !== "." && name !== "..") && !names.slice(0, -1).some(isGitName);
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

  /** Some disks find a file under any case or Unicode form of its name. Among twins, only the real name counts. */
  tellApart(paths: readonly string[]): void {
    const counts = new Map<string, number>();
    for (const path of paths) counts.set(folded(path), (counts.get(folded(path)) ?? 0) + 1);
    const listings = new Map<string, Set<string>>();
    for (const path of paths.filter((path) => counts.get(folded(path)) !== 1)) {
      const folder = parentOf(path);
      const names = listings.get(folder) ?? new Set(orNothing(() => namesIn(diskPath(this.#workspace, folder))));
      listings.set(folder, names);
      if (!names.has(nameOf(path))) this.#onDisk.set(path, null);
    }
  }

  changedSince(path: string, time: number): boolean {
    return (
      orNothing(() => [...walk(`${this.#workspace}/${path}`)].some(([, { mtimeMs }]) => mtimeMs > time + 1)) ?? true
    );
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
