import { basename, join, sep } from "node:path";
import type { Target } from "../features/files/target.ts";
import type { Paths } from "./paths.ts";
import { ripgrep } from "./ripgrep.ts";

export const MAX_FILES = 500_000;

export type PathFilter = (path: string) => boolean;

/** Sorted, and relative to `folder`. Past MAX_FILES it stops, and `complete` is false. */
export async function filesUnder(
  paths: Paths,
  folder: string,
  signal: AbortSignal,
  wanted: PathFilter = () => true,
): Promise<{ files: string[]; complete: boolean; complaints: string }> {
  const files: string[] = [];
  const onRecord = (path: string): boolean => !wanted(path) || files.push(path) <= MAX_FILES;
  const complaints = await ripgrep(paths, { folder, args: ["--files", "--null"], separator: "\0", onRecord }, signal);
  return { files: files.sort(), complete: files.length <= MAX_FILES, complaints };
}

/** Tests paths relative to `folder`. ripgrep's own globs will not do: they override the ignore files. */
export async function globFilter(glob: string | undefined, folder: Target): Promise<PathFilter> {
  if (!glob) return () => true;
  const { default: picomatch } = await import("picomatch");
  const negated = /^![^(]/.test(glob);
  const pattern = glob.slice(negated ? 1 : 0).replace(/\/$/, "/**");
  const matches = picomatch(pattern, { dot: true });
  if (!pattern.includes("/")) return (path) => matches(basename(path)) !== negated;
  // Models write a glob from the folder or from the workspace, and mean the same.
  const base = pattern.startsWith("/") ? folder.real : folder.shown;
  return (path) => (matches(path) || matches(join(base, path))) !== negated;
}

export function assertOutsideGit(folder: Target): void {
  if (folder.shown.split(sep).includes(".git")) {
    throw new Error(`${folder.shown} is git's own data, which is not listed or searched. Use a git command.`);
  }
}

export function unreadableNote(complaints: string): string | undefined {
  const first = complaints.split("\n")[0]?.replace(/^rg: (\.\/)?/, "");
  return first ? `Some paths could not be read, such as ${first.slice(0, 150)}.` : undefined;
}
