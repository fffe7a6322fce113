import { mkdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { orNothing, statsOf, writeAtomic } from "../../../host/files.ts";
import type { FileChange, FileState, GitChanges, GitHeads } from "../../../kernel/change.ts";
import { netChanges, type PendingGit } from "../change-index.ts";
import type { TimeSlicer } from "../disk.ts";
import { Restorer } from "../restore/apply.ts";
import { planReversal, View } from "../restore/plan.ts";
import { PRUNED } from "../restore/restore-path.ts";
import { isFolder, isWithin, sameState } from "../state.ts";
import type { Store } from "../store/store.ts";
import type { ObjectBackup } from "./objects.ts";
import { branchOf, isList, REFTABLE, type Repository, type RepositoryState, STASH, shortName } from "./repository.ts";
import { refState, type Watched } from "./watch.ts";

/** An index's lines by their path, or the stash's by themselves. */
type Entries = Map<string, string>;
type ListStep = { path: string; now: Entries; wanted: Entries };

/** `blocked` says why none of it may be done. */
type GitPlan = { refs: FileChange[]; files: FileChange[]; lists: ListStep[]; blocked?: string };

/** Takes one repository back, wholly or not at all. Each plan starts from where the one before it would end. */
export class GitRestorer {
  readonly #repository: Repository;
  readonly #objects: ObjectBackup;
  readonly #store: Store;
  readonly #state: RepositoryState;
  readonly #view: View;
  readonly #refs: Map<string, string>;
  readonly #lists = new Map<string, Entries>();
  readonly #heads: Map<string, string>;

  constructor(opened: Watched, store: Store, state: RepositoryState) {
    this.#repository = opened.repository;
    this.#objects = opened.objects;
    this.#store = store;
    this.#state = state;
    this.#view = new View(opened.repository.folder, store);
    this.#refs = opened.repository.refsIn(state);
    this.#heads = new Map(Object.entries(state.heads).map(([path, { text }]) => [path, text]));
  }

  async plan({ histories, heads }: PendingGit, slicer: TimeSlicer): Promise<GitPlan> {
    const plan: GitPlan = { refs: [], files: [], lists: [] };
    const blocked = (reason: string): GitPlan => ({ refs: [], files: [], lists: [], blocked: reason });
    const changes = netChanges(histories);
    if (!this.#state.refs && "HEAD" in heads && !this.#heads.has("HEAD")) return blocked("the repository is gone");
    if (changes.some(({ path, before }) => path === "HEAD" && !before))
      return blocked("that would remove the repository");
    const lock = ["index.lock", "HEAD.lock"].find((name) => statsOf(join(this.#repository.folder, name)));
    if (lock) return blocked(`git is at work, or has left ${lock} behind`);

    for (const { path, before, after } of changes.filter(({ path }) => path.startsWith("refs/"))) {
      const now = refState(this.#refs.get(path));
      if (sameState(now, before)) continue;
      const isTurns = sameState(now, after) && histories.get(path)?.length === 1;
      if (!isTurns) return blocked(`${shortName(path)} has moved since, and your commits are never dropped`);
      plan.refs.push({ path, before: now, after: before });
    }
    const obstacle = this.#movedHead(changes, heads) ?? (await this.#pushed(plan.refs));
    if (obstacle) return blocked(obstacle);

    for (const [path, history] of [...histories].filter(([path]) => isList(path))) {
      const texts = history
        .flatMap(({ before, after }) => [before, after])
        .map((state) => this.#repository.textOf(state));
      if (texts.includes(undefined)) return blocked(`${path}: ${PRUNED}`);
      const now = this.#lists.get(path) ?? this.#entries(path, this.#state.files[path]);
      const wanted = history.reduceRight((entries, change) => this.#reversed(entries, change), now);
      if (differences(now, wanted).length > 0) plan.lists.push({ path, now, wanted });
    }
    const files = new Map([...histories].filter(([path]) => !isList(path) && !path.startsWith("refs/")));
    const { steps, conflicts, merged } = await planReversal(files, this.#view, this.#store, slicer);
    // Settings and hooks may be merged or left as they are. Git's own state may not.
    const changed = [...merged, ...conflicts.map(({ path }) => path)].find(
      (path) => !/^(config|hooks|info)\b/.test(path),
    );
    if (changed) return blocked(`git has changed ${changed} since, or its copy has been pruned`);
    if (hasTables(steps) && this.#heads.size > 1) return blocked("its worktrees share one table of refs");
    plan.files = steps;

    for (const { path, wanted } of plan.lists) this.#lists.set(path, wanted);
    for (const { path, after } of plan.refs) this.#refs.set(path, targetOf(after));
    for (const { path, after } of steps) if (/(^|\/)HEAD$/.test(path)) this.#heads.set(path, this.#text(after));
    return plan;
  }

  /** Every step leaves the repository valid, and is passed over once it is done, so a second try finishes the first. */
  async carryOut({ refs, files, lists }: GitPlan): Promise<void> {
    const { folder } = this.#repository;
    for (const name of ["objects", "refs"]) mkdirSync(join(folder, name), { recursive: true });
    const [failure] = await new Restorer(folder, this.#store, files).run();
    if (failure) throw new Error(failure.join(": "));
    const gone = files
      .filter(({ path, after }) => /^worktrees\/[^/]+\/HEAD$/.test(path) && !after)
      .map(({ path }) => dirname(path));
    for (const worktree of gone) rmSync(join(folder, worktree), { recursive: true, force: true });
    orNothing(() => rmdirSync(join(folder, "worktrees")));

    const needed = [
      ...this.#heads.values(),
      ...refs.map(({ after }) => targetOf(after)),
      ...lists.flatMap(({ wanted }) => [...wanted.values()]),
    ];
    await this.#objects.update();
    await this.#objects.ensure(needed.join("\n"));
    if (!hasTables(files)) {
      // Apart, since a branch `a` cannot be made in the transaction that removes `a/b`.
      await this.#writeRefs(refs.filter(({ after }) => !after));
      await this.#writeRefs(refs.filter(({ after }) => after));
    }
    for (const step of lists.filter(({ path }) => !gone.includes(dirname(path)))) {
      await (step.path === STASH ? this.#writeStash(step) : this.#writeIndex(step));
    }
  }

  /** A checkout that has gone its own way since must not have its index or its branch changed under it. */
  #movedHead(changes: readonly FileChange[], heads: GitHeads): string | undefined {
    const touched = new Map(changes.map((change) => [change.path, change]));
    for (const [path, text] of this.#heads) {
      const [then, branch] = [heads[path], branchOf({ text })];
      const isBack = touched.has(path) && text === this.#text(touched.get(path)?.before ?? null);
      const isAsLeft =
        text === then?.text &&
        (!branch || touched.has(branch) || (this.#refs.get(branch) || undefined) === then.commit);
      const concerns = [path, path.replace(/HEAD$/, "index"), branch].some((name) => name && touched.has(name));
      if (text && concerns && !isBack && !isAsLeft) return `HEAD has moved since, and is on ${shortName(text)}`;
    }
    return undefined;
  }

  /** Whether these steps would drop a commit that was pushed from here. One that was only fetched may go. */
  async #pushed(steps: readonly FileChange[]): Promise<string | undefined> {
    const local = (path: string): boolean => !path.startsWith("refs/remotes/");
    const dropped = steps.filter(({ path, before }) => before && local(path)).map(({ before }) => targetOf(before));
    const search = ["log", "-g", "--remotes", "--grep-reflog=update by push", "--no-show-signature", "--format=%H"];
    const pushes = dropped.length > 0 ? (await this.#repository.git(search))?.match(/\w+/g) : undefined;
    if (!pushes) return undefined;
    const staying = new Map([...this.#refs, ...steps.map(({ path, after }) => [path, targetOf(after)] as const)]);
    const kept = [...staying].filter(([path, id]) => id && local(path)).map(([, id]) => id);
    const count = (without: readonly string[]): Promise<string | undefined> => {
      const input = [...dropped, ...without.map((id) => `^${id}`), ""].join("\n");
      return this.#repository.git(["rev-list", "--count", "--ignore-missing", "--stdin"], { input });
    };
    const isPushed = (await count(kept)) !== (await count([...kept, ...pushes]));
    return isPushed ? "a commit has been pushed, and is never rewritten" : undefined;
  }

  #entries(path: string, state: FileState | undefined): Entries {
    const entries: Entries = new Map();
    for (const line of (this.#repository.textOf(state) ?? "").split(path === STASH ? "\n" : "\0").filter(Boolean)) {
      // A stash's line begins with the entry below it, which may go.
      if (path === STASH) entries.set(line.replace(/^\w+ /, ""), line.replace(/^\w+ /, ""));
      else {
        const file = line.slice(line.indexOf("\t") + 1);
        entries.set(file, `${entries.get(file) ?? ""}${line}\0`);
      }
    }
    return entries;
  }

  /** An entry that the user has changed since stays. */
  #reversed(now: Entries, { path, before, after }: FileChange): Entries {
    const [was, left] = [this.#entries(path, before), this.#entries(path, after)];
    const wanted: Entries = new Map();
    for (const key of new Set([...was.keys(), ...now.keys()])) {
      const value = now.get(key) === left.get(key) ? was.get(key) : now.get(key);
      if (value !== undefined) wanted.set(key, value);
    }
    return wanted;
  }

  /** Git refuses if a ref is no longer as the plan found it. To git, an empty value is a missing ref. */
  async #writeRefs(steps: readonly FileChange[]): Promise<void> {
    const lines = steps.map(({ path, before, after }) => `update ${path} ${targetOf(after)} ${targetOf(before)}\n`);
    const input = Buffer.from(lines.join("")).toString("latin1");
    if (input) await this.#run(["update-ref", "--no-deref", "-m", "zencode: undo or redo", "--stdin"], { input });
  }

  async #writeIndex({ path, now, wanted }: ListStep): Promise<void> {
    const files = differences(now, wanted);
    const prefix = path.slice(0, -"index".length);
    const none = "0".repeat(/ (\w{40,64}) /.exec([...now.values(), ...wanted.values()][0] ?? "")?.[1]?.length ?? 40);
    const input = files
      .map((file) => `0 ${none}\t${file}\0${(wanted.get(file) ?? "").replace(/(^|\0)\w /g, "$1")}`)
      .join("");
    await this.#run(["update-index", "-z", "--index-info"], { prefix, input });
    const sparse = files.filter((file) => /^s/i.test(wanted.get(file) ?? "")).map((file) => `${file}\0`);
    if (sparse.length > 0)
      await this.#run(["update-index", "--skip-worktree", "-z", "--stdin"], { prefix, input: sparse.join("") });
  }

  async #writeStash({ wanted }: ListStep): Promise<void> {
    const lines = [...wanted.values()];
    const ids = lines.map((line) => line.slice(0, line.indexOf(" ")));
    const top = ids.at(-1);
    await this.#run(["update-ref", ...(top ? ["--create-reflog", "refs/stash", top] : ["-d", "refs/stash"])]);
    const log = lines.map((line, at) => `${ids[at - 1] ?? "0".repeat(top?.length ?? 0)} ${line}\n`).join("");
    if (top) writeAtomic(join(this.#repository.folder, STASH), Buffer.from(log, "latin1"));
  }

  async #run(args: readonly string[], options?: { prefix?: string; input?: string }): Promise<void> {
    if ((await this.#repository.git(args, options)) === undefined) throw new Error(`git ${args[0]} failed; try again`);
  }

  #text(state: FileState): string {
    return this.#repository.textOf(state)?.trim() ?? "";
  }
}

function differences(a: Entries, b: Entries): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key) !== b.get(key));
}

/** Whether the refs go back with the files that hold them. */
function hasTables(steps: readonly FileChange[]): boolean {
  return steps.some(({ path }) => isWithin(REFTABLE, path));
}

function targetOf(state: FileState): string {
  return state?.kind === "link" ? state.target : "";
}

/** A sentence for each of these changes that a person would know by name. */
export function gitSentences({ repository, changes }: Omit<GitChanges, "heads">, store: Store): string[] {
  const shown = (state: FileState): string =>
    shortName(state?.kind === "file" ? String(store.read(state.hash) ?? "").trim() : targetOf(state));
  const sentences = changes.flatMap(({ path, before, after }) => {
    const [, worktree, name = path] = /^worktrees\/([^/]+)\/(.+)/.exec(path) ?? [];
    const subject = worktree
      ? `worktree ${worktree}`
      : path.replace(/^refs\/heads\//, "branch ").replace(/^refs\/tags\//, "tag ");
    if (name === "HEAD" || path.startsWith("refs/")) {
      if (path.startsWith("refs/remotes/")) return [];
      return before && after
        ? `${subject}: ${shown(before)} → ${shown(after)}`
        : `${subject}: ${after ? "created" : "removed"}`;
    }
    if (worktree || isFolder(before ?? after)) return [];
    if (/^(rebase-|sequencer|[A-Z_]+$)/.test(path)) return "the state of a merge, rebase or the like";
    return path === "index" ? "the index" : path === STASH ? "the stash" : path.replace(/\/.*/, "");
  });
  return [...new Set(sentences)].map((sentence) =>
    /^(\.\.\/)*\.git$/.test(repository) ? sentence : `${sentence} (in ${repository})`,
  );
}
