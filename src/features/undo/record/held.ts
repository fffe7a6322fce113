import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import type { Paths } from "../../../host/paths.ts";
import { type Destroyed, destroyedBy } from "../../../permissions/commands/destroyed.ts";
import { formatBytes } from "../../../util/figures.ts";
import { firstFew } from "../../../util/words.ts";
import { diskPath, namesIn, statAt, toDisk } from "../disk.ts";
import { coveredPath } from "../scan/roots.ts";
import { isGitName } from "../scan/skipped-folders.ts";
import type { Tree } from "../scan/tree.ts";
import { ancestorsOf, folded, isCache, isWithin, movable } from "../state.ts";
import type { Store } from "../store/store.ts";
import { bytesIn, duplicate, type Trash } from "../store/trash.ts";
import type { Outcome } from "./findings.ts";

// What a command plainly removes or overwrites, and the scan has no copy of, is put in the trash before it runs.

const MOST_NAMED = 3;

/** `identity` tells a folder from a new one in its place. */
export type Held = { path: string; id: string; identity: string; mtime: number };

function namedBy(commands: readonly string[], paths: Paths): Destroyed[] {
  return commands
    .flatMap((command) => destroyedBy(command, paths))
    .flatMap(({ path: real, fate }) => {
      const path = coveredPath(paths, real);
      return path === undefined || path.split("/").some(isGitName) || isCache(path) ? [] : { path, fate };
    });
}

/** Says so if these commands name more than the trash can take. */
export function tooLargeToHold(commands: readonly string[], paths: Paths, { maxBytes }: Trash): string | undefined {
  const named = new Set(namedBy(commands, paths).flatMap(({ path, fate }) => (fate === "moved" ? [] : path || ".")));
  let room = maxBytes;
  for (const path of named) room -= bytesIn(`${paths.workspace}/${path}`, room);
  if (room >= 0) return undefined;
  const names = firstFew([...named], MOST_NAMED);
  return `Undo could not bring back ${names}, since its trash takes only ${formatBytes(maxBytes)} (undo.maxStoreMb).`;
}

/** The parts of what is named that the scan could not bring back. It follows the move of anything that it knows. */
function uncoveredParts({ path, fate }: Destroyed, tree: Tree | undefined): string[] {
  const name = folded(path);
  const uncovered = [...(tree?.uncovered ?? [])].filter(({ skipped }) => skipped !== "git" && skipped !== "cache");
  if (!tree || uncovered.some((node) => name.startsWith(`${folded(node.path)}/`))) return path ? [path] : [];
  return fate === "moved" ? [] : uncovered.map((node) => node.path).filter((part) => isWithin(name, folded(part)));
}

/** `knownId` is the id that this turn has given to what is at a path, if any. */
export function hold(
  commands: readonly string[],
  paths: Paths,
  tree: Tree | undefined,
  trash: Trash,
  knownId: (path: string) => string | undefined,
): Held[] {
  const wanted = new Map<string, "link" | "copy">();
  for (const named of namedBy(commands, paths)) {
    for (const path of uncoveredParts(named, tree)) {
      if (wanted.get(path) !== "copy") wanted.set(path, named.fate === "overwritten" ? "copy" : "link");
    }
  }
  const held: Held[] = [];
  let room = trash.maxBytes;
  try {
    for (const [path, how] of wanted) {
      const source = `${paths.workspace}/${path}`;
      const stats = statAt(toDisk(source));
      if (!stats || ancestorsOf(path).some((folder) => wanted.has(folder))) continue;
      const bytes = bytesIn(source, room);
      if (bytes > room) continue;
      room -= bytes;
      const known = knownId(path);
      const id = known && !trash.has(known) ? known : randomUUID();
      held.push({ path, id, identity: identityOf(stats), mtime: stats.mtimeMs });
      duplicate(source, trash.pathOf(id), how);
    }
  } catch (error) {
    for (const { id } of held) trash.remove(id);
    throw error;
  }
  return held;
}

/** What became of the things that were held. `spare` are the ids of the parts that are still in their place. */
export function compareHeld(workspace: string, store: Store, held: readonly Held[]): Outcome & { spare: string[] } {
  const outcome: Outcome & { spare: string[] } = { changes: [], gaps: [], spare: [] };
  const keptAt = (id: string): Stats | undefined => statAt(toDisk(store.trash.pathOf(id)));

  function visit(path: string, id: string, identity?: string): void {
    const [kept, live] = [keptAt(id), statAt(diskPath(workspace, path))];
    if (!kept) return;
    const count = outcome.changes.length;
    if (kept.isDirectory() && live?.isDirectory() && (identity ?? identityOf(live)) === identityOf(live)) {
      for (const name of namesIn(toDisk(store.trash.pathOf(id)))) visit(`${path}/${name}`, `${id}/${name}`);
    } else if (kept.isDirectory() || live?.size !== kept.size || !isSameTime(live.mtimeMs, kept.mtimeMs)) {
      const now = store.capture(diskPath(workspace, path), live);
      const after = now?.kind === "folder" || now?.kind === "unsaved" ? movable() : now;
      outcome.changes.push({ path, before: movable(id), after });
    }
    if (outcome.changes.length === count) outcome.spare.push(id);
  }

  for (const { path, id, identity, mtime } of held) {
    visit(path, id, identity);
    const kept = keptAt(id);
    if (kept?.isFile() && !isSameTime(kept.mtimeMs, mtime)) {
      outcome.gaps.push({ path, reason: "changed in place, and there is no copy of it from before", lost: true });
    }
  }
  return outcome;
}

/** A time that was copied may have been rounded. */
function isSameTime(a: number, b: number): boolean {
  return Math.abs(a - b) < 0.01;
}

function identityOf({ ino, birthtimeMs }: Stats): string {
  return `${ino}:${birthtimeMs}`;
}
