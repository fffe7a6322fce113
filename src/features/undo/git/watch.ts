import { readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { findProgram, orNothing, statsOf } from "../../../host/files.ts";
import { checkoutOf, gitFoldersIn, ownedGitFolder } from "../../../host/git-layout.ts";
import { queryGit } from "../../../host/git-query.ts";
import { isInside, type Paths } from "../../../host/paths.ts";
import type { FileChange, FileState, GitChanges, RecordedUncovered } from "../../../kernel/change.ts";
import { type TimeSlicer, timeOf } from "../disk.ts";
import type { JournalContext } from "../journal.ts";
import type { Finding } from "../scan/scan.ts";
import type { Tree } from "../scan/tree.ts";
import { isWithin, parentOf, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import { ObjectBackup } from "./objects.ts";
import { branchOf, type Checkout, isList, Repository, type RepositoryState, shortName } from "./repository.ts";

const MOST_REPOSITORIES = 20;
const NO_BACKUP = "removed or damaged, and the undo store had no room for all its objects (undo.maxStoreMb)";
const AFTER_KILL = "changed after ZenCode was killed, so it may be your own work, and is left as it is";

/** By the path of each git folder, relative to the workspace. */
export type GitSnapshot = Record<string, RepositoryState>;

export type Watched = { repository: Repository; objects: ObjectBackup };

export interface GitFindings {
  changes: GitChanges[];
  gaps: RecordedUncovered[];
  notices: string[];
  /** The git folders whose changes are accounted for here. */
  folders: string[];
  /** The files that are just as a switch of branch left them. */
  switched: Map<string, "written" | "removed">;
  newWorktrees: string[];
}

/** Finds what a command did to the workspace's repositories. The store must be held. */
export class GitWatch {
  readonly #paths: Paths;
  readonly #store: Store;
  readonly #isOn: boolean;
  readonly #opened = new Map<string, Watched>();

  constructor({ paths, isCopy }: JournalContext, store: Store) {
    this.#paths = paths;
    this.#store = store;
    this.#isOn = !isCopy && findProgram(paths, "git") !== undefined;
  }

  open(name: string): Watched {
    const repository = new Repository(resolve(this.#paths.workspace, name), this.#paths, this.#store);
    const opened = this.#opened.get(name) ?? { repository, objects: new ObjectBackup(name, repository, this.#store) };
    this.#opened.set(name, opened);
    return opened;
  }

  /** The repository that the workspace is in, those that the tree shows in it, and their submodules. */
  names(tree?: Tree): string[] {
    const { workspace } = this.#paths;
    const nested = [...(tree?.uncovered ?? [])].filter(({ skipped }) => skipped === "git");
    const checkouts = [checkoutOf(workspace), ...nested.map(({ path }) => join(workspace, parentOf(path)))];
    const tops = new Set(checkouts.flatMap((checkout) => (this.#isOn && checkout && ownedGitFolder(checkout)) || []));
    return [...tops]
      .flatMap(gitFoldersIn)
      .filter((folder) => !statsOf(join(folder, "commondir")))
      .map((folder) => relative(workspace, folder))
      .slice(0, MOST_REPOSITORIES);
  }

  async snapshot(tree: Tree, slicer: TimeSlicer): Promise<GitSnapshot> {
    const snapshot: GitSnapshot = {};
    const names = this.names(tree);
    // The backup of a repository that has gone moves to the trash, where it is pruned in time.
    for (const name of ObjectBackup.namesIn(this.#store)) {
      if (!names.includes(name) && !this.#opened.has(name)) await this.open(name).objects.update(slicer);
    }
    for (const name of names) {
      const { repository, objects } = this.open(name);
      await objects.update(slicer);
      const state = await repository.read();
      // Otherwise all that git can read later would pass for new, and undo would remove it.
      if (state.refs) snapshot[name] = state;
    }
    return snapshot;
  }

  /** After a crash, only what changed by `killedAt` is the command's. */
  async compare(
    snapshot: GitSnapshot,
    tree: Tree | undefined,
    findings: readonly Finding[],
    killedAt = Infinity,
  ): Promise<GitFindings> {
    const found: GitFindings = {
      changes: [],
      gaps: [],
      notices: [],
      folders: [],
      switched: new Map(),
      newWorktrees: [],
    };
    for (const [name, before] of Object.entries(snapshot)) {
      if (findings.some(({ movedFrom }) => movedFrom && isWithin(movedFrom, name))) continue;
      const { repository, objects } = this.open(name);
      const survives = statsOf(join(repository.folder, "HEAD")) !== undefined;
      if ((await objects.update()) && survives && (await objects.ensure(objectsIn(repository, before)))) {
        found.notices.push(`The command removed objects from ${name} that undo needs, so they were put back.`);
      }
      const after = await repository.read();
      found.folders.push(name);
      if (!after.refs && !objects.isComplete) found.gaps.push({ path: name, reason: NO_BACKUP, lost: true });
      let changes = changesBetween(repository, before, after);
      if (changes.length === 0) continue;

      // Whoever works in a worktree that the scan does not see owns its state and its branch.
      const checkouts = repository.checkouts();
      const foreign = survives ? checkouts.filter((one) => this.#isForeign(one, before, tree)) : [];
      const branchesOf = ({ prefix }: Checkout): (string | undefined)[] =>
        [before, after].map(({ heads }) => branchOf(heads[`${prefix}HEAD`]));
      const ours = checkouts.filter((one) => !foreign.includes(one)).flatMap(branchesOf);
      for (const checkout of foreign) {
        const { prefix, folder = name } = checkout;
        const head = `${prefix}HEAD`;
        // A bare repository's HEAD names a branch too, and that one may be checked out here.
        const isOnOurs = prefix === "" && branchesOf(checkout).every((branch) => branch && ours.includes(branch));
        const theirs = [head, ...(isOnOurs ? [] : branchesOf(checkout))];
        changes = changes.filter(({ path }) => !theirs.includes(path) && !(prefix && path.startsWith(prefix)));
        if (isOnOurs || before.heads[head]?.commit === after.heads[head]?.commit) continue;
        found.gaps.push({ path: name, reason: `the worktree ${folder} changed, and is left as it is` });
      }
      // Any `git status` may write the index, so its time says nothing while there is another change to go by.
      const dated = changes.filter(({ path }) => changes.length === 1 || !path.endsWith("index"));
      if (killedAt < Infinity && dated.some((change) => timeOf(repository.folder, change) >= killedAt)) {
        found.gaps.push({ path: name, reason: AFTER_KILL });
      } else if (changes.length > 0) {
        found.changes.push({ repository: name, changes, heads: after.heads });
        const moved = checkouts.filter(({ prefix }) => changes.some(({ path }) => path === `${prefix}HEAD`));
        for (const checkout of moved) await this.#noteCheckout(repository, checkout, before, after, found);
      }
    }
    return found;
  }

  #isForeign({ prefix, folder = "", isOurs }: Checkout, before: RepositoryState, tree: Tree | undefined): boolean {
    const { workspace } = this.#paths;
    if (!isOurs) return true;
    const isNested = prefix !== "" && isInside(workspace, folder) && `${prefix}HEAD` in before.heads;
    return isNested && !tree?.nodeAt(relative(workspace, folder))?.children;
  }

  /** Notes the files that git wrote because this checkout is new, or was switched to another branch. */
  async #noteCheckout(
    repository: Repository,
    { prefix, folder = "" }: Checkout,
    before: RepositoryState,
    after: RepositoryState,
    found: GitFindings,
  ): Promise<void> {
    const inWorkspace = (path: string): string => relative(this.#paths.workspace, join(folder, path));
    const [was, now] = [before.heads[`${prefix}HEAD`], after.heads[`${prefix}HEAD`]];
    if (!was) found.newWorktrees.push(inWorkspace(""));
    if (!was?.commit || !now) return;
    // The reflog has the switch itself, without any commit that the command made before or after it.
    const log = orNothing(() => readFileSync(join(repository.folder, prefix, "logs/HEAD"), "latin1")) ?? "";
    const to = [...log.matchAll(new RegExp(`^${was.commit} (\\w+) .*\tcheckout: moving`, "gm"))].at(-1)?.[1];
    if (!to) return;
    found.notices.push(`Switched from ${shortName(was.text)} to ${shortName(now.text)}.`);
    const list = async (...args: string[]): Promise<string> =>
      String(await queryGit(this.#paths, { folder, args, readsFiles: true }));
    const edited = new Set((await list("diff-index", "--name-only", "--ignore-submodules", "-z", to)).split("\0"));
    const differences = await list("diff-tree", "-r", "--name-status", "-z", was.commit, to);
    for (const [, status, path = ""] of differences.matchAll(/(\w)\0([^\0]+)\0/g)) {
      if (!edited.has(path)) found.switched.set(inWorkspace(path), status === "D" ? "removed" : "written");
    }
  }
}

export function refState(id: string | undefined): FileState {
  return id ? { kind: "link", target: id } : null;
}

function changesBetween(repository: Repository, before: RepositoryState, after: RepositoryState): FileChange[] {
  const changes = Object.keys({ ...before.files, ...after.files })
    .map((path) => ({ path, before: before.files[path] ?? null, after: after.files[path] ?? null }))
    // An index that git could not read is not an empty one.
    .filter(({ path }) => before.files[path] !== null);
  if (!sameState(before.refs, after.refs)) {
    const [was, now] = [repository.refsIn(before), repository.refsIn(after)];
    for (const path of new Set([...was.keys(), ...now.keys()])) {
      // What was fetched or pushed stays so, and these refs only say that.
      if (after.refs && path.startsWith("refs/remotes/")) continue;
      changes.push({ path, before: refState(was.get(path)), after: refState(now.get(path)) });
    }
  }
  return changes.filter((change) => !sameState(change.before, change.after));
}

/** Text that names every object on which this state rests. */
function objectsIn(repository: Repository, { files, refs, heads }: RepositoryState): string {
  const lists = Object.keys(files)
    .filter(isList)
    .map((path) => files[path]);
  return [JSON.stringify(heads), ...[refs, ...lists].map((state) => repository.textOf(state))].join("\n");
}
