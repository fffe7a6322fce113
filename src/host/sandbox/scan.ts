import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { entriesOf, statsOf } from "../files.ts";
import { checkoutOf } from "../git-layout.ts";
import { isSecretName, SETTINGS_NAMES } from "../protected-paths.ts";

const MAX_FOLDERS = 30_000;
/** Each look checks this many of the first folders, which are the shallowest, and as many of the rest in rotation. */
const FOLDERS_A_LOOK = 250;
/** A folder can change twice within one tick of the file system's clock. */
export const CLOCK_TICK_MS = 50;
const SKIPPED = new Set([".git", "node_modules", "__pycache__", "site-packages", ".cache"]);

export interface Findings {
  workspace: string;
  /** The checkout that the workspace is in, and those in the workspace. */
  checkouts: string[];
  secrets: string[];
  settings: string[];
}

type Found = Omit<Findings, "workspace">;

/** Knows where a workspace has repositories, secret files and settings. Only the first look walks the whole tree. */
export class WorkspaceScan {
  readonly #root: string;
  /** Each folder's time of last change when it was read, or NaN if it must be read again. */
  readonly #stamps = new Map<string, number>();
  readonly #found = new Map<string, Found>();
  #cursor = 0;
  #walked: Promise<void> | undefined;

  constructor(root: string) {
    this.#root = root;
  }

  walk(): Promise<void> {
    this.#walked ??= (async () => {
      const queue = [this.#root];
      for (const [index, folder] of queue.entries()) {
        queue.push(...this.#check(folder));
        if (index % FOLDERS_A_LOOK === FOLDERS_A_LOOK - 1) await setImmediate();
      }
    })();
    return this.#walked;
  }

  /** A quick look checks only the top folder, and those where something was found before. */
  look(quick = false): Findings {
    const queue = [...(quick ? [this.#root] : this.#nextFolders()), ...this.#found.keys()];
    for (const folder of queue) queue.push(...this.#check(folder));
    const all = [...this.#found.values()];
    const outer = checkoutOf(this.#root) ?? [];
    return {
      workspace: this.#root,
      checkouts: [...new Set([outer, ...all.map(({ checkouts }) => checkouts)].flat())],
      secrets: all.flatMap(({ secrets }) => secrets),
      settings: all.flatMap(({ settings }) => settings),
    };
  }

  #nextFolders(): string[] {
    const known = [...this.#stamps.keys()];
    this.#cursor = this.#cursor + FOLDERS_A_LOOK < known.length ? this.#cursor + FOLDERS_A_LOOK : FOLDERS_A_LOOK;
    return [...known.slice(0, FOLDERS_A_LOOK), ...known.slice(this.#cursor, this.#cursor + FOLDERS_A_LOOK)];
  }

  /** Reads a folder if it has changed, and returns the folders in it that are new. */
  #check(folder: string): string[] {
    const stats = statsOf(folder);
    if (stats?.isDirectory() && stats.ctimeMs === this.#stamps.get(folder)) return [];
    this.#found.delete(folder);
    if (!stats?.isDirectory()) {
      if (folder !== this.#root) this.#stamps.delete(folder);
      return [];
    }
    if (!this.#stamps.has(folder) && this.#stamps.size >= MAX_FOLDERS) return [];
    this.#stamps.set(folder, Date.now() - stats.ctimeMs < CLOCK_TICK_MS ? Number.NaN : stats.ctimeMs);

    const found: Found = { checkouts: [], secrets: [], settings: [] };
    const inside: string[] = [];
    for (const entry of entriesOf(folder)) {
      const { name } = entry;
      if (entry.isDirectory() && !SKIPPED.has(name)) inside.push(join(folder, name));
      if (name === ".git") found.checkouts.push(folder);
      else if (SETTINGS_NAMES.includes(name)) found.settings.push(join(folder, name));
      else if (isSecretName(name) && !entry.isDirectory()) found.secrets.push(join(folder, name));
    }
    if (Object.values(found).some((list) => list.length > 0)) this.#found.set(folder, found);
    return inside.filter((path) => !this.#stamps.has(path)).slice(0, MAX_FOLDERS - this.#stamps.size);
  }
}
