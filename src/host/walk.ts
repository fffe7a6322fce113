import type { Paths } from "./paths.ts";
import { ripgrep } from "./ripgrep.ts";

export const MAX_FILES = 500_000;
/** The characters that each reading of a glob takes as they are. */
const LITERALS = [/[()]/g, /[()[\]|+@!^$"\\]|\.(?=\.)/g, /[()[\]|+@!^$"\\{}]/g];
const NOTHING = /(?!)/g;
const PRIVATE_USE = 0xe000;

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

/**
 * ripgrep's own globs will not do: they override the ignore files.
 * Real names hold what a glob takes for syntax, as in `app/(shop)/[...slug]`, so a path may fit any reading of it.
 */
export async function globMatcher(glob: string): Promise<PathFilter> {
  const { default: picomatch } = await import("picomatch");
  const readings = new Map<string, PathFilter>();
  for (const literal of /[|\\]|[?*+@!]\(/.test(glob) ? [NOTHING, ...LITERALS] : LITERALS) {
    // To swap them, in both, for characters that mean nothing is surer than picomatch's escapes.
    const disarmed = (text: string): string =>
      text.replace(literal, (character) => String.fromCharCode(PRIVATE_USE + character.charCodeAt(0)));
    const pattern = disarmed(glob);
    if (readings.has(pattern)) continue;
    const matches = picomatch(pattern, { dot: true, nonegate: true });
    readings.set(pattern, (path) => matches(disarmed(path)));
  }
  const all = [...readings.values()];
  return (path) => all.some((matches) => matches(path));
}
