import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { join } from "node:path";
import type { Paths } from "../../../host/paths.ts";
import { formatBytes } from "../../../util/figures.ts";
import { firstFew } from "../../../util/words.ts";
import { diskPath, namesIn, statAt, type TimeSlicer, toDisk } from "../disk.ts";
import { coveredPath } from "../scan/roots.ts";
import { isGitName, isRebuiltFolder } from "../scan/skipped-folders.ts";
import type { Tree } from "../scan/tree.ts";
import type { WorkspaceIndex } from "../scan/workspace-index.ts";
import { ancestorsOf, folded, isCache, isWithin, movable } from "../state.ts";
import type { Store } from "../store/store.ts";
import { bytesIn, GENERATED_ID, type Trash } from "../store/trash.ts";
import type { Destroyed } from "./destroyed.ts";
import type { Outcome } from "./outcome.ts";

// What a call plainly removes or overwrites, and the scan has no copy of, is put in the trash before it runs.

const MOST_NAMED = 3;

/** `identity` tells a folder from a new one in its place. */
export type Held = { path: string; id: string; identity?: string; mtime?: number };

export function coveredAmong(destroyed: readonly Destroyed[], paths: Paths): Destroyed[] {
  return destroyed.flatMap(({ path: real, fate }) => {
    const path = coveredPath(paths, real);
    return path === undefined || path.split("/").some(isGitName) || isCache(path) ? [] : { path, fate };
  });
}

function isInRebuiltFolder(workspace: string, path: string): boolean {
  return [...ancestorsOf(path), path].some((folder) => isRebuiltFolder(workspace, folder));
}

/**
 * How much of the trash's room this needs. Beyond that room, things are kept only until the next turn. That is enough
 * for what is only moved or can be made again, so these need none if they can be linked.
 */
function roomFor({ path, fate }: Destroyed, workspace: string, trash: Trash): number {
  function isFree(name: string, stats: Stats): boolean {
    if (fate === "overwritten" || (name !== "" && !stats.isDirectory())) return false;
    const part = join(path, name);
    return (fate === "moved" || isInRebuiltFolder(workspace, part)) && trash.mayOverflowFor(join(workspace, part));
  }
  return bytesIn(join(workspace, path), trash.maxBytes, isFree);
}

/** Says so if this is more than the trash can take. */
export function tooLargeToHold(destroyed: readonly Destroyed[], paths: Paths, trash: Trash): string | undefined {
  const named = new Map(destroyed.flatMap((one) => (one.fate === "moved" ? [] : [[one.path, one]])));
  let room = trash.maxBytes;
  for (const one of named.values()) if (room >= 0) room -= roomFor(one, paths.workspace, trash);
  if (room >= 0) return undefined;
  const names = [...named.keys()].map((path) => path || ".");
  const limit = `its trash takes only ${formatBytes(trash.maxBytes)} (undo.maxStoreMb)`;
  return `Undo could not bring back ${firstFew(names, MOST_NAMED)}, since ${limit}.`;
}

/** The parts of what is named that the scan could not bring back. It follows the move of anything that it knows. */
function uncoveredParts({ path, fate }: Destroyed, tree: Tree | undefined): string[] {
  const name = folded(path);
  const uncovered = [...(tree?.uncovered ?? [])].filter(({ skipped }) => skipped !== "git" && skipped !== "cache");
  if (!tree || uncovered.some((node) => name.startsWith(`${folded(node.path)}/`))) return path ? [path] : [];
  return fate === "moved" ? [] : uncovered.map((node) => node.path).filter((part) => isWithin(name, folded(part)));
}

/** `knownId` is the id that this turn has given to what is at a path, if any. */
export async function hold(
  named: readonly Destroyed[],
  tree: Tree | undefined,
  { workspace, store: { trash } }: WorkspaceIndex,
  knownId: (path: string) => string | undefined,
  slicer: TimeSlicer,
): Promise<Held[]> {
  const wanted = new Map<string, Destroyed["fate"]>();
  for (const one of named) {
    for (const path of uncoveredParts(one, tree)) if (wanted.get(path) !== "overwritten") wanted.set(path, one.fate);
  }
  const held: Held[] = [];
  let room = trash.maxBytes;
  try {
    for (const [path, fate] of wanted) {
      const stats = statAt(diskPath(workspace, path));
      if (!stats || ancestorsOf(path).some((folder) => wanted.has(folder))) continue;
      const bytes = roomFor({ path, fate }, workspace, trash);
      if (bytes > room) continue;
      room -= bytes;
      const known = knownId(path);
      const id =
        known && !trash.has(known) ? known : (isInRebuiltFolder(workspace, path) ? GENERATED_ID : "") + randomUUID();
      held.push({ path, id, identity: identityOf(stats), mtime: stats.mtimeMs });
      await trash.add(id, `${workspace}/${path}`, fate === "overwritten" ? "copy" : "link", slicer);
    }
  } catch (error) {
    for (const { id } of held) trash.remove(id);
    throw error;
  }
  return held;
}

/** What became of the things that were held. `spare` are the parts that are still in their place. */
export function compareHeld(workspace: string, store: Store, held: readonly Held[]): Outcome & { spare: Held[] } {
  const { changes, gaps }: Outcome = { changes: [], gaps: [] };

  function visit(one: Held): Held[] {
    const { path, id, identity, mtime } = one;
    const [kept, live] = [statAt(toDisk(store.trash.pathOf(id))), statAt(diskPath(workspace, path))];
    if (!kept) return [];
    if (kept.isFile() && !isSameTime(kept.mtimeMs, mtime ?? kept.mtimeMs)) {
      gaps.push({ path, reason: "changed in place, and there is no copy of it from before", lost: true });
    }
    if (kept.isDirectory() && live?.isDirectory() && (identity ?? identityOf(live)) === identityOf(live)) {
      const count = changes.length;
      const names = namesIn(toDisk(store.trash.pathOf(id)));
      const parts = names.flatMap((name) => visit({ path: `${path}/${name}`, id: `${id}/${name}` }));
      return changes.length === count ? [one] : parts;
    }
    if (!kept.isDirectory() && live?.size === kept.size && isSameTime(live.mtimeMs, kept.mtimeMs)) return [one];
    const now = store.capture(diskPath(workspace, path), live);
    const after = now?.kind === "folder" || now?.kind === "unsaved" ? movable() : now;
    changes.push({ path, before: movable(id), after });
    return [];
  }

  return { spare: held.flatMap(visit), changes, gaps };
}

/** A time that was copied may have been rounded. */
function isSameTime(a: number, b: number): boolean {
  return Math.abs(a - b) < 0.01;
}

function identityOf({ ino, birthtimeMs }: Stats): string {
  return `${ino}:${birthtimeMs}`;
}
