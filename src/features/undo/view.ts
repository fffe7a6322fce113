import { orNothing } from "../../host/look.ts";
import type { FileState } from "../../kernel/change.ts";
import { codeOf } from "../../util/errors.ts";
import { diskPath, namesIn, statAt } from "./disk.ts";
import { childOf, isFolder, nameOf, parentOf } from "./state.ts";
import type { Store } from "./store.ts";

/** A restored file is written under this name first. It is fixed, so that one left by a crash can be found. */
export const DRAFT_NAME = ".zencode-undo.tmp";

/** The workspace as it will be once what has been planned is done. It never looks through a link. */
export class View {
  readonly #workspace: string;
  readonly #store: Store;
  readonly #onDisk = new Map<string, FileState>();
  readonly #planned = new Map<string, FileState>();
  readonly #plannedNames = new Map<string, Set<string>>();

  constructor(workspace: string, store: Store) {
    this.#workspace = workspace;
    this.#store = store;
  }

  at(path: string): FileState {
    const planned = this.#planned.get(path);
    return planned === undefined ? this.#read(path) : planned;
  }

  plan(path: string, state: FileState): void {
    this.#planned.set(path, state);
    const names = this.#plannedNames.get(parentOf(path)) ?? new Set();
    this.#plannedNames.set(parentOf(path), names.add(nameOf(path)));
  }

  pathsIn(folder: string): string[] {
    const listed = isFolder(this.#read(folder)) ? orNothing(() => namesIn(diskPath(this.#workspace, folder))) : [];
    return [...new Set([...(listed ?? []), ...(this.#plannedNames.get(folder) ?? [])])]
      .filter((name) => name !== DRAFT_NAME)
      .map((name) => childOf(folder, name))
      .filter((path) => this.#planned.get(path) !== null);
  }

  #read(path: string): FileState {
    let state = this.#onDisk.get(path);
    if (state !== undefined) return state;
    const parent = parentOf(path);
    const disk = diskPath(this.#workspace, path);
    try {
      state = parent === "" || isFolder(this.#read(parent)) ? this.#store.capture(disk, statAt(disk)) : null;
    } catch (error) {
      state = { kind: "unsaved", stamp: "", reason: `it could not be read (${codeOf(error)})` };
    }
    this.#onDisk.set(path, state);
    return state;
  }
}
