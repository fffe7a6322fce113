import { join } from "node:path";
import { realOrSame } from "../../host/look.ts";
import type { Paths } from "../../host/paths.ts";
import { FolderJudge } from "../../host/skipped-folders.ts";
import { type Pace, statAt } from "./disk.ts";
import { Listener } from "./listener.ts";
import { Scan, type ScanOptions } from "./scan.ts";
import type { Moment } from "./stamp.ts";
import type { Store } from "./store.ts";
import { type Row, rowOf, Tree, UNSETTLED } from "./tree.ts";
import { loadTree, newestTree, saveTree } from "./tree-file.ts";

/** The whole tree is saved again when more than this many entries, and this share of all, have been read since. */
const RESAVE_ENTRIES = 64;
const RESAVE_SHARE = 0.02;
/** After a command that changed this much, an ignored folder may have stopped being small. */
const MANY_CHANGES = 200;

/** The tree at one moment: a saved file, and what was read after it was saved. */
export type Snapshot = { file: string; later: Row[]; since?: Moment };

/** Keeps one session's view of the workspace. The store must be held, and calls must not overlap. */
export class Watcher {
  /** Why commands in this workspace cannot be covered at all. */
  readonly unscannable: string | undefined;
  readonly #workspace: string;
  readonly #home: string;
  readonly #dataDir: string;
  readonly #folder: string;
  readonly #store: Store;
  readonly #notesFolder: string;
  #listener: Listener | undefined;
  #tree: Tree | undefined;
  #savedAs: string | undefined;
  #generation: number | undefined;
  #reviewDue = true;

  constructor(paths: Paths, store: Store, notesFolder: string) {
    this.#workspace = paths.workspace;
    this.#home = realOrSame(paths.home);
    this.#dataDir = realOrSame(paths.dataDir);
    this.#folder = join(store.folder, "trees");
    this.#store = store;
    this.#notesFolder = notesFolder;
    if (paths.workspace === "/") this.unscannable = "the workspace is the root folder";
    if (paths.workspace === this.#home) this.unscannable = "the workspace is your home folder";
  }

  /** The last view, which at first is the one that an earlier session saved. */
  async tree(pace: Pace): Promise<Tree> {
    if (this.#tree) return this.#tree;
    const name = newestTree(this.#folder);
    const file = name && join(this.#folder, name);
    const loaded = file ? await loadTree(this.#workspace, file, [], pace).catch(() => undefined) : undefined;
    this.#savedAs = loaded && file;
    this.#tree = loaded ?? new Tree(this.#workspace);
    return this.#tree;
  }

  /** False if the store has been pruned since the last update. */
  get hasEveryImage(): boolean {
    return this.#generation === this.#store.generation;
  }

  /** Takes in what others have changed, and makes sure that the store has every image. */
  async update(pace: Pace, { everyFile }: { everyFile: boolean }): Promise<void> {
    const tree = await this.tree(pace);
    if (!this.hasEveryImage) {
      for (const node of tree.nodes()) {
        const { state } = node;
        const lacksImage = state?.kind === "file" ? !this.#store.slots.has(state.hash) : state?.kind === "unsaved";
        if (lacksImage) node.ctime = UNSETTLED;
      }
      this.#generation = this.#store.generation;
    }
    this.#listener ??= new Listener(this.#workspace, this.#notesFolder);
    await this.#listener.catchUp();
    if (everyFile) this.#listener.doubt();
    const reviewed = this.#reviewDue;
    const { rulesChanged } = await this.scan(tree, reviewed ? "review" : "update", pace);
    if (rulesChanged && !reviewed) await this.scan(tree, "review", pace);
    this.#reviewDue = false;
  }

  /** The last view, in a form that survives a crash. */
  async snapshot(pace: Pace): Promise<Snapshot> {
    const tree = await this.tree(pace);
    await this.#store.sync();
    const stale = tree.unsavedNodes.size > Math.max(RESAVE_ENTRIES, tree.count * RESAVE_SHARE);
    if (stale || this.#savedAs === undefined || !statAt(this.#savedAs)) {
      this.#savedAs = join(this.#folder, await saveTree(this.#folder, tree, pace));
    }
    const later = [...tree.unsavedNodes].map(([path, node]): Row => (node ? rowOf(node) : [path]));
    return { file: this.#savedAs, later, since: this.#listener?.moment };
  }

  /** What differs from the last view. */
  async compare(pace: Pace): Promise<Scan> {
    const scan = await this.scan(await this.tree(pace), "compare", pace, this.#listener?.moment);
    this.#reviewDue ||= scan.rulesChanged || scan.findings.length > MANY_CHANGES;
    return scan;
  }

  async scan(tree: Tree, purpose: ScanOptions["purpose"], pace: Pace, since?: Moment): Promise<Scan> {
    const judge = new FolderJudge(this.#workspace, this.#home);
    const listener = tree === this.#tree ? this.#listener : undefined;
    const options = { tree, store: this.#store, judge, pace, listener, since, dataDir: this.#dataDir, purpose };
    try {
      return await new Scan(options).run();
    } catch (error) {
      // It may have stopped halfway through a folder that now counts as quiet.
      listener?.doubt();
      throw error;
    }
  }

  close(): void {
    this.#listener?.close();
  }
}
