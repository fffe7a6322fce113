import {
  chmodSync,
  closeSync,
  fchmodSync,
  fsyncSync,
  lchownSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { orNothing, PRIVATE_FILE, succeeds } from "../../../host/files.ts";
import type { FileChange, FileState } from "../../../kernel/change.ts";
import { codeOf, messageOf } from "../../../util/errors.ts";
import { type DiskPath, diskPath, statAt, TimeSlicer, toDisk } from "../disk.ts";
import { stateAt } from "../record/written.ts";
import { ancestorsOf, childOf, idOf, isFolder, parentOf, sameState } from "../state.ts";
import { modeOf, type Store } from "../store/store.ts";
import { move } from "../store/trash.ts";
import { DRAFT_NAME, parkedName } from "./plan.ts";
import { PRUNED } from "./restore-path.ts";

/** Syncing each file of a larger restore would take minutes. */
const MOST_SYNCED = 200;
const OWNER_ALL = 0o700;

/** Carries out a plan's steps, each only if its path is still as the plan found it. */
export class Restorer {
  readonly #failures = new Map<string, string>();
  readonly #workspace: string;
  readonly #store: Store;
  readonly #steps: readonly FileChange[];

  constructor(workspace: string, store: Store, steps: readonly FileChange[]) {
    this.#workspace = workspace;
    this.#store = store;
    this.#steps = steps;
  }

  /** Resolves to the reason for each step that was not done. */
  async run(): Promise<Map<string, string>> {
    // One of its own, which closing does not cut short.
    const slicer = new TimeSlicer();
    mkdirSync(this.#workspace, { recursive: true });
    const deepestFirst = this.#steps.toReversed();
    const each = async (steps: readonly FileChange[], act: (step: FileChange, at: DiskPath) => void): Promise<void> => {
      for (const step of steps) {
        if (!this.#failures.has(step.path)) this.#attempt(step, act);
        if (slicer.due) await slicer.rest();
      }
    };
    const wanted = new Set(this.#steps.map(({ after }) => idOf(after)));
    await each(deepestFirst.filter(needsRemoval), (step, at) => {
      const id = idOf(step.before);
      const place = id && (wanted.has(id) ? this.#parked(id) : this.#store.trash.pathOf(id));
      if (place) return move(`${this.#workspace}/${step.path}`, place);
      this.#expect(step.path, step.before);
      if (isFolder(step.before)) rmdirSync(at);
      else unlinkSync(at);
    });
    const placed = this.#steps.filter(({ before, after }) => after !== null && !(isFolder(before) && isFolder(after)));
    await each(placed, (step, at) => this.#place(step, at));
    // Last, since a read-only folder could not have been filled.
    const folders = deepestFirst.filter(({ after }) => isFolder(after));
    await each(folders, ({ after }, at) => {
      if (!statAt(at)?.isDirectory()) throw new Error("changed just now");
      if (after?.kind === "folder") chmodSync(at, after.mode);
    });
    return this.#failures;
  }

  #attempt(step: FileChange, act: (step: FileChange, at: DiskPath) => void): void {
    const [at, parent] = [this.#disk(step.path), this.#disk(parentOf(step.path))];
    try {
      if (!isReachable(this.#workspace, step.path)) throw new Error("its folder is gone, or has become a link");
      const mode = modeOf(statSync(parent));
      const locked = (mode & OWNER_ALL) !== OWNER_ALL && succeeds(() => chmodSync(parent, mode | OWNER_ALL));
      try {
        act(step, at);
      } finally {
        if (locked) chmodSync(parent, mode);
      }
    } catch (error) {
      this.#failures.set(step.path, codeOf(error) ? `it could not be written (${codeOf(error)})` : messageOf(error));
    }
  }

  #place(step: FileChange, at: DiskPath): void {
    const { path, after } = step;
    const expected = needsRemoval(step) ? null : step.before;
    const id = idOf(after);
    if (id) {
      this.#expect(path, null);
      const isParked = statAt(toDisk(this.#parked(id))) !== undefined;
      move(isParked ? this.#parked(id) : this.#store.trash.pathOf(id), `${this.#workspace}/${path}`);
      return;
    }
    if (after?.kind === "folder") {
      mkdirSync(at, after.mode | OWNER_ALL);
      this.#inheritOwner(at, parentOf(path));
      return;
    }
    const draft = this.#disk(childOf(parentOf(path), DRAFT_NAME));
    try {
      if (statAt(draft)) unlinkSync(draft);
      if (after?.kind === "link") symlinkSync(toDisk(after.target), draft);
      if (after?.kind === "file") this.#write(draft, after, expected ? path : parentOf(path));
      this.#expect(path, expected);
      renameSync(draft, at);
    } catch (error) {
      orNothing(() => unlinkSync(draft));
      throw error;
    }
  }

  #write(draft: DiskPath, { hash, mode }: { hash: string; mode: number }, ownedLike: string): void {
    const bytes = this.#store.read(hash);
    if (!bytes) throw new Error(PRUNED);
    const descriptor = openSync(draft, "wx", PRIVATE_FILE);
    try {
      writeFileSync(descriptor, bytes);
      this.#inheritOwner(draft, ownedLike);
      fchmodSync(descriptor, mode);
      if (this.#steps.length <= MOST_SYNCED) fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }

  /** In a container, root must not take over the files of the person who mounted them. */
  #inheritOwner(at: DiskPath, from: string): void {
    const stats = process.getuid?.() === 0 ? statAt(this.#disk(from)) : undefined;
    if (stats) orNothing(() => lchownSync(at, stats.uid, stats.gid));
  }

  #expect(path: string, state: FileState): void {
    if (!sameState(stateAt(this.#workspace, this.#store, path), state)) throw new Error("changed just now");
  }

  #parked(id: string): string {
    return `${this.#workspace}/${parkedName(id)}`;
  }

  #disk(path: string): DiskPath {
    return diskPath(this.#workspace, path);
  }
}

/** A file or a link is replaced by one rename. Anything else must go first. */
function needsRemoval({ before, after }: FileChange): boolean {
  if (before === null) return false;
  return after === null || Boolean(idOf(before) ?? idOf(after)) || isFolder(before) !== isFolder(after);
}

function isReachable(workspace: string, path: string): boolean {
  return ancestorsOf(path).every((folder) => statAt(diskPath(workspace, folder))?.isDirectory());
}

/** Removes what a restore of these paths may have left when it was killed. */
export function removeDrafts(workspace: string, steps: readonly FileChange[]): void {
  for (const draft of new Set(steps.map(({ path }) => childOf(parentOf(path), DRAFT_NAME)))) {
    orNothing(() => isReachable(workspace, draft) && unlinkSync(diskPath(workspace, draft)));
  }
}
