import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import type { FileState } from "../../../kernel/change.ts";
import type { TimeSlicer } from "../disk.ts";
import { byPath, childOf, isAdded, nameOf, parentOf } from "../state.ts";

/** As a `ctime`, this makes the next scan read the entry whatever its stat says. */
export const UNSETTLED = -1;
/** File times move in ticks, so a second write within one can leave the stat as it was. */
export const TICK_MS = 25;
const COARSE_TICK_MS = 2000;

/** Why a folder is not walked. */
export type SkipKind = "git" | "cache" | "generated" | "other";

/** What the last scan found at a path, and the stat that vouches for it. */
export interface TreeNode {
  readonly path: string;
  ino: number;
  size: number;
  mtime: number;
  ctime: number;
  state: FileState;
  skipped: SkipKind | undefined;
  children: Map<string, TreeNode> | undefined;
}

/** A node as it is stored. A path alone says that the node is gone. */
export type Row =
  | [path: string]
  | [path: string, ino: number, size: number, mtime: number, ctime: number, state: FileState, skipped: SkipKind | null];

export function rowOf({ path, ino, size, mtime, ctime, state, skipped }: TreeNode): Row {
  return [path, ino, size, mtime, ctime, state, skipped ?? null];
}

/** The workspace as it was last seen. An added folder is a child of the root, named by its whole path. */
export class Tree {
  readonly workspace: string;
  readonly root: TreeNode;
  /** The folders that are not walked, and the files that have no copy. */
  readonly uncovered = new Set<TreeNode>();
  /** What has been read since the tree was last saved, if it ever was. Null for what is gone. */
  sinceSaved: Map<string, TreeNode | null> | undefined;
  count = 0;
  /** The size of the files of which there is a copy. */
  savedBytes = 0;
  #fingerprint: string | undefined;

  constructor(workspace: string) {
    this.workspace = workspace;
    this.root = blank("");
    this.root.children = new Map();
  }

  add(parent: TreeNode, name: string): TreeNode {
    const node = blank(childOf(parent.path, name));
    parent.children?.set(name, node);
    this.count++;
    return node;
  }

  /** Its children must have been removed first. */
  remove(parent: TreeNode, node: TreeNode): void {
    this.set(node, null, 0);
    parent.children?.delete(this.#nameIn(parent, node.path));
    this.sinceSaved?.set(node.path, null);
    this.count--;
  }

  set(node: TreeNode, state: FileState, size: number, skipped?: SkipKind): void {
    if (node.state?.kind === "file") this.savedBytes -= node.size;
    if (state?.kind === "file") this.savedBytes += size;
    if (state?.kind === "unsaved") this.uncovered.add(node);
    else if (node.state?.kind === "unsaved") this.uncovered.delete(node);
    node.state = state;
    node.size = size;
    node.skipped = skipped;
    node.children = state?.kind === "folder" ? (node.children ?? new Map()) : undefined;
    this.sinceSaved?.set(node.path, node);
    this.#fingerprint = undefined;
  }

  nodeAt(path: string): TreeNode | undefined {
    if (path === "") return this.root;
    return this.root.children?.get(path) ?? this.nodeAt(parentOf(path))?.children?.get(nameOf(path));
  }

  /** Every node but the root, each after its parent. */
  nodes(): TreeNode[] {
    const nodes = [...(this.root.children?.values() ?? [])];
    for (const { children } of nodes) if (children) for (const child of children.values()) nodes.push(child);
    return nodes;
  }

  /** Each row must come after its parent's. */
  async fill(rows: Iterable<Row>, slicer: TimeSlicer): Promise<void> {
    const folders = new Map([["", this.root]]);
    for (const row of rows) {
      const parent = folders.get(parentOf(row[0])) ?? (isAdded(row[0]) ? this.root : undefined);
      if (!parent || row.length === 1) continue;
      const [path, ino, size, mtime, ctime, state, skipped] = row;
      const node = this.add(parent, this.#nameIn(parent, path));
      this.set(node, state, size, skipped ?? undefined);
      node.ino = ino;
      node.mtime = mtime;
      node.ctime = ctime;
      if (node.children) folders.set(path, node);
      if (slicer.due) await slicer.rest();
    }
    this.sinceSaved = new Map();
  }

  /** Caches are left out, since merely running the tests changes them. */
  fingerprint(): string {
    if (this.#fingerprint === undefined) {
      const hash = createHash("sha256");
      for (const { path, state, skipped } of this.nodes().sort(byPath)) {
        if (skipped !== "cache") hash.update(JSON.stringify([path, state]));
      }
      this.#fingerprint = hash.digest("hex");
    }
    return this.#fingerprint;
  }

  #nameIn(parent: TreeNode, path: string): string {
    return parent === this.root ? path : nameOf(path);
  }
}

function blank(path: string): TreeNode {
  return { path, ino: 0, size: 0, mtime: 0, ctime: UNSETTLED, state: null, skipped: undefined, children: undefined };
}

// When a stat is proof that an entry is as it was last read.

export type Stamp = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">;

/** The `ctime`, if any write after `readAt` would change it. */
export function settledTime({ ctimeMs }: Stamp, readAt = Date.now()): number {
  return readAt - ctimeMs > (ctimeMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS) ? ctimeMs : UNSETTLED;
}

export function stamp(node: TreeNode, stats: Stamp, readAt: number): void {
  node.ino = stats.ino;
  node.size = stats.size;
  node.mtime = stats.mtimeMs;
  node.ctime = settledTime(stats, readAt);
}

/** For what could not be looked at: nothing vouches for it, or for anything in it. */
export function unsettle(node: TreeNode): void {
  node.ctime = UNSETTLED;
  node.children?.forEach(unsettle);
}

/** Whether this is the file or folder that the node knew, under another name. A new one may reuse its inode. */
export function wasMovedFrom(node: TreeNode, stats: Stats): boolean {
  if (!node.skipped) return stats.isFile() && stats.size === node.size && stats.mtimeMs === node.mtime;
  return stats.isDirectory() && stats.birthtimeMs <= Math.max(node.mtime, node.ctime);
}

export function vouchesFor(stats: Stats, node: TreeNode): boolean {
  return (
    stats.ctimeMs === node.ctime && stats.mtimeMs === node.mtime && stats.size === node.size && stats.ino === node.ino
  );
}
