import { statsOf } from "../../../host/files.ts";
import type { TimeSlicer } from "../disk.ts";
import { chunksOf, type Threads } from "./threads.ts";
import type { Stamp, Tree, TreeNode } from "./tree.ts";

// The two loops that take nearly all of a scan's time. Each does only the plain case, and leaves the rest to the scan.

/** Files end to end in `bytes`, each with the stat from just before it was read. */
export interface Contents {
  read: ((Stamp & { mode: number; start: number; hash: string }) | undefined)[];
  bytes: Uint8Array;
  readAt: number;
}

/** The nodes for which their stat no longer vouches. */
export async function changedIn(tree: Tree, threads: Threads, slicer: TimeSlicer): Promise<Set<TreeNode>> {
  const [here, root] = [statsOf("."), statsOf(tree.workspace)];
  // The kernel finds a shorter path sooner.
  const base = here?.ino === root?.ino && here?.dev === root?.dev ? "" : `${tree.workspace}/`;
  const changed = new Set<TreeNode>();
  await threads.share(
    chunksOf(tree.nodes()),
    {
      inputOf(nodes) {
        const stamps = new Float64Array(nodes.length * 4);
        let at = 0;
        for (const { ctime, mtime, size, ino } of nodes) {
          stamps[at++] = ctime;
          stamps[at++] = mtime;
          stamps[at++] = size;
          stamps[at++] = ino;
        }
        return { base, paths: nodes.map(({ path }) => path), stamps };
      },
      job: mismatches,
      take(nodes, found) {
        for (const node of found.flatMap((index) => nodes[index] ?? [])) changed.add(node);
      },
    },
    slicer,
  );
  return changed;
}

function mismatches({ base, paths, stamps }: { base: string; paths: string[]; stamps: Float64Array }): number[] {
  const { lstatSync } = process.getBuiltinModule("node:fs");
  const quiet = { throwIfNoEntry: false };
  const found: number[] = [];
  for (let index = 0, at = 0; index < paths.length; index++, at += 4) {
    try {
      const stats = lstatSync(base + paths[index], quiet);
      const isSameAge = stats && stats.ctimeMs === stamps[at] && stats.mtimeMs === stamps[at + 1];
      if (!isSameAge || stats.size !== stamps[at + 2] || stats.ino !== stamps[at + 3]) found.push(index);
    } catch {
      found.push(index);
    }
  }
  return found;
}

/** Reads and hashes files. One that is not regular, is over `maxBytes` or cannot be read is left out of `read`. */
export function readAll(
  files: AsyncIterable<TreeNode[]>,
  { workspace, maxBytes }: { workspace: string; maxBytes: number },
  take: (files: readonly TreeNode[], contents: Contents) => void,
  threads: Threads,
  slicer: TimeSlicer,
): Promise<void> {
  const inputOf = (chunk: readonly TreeNode[]): Parameters<typeof contentsOf>[0] => ({
    paths: chunk.map(({ path }) => `${workspace}/${path}`),
    maxBytes,
  });
  return threads.share(files, { inputOf, job: contentsOf, take }, slicer);
}

function contentsOf({ paths, maxBytes }: { paths: string[]; maxBytes: number }): Contents {
  const { closeSync, constants, fstatSync, openSync, readSync } = process.getBuiltinModule("node:fs");
  const crypto = process.getBuiltinModule("node:crypto");
  const readAt = Date.now();
  let [bytes, end] = [new Uint8Array(maxBytes), 0];
  const read = paths.map((path) => {
    let file: number | undefined;
    try {
      file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const stats = fstatSync(file);
      const { ino, size, mode, mtimeMs, ctimeMs } = stats;
      if (!stats.isFile() || size > maxBytes) return undefined;
      if (end + size > bytes.length) bytes = Buffer.concat([bytes], 2 * bytes.length);
      if (readSync(file, bytes, end, size, 0) !== size) return undefined;
      const start = end;
      end += size;
      return { ino, size, mode, mtimeMs, ctimeMs, start, hash: crypto.hash("sha256", bytes.subarray(start, end)) };
    } catch {
      return undefined;
    } finally {
      if (file !== undefined) closeSync(file);
    }
  });
  return { read, bytes, readAt };
}
