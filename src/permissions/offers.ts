import { dirname } from "node:path";
import { isFolder } from "../host/look.ts";
import { isInside, type Paths, shownPath } from "../host/paths.ts";

/** A path as a pattern that matches only itself. What a one-line rule cannot hold becomes `?`. */
export function escapePath(path: string): string {
  return path.replace(/[\\*?[\]{]/g, "\\$&").replace(/[\p{Cc}\u2028\u2029]|\s$/gu, "?");
}

/** The rule for this one path. */
export function pathRule(access: "read" | "write", path: string, { workspace }: Paths): string {
  const shown = escapePath(shownPath(workspace, path));
  return `${access}(${shown.includes("/") ? shown : `./${shown}`})`;
}

/** The rule for the folder that the path is in, or for the path alone if that folder holds the workspace or home. */
export function folderRule(access: "read" | "write", path: string, paths: Paths): string | undefined {
  const isBroad = (folder: string): boolean => isInside(folder, paths.workspace) || isInside(folder, paths.home);
  if (isBroad(path)) return undefined;
  const folder = isFolder(path) ? path : dirname(path);
  if (isBroad(folder) || dirname(folder) === "/") return pathRule(access, path, paths);
  return `${access}(${escapePath(shownPath(paths.workspace, folder))}/**)`;
}
