import { linkSync, mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, namesIn, orNothing, statsOf } from "../../../host/files.ts";
import { isNoRoom, TimeSlicer, walk } from "../disk.ts";
import { settledTime } from "../scan/tree.ts";
import { SHARES, type Store } from "../store/store.ts";
import { copyWhole, move } from "../store/trash.ts";
import { Archives, isArchive, loosePath } from "./archives.ts";
import type { Repository } from "./repository.ts";

const LOOSE_FOLDER = /^[0-9a-f]{2}$/;
const BLOCK_BYTES = 512;
/** Fewer than this are copied one by one, so that a commit makes no archive. */
const MANY_OBJECTS = 256;
const OBJECT_FILE = /^([0-9a-f]{38,}|\w+-[0-9a-f]+\.(pack|idx|promisor|mtimes))$/;
/** A submodule's commit, which follows its mode in an index, is in another repository. */
const OBJECT_ID = /(?<=^|[\s"])(?<!160000 )(?!0{40})[0-9a-f]{40,64}(?<!\t\w+)(?=$|[\s"])/g;

/** A second name or copy, in the store, for each file of a repository's objects. Git never changes one in place. */
export class ObjectBackup {
  /** False once a file was too large to copy, and could not be linked. */
  isComplete = true;
  readonly #repository: Repository;
  readonly #store: Store;
  readonly #live: string;
  readonly #name: string;
  readonly #folder: string;
  readonly #archives: Archives;
  readonly #stamps = new Map<string, number | undefined>();
  #listed: { stamp: number | undefined; folders: readonly string[] } | undefined;
  /** What is left of the store's share for copies. Beyond that, there are only links. */
  #room: number | undefined;

  constructor(name: string, repository: Repository, store: Store) {
    this.#repository = repository;
    this.#store = store;
    this.#live = join(repository.folder, "objects");
    this.#name = Buffer.from(name).toString("base64url");
    this.#folder = join(store.folder, "git", this.#name);
    this.#archives = new Archives(this.#live, this.#folder, store);
  }

  /** The repositories that have a backup in this store. */
  static namesIn(store: Store): string[] {
    return namesIn(join(store.folder, "git")).map((name) => Buffer.from(name, "base64url").toString());
  }

  /** Takes in the new files, and puts those that have gone in the trash. Resolves to whether there were any such. */
  async update(slicer = new TimeSlicer()): Promise<boolean> {
    const anyLooseGone = await this.#update(this.#looseFolders(), slicer);
    // Packs come last: loose objects are likelier to exist nowhere else, and any that git has just packed are found here.
    return (await this.#update(["pack"], slicer)) || anyLooseGone;
  }

  /** Puts back the files that have gone, if the objects named in this text need any. Resolves to whether it did. */
  async ensure(text: string): Promise<boolean> {
    const retired = this.#store.trash.ids().filter((id) => id.startsWith(`${this.#name}.`));
    if (retired.length === 0) return false;
    const input = [...new Set(text.match(OBJECT_ID))].map((id) => `${id}\n`).join("");
    if ((await this.#repository.git(["rev-list", "--objects", "--quiet", "--stdin"], { input })) !== undefined)
      return false;
    for (const id of retired) this.#putBack(this.#store.trash.pathOf(id));
    return true;
  }

  /** Replaces any file that was overwritten in place, which no folder's stat would show. */
  repair(): void {
    this.#putBack(this.#folder, "damaged");
  }

  async #update(folders: readonly string[], slicer: TimeSlicer): Promise<boolean> {
    const changed = new Map<string, number | undefined>();
    for (const folder of folders) {
      const stats = statsOf(`${this.#live}/${folder}`);
      if (this.#stamps.has(folder) && this.#stamps.get(folder) === stats?.ctimeMs) continue;
      changed.set(folder, stats && settledTime(stats));
    }
    if (changed.size === 0) return false;

    const retired = this.#store.trash.pathOf(`${this.#name}.${Date.now()}`);
    const [fresh, gone] = [new Set<string>(), new Set<string>()];
    const listings = [...this.#archives.list().values()];
    for (const folder of changed.keys()) {
      const copied = idsIn(this.#folder, folder);
      const unseen = new Set(copied.concat(...listings.map((ids) => ids.get(folder) ?? [])));
      for (const id of idsIn(this.#live, folder)) if (!unseen.delete(id)) fresh.add(id);
      for (const id of unseen) gone.add(id);
      for (const path of copied.filter((id) => gone.has(id)).map(pathOf))
        orNothing(() => move(join(this.#folder, path), join(retired, path)));
      if (slicer.due) await slicer.rest();
    }
    const isWhole = gone.size === 0 || this.#archives.retire(gone, retired);
    if (fresh.size >= MANY_OBJECTS && !changed.has("pack"))
      this.#room = await this.#archives.add(fresh, this.#roomLeft(), slicer);
    for (const id of fresh) {
      this.#add(pathOf(id));
      if (slicer.due) await slicer.rest();
    }
    for (const [folder, stamp] of changed) this.#stamps.set(folder, stamp);
    if (!isWhole) this.#stamps.clear();
    return gone.size > 0;
  }

  /** Those that are or were there. */
  #looseFolders(): readonly string[] {
    const stats = statsOf(`${this.#live}/.`);
    if (!this.#listed || this.#listed.stamp !== stats?.ctimeMs) {
      const names = [
        ...[this.#live, this.#folder].flatMap(namesIn),
        ...[...this.#archives.list().values()].flatMap((ids) => [...ids.keys()]),
      ];
      const folders = [...new Set(names.filter((name) => LOOSE_FOLDER.test(name)))];
      this.#listed = { stamp: stats && settledTime(stats), folders };
    }
    return this.#listed.folders;
  }

  #putBack(folder: string, which: "all" | "damaged" = "all"): void {
    // In this order, a pack is in place before the index that makes git read it.
    for (const [name, kept] of [...walk(folder)].sort(([a], [b]) => (a < b ? 1 : -1))) {
      if (isArchive(name)) {
        this.#archives.putBack(join(folder, name), kept.mtimeMs, which);
        continue;
      }
      const live = statsOf(join(this.#live, name));
      const isWanted = live ? live.mtimeMs > kept.mtimeMs + 1 : which === "all";
      if (!isWanted || !kept.isFile() || kept.size === 0 || name.endsWith(".tmp")) continue;
      mkdirSync(dirname(join(this.#live, name)), { recursive: true });
      copyWhole(join(folder, name), join(this.#live, name));
    }
  }

  #roomLeft(): number {
    this.#room ??= [...walk(dirname(this.#folder))].reduce(
      (room, [, stats]) => room - (stats.nlink === 1 ? stats.blocks * BLOCK_BYTES : 0),
      this.#store.maxBytes * SHARES.gitObjects,
    );
    return this.#room;
  }

  #add(name: string): void {
    const room = this.#roomLeft();
    const [live, kept] = [join(this.#live, name), join(this.#folder, name)];
    const bytes = (statsOf(live)?.blocks ?? 0) * BLOCK_BYTES;
    try {
      makePrivateFolder(dirname(kept));
      if (bytes > room) linkSync(live, kept);
      else {
        copyWhole(live, kept);
        this.#room = room - bytes;
      }
    } catch (error) {
      if (isNoRoom(error)) throw error;
      // Git may have just removed it, or another session added it.
      if (statsOf(live) && !statsOf(kept)) this.isComplete = false;
    }
  }
}

/** A loose object's id, or the path of a file in `pack`. */
function idsIn(top: string, folder: string): string[] {
  const names = (orNothing(() => readdirSync(`${top}/${folder}`)) ?? []).filter((name) => OBJECT_FILE.test(name));
  return names.map((name) => (folder === "pack" ? `pack/${name}` : folder + name));
}

function pathOf(id: string): string {
  return id.startsWith("pack/") ? id : loosePath(id);
}
