import { appendFileSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { makePrivateFolder, namesIn, PRIVATE_FILE, realOrSame } from "../../../host/files.ts";
import type { Paths } from "../../../host/paths.ts";
import { nameByAge, statAt, type TimeSlicer } from "../disk.ts";
import type { Store } from "../store/store.ts";
import { addedFolders } from "./roots.ts";
import { Scan, type ScanOptions } from "./scan.ts";
import { FolderJudge } from "./skipped-folders.ts";
import { Threads } from "./threads.ts";
import { type Row, rowOf, Tree, UNSETTLED } from "./tree.ts";

/** The whole tree is saved again when more than this many entries, and this share of all, have been read since. */
const RESAVE_ENTRIES = 64;
const RESAVE_SHARE = 0.02;
/** After a command that changed this much, an ignored folder may have stopped being small. */
const MANY_CHANGES = 200;
const ROWS_A_LINE = 1000;
const TREES_KEPT = 3;
const ENDING = ".jsonl";

/** The tree at one moment: a saved file, and what was read after it was saved. */
export type Snapshot = { file: string; later: Row[] };

/** Keeps one session's view of the workspace. The store must be held, and calls must not overlap. */
export class WorkspaceIndex {
  /** Why commands in this workspace cannot be covered at all. */
  readonly unscannable: string | undefined;
  readonly workspace: string;
  readonly #paths: Paths;
  readonly #home: string;
  readonly #dataDir: string;
  readonly #folder: string;
  readonly store: Store;
  readonly threads = new Threads();
  #tree: Tree | undefined;
  #savedAs: string | undefined;
  #generation: number | undefined;
  #reviewDue = true;
  #mayGiveUp = false;

  constructor(paths: Paths, store: Store) {
    this.#paths = paths;
    this.workspace = paths.workspace;
    this.#home = realOrSame(paths.home);
    this.#dataDir = realOrSame(paths.dataDir);
    this.#folder = join(store.folder, "trees");
    this.store = store;
    if (paths.workspace === "/") this.unscannable = "the workspace is the root folder";
    if (paths.workspace === this.#home) this.unscannable = "the workspace is your home folder";
  }

  /** The last view, which at first is the one that an earlier session saved. */
  async tree(slicer: TimeSlicer): Promise<Tree> {
    if (this.#tree) return this.#tree;
    const name = namesIn(this.#folder)
      .sort()
      .findLast((one) => one.endsWith(ENDING));
    const file = name && join(this.#folder, name);
    const loaded = file ? await loadTree(this.workspace, file, [], slicer).catch(() => undefined) : undefined;
    this.#savedAs = loaded && file;
    this.#tree = loaded ?? new Tree(this.workspace);
    return this.#tree;
  }

  /** False if the store has been pruned since the last update. */
  get hasEveryBlob(): boolean {
    return this.#generation === this.store.generation;
  }

  /**
   * Takes in what others have changed, and makes sure that the store has every blob. In the middle of a turn no folder
   * is given up, so that ignoring one does not take its cover away.
   */
  async update(slicer: TimeSlicer, midTurn: boolean): Promise<void> {
    const tree = await this.tree(slicer);
    if (!this.hasEveryBlob) {
      for (const node of tree.nodes()) {
        const { state } = node;
        const lacksBlob = state?.kind === "file" ? !this.store.slots.has(state.hash) : state?.kind === "unsaved";
        if (lacksBlob) node.ctime = UNSETTLED;
      }
      this.#generation = this.store.generation;
    }
    const review = midTurn ? "widen" : "review";
    const isDue = this.#reviewDue || (this.#mayGiveUp && !midTurn);
    const { rulesChanged } = await this.scan(tree, isDue ? review : "update", slicer);
    if (rulesChanged && !isDue) await this.scan(tree, review, slicer);
    if (isDue || rulesChanged) this.#mayGiveUp = midTurn;
    this.#reviewDue = false;
  }

  /** The last view, in a form that survives a crash. */
  async snapshot(slicer: TimeSlicer): Promise<Snapshot> {
    const tree = await this.tree(slicer);
    await this.store.sync();
    const stale = (tree.sinceSaved?.size ?? Infinity) > Math.max(RESAVE_ENTRIES, tree.count * RESAVE_SHARE);
    if (stale || this.#savedAs === undefined || !statAt(this.#savedAs)) {
      this.#savedAs = await saveTree(this.#folder, tree, slicer);
    }
    const later = [...(tree.sinceSaved ?? [])].map(([path, node]): Row => (node ? rowOf(node) : [path]));
    return { file: this.#savedAs, later };
  }

  /** What differs from the last view. */
  async compare(slicer: TimeSlicer): Promise<Scan> {
    const scan = await this.scan(await this.tree(slicer), "compare", slicer);
    this.#reviewDue ||= scan.rulesChanged || scan.findings.length > MANY_CHANGES;
    return scan;
  }

  scan(tree: Tree, purpose: ScanOptions["purpose"], slicer: TimeSlicer): Promise<Scan> {
    const judge = new FolderJudge(this.workspace, this.#home);
    const added = addedFolders(this.#paths).map((folder) => relative(this.workspace, folder));
    const { store, threads } = this;
    return new Scan({ tree, store, judge, threads, slicer, dataDir: this.#dataDir, added, purpose }).run();
  }
}

// A saved tree is never changed. It is the next session's stat cache, and what a crashed call is compared with.
// Each line is a JSON array of rows, so that it can be read and written in slices.

/** `later` holds what was read after the tree was saved. Throws if the file is missing or damaged. */
export async function loadTree(
  workspace: string,
  file: string,
  later: readonly Row[],
  slicer: TimeSlicer,
): Promise<Tree> {
  const rows = new Map<string, Row>();
  const bytes = readFileSync(file);
  let start = 0;
  for (let end = bytes.indexOf("\n"); end >= 0; start = end + 1, end = bytes.indexOf("\n", start)) {
    for (const row of JSON.parse(bytes.toString("utf8", start, end)) as Row[]) rows.set(row[0], row);
    if (slicer.due) await slicer.rest();
  }
  // With rows missing, a folder's stat would vouch for too short a list of names.
  if (bytes.toString("utf8", start) !== `${rows.size}`) throw new Error("The saved list of files is incomplete.");
  for (const row of later) rows.set(row[0], row);
  const tree = new Tree(workspace);
  await tree.fill(rows.values(), slicer);
  return tree;
}

/** Resolves to the new file's path. */
async function saveTree(folder: string, tree: Tree, slicer: TimeSlicer): Promise<string> {
  makePrivateFolder(folder);
  const stem = join(folder, nameByAge());
  const [draft, file] = [`${stem}.draft`, stem + ENDING];
  const nodes = tree.nodes();
  try {
    for (let start = 0; start < nodes.length; start += ROWS_A_LINE) {
      const line = JSON.stringify(nodes.slice(start, start + ROWS_A_LINE).map(rowOf));
      appendFileSync(draft, `${line}\n`, { mode: PRIVATE_FILE });
      if (slicer.due) await slicer.rest();
    }
    appendFileSync(draft, `${nodes.length}`, { mode: PRIVATE_FILE });
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
  tree.sinceSaved = new Map();
  for (const name of namesIn(folder).sort().slice(0, -TREES_KEPT)) {
    if (join(folder, name) !== file) rmSync(join(folder, name), { force: true });
  }
  return file;
}
