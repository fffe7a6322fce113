import type { Stats } from "node:fs";
import { type Closing, type FolderJudge, isGitName } from "../../host/skipped-folders.ts";
import type { FileChange, FileState, Gap } from "../../kernel/change.ts";
import { codeOf } from "../../util/errors.ts";
import { namesIn, type Pace, statAt } from "./disk.ts";
import type { Listener } from "./listener.ts";
import { isSettledFile, type Moment, stamp, unsettle, vouchesFor, wasWrittenBefore } from "./stamp.ts";
import { nameOf, sameState } from "./state.ts";
import { modeOf, STORE_FULL, type Store, unsaved } from "./store.ts";
import { type Closed, type Tree, type TreeNode, UNSETTLED } from "./tree.ts";

const MAX_ENTRIES = 250_000;
/** The share of the store that the present files may take. The rest is for their earlier versions. */
const PRESENT_SHARE = 0.6;
/** Larger files are read last, smallest first, so that source has its copies even if the store cannot hold all. */
const SMALL_FILE_BYTES = 16 * 1024;
const ENTRIES_BETWEEN_LOOKS_AT_CLOCK = 256;

/** A change, with what is needed to tell a move from a creation, and a folder that is not walked from a file. */
export type Finding = FileChange & { ino: number; wasClosed?: Closed; isClosed?: Closed };

export interface ScanOptions {
  tree: Tree;
  store: Store;
  judge: FolderJudge;
  pace: Pace;
  /** With it, a scan that reports nothing passes over the files that nobody has written. */
  listener?: Listener;
  /** When the scan before the command began. An earlier write that it passed over is not the command's. */
  since?: Moment;
  /** ZenCode's own data, should the workspace hold it. */
  dataDir: string;
  /**
   * `compare` reports what differs, and keeps each known folder walked or not as it was, so that a file which merely
   * stopped being ignored is never taken for a new one. `update` reports nothing. `review` also judges folders anew.
   */
  purpose: "compare" | "update" | "review";
}

/** Brings a tree up to date, with at most one `lstat` for each entry. It may be cut off at any rest, and run again. */
export class Scan {
  readonly findings: Finding[] = [];
  readonly unreadable: Gap[] = [];
  /** Whether what it saw may change which folders should be walked. */
  rulesChanged = false;
  readonly #options: ScanOptions;
  readonly #folders: TreeNode[] = [];
  readonly #largeFiles: { node: TreeNode; stats: Stats }[] = [];

  constructor(options: ScanOptions) {
    this.#options = options;
  }

  async run(): Promise<this> {
    const { tree, pace, listener, purpose } = this.#options;
    this.#visitRoot(tree.root);
    let seen = 0;
    // Breadth first, so that if there are too many files it is the deepest that are left out.
    for (const folder of this.#folders) {
      // What a command did is never taken on hearsay: a write through a memory map, for one, makes no sound.
      const quiet = purpose !== "compare" && listener?.isQuiet(folder);
      listener?.listenAfresh(folder);
      for (const node of folder.children?.values() ?? []) {
        const quick = (quiet && node.audible && isSettledFile(node)) || this.#visit(folder, node);
        if ((!quick || ++seen % ENTRIES_BETWEEN_LOOKS_AT_CLOCK === 0) && pace.due) await pace.rest();
      }
    }
    for (const { node, stats } of this.#largeFiles.sort((a, b) => a.stats.size - b.stats.size)) {
      this.#read(node, stats);
      if (pace.due) await pace.rest();
    }
    return this;
  }

  #visitRoot(root: TreeNode): void {
    const stats = statAt(root.disk);
    const readAt = Date.now();
    if (!stats?.isDirectory()) {
      root.ctime = UNSETTLED;
      this.#empty(root);
    } else if (vouchesFor(stats, root)) this.#folders.push(root);
    else {
      root.audible = this.#options.listener?.canHear(stats) ?? false;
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
    node.audible = this.#options.listener?.canHear(stats) ?? false;
    if (same && (this.#options.purpose !== "review" || !stats.isDirectory())) {
      if (node.children) this.#folders.push(node);
      return true;
    }
    if (isGitName(nameOf(node.path))) this.#close(node, stats, { closed: "git", reason: "undo never writes in .git" });
    else if (stats.isDirectory()) this.#visitFolder(node, stats, same);
    else if (stats.size > SMALL_FILE_BYTES) this.#largeFiles.push({ node, stats });
    else this.#read(node, stats);
    return false;
  }

  #visitFolder(node: TreeNode, stats: Stats, same: boolean): void {
    const closing = this.#closingOf(node);
    if (closing) this.#close(node, stats, closing);
    else if (same && node.children) this.#folders.push(node);
    else this.#list(node, stats);
  }

  #closingOf(node: TreeNode): Closing | undefined {
    const { purpose, tree, judge } = this.#options;
    if (purpose === "compare" && node.closed && node.state?.kind === "unsaved") {
      return { closed: node.closed, reason: node.state.reason };
    }
    if (node.children) return purpose === "review" ? judge.judge(node.path) : undefined;
    if (tree.count <= MAX_ENTRIES) return judge.judge(node.path);
    return { closed: "other", reason: `the workspace has over ${MAX_ENTRIES.toLocaleString("en")} files` };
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
      } else this.#close(node, stats, { closed: "other", reason: `it could not be read (${codeOf(error)})` });
    }
  }

  #enter(folder: TreeNode, names: readonly string[]): void {
    const { tree, dataDir, listener } = this.#options;
    listener?.drop(folder);
    const wanted = new Set(names);
    if (dataDir.startsWith(`${folder.disk}/`)) wanted.delete(dataDir.slice(`${folder.disk}/`.length));
    // Not left to `lstat`: on a disk that ignores letter case, it still finds a file under its old name.
    for (const [name, node] of folder.children ?? []) if (!wanted.delete(name)) this.#remove(folder, node);
    for (const name of wanted) tree.add(folder, name);
    this.#folders.push(folder);
  }

  #read(node: TreeNode, stats: Stats): void {
    const { tree, store } = this.#options;
    const others = tree.savedBytes - (node.state?.kind === "file" ? node.size : 0);
    const copied = stats.isFile() && stats.size <= store.maxFileBytes;
    const fits = !copied || others + stats.size <= store.maxBytes * PRESENT_SHARE;
    const readAt = Date.now();
    this.#record(node, stats, fits ? store.capture(node.disk, stats) : unsaved(stats, STORE_FULL), undefined, readAt);
  }

  #close(node: TreeNode, stats: Stats, { closed, reason }: Closing): void {
    // Git touches its folder even to read, so only being replaced counts as a change.
    const state: FileState =
      closed === "git" ? { kind: "unsaved", stamp: `${stats.ino}`, reason } : unsaved(stats, reason);
    this.#record(node, stats, state, closed);
  }

  #record(node: TreeNode, stats: Stats, state: FileState, closed?: Closed, readAt = Date.now()): void {
    if (state?.kind !== "folder") this.#empty(node);
    const { tree, since } = this.#options;
    if (!(since && wasWrittenBefore(since, stats, node))) this.#note(node, state, closed);
    tree.set(node, state, stats.size, closed);
    stamp(node, stats, readAt);
  }

  #remove(parent: TreeNode, node: TreeNode): void {
    this.#empty(node);
    this.#note(node, null);
    this.#options.tree.remove(parent, node);
  }

  #empty(folder: TreeNode): void {
    this.#options.listener?.drop(folder);
    for (const child of folder.children?.values() ?? []) this.#remove(folder, child);
  }

  #note({ path, state: before, ino, closed: wasClosed }: TreeNode, after: FileState, isClosed?: Closed): void {
    if (sameState(before, after)) return;
    this.rulesChanged ||= path.endsWith(".gitignore");
    if (this.#options.purpose === "compare") this.findings.push({ path, before, after, ino, wasClosed, isClosed });
  }

  #cannotRead({ path }: TreeNode, error: unknown): false {
    const reason = `could not be read (${codeOf(error)}), so changes in it are not known`;
    if (this.unreadable.at(-1)?.path !== path) this.unreadable.push({ path, reason });
    return false;
  }
}
