import { orNothing } from "../../host/look.ts";
import type { RecordedGap } from "../../kernel/change.ts";
import { type DiskPath, diskPath, namesIn, statAt } from "./disk.ts";
import { closedGap } from "./gaps.ts";
import { ancestorsOf, childOf, isWithin } from "./state.ts";
import type { Tree, TreeNode } from "./tree.ts";

/** How many entries are sampled in all. It grows with the tree, so that it stays a small part of the scan's cost. */
const SAMPLED_AT_LEAST = 32;
const SAMPLED_SHARE = 0.01;
const MOST_WORDS = 200;

/**
 * Changes deep in folders that are not walked, as far as a short look can tell: it tries the paths that the command
 * names, and the first few entries of each folder. `since` is a time by the disk's own clock.
 */
export function touchedFolders(tree: Tree, command: string, since: number): RecordedGap[] {
  const folders = [...tree.closedNodes].filter(({ closed }) => closed === "generated" || closed === "other");
  if (folders.length === 0) return [];
  const words = command.split(/[\s"'`<>|;&=(),]+/).filter((word) => word.includes("/"));
  const named = words
    .slice(0, MOST_WORDS)
    .map((word) => word.replace(`${tree.workspace}/`, "").replace(/^\.\//, ""))
    .flatMap((path) => [...ancestorsOf(path), path]);
  const each = Math.floor((SAMPLED_AT_LEAST + tree.count * SAMPLED_SHARE) / folders.length);

  function isTouched(folder: TreeNode): boolean {
    folder.sample ??= sampleOf(tree.workspace, folder.path, each);
    const hints = named.filter((path) => isWithin(folder.path, path)).map((path) => diskPath(tree.workspace, path));
    return [...hints, ...folder.sample].some((path) => (orNothing(() => statAt(path))?.ctimeMs ?? 0) >= since);
  }

  return folders
    .filter(isTouched)
    .map(({ path, state, closed }) =>
      closedGap({ path, before: state, after: state, ino: 0, wasClosed: closed, isClosed: closed }),
    );
}

/** The shallowest entries, since a folder's own time moves whenever a name in it comes or goes. */
function sampleOf(workspace: string, folder: string, count: number): DiskPath[] {
  const paths = [folder];
  for (const path of paths) {
    if (paths.length > count) break;
    const disk = diskPath(workspace, path);
    const names = orNothing(() => (statAt(disk)?.isDirectory() ? namesIn(disk) : [])) ?? [];
    paths.push(...names.slice(0, count + 1 - paths.length).map((name) => childOf(path, name)));
  }
  return paths.slice(1).map((path) => diskPath(workspace, path));
}
