import { basename, dirname, join } from "node:path";
import { isInside, type Paths, shownPath } from "../../host/paths.ts";
import { isProtected } from "../../host/protected-paths.ts";
import type { Grounds } from "../grounds.ts";
import { confinement, isFree, isInGit, pathRuleObjection, protection, secrecy } from "../judge-path.ts";
import { exists, followLinks } from "../path-rules.ts";
import type { Access } from "../rulebook.ts";
import type { Reach } from "../rules.ts";
import { type Objection, question } from "../verdict.ts";
import { isKnown } from "../wildcard.ts";
import { filesOf, pathsOf } from "./files.ts";
import { essence, operandsOf } from "./options.ts";
import type { Parsed, Part, Redirection } from "./parse.ts";
import { bareRule } from "./suggest.ts";
import { joined, type Word } from "./words.ts";

const ACCESSES = ["read", "write"] as const;

/** Applies the deny and ask rules for paths, and the care for secrets, to the files that a command plainly names. */
export function judgeFiles(grounds: Grounds, parsed: Parsed, sandboxed: boolean): (Objection | undefined)[] {
  const { rules } = grounds;
  const ruled = ACCESSES.some((access) => [...rules.of("deny", access), ...rules.of("ask", access)].length > 0);
  if (sandboxed && !ruled) return [];
  const named = { read: new Set<string>(), write: new Set<string>() };
  function add(access: Access, words: readonly Word[] = [], folders: readonly string[]): void {
    for (const path of words.flatMap((word) => pathsOf(word, folders, grounds.paths.home))) named[access].add(path);
  }
  for (const { access, target, folders } of parsed.redirections) add(access, [target], folders);
  for (const { words, folders } of parsed.parts) {
    const { read, write = [], remove = [] } = filesOf(words);
    add("read", read, folders);
    add("write", [...write, ...remove], folders);
  }

  const found: (Objection | undefined)[] = [];
  for (const access of ACCESSES) {
    for (const path of named[access]) {
      // Most arguments are not paths at all, and one that names nothing cannot be read.
      if (access === "read" && isKnown(path) && !exists(path)) continue;
      const real = followLinks(path);
      found.push(pathRuleObjection(grounds, access, path), pathRuleObjection(grounds, access, real));
      // The sandbox hides secret files by itself.
      const exposed = !sandboxed && grounds.mode !== "yolo" && access === "read" && isKnown(path);
      if (exposed && !isFree(grounds, access, real)) found.push(secrecy(grounds, access, real));
    }
  }
  return found;
}

/** A rule for a program says nothing of the files that the shell opens for it. */
export function judgeRedirection(
  grounds: Grounds,
  { access, target, folders }: Redirection,
  sandboxed: boolean,
  reach: Reach,
): (Objection | undefined)[] {
  if (sandboxed && access === "read") return [];
  const { workspace, home } = grounds.paths;
  const paths = pathsOf(target, folders, home).map(followLinks);
  if (sandboxed && grounds.mode === "auto") {
    return paths.filter((path) => changesGit(grounds, path, true)).map((path) => protection(grounds, path));
  }
  if (!isKnown(target.text)) return [question("It redirects to a file that it does not name.", [bareRule(reach)])];
  const isScratch = (path: string): boolean =>
    isFree(grounds, access, path) || (sandboxed && isInside("/tmp", path) && !isInside(workspace, path));
  return paths
    .filter((path) => !isScratch(path))
    .map((path) => {
      const guarded = access === "write" ? protection(grounds, path) : undefined;
      // A command that the user has read may write even these, so it is a question and no refusal.
      if (guarded?.decision === "deny") return question(`It writes ${shownPath(workspace, path)}.`, [bareRule(reach)]);
      return guarded ?? confinement(grounds, access, path);
    });
}

/** Says so if this part would remove or change a repository's `.git` other than through git. */
export function gitLoss(grounds: Grounds, { words, folders }: Part, sandboxed: boolean): string | undefined {
  const { workspace, home } = grounds.paths;
  const { write = [], remove = [] } = filesOf(words);
  const lost =
    gitPathsIn(resolved(remove, folders, home)).find(
      (path) => !path.endsWith(".lock") && isReached(workspace, path, sandboxed),
    ) ?? resolved(write, folders, home).find((path) => changesGit(grounds, path, sandboxed));
  return lost && `It would remove or change ${shownPath(workspace, lost)}, which undo does not cover.`;
}

/** Whether a part plainly deletes a whole `.git` in the workspace, which the sandbox would let it only half do. */
export function deletesRepository({ words, folders }: Part, { workspace, home }: Paths): boolean {
  const [program, ...args] = essence(words);
  const isWorktree = joined(essence(words)).startsWith("git worktree remove ");
  const deleted = isWorktree ? operandsOf(args).slice(2) : program?.text === "rm" ? operandsOf(args) : [];
  return gitPathsIn(resolved(deleted, folders, home)).some(
    (path) => basename(path) === ".git" && isInside(workspace, path),
  );
}

/** The last part of a path is not followed, since removing a link leaves what it leads to. */
function resolved(given: readonly Word[], folders: readonly string[], home: string): string[] {
  return given
    .flatMap((word) => pathsOf(word, folders, home))
    .map((path) => join(followLinks(dirname(path)), basename(path)));
}

/** Of each path, the `.git` in it, or the path itself if it is in one. */
function gitPathsIn(paths: readonly string[]): string[] {
  return paths.map((path) => (isInGit(path) ? path : join(path, ".git"))).filter(exists);
}

function changesGit({ paths }: Grounds, path: string, sandboxed: boolean): boolean {
  if (!isInGit(shownPath(paths.workspace, path)) || !isReached(paths.workspace, path, sandboxed)) return false;
  return !(sandboxed && isProtected(paths, path)); // the sandbox refuses those by itself
}

function isReached(workspace: string, path: string, sandboxed: boolean): boolean {
  return !sandboxed || isInside(workspace, path);
}
