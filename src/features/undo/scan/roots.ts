import { relative } from "node:path";
import { realOrSame } from "../../../host/files.ts";
import { isInside, type Paths } from "../../../host/paths.ts";
import { childOf } from "../state.ts";

// Undo covers the workspace and the folders that were added to it, in which paths begin with `..`.

/** The outermost ones. Like a workspace, one that holds the home folder is too much to scan. */
export function addedFolders({ addedDirs, workspace, home }: Paths): string[] {
  const folders = addedDirs.filter((folder) => !isInside(workspace, folder) && !isInside(folder, realOrSame(home)));
  return folders.filter((folder) => !folders.some((other) => other !== folder && isInside(other, folder)));
}

/** What undo calls this real path. Undefined if it is not covered. */
export function coveredPath(paths: Paths, path: string): string | undefined {
  const root = [paths.workspace, ...addedFolders(paths)].find((folder) => isInside(folder, path));
  if (root === undefined) return undefined;
  const [top, rest] = [relative(paths.workspace, root), relative(root, path)];
  return rest === "" ? top : childOf(top, rest);
}
