import { readFileSync, type Stats } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { entriesOf, namesIn, orNothing, realOrSame, smallText, statsOf } from "../../../host/files.ts";
import { checkoutOf, commonFolderOf, gitFolderOf, gitSetting } from "../../../host/git-layout.ts";
import { queryGit } from "../../../host/git-query.ts";
import type { Paths } from "../../../host/paths.ts";
import type { FileState, GitHeads } from "../../../kernel/change.ts";
import { walk } from "../disk.ts";
import { coveredPath } from "../scan/roots.ts";
import { settledTime } from "../scan/tree.ts";
import type { Store } from "../store/store.ts";

/** A checkout's own entries in a git folder: its HEAD, and any merge, rebase or bisection that is under way. */
const OWN =
  /^(HEAD|(MERGE|CHERRY_PICK|REVERT|REBASE|BISECT)_[A-Z_]+|AUTO_MERGE|SQUASH_MSG|rebase-(merge|apply)|sequencer|commondir|gitdir|locked|config\.worktree|info)$/;
export const STASH = "logs/refs/stash";
/** A repository in git's newer format has HEAD, the stash and all other refs in the files of this folder. */
export const REFTABLE = "reftable";
const SHARED = ["config", "hooks", "shallow", "objects/info/alternates", STASH, REFTABLE];
const REFS = ["refs/heads", "refs/tags", "refs/remotes"];

/** `prefix` leads from the repository's git folder to the checkout's own, and `folder` has its files. */
export type Checkout = { prefix: string; folder: string | undefined; isOurs: boolean };

/** `refs` is a list with a line for each, and null if git cannot read the repository. */
export type RepositoryState = { files: Record<string, FileState>; refs: FileState; heads: GitHeads };

/** An index or the stash, whose entries go back one by one. */
export function isList(path: string): boolean {
  return path === STASH || /^(worktrees\/[^/]+\/)?index$/.test(path);
}

/** Reads a repository's state. Git is started only for what a stat shows to have changed. */
export class Repository {
  readonly folder: string;
  readonly #paths: Paths;
  readonly #store: Store;
  readonly #cache = new Map<string, { stamp: string; state: FileState }>();
  #refFolders: string[] | undefined;
  /** The last state, with the settled `ctime` of each path on which it depends. */
  #last: { state: RepositoryState; generation: number; times: [string, number | undefined][] } | undefined;

  constructor(folder: string, paths: Paths, store: Store) {
    this.folder = folder;
    this.#paths = paths;
    this.#store = store;
  }

  /** Undefined if it fails. Text is Latin-1 both ways, so that any name passes through. */
  async git(args: readonly string[], { prefix = "", input = "" } = {}): Promise<string | undefined> {
    // With the git folder as its work tree, git finds no file on which to run a filter.
    const query = { folder: join(this.folder, prefix), args: ["--git-dir=.", "--work-tree=.", ...args] };
    const output = await queryGit(this.#paths, { ...query, input: Buffer.from(input, "latin1"), patient: true });
    return typeof output === "string" ? undefined : output.toString("latin1");
  }

  checkouts(): Checkout[] {
    const { workspace } = this.#paths;
    const named = gitSetting(join(this.folder, "config"), "worktree") ?? (basename(this.folder) === ".git" ? ".." : "");
    const linked = namesIn(join(this.folder, "worktrees")).map((name) => {
      const dotGit = smallText(join(this.folder, "worktrees", name, "gitdir")).trim();
      return [`worktrees/${name}/`, dotGit && dirname(dotGit)];
    });
    return [["", named], ...linked].map(([prefix = "", path]) => {
      const folder = path ? realOrSame(resolve(this.folder, prefix, path)) : undefined;
      return {
        prefix,
        folder,
        isOurs: !!folder && (coveredPath(this.#paths, folder) !== undefined || folder === checkoutOf(workspace)),
      };
    });
  }

  /** An undo reads `all` checkouts, since its session may not have the folders that the turn had. */
  async read(which: "ours" | "all" = "ours"): Promise<RepositoryState> {
    const [last, { generation }, readAt] = [this.#last, this.#store, Date.now()];
    const isSame = last?.times.every(([path, time]) => this.#statsOf(path)?.ctimeMs === time);
    if (isSame && last?.generation === generation) return last.state;
    this.#last = undefined;
    const checkouts = this.checkouts();
    const state = await this.#read(checkouts, which);
    // Whose another checkout is depends on more than this folder.
    if (checkouts.length > 1 || !checkouts[0]?.isOurs || !state.refs || !state.files.index) return state;
    const branch = branchOf(state.heads.HEAD) ?? "HEAD";
    const paths = [
      ...Object.keys(state.files),
      ...SHARED,
      ...(this.#refFolders ?? []),
      branch,
      "packed-refs",
      "worktrees/",
    ];
    const times = [...new Set([...paths, ...paths.map(dirname)])].map((path): [string, number | undefined] => {
      const stats = this.#statsOf(path);
      return [path, stats && settledTime(stats, readAt)];
    });
    this.#last = { state, generation, times };
    return state;
  }

  async #read(checkouts: readonly Checkout[], which: "ours" | "all"): Promise<RepositoryState> {
    const refs = await this.#readRefs();
    const files: RepositoryState["files"] = {};
    const heads: Record<string, GitHeads[string]> = {};
    const tops = [...SHARED];
    for (const { prefix, isOurs } of checkouts) {
      const head = readHead(join(this.folder, prefix));
      if (head) heads[`${prefix}HEAD`] = head;
      if (!isOurs && which === "ours") {
        // Without it, git would not know a restored folder for a repository.
        if (prefix === "") tops.push("HEAD");
        continue;
      }
      const names = namesIn(join(this.folder, prefix));
      tops.push(...names.filter((name) => OWN.test(name)).map((name) => prefix + name));
      const list = (): Promise<FileState> => this.#list(["ls-files", "-s", "-v", "-z"], prefix);
      files[`${prefix}index`] = refs && (await this.#cached(`${prefix}index`, [this.#statsOf(`${prefix}index`)], list));
    }
    for (const top of tops) {
      for (const [name, stats] of walk(`${this.folder}/${top}`)) {
        const path = name ? `${top}/${name}` : top;
        const capture = (): FileState => this.#store.capture(join(this.folder, path), stats);
        // Every `git gc` writes this one.
        if (path !== "info/refs") files[path] = await this.#cached(path, [stats], capture);
      }
    }
    return { files, refs, heads };
  }

  textOf(state: FileState | undefined): string | undefined {
    return state?.kind === "file" ? this.#store.read(state.hash)?.toString("latin1") : "";
  }

  /** The object that each ref names. */
  refsIn({ refs }: RepositoryState): Map<string, string> {
    const text = Buffer.from(this.textOf(refs) ?? "", "latin1").toString();
    return new Map([...text.matchAll(/^(\w+) (\S+)$/gm)].map(([, id = "", name = ""]) => [name, id]));
  }

  /** Git replaces a ref by a rename, so the stats of the folders vouch for all the refs in them. */
  #readRefs(): Promise<FileState> {
    const foldersIn = (path: string): string[] => [
      path,
      ...entriesOf(join(this.folder, path)).flatMap((entry) =>
        entry.isDirectory() ? foldersIn(`${path}/${entry.name}`) : [],
      ),
    ];
    if (!this.#statsOf("HEAD") || !this.#statsOf("objects")) return Promise.resolve(null);
    this.#refFolders ??= REFS.flatMap(foldersIn);
    const stats = ["packed-refs", REFTABLE, ...this.#refFolders].map((path) => this.#statsOf(path));
    return this.#cached("refs", stats, () => {
      this.#refFolders = REFS.flatMap(foldersIn);
      // A symbolic ref has two words after its name, and is passed over.
      return this.#list([
        "for-each-ref",
        "--format=%(objectname) %(refname)%(if)%(symref)%(then) is symbolic%(end)",
        ...REFS,
      ]);
    });
  }

  async #list(args: readonly string[], prefix = ""): Promise<FileState> {
    const text = await this.git(args, { prefix });
    return text === undefined ? null : { kind: "file", hash: this.#store.put(Buffer.from(text, "latin1")), mode: 0 };
  }

  #statsOf(path: string): Stats | undefined {
    return statsOf(`${this.folder}/${path}`);
  }

  async #cached(
    key: string,
    stats: readonly (Stats | undefined)[],
    read: () => FileState | Promise<FileState>,
  ): Promise<FileState> {
    const stamp = stats.map((one) => `${one?.ino}:${one?.size}:${one?.ctimeMs}`).join();
    const known = this.#cache.get(key);
    const isStored = known?.state?.kind !== "file" || this.#store.slots.has(known.state.hash);
    if (known?.stamp === stamp && isStored) return known.state;
    const canVouch = stats.every((one) => !one || settledTime(one) === one.ctimeMs);
    const state = await read();
    this.#cache.set(key, { stamp: canVouch && state ? stamp : "", state });
    return state;
  }
}

export function branchOf(head: GitHeads[string] | undefined): string | undefined {
  return head?.text.startsWith("ref: ") ? head.text.slice("ref: ".length) : undefined;
}

export function shortName(text: string): string {
  return text.replace(/^(ref: )?refs\/\w+\/|(?<=^[0-9a-f]{7})[0-9a-f]{33,}$/, "");
}

/** Where the workspace's HEAD points, such as `main at 1a2b3c4`. */
export function headOf(workspace: string): string | undefined {
  const checkout = checkoutOf(workspace);
  const head = checkout ? readHead(gitFolderOf(checkout)) : undefined;
  return head && shortName(head.text) + (branchOf(head) && head.commit ? ` at ${shortName(head.commit)}` : "");
}

/** It reads git's files, since starting git costs more than a scan. */
function readHead(gitFolder: string): GitHeads[string] | undefined {
  const text = smallText(join(gitFolder, "HEAD")).trim();
  const branch = branchOf({ text });
  if (!branch) return text ? { text, commit: text } : undefined;
  const common = commonFolderOf(gitFolder);
  return { text, commit: smallText(join(common, branch)).trim() || packedRef(join(common, "packed-refs"), branch) };
}

function packedRef(file: string, ref: string): string | undefined {
  const packed = statsOf(file)?.isFile() ? orNothing(() => readFileSync(file)) : undefined;
  const end = packed?.indexOf(` ${ref}\n`) ?? -1;
  return end < 0 ? undefined : packed?.toString("latin1", packed.lastIndexOf("\n", end) + 1, end);
}
