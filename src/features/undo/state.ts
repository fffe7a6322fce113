import type { FileChange, FileState } from "../../kernel/change.ts";

const CACHES = new Set(["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"]);

export function sameState(a: FileState, b: FileState): boolean {
  if (a === null || b === null) return a === b;
  switch (a.kind) {
    case "file":
      return b.kind === "file" && a.hash === b.hash && a.mode === b.mode;
    case "link":
      return b.kind === "link" && a.target === b.target;
    case "folder":
      return b.kind === "folder" && a.mode === b.mode;
    case "unsaved":
      return b.kind === "unsaved" && a.stamp === b.stamp;
  }
}

export function isFolder(state: FileState): boolean {
  return state?.kind === "folder";
}

export function inverse({ path, before, after }: FileChange): FileChange {
  return { path, before: after, after: before };
}

/** A file or folder that is too large to copy, and is moved whole instead. */
export function movable(id: string = crypto.randomUUID()): FileState {
  return { kind: "unsaved", stamp: id, id, reason: "it is too large to copy" };
}

export function idOf(state: FileState | undefined): string | undefined {
  return state?.kind === "unsaved" ? state.id : undefined;
}

/** Why a change can never be reversed. */
export function gapIn({ before, after }: FileChange): string | undefined {
  if (idOf(before ?? after)) return undefined;
  if (before?.kind === "unsaved") return `${after ? "changed" : "removed"}, and there is no copy: ${before.reason}`;
  // It may have been moved here, and so be the only one there is.
  if (before === null && after?.kind === "unsaved") return `created, and left in place: ${after.reason}`;
  return undefined;
}

/** The hashes of the blobs that these changes need. */
export function blobsOf(changes: readonly FileChange[]): string[] {
  return changes.flatMap(({ before, after }) => [before, after].flatMap((s) => (s?.kind === "file" ? [s.hash] : [])));
}

/** Paths here are relative to the workspace, which is the empty path. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function childOf(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

/** Outermost first, without the workspace itself. */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let end = path.indexOf("/"); end > 0; end = path.indexOf("/", end + 1)) ancestors.push(path.slice(0, end));
  return ancestors;
}

/** In a folder that was added to the workspace. */
export function isAdded(path: string): boolean {
  return isWithin("..", path);
}

export function isWithin(folder: string, path: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

/** Some disks take two paths for one when this is the same for both. */
export function folded(path: string): string {
  return path.normalize().toLowerCase();
}

/** Merely running the tests makes and changes these folders, so nobody wants to see them among a turn's changes. */
export function isCache(path: string): boolean {
  return CACHES.has(nameOf(path));
}

export function isInCache(path: string): boolean {
  return ancestorsOf(path).some(isCache);
}

/** A folder sorts before all that it holds. */
export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}
