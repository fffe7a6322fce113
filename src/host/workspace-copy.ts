import {
  constants,
  copyFileSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  type Stats,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { codeOf } from "../util/errors.ts";
import { regExpFor } from "../util/escape.ts";
import { entriesOf, isFolder, realOrSame, removeTree, smallText, statsOf } from "./files.ts";
import { isCache, isDependency } from "./generated.ts";
import { checkoutOf, commonFolderOf, gitFolderOf, isGitFolder } from "./git-layout.ts";
import { type Env, isInside, type Paths } from "./paths.ts";
import { SCRATCH_NAME } from "./scratch.ts";

const MOST_ENTRIES = 500_000;
const MOST_GB = 8;
const MOST_BYTES = MOST_GB * 2 ** 30;
const SLICE_MS = 20;
/** What a git folder shares with other checkouts, or says of where they are. */
const NOT_COPIED_FROM_GIT = /^(objects|lfs|worktrees|modules|commondir|gitdir|locked|config\.worktree|.*\.lock)$/;
const PATH_VARIABLE = /PATH$|^(VIRTUAL_ENV|CONDA_PREFIX|CARGO_TARGET_DIR)$/;
/** Launchers and editable installs, which name the project by its absolute path. */
const NAMES_THE_PROJECT = /\/(\.?bin\/[^/]+|site-packages\/([^/]+\.(pth|egg-link)|__editable__[^/]+\.py))$/;

export interface WorkspaceCopy {
  readonly workspace: string;
  /** The variables that must differ there. */
  readonly env: Env;
  /** Keeps a sandboxed command from the original, apart from reading what the copy shares with it. */
  readonly restrictions: { hidden: readonly string[]; readOnly: readonly string[] };
  /** Rewrites the absolute paths in a text. */
  toCopy(text: string): string;
  toOriginal(text: string): string;
}

/**
 * Copies the workspace as it is now into `folder`, with the rest of the checkout that it is part of. With `share`,
 * installed packages are linked and not copied, which is safe only under its `restrictions`. Without it, a copy that
 * is in `folder` already gives up its packages to the new one, since they are most of the work.
 */
export async function copyWorkspace(
  paths: Paths,
  folder: string,
  share: boolean,
  signal: AbortSignal,
): Promise<WorkspaceCopy> {
  const checkout = checkoutOf(paths.workspace);
  const from = checkout && !isInside(checkout, realOrSame(paths.home)) ? checkout : paths.workspace;
  const to = join(folder, "files", basename(from));
  const earlier = join(folder, "earlier");
  if (statsOf(to)) renameSync(to, earlier);
  const leftOut = [realOrSame(paths.dataDir), realOrSame(paths.configDir)];
  const copier = new Copier({ from, to, leftOut, share, earlier });
  await copier.run(signal).finally(() => removeTree(earlier));
  const { toCopy, shared } = copier;
  const moved = Object.entries(paths.env).filter(([name, value]) => PATH_VARIABLE.test(name) && value?.includes(from));
  return {
    workspace: join(to, relative(from, paths.workspace)),
    env: Object.fromEntries(moved.map(([name, value = ""]) => [name, toCopy(value)])),
    restrictions: { hidden: [from], readOnly: [...shared] },
    toCopy,
    toOriginal: mover(to, from),
  };
}

/**
 * Copies some entries of one checkout into another, and gives those that it left out for their size.
 * Installed packages may be as large as any copy, and anything else `mostBytes`.
 */
export async function copyEntries(
  { from, to, leftOut }: { from: string; to: string; leftOut: readonly string[] },
  names: readonly string[],
  mostBytes: number,
): Promise<string[]> {
  const tooLarge: string[] = [];
  for (const name of names) {
    const isInstalled = isDependency(name) || statsOf(join(from, name, "pyvenv.cfg"));
    mkdirSync(dirname(join(to, name)), { recursive: true });
    const copier = new Copier({ from, to, leftOut, name, mostBytes: isInstalled ? MOST_BYTES : mostBytes });
    await copier.run(new AbortController().signal).catch((error: unknown) => {
      removeTree(join(to, name));
      if (!(error instanceof TooLarge)) throw error;
      tooLarge.push(name);
    });
  }
  return tooLarge;
}

class TooLarge extends Error {}

function mover(from: string, to: string): (text: string) => string {
  // `to` is matched as well, since it may lie inside `from`.
  const either = [to, from].sort((a, b) => b.length - a.length).map(regExpFor);
  const pattern = new RegExp(`(?<![\\w.~*})-])(?:${either.join("|")})(?![\\w.-])`, "g");
  return (text) => text.replace(pattern, () => to);
}

interface CopyJob {
  from: string;
  to: string;
  leftOut: readonly string[];
  /** The one entry to copy. By default all. */
  name?: string;
  mostBytes?: number;
  share?: boolean;
  /** An old copy, whose installed packages are moved here. */
  earlier?: string;
}

class Copier {
  /** The folders of the original that the copy leads to. */
  readonly shared = new Set<string>();
  readonly toCopy: (text: string) => string;
  readonly #root: string;
  readonly #share: boolean;
  readonly #earlier: string | undefined;
  readonly #leftOut: readonly string[];
  readonly #queue: [from: string, to: string][];
  readonly #mostBytes: number;
  #bytes = 0;

  constructor({ from, to, leftOut, name = "", mostBytes = MOST_BYTES, share = false, earlier }: CopyJob) {
    this.toCopy = mover(from, to);
    this.#root = from;
    this.#share = share;
    this.#earlier = share ? undefined : earlier;
    this.#leftOut = leftOut;
    this.#queue = [[join(from, name), join(to, name)]];
    this.#mostBytes = mostBytes;
  }

  async run(signal: AbortSignal): Promise<void> {
    let restAt = 0;
    for (const [from, to] of this.#queue) {
      if (performance.now() > restAt) {
        await setImmediate();
        signal.throwIfAborted();
        restAt = performance.now() + SLICE_MS;
      }
      try {
        this.#copy(from, to);
      } catch (error) {
        // What has just gone, or may not be read, is of no use to a check in the original either.
        if (codeOf(error) !== "ENOENT" && codeOf(error) !== "EACCES") throw error;
      }
    }
  }

  #copy(from: string, to: string): void {
    const stats = statsOf(from);
    const name = basename(from);
    if (!stats || this.#leftOut.includes(from) || SCRATCH_NAME.test(name)) return;
    this.#bytes += stats.isFile() ? stats.size : 0;
    if (this.#queue.length > MOST_ENTRIES || this.#bytes > this.#mostBytes) {
      throw new TooLarge(`${this.#root} is too large to copy: the limits are ${MOST_ENTRIES} files and ${MOST_GB} GB.`);
    }
    if (name === ".git") this.#copyGit(dirname(from), to);
    else if (stats.isSymbolicLink()) this.#copyLink(from, to);
    else if (stats.isFile()) this.#copyFile(from, to, stats);
    else if (stats.isDirectory()) this.#copyFolder(from, to);
  }

  #copyFolder(from: string, to: string): void {
    const names = entriesOf(from).map(({ name }) => name);
    const [name, path] = [basename(from), relative(this.#root, from)];
    const isTagged = names.includes("CACHEDIR.TAG") && !names.includes("pyvenv.cfg");
    if (path && (isTagged || name === "__pycache__" || (isDependency(path) && isCache(name)))) return;
    if (this.#share && isDependency(path) && !isDependency(name) && !/^(@|\.bin$)/.test(name)) {
      symlinkSync(from, to);
      return;
    }
    const old = this.#earlier && path && isDependency(name) && join(this.#earlier, path);
    // What ran in the old copy may have put a link on the way, and has left caches of other code.
    if (old && isFolder(old) && realOrSame(old) === old) {
      renameSync(old, to);
      for (const entry of entriesOf(to)) if (isCache(entry.name)) removeTree(join(to, entry.name));
      return;
    }
    if (this.#share && path && isDependency(name)) this.shared.add(from);
    mkdirSync(to, { recursive: true });
    for (const child of names) this.#queue.push([join(from, child), join(to, child)]);
  }

  #copyFile(from: string, to: string, stats: Stats): void {
    const isInstalled = isDependency(relative(this.#root, from)) || statsOf(join(from, "../../pyvenv.cfg"));
    const text = isInstalled && NAMES_THE_PROJECT.test(from) ? smallText(from) : "";
    if (text.includes(this.#root) && !text.includes("\0")) writeFileSync(to, this.toCopy(text), { mode: stats.mode });
    else copyFileSync(from, to, constants.COPYFILE_FICLONE);
    utimesSync(to, stats.atime, stats.mtime); // build tools go by these
  }

  /** A link leads to the same thing as before, or to the copy of it. */
  #copyLink(from: string, to: string): void {
    const target = readlinkSync(from);
    const named = resolve(dirname(from), target);
    const real = realOrSame(named);
    if (isInside(this.#root, named)) symlinkSync(isAbsolute(target) ? this.toCopy(named) : target, to);
    else symlinkSync(isInside(this.#root, real) ? this.toCopy(real) : named, to);
  }

  /** A repository of its own, also for a linked worktree or a submodule, which borrows the original's objects. */
  #copyGit(checkout: string, to: string): void {
    const own = gitFolderOf(checkout);
    const common = commonFolderOf(own);
    if (!isGitFolder(own) || !isGitFolder(common)) return;
    const objects = join(common, "objects");
    mkdirSync(join(to, "objects/info"), { recursive: true });
    writeFileSync(join(to, "objects/info/alternates"), `${objects}\n`);
    this.shared.add(objects);
    const config = smallText(join(common, "config")).replace(/^\s*(worktree|bare)\s*=.*$/gim, "");
    writeFileSync(join(to, "config"), config);
    const isShared = (name: string): boolean => /^(refs|packed-refs|reftable|hooks|info|shallow)$/.test(name);
    const sources = new Map([
      ...entriesOf(own).map(({ name }) => [name, own] as const),
      ...entriesOf(common).flatMap(({ name }) => (isShared(name) ? [[name, common] as const] : [])),
    ]);
    for (const [name, folder] of sources) {
      if (name !== "config" && !NOT_COPIED_FROM_GIT.test(name)) this.#queue.push([join(folder, name), join(to, name)]);
    }
  }
}
