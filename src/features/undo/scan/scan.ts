import type { Stats } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { FileChange, FileState, Uncovered } from "../../../kernel/change.ts";
import { codeOf } from "../../../util/errors.ts";
import { namesIn, statAt, type TimeSlicer } from "../disk.ts";
import { isAdded, nameOf, sameState } from "../state.ts";
import { modeOf, SHARES, STORE_FULL, type Store, unsaved } from "../store/store.ts";
import { type FolderJudge, isGitName, type Skip } from "./skipped-folders.ts";
import {
  type SkipKind,
  stamp,
  type Tree,
  type TreeNode,
  UNSETTLED,
  unsettle,
  vouchesFor,
  wasMovedFrom,
} from "./tree.ts";

const MAX_ENTRIES = 250_000;
/** Larger files are read last, smallest first, so that source has its copies even if the store cannot hold all. */
const SMALL_FILE_BYTES = 16 * 1024;
const ENTRIES_BETWEEN_LOOKS_AT_CLOCK = 256;

/** A change, with what is needed to tell a move from a creation, and a folder that is not walked from a file. */
export type Finding = FileChange & { ino: number; wasSkipped?: SkipKind; isSkipped?: SkipKind; movedFrom?: string };

export interface ScanOptions {
  tree: Tree;
  store: Store;
  judge: FolderJudge;
  slicer: TimeSlicer;
  /** ZenCode's own data, should the workspace hold it. */
  dataDir: string;
  /** The paths of the added folders. */
  added: readonly string[];
  /**
   * `compare` reports what differs, and keeps each known folder walked or not as it was, so that a file which merely
   * stopped being ignored is never taken for a new one. `update` reports nothing. `review` also judges folders anew.
   * `widen` does too, but only to walk more of them.
   */
  purpose: "compare" | "update" | "review" | "widen";
}

/** Brings a tree up to date, with at most one `lstat` for each entry. It may be cut off at any rest, and run again. */
export class Scan {
  readonly findings: Finding[] = [];
  readonly unreadable: Uncovered[] = [];
  /** Whether what it saw may change which folders should be walked. */
  rulesChanged = false;
  readonly #options: ScanOptions;
  readonly #folders: TreeNode[] = [];
  readonly #largeFiles: { node: TreeNode; stats: Stats }[] = [];
  /** What had no copy before this scan, by inode, so that it is known again if it was moved. */
  readonly #uncovered = new Map<number, TreeNode>();

  constructor(options: ScanOptions) {
    this.#options = options;
    if (options.purpose === "compare")
      for (const node of options.tree.uncovered) this.#uncovered.set(node.ino, { ...node });
  }

  async run(): Promise<this> {
    const { tree, slicer } = this.#options;
    if (this.#options.purpose !== "compare") this.#setAdded(tree.root);
    this.#visitRoot(tree.root);
    let seen = 0;
    // Breadth first, so that if there are too many files it is the deepest that are left out.
    for (const folder of this.#folders) {
      for (const node of folder.children?.values() ?? []) {
        const quick = this.#visit(folder, node);
        if ((!quick || ++seen % ENTRIES_BETWEEN_LOOKS_AT_CLOCK === 0) && slicer.due) await slicer.rest();
      }
    }
    for (const { node, stats } of this.#largeFiles.sort((a, b) => a.stats.size - b.stats.size)) {
      this.#read(node, stats);
      if (slicer.due) await slicer.rest();
    }
    return this;
  }

  #setAdded(root: TreeNode): void {
    const wanted = new Set(this.#options.added);
    for (const [name, node] of root.children ?? []) if (isAdded(name) && !wanted.delete(name)) this.#remove(root, node);
    for (const name of wanted) this.#options.tree.add(root, name);
  }

  #visitRoot(root: TreeNode): void {
    const stats = statAt(root.disk);
    const readAt = Date.now();
    if (!stats?.isDirectory()) {
      root.ctime = UNSETTLED;
      this.#empty(root);
    } else if (vouchesFor(stats, root)) this.#folders.push(root);
    else {
      this.#enter(root, namesIn(root.disk));
      stamp(root, stats, readAt);
    }
  }

  /** True if the stat alone showed that nothing changed. */
  #visit(parent: TreeNode, node: TreeNode): boolean {
    let stats: Stats | undefined;
    try {
      stats = statAt(node.disk);
    } catch (error) {
      unsettle(node);
      return this.#cannotRead(parent, error);
    }
    if (stats === undefined) {
      this.#remove(parent, node);
      return false;
    }
    const same = vouchesFor(stats, node);
    const rejudges = this.#options.purpose === "review" || this.#options.purpose === "widen";
    if (same && !(rejudges && stats.isDirectory())) {
      if (node.children) this.#folders.push(node);
      return true;
    }
    if (stats.isDirectory()) this.#visitFolder(node, stats, same);
    else if (stats.size > SMALL_FILE_BYTES) this.#largeFiles.push({ node, stats });
    else this.#read(node, stats);
    return false;
  }

  #visitFolder(node: TreeNode, stats: Stats, same: boolean): void {
    const skip = this.#skipOf(node, stats);
    if (skip) this.#skip(node, stats, skip);
    else if (same && node.children) this.#folders.push(node);
    else this.#list(node, stats);
  }

  #skipOf(node: TreeNode, stats: Stats): Skip | undefined {
    const { purpose, tree, judge } = this.#options;
    if (isGitName(nameOf(node.path))) return { skipped: "git", reason: "it is a git folder" };
    const { skipped, state } = this.#origin(node, stats) ?? node;
    if (purpose === "compare" && skipped && skipped !== "git" && state?.kind === "unsaved") {
      return { skipped, reason: state.reason };
    }
    if (node.children) return purpose === "review" ? judge.judge(node.path) : undefined;
    if (tree.count <= MAX_ENTRIES) return judge.judge(node.path);
    return { skipped: "other", reason: `the workspace has over ${MAX_ENTRIES.toLocaleString("en")} files` };
  }

  #origin(node: TreeNode, stats: Stats): TreeNode | undefined {
    const known = this.#uncovered.get(stats.ino);
    return known && known.path !== node.path && !node.children && wasMovedFrom(known, stats) ? known : undefined;
  }

  #list(node: TreeNode, stats: Stats): void {
    const state: FileState = { kind: "folder", mode: modeOf(stats) };
    try {
      const names = namesIn(node.disk);
      this.#record(node, stats, state);
      this.#enter(node, names);
    } catch (error) {
      if (node.children) {
        // What it held is not proven absent, so it stays.
        this.#record(node, stats, state);
        unsettle(node);
        this.#cannotRead(node, error);
      } else this.#skip(node, stats, { skipped: "other", reason: `it could not be read (${codeOf(error)})` });
    }
  }

  #enter(folder: TreeNode, names: readonly string[]): void {
    const { tree, dataDir } = this.#options;
    const wanted = new Set(names);
    // An added folder may hold the workspace.
    const here = resolve(tree.workspace, folder.path);
    for (const path of [dataDir, tree.workspace]) if (dirname(path) === here) wanted.delete(basename(path));
    // Not left to `lstat`: on a disk that ignores letter case, it still finds a file under its old name.
    for (const [name, node] of folder.children ?? [])
      if (!wanted.delete(name) && !isAdded(name)) this.#remove(folder, node);
    for (const name of wanted) tree.add(folder, name);
    this.#folders.push(folder);
  }

  #read(node: TreeNode, stats: Stats): void {
    const { tree, store } = this.#options;
    const others = tree.savedBytes - (node.state?.kind === "file" ? node.size : 0);
    const copied = stats.isFile() && stats.size <= store.maxFileBytes;
    const fits = !copied || others + stats.size <= store.maxBytes * SHARES.present;
    const readAt = Date.now();
    this.#record(node, stats, fits ? store.capture(node.disk, stats) : unsaved(stats, STORE_FULL), undefined, readAt);
  }

  #skip(node: TreeNode, stats: Stats, { skipped, reason }: Skip): void {
    // Git touches its folder even to read, so only being replaced counts as a change.
    const state: FileState =
      skipped === "git" ? { kind: "unsaved", stamp: `${stats.ino}`, reason } : unsaved(stats, reason);
    this.#record(node, stats, state, skipped);
  }

  #record(node: TreeNode, stats: Stats, state: FileState, skipped?: SkipKind, readAt = Date.now()): void {
    if (state?.kind !== "folder") this.#empty(node);
    const { tree } = this.#options;
    this.#note(node, state, skipped, state?.kind === "unsaved" ? this.#origin(node, stats)?.path : undefined);
    tree.set(node, state, stats.size, skipped);
    stamp(node, stats, readAt);
  }

  #remove(parent: TreeNode, node: TreeNode): void {
    this.#empty(node);
    this.#note(node, null);
    this.#options.tree.remove(parent, node);
  }

  #empty(folder: TreeNode): void {
    for (const child of folder.children?.values() ?? []) this.#remove(folder, child);
  }

  #note(
    { path, state: before, ino, skipped: wasSkipped }: TreeNode,
    after: FileState,
    isSkipped?: SkipKind,
    movedFrom?: string,
  ): void {
    if (sameState(before, after)) return;
    this.rulesChanged ||= path.endsWith(".gitignore");
    if (this.#options.purpose === "compare")
      this.findings.push({ path, before, after, ino, wasSkipped, isSkipped, movedFrom });
  }

  #cannotRead({ path }: TreeNode, error: unknown): false {
    const reason = `could not be read (${codeOf(error)}), so changes in it are not known`;
    if (this.unreadable.at(-1)?.path !== path) this.unreadable.push({ path, reason });
    return false;
  }
}
