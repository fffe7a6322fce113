import { basename, dirname, join, resolve } from "node:path";
import { realOrSame, statsOf } from "../../host/files.ts";
import { isInProject, isInside, type Paths, shownPath, withHome } from "../../host/paths.ts";
import { isEnvFile, isProtected } from "../../host/protected-paths.ts";
import {
  isFree,
  isInGit,
  locationObjection,
  type PolicyContext,
  pathRuleObjection,
  protectedObjection,
  secretObjection,
} from "../judge.ts";
import { expandGlob } from "../path-rules.ts";
import { ACCESSES, type Access } from "../rule-set.ts";
import type { Reach } from "../rules.ts";
import { type Objection, question } from "../verdict.ts";
import { escapePath, isKnown } from "../wildcard.ts";
import { bareRule } from "./match.ts";
import type { Parsed, Part, Redirection } from "./parse.ts";
import { isOption, joined, normalized, operandsOf, optionsIn, type Word } from "./words.ts";

/** The files that a program plainly works on. A guess from its arguments: only the sandbox sees what it opens. */
type Touched = { read?: readonly Word[]; write?: readonly Word[]; remove?: readonly Word[] };

/** Their arguments are text or names, and they show nothing of what is in a file. */
const NAMES_ONLY = new Set(
  "echo printf cd pushd ls tree du stat file test [ which type basename dirname realpath readlink export".split(" "),
);
const GIT_SHOWS = /^(diff|show|log|blame|grep|cat-file|annotate)$/;
const SEARCH_OPTIONS = "-e -g -t -T -m -A -B -C --glob --iglob --exclude --exclude-dir --include --regexp";

export function filesOf(words: readonly Word[]): Touched {
  const [name, ...args] = normalized(words);
  const program = name?.text ?? "";
  const operands = operandsOf(args);
  const options = optionsIn(args.map(({ text }) => text));
  const valuesOf = (start: RegExp): Word[] =>
    args.filter(({ text }) => start.test(text)).map(({ text }) => ({ text: text.replace(start, "") }));
  if (NAMES_ONLY.has(program)) return {};
  switch (program) {
    case "rm":
    case "unlink":
    case "shred":
      return { remove: operands };
    case "mv":
      return { remove: operands.slice(0, -1), write: destinations(operands) };
    case "cp":
    case "ln":
    case "install":
    case "rsync":
      return { read: operands.slice(0, -1), write: destinations(operands) };
    case "tee":
    case "touch":
    case "mkdir":
    case "rmdir":
    case "truncate":
    case "chmod":
    case "chown":
      return { write: operands };
    case "dd":
      return { read: valuesOf(/^if=/), write: valuesOf(/^of=/) };
    case "sed":
    case "perl": {
      const files = options.has("-e") || program === "perl" ? operandsOf(args, "-e") : operands.slice(1);
      const inPlace = args.some(({ text }) => /^(-[Enprs\d]*i|--in-place)/.test(text));
      return { read: files, write: inPlace ? files : [] };
    }
    case "grep":
    case "egrep":
    case "fgrep":
    case "rg":
      return { read: operandsOf(args, SEARCH_OPTIONS).slice(options.has("-e") || options.has("-f") ? 0 : 1) };
    case "awk":
    case "jq":
      return { read: operands.slice(1) };
    case "find":
      return findFiles(args);
    case "git": {
      const [subcommand, ...paths] = operands;
      if (/^(rm|mv|restore)$/.test(subcommand?.text ?? "") && !options.has("--cached")) return { write: paths };
      return GIT_SHOWS.test(subcommand?.text ?? "") ? { read: paths } : {};
    }
    default: {
      const given = operandsOf(args, "--exclude").map((word) => ({ ...word, text: word.text.replace(/^@/, "") }));
      return { read: [...given, ...valuesOf(/^--(?!exclude|ignore)[\w-]+=@?/)] };
    }
  }
}

/** The last operand, and each source's name inside it in case it is a folder. */
function destinations(operands: readonly Word[]): Word[] {
  const last = operands.at(-1);
  if (!last || operands.length < 2) return [];
  return [last, ...operands.slice(0, -1).map(({ text }) => ({ text: join(last.text, basename(text)) }))];
}

function findFiles(args: readonly Word[]): Touched {
  const texts = args.map(({ text }) => text);
  if (!texts.includes("-delete") && !texts.includes("rm")) return {};
  const picksGit = texts.includes(".git") && !texts.some((text) => /^(-o|-not|!)$/.test(text));
  const starts = args.slice(0, args.findIndex(isOption));
  const takesAll = !texts.some((text) => /^-i?(name|path|regex|empty|newer|[acm](time|min)|size)$/.test(text));
  return takesAll || picksGit ? { remove: starts } : { write: starts };
}

/** The absolute paths that a word may name. Links in them are not followed. */
function pathsOf({ text, glob }: Word, folders: readonly string[], home: string, most?: number): string[] {
  if (text === "") return [];
  return folders.flatMap((folder) =>
    glob === undefined
      ? resolve(folder, withHome(home, text))
      : expandGlob(resolve(escapePath(folder), withHome(escapePath(home), glob)), false, most),
  );
}

/** The absolute paths that a command plainly names. Links in them are not followed. */
export function namedFiles({ parts, redirections }: Parsed, home: string): Record<Access, Set<string>> {
  const named = { read: new Set<string>(), write: new Set<string>() };
  function add(access: Access, words: readonly Word[] = [], folders: readonly string[]): void {
    for (const path of words.flatMap((word) => pathsOf(word, folders, home))) named[access].add(path);
  }
  for (const { access, target, folders } of redirections) add(access, [target], folders);
  for (const { words, folders } of parts) {
    const { read, write = [], remove = [] } = filesOf(words);
    add("read", read, folders);
    add("write", [...write, ...remove], folders);
  }
  return named;
}

/** A `secret` rule opens an env file to commands. To replace or remove it takes the same yes as with a file tool. */
export function judgeEnvWrites(context: PolicyContext, parsed: Parsed): (Objection | undefined)[] {
  const { paths } = context;
  return [...namedFiles(parsed, paths.home).write]
    .filter((path) => isEnvFile(basename(path)) && statsOf(path) && isInProject(paths, realOrSame(path)))
    .map((path) => secretObjection(context, "write", realOrSame(path)));
}

/** Applies the deny and ask rules for paths, and the care for secrets, to the files that a command plainly names. */
export function judgeFiles(context: PolicyContext, parsed: Parsed, sandboxed: boolean): (Objection | undefined)[] {
  const { rules } = context;
  const ruled = ACCESSES.some((access) => [...rules.of("deny", access), ...rules.of("ask", access)].length > 0);
  if (sandboxed && !ruled) return [];
  const named = namedFiles(parsed, context.paths.home);
  const found: (Objection | undefined)[] = [];
  for (const access of ACCESSES) {
    for (const path of named[access]) {
      // Most arguments are not paths at all, and one that names nothing cannot be read.
      if (access === "read" && isKnown(path) && !statsOf(path)) continue;
      const real = realOrSame(path);
      found.push(pathRuleObjection(context, access, path), pathRuleObjection(context, access, real));
      // The sandbox hides secret files by itself.
      const exposed = !sandboxed && context.mode !== "yolo" && access === "read" && isKnown(path);
      if (exposed && !isFree(context, access, real)) found.push(secretObjection(context, access, real));
    }
  }
  return found;
}

/** A rule for a program says nothing of the files that the shell opens for it. */
export function judgeRedirection(
  context: PolicyContext,
  { access, target, folders }: Redirection,
  sandboxed: boolean,
  reach: Reach,
): (Objection | undefined)[] {
  if (sandboxed && access === "read") return [];
  const { workspace, home } = context.paths;
  const paths = pathsOf(target, folders, home).map(realOrSame);
  if (sandboxed && context.mode === "auto") {
    return paths.filter((path) => changesGit(context, path, true)).map((path) => protectedObjection(context, path));
  }
  if (!isKnown(target.text)) return [question("It redirects to a file that it does not name.", [bareRule(reach)])];
  const isScratch = (path: string): boolean =>
    isFree(context, access, path) || (sandboxed && isInside("/tmp", path) && !isInside(workspace, path));
  return paths
    .filter((path) => !isScratch(path))
    .map((path) => {
      const guarded = access === "write" ? protectedObjection(context, path) : undefined;
      // A command that the user has read may write even these, so it is a question and no refusal.
      if (guarded?.decision === "deny") return question(`It writes ${shownPath(workspace, path)}.`, [bareRule(reach)]);
      return guarded ?? locationObjection(context, access, path);
    });
}

/** Says so if this part would remove or change a repository's `.git` other than through git. */
export function gitLoss(context: PolicyContext, { words, folders }: Part, sandboxed: boolean): string | undefined {
  const { workspace, home } = context.paths;
  const { write = [], remove = [] } = filesOf(words);
  const lost =
    gitPathsIn(resolved(remove, folders, home)).find(
      (path) => !path.endsWith(".lock") && isReached(context.paths, path, sandboxed),
    ) ?? resolved(write, folders, home).find((path) => changesGit(context, path, sandboxed));
  return lost && `It would remove or change ${shownPath(workspace, lost)}, which undo does not cover.`;
}

/** Whether a part plainly deletes a whole `.git` in the workspace, which the sandbox would let it only half do. */
export function deletesRepository({ words, folders }: Part, paths: Paths): boolean {
  const [program, ...args] = normalized(words);
  const deleted = program?.text === "rm" ? operandsOf(args) : removedWorktrees(words);
  return gitPathsIn(resolved(deleted, folders, paths.home)).some(
    (path) => basename(path) === ".git" && isInProject(paths, path),
  );
}

export function removedWorktrees(words: readonly Word[]): Word[] {
  const command = normalized(words);
  return joined(command).startsWith("git worktree remove ") ? operandsOf(command.slice(3)) : [];
}

/** Every match of a pattern. The last part of a path is not followed, since removing a link leaves what it leads to. */
export function resolved(given: readonly Word[], folders: readonly string[], home: string): string[] {
  return given
    .flatMap((word) => pathsOf(word, folders, home, Infinity))
    .map((path) => join(realOrSame(dirname(path)), basename(path)));
}

/** Of each path, the `.git` in it, or the path itself if it is in one. */
function gitPathsIn(paths: readonly string[]): string[] {
  return paths.map((path) => (isInGit(path) ? path : join(path, ".git"))).filter(statsOf);
}

function changesGit({ paths }: PolicyContext, path: string, sandboxed: boolean): boolean {
  if (!isInGit(shownPath(paths.workspace, path)) || !isReached(paths, path, sandboxed)) return false;
  return !(sandboxed && isProtected(paths, path)); // the sandbox refuses those by itself
}

function isReached(paths: Paths, path: string, sandboxed: boolean): boolean {
  return !sandboxed || isInProject(paths, path);
}
