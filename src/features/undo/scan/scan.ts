import type { Stats } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { FileChange, FileState, Uncovered } from "../../../kernel/change.ts";
import { codeOf } from "../../../util/errors.ts";
import { type DiskPath, diskPath, listingOf, statAt, type TimeSlicer } from "../disk.ts";
import { isAdded, nameOf, sameState } from "../state.ts";
import { modeOf, SHARES, STORE_FULL, type Store, unsaved } from "../store/store.ts";
import { type Contents, changedIn, readAll } from "./bulk.ts";
import { type FolderJudge, isGitName, type Skip } from "./skipped-folders.ts";
import { chunksOf, type Threads } from "./threads.ts";
import {
  type SkipKind,
  type Stamp,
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
const FILES_READ_TOGETHER = 400;

/** A change, with what is needed to tell a move from a creation, and a folder that is not walked from a file. */
export type Finding = FileChange & { ino: number; wasSkipped?: SkipKind; isSkipped?: SkipKind; movedFrom?: string };

/** `origin` is where it was moved from. */
type Details = { skipped?: SkipKind; origin?: TreeNode; readAt?: number };

export interface ScanOptions {
  tree: Tree;
  store: Store;
  judge: FolderJudge;
  threads: Threads;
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

/** Brings a tree up to date. It may be cut off at any rest, and run again. */
export class Scan {
  readonly findings: Finding[] = [];
  readonly unreadable: Uncovered[] = [];
  /** Whether what it saw may change which folders should be walked. */
  rulesChanged = false;
  readonly #options: ScanOptions;
  readonly #folders: TreeNode[] = [];
  /** The files that a listing has just shown, each with its folder. They are read together. */
  readonly #newFiles = new Map<TreeNode, TreeNode>();
  readonly #unread: TreeNode[] = [];
  readonly #largeFiles: { node: TreeNode; stats: Stats }[] = [];
  /** What had no copy before this scan, by inode, so that it is known again if it was moved. */
  readonly #uncovered = new Map<number, TreeNode>();

  constructor(options: ScanOptions) {
    this.#options = options;
    if (options.purpose === "compare")
      for (const node of options.tree.uncovered) this.#uncovered.set(node.ino, { ...node });
  }

  async run(): Promise<this> {
    const { tree, store, threads, slicer, purpose } = this.#options;
    if (purpose !== "compare") this.#setAdded(tree.root);
    const changed = await changedIn(tree, threads, slicer);
    this.#visitRoot(tree.root);
    const limits = { workspace: tree.workspace, maxBytes: Math.floor(Math.min(SMALL_FILE_BYTES, store.maxFileBytes)) };
    // A new file may have become a folder by the time it is read.
    while (this.#folders.length > 0) {
      await readAll(this.#walk(changed), limits, (files, contents) => this.#keep(files, contents), threads, slicer);
    }
    for (const { node, stats } of this.#largeFiles.sort((a, b) => a.stats.size - b.stats.size)) {
      this.#read(node, stats);
      if (slicer.due) await slicer.rest();
    }
    return this;
  }

  /** Breadth first, so that if there are too many files it is the deepest that are left out. It yields the new files. */
  async *#walk(changed: ReadonlySet<TreeNode>): AsyncGenerator<TreeNode[]> {
    const { slicer } = this.#options;
    for (const folder of this.#folders) {
      for (const node of this.#dueIn(folder, changed)) {
        this.#visit(folder, node);
        if (this.#unread.length >= FILES_READ_TOGETHER) yield* chunksOf(this.#unread.splice(0));
        if (slicer.due) await slicer.rest();
      }
    }
    this.#folders.length = 0;
    yield* chunksOf(this.#unread.splice(0));
  }

  /** What must be looked at. The other folders are queued as they are. */
  #dueIn(folder: TreeNode, changed: ReadonlySet<TreeNode>): TreeNode[] {
    const rejudges = this.#options.purpose === "review" || this.#options.purpose === "widen";
    const due: TreeNode[] = [];
    for (const node of folder.children?.values() ?? []) {
      if (node.ctime === UNSETTLED || changed.has(node) || (rejudges && (node.children || node.skipped))) {
        if (!this.#newFiles.has(node)) due.push(node);
      } else if (node.children) this.#folders.push(node);
    }
    return due;
  }

  #setAdded(root: TreeNode): void {
    const wanted = new Set(this.#options.added);
    for (const [name, node] of root.children ?? []) if (isAdded(name) && !wanted.delete(name)) this.#remove(root, node);
    for (const name of wanted) this.#options.tree.add(root, name);
  }

  #visitRoot(root: TreeNode): void {
    const stats = statAt(this.#disk(root));
    const readAt = Date.now();
    if (!stats?.isDirectory()) {
      root.ctime = UNSETTLED;
      this.#empty(root);
    } else if (vouchesFor(stats, root)) this.#folders.push(root);
    else {
      this.#enter(root, listingOf(this.#disk(root)));
      stamp(root, stats, readAt);
    }
  }

  #visit(parent: TreeNode, node: TreeNode): void {
    let stats: Stats | undefined;
    try {
      stats = statAt(this.#disk(node));
    } catch (error) {
      unsettle(node);
      this.#cannotRead(parent, error);
      return;
    }
    if (!stats) this.#remove(parent, node);
    else if (stats.isDirectory()) this.#visitFolder(node, stats);
    else if (vouchesFor(stats, node)) return;
    else if (stats.size > SMALL_FILE_BYTES) this.#largeFiles.push({ node, stats });
    else this.#read(node, stats);
  }

  #visitFolder(node: TreeNode, stats: Stats): void {
    const skip = this.#skipOf(node, stats);
    if (skip) this.#skip(node, stats, skip);
    else if (node.children && vouchesFor(stats, node)) this.#folders.push(node);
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
      const readAt = Date.now();
      const listing = listingOf(this.#disk(node));
      this.#record(node, stats, state, { readAt });
      this.#enter(node, listing);
    } catch (error) {
      if (node.children) {
        // What it held is not proven absent, so it stays.
        this.#record(node, stats, state);
        unsettle(node);
        this.#cannotRead(node, error);
      } else this.#skip(node, stats, { skipped: "other", reason: `it could not be read (${codeOf(error)})` });
    }
  }

  #enter(folder: TreeNode, wanted: Map<string, boolean>): void {
    const { tree, dataDir } = this.#options;
    // An added folder may hold the workspace.
    const here = resolve(tree.workspace, folder.path);
    for (const path of [dataDir, tree.workspace]) if (dirname(path) === here) wanted.delete(basename(path));
    // Not left to `lstat`: on a disk that ignores letter case, it still finds a file under its old name.
    for (const [name, node] of folder.children ?? [])
      if (!wanted.delete(name) && !isAdded(name)) this.#remove(folder, node);
    for (const [name, isFile] of wanted) {
      const node = tree.add(folder, name);
      if (!isFile) continue;
      this.#newFiles.set(node, folder);
      this.#unread.push(node);
    }
    this.#folders.push(folder);
  }

  #keep(files: readonly TreeNode[], { read, bytes, readAt }: Contents): void {
    const { tree, store } = this.#options;
    const blobs = read
      .filter((file) => file !== undefined)
      .map(({ hash, start, size }) => ({ hash, bytes: bytes.subarray(start, start + size) }));
    const isKept = this.#fits(bytes.length) && store.putAll(blobs);
    files.forEach((node, index) => {
      const file = read[index];
      if (!file || !isKept) this.#visit(this.#newFiles.get(node) ?? tree.root, node);
      else this.#record(node, file, { kind: "file", hash: file.hash, mode: modeOf(file) }, { readAt });
    });
  }

  #read(node: TreeNode, stats: Stats): void {
    const { store } = this.#options;
    const copied = stats.isFile() && stats.size <= store.maxFileBytes;
    const fits = !copied || this.#fits(stats.size - (node.state?.kind === "file" ? node.size : 0));
    const readAt = Date.now();
    const state = fits ? store.capture(this.#disk(node), stats) : unsaved(stats, STORE_FULL);
    const origin = state?.kind === "unsaved" ? this.#origin(node, stats) : undefined;
    this.#record(node, stats, state, { readAt, origin });
  }

  #fits(moreBytes: number): boolean {
    const { tree, store } = this.#options;
    return tree.savedBytes + moreBytes <= store.maxBytes * SHARES.present;
  }

  #skip(node: TreeNode, stats: Stats, { skipped, reason }: Skip): void {
    // Git touches its folder even to read, so only being replaced counts as a change.
    const state: FileState =
      skipped === "git" ? { kind: "unsaved", stamp: `${stats.ino}`, reason } : unsaved(stats, reason);
    this.#record(node, stats, state, { skipped, origin: this.#origin(node, stats) });
  }

  #record(node: TreeNode, stats: Stamp, state: FileState, { skipped, origin, readAt }: Details = {}): void {
    if (state?.kind !== "folder") this.#empty(node);
    this.#note(node, state, skipped, origin?.path);
    this.#options.tree.set(node, state, stats.size, skipped);
    stamp(node, stats, readAt ?? Date.now());
  }

  #remove(parent: TreeNode, node: TreeNode): void {
    this.#empty(node);
    this.#note(node, null);
    this.#options.tree.remove(parent, node);
  }

  #empty(folder: TreeNode): void {
    if (folder.children) for (const child of folder.children.values()) this.#remove(folder, child);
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

  #cannotRead({ path }: TreeNode, error: unknown): void {
    const reason = `could not be read (${codeOf(error)}), so changes in it are not known`;
    if (this.unreadable.at(-1)?.path !== path) this.unreadable.push({ path, reason });
  }

  #disk({ path }: TreeNode): DiskPath {
    return diskPath(this.#options.tree.workspace, path);
  }
}
