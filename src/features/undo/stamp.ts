import type { Stats } from "node:fs";
import { type TreeNode, UNSETTLED } from "./tree.ts";

// When a stat is proof that an entry is as it was last read.

/** File times move in ticks, so a second write within one can leave the stat as it was. */
export const TICK_MS = 25;
const COARSE_TICK_MS = 2000;

function hasCoarseTimes(stats: Stats): boolean {
  return stats.ctimeMs % 1000 === 0;
}

export function stamp(node: TreeNode, stats: Stats, readAt: number): void {
  const tick = hasCoarseTimes(stats) ? COARSE_TICK_MS : TICK_MS;
  node.ino = stats.ino;
  node.size = stats.size;
  node.mtime = stats.mtimeMs;
  node.ctime = readAt - stats.ctimeMs > tick ? stats.ctimeMs : UNSETTLED;
}

/** For what could not be looked at: nothing vouches for it, or for anything in it. */
export function unsettle(node: TreeNode): void {
  node.ctime = UNSETTLED;
  node.children?.forEach(unsettle);
}

export function vouchesFor(stats: Stats, node: TreeNode): boolean {
  return (
    stats.ctimeMs === node.ctime && stats.mtimeMs === node.mtime && stats.size === node.size && stats.ino === node.ino
  );
}

/** A time by one disk's clock. */
export type Moment = { device: number; time: number };

/** Whether this is the file that the node knows, and it was last written before that moment. */
export function wasWrittenBefore({ device, time }: Moment, stats: Stats, node: TreeNode): boolean {
  const isKnown = isSettledFile(node) && stats.isFile() && stats.ino === node.ino;
  return isKnown && stats.dev === device && !hasCoarseTimes(stats) && stats.ctimeMs < time;
}

/** A file whose stamp vouches for the copy that the store has. */
export function isSettledFile(node: TreeNode): boolean {
  return node.ctime !== UNSETTLED && node.state?.kind === "file";
}
