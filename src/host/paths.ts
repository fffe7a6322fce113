import { readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { codeOf } from "../util/errors.ts";

const MAX_LINKS = 40;
const UNREACHABLE: readonly unknown[] = ["ENOENT", "ENOTDIR", "EACCES"];

/** Where a path really leads, also when its end does not exist yet or is a dangling link. */
export function realPath(base: string, path: string): string {
  let links = 0;

  function follow(folder: string, name: string): string {
    // Not `resolve`: it would drop `link/..` as text, where the kernel follows the link first.
    const absolute = isAbsolute(name) ? name : `${folder}${sep}${name}`;
    try {
      return realpathSync.native(absolute);
    } catch (error) {
      if (!UNREACHABLE.includes(codeOf(error))) throw error;
    }
    const parent = follow(folder, dirname(absolute));
    const leaf = join(parent, basename(absolute));
    const target = linkTarget(leaf);
    if (target === undefined) return leaf;
    if (++links > MAX_LINKS) throw Object.assign(new Error(`${path} is a loop of links.`), { code: "ELOOP" });
    return follow(parent, target);
  }

  return follow(base, path);
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** True for the folder itself too. Both paths must be real. */
export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** A path as the user and the model see it: relative inside the workspace, absolute outside. */
export function shownPath(workspace: string, path: string): string {
  return isInside(workspace, path) ? relative(workspace, path) || "." : path;
}
