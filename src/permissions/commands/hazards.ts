import { resolve } from "node:path";
import { realOrSame } from "../../host/files.ts";
import { checkoutOf } from "../../host/git-layout.ts";
import { entriesIn, queryGit } from "../../host/git-query.ts";
import { type Paths, withHome } from "../../host/paths.ts";
import { firstFew } from "../../util/words.ts";
import type { PolicyContext } from "../judge.ts";
import { isKnown } from "../wildcard.ts";
import type { Part } from "./parse.ts";
import { globalOptions, joined, normalized, operandsOf, optionsIn, programOf, type Word } from "./words.ts";

export const PUSH = "Undo cannot take back a push.";

/** Matched against a command's program and arguments. */
const IRREVERSIBLE: readonly [RegExp, string][] = [
  [/^git (push|send-pack)( |$)/, PUSH],
  [/^git worktree remove (.* )?(-f|--force)( |$)/, "Undo cannot bring back a removed worktree."],
  [
    /^git (filter-(branch|repo)|prune|reflog (expire|delete|drop)|update-ref -d|gc (.* )?--prune=(now|all))( |$)/,
    "It rewrites or prunes git history, which undo does not cover.",
  ],
  [
    /^((npm|pnpm|yarn|bun|deno|cargo|poetry|uv) (un)?publish|twine upload|(gem|docker|podman|helm) push)( |$)/,
    "Undo cannot take back what is published.",
  ],
  [
    /^(gh (pr merge|release create|\w+ delete)|terraform (apply|destroy)|kubectl (apply|delete))( |$)/,
    "Undo cannot take back a change on another machine.",
  ],
];

/** These are hazards only in a repository that undo does not watch. */
const UNDOABLE: readonly [RegExp, string][] = [
  [/^git stash (drop|clear)( |$)/, "Undo cannot bring back a dropped stash here."],
  [
    /^git branch (.* )?(-[a-z]*D|-df|-fd|(-d|--delete) (-f|--force))( |$)/,
    "Undo cannot bring back a deleted branch here.",
  ],
];

const FILES_NAMED = 10;

/** What would be lost for good if this part ran. */
export async function hazardOf(context: PolicyContext, part: Part, signal: AbortSignal): Promise<string | undefined> {
  const { paths } = context;
  const words = normalized(part.words);
  const text = joined(words);
  const texts = words.map((word) => word.text);
  if (texts.includes("--dry-run") || texts.includes("--help")) return undefined;
  const irreversible = IRREVERSIBLE.find(([pattern]) => pattern.test(text));
  if (irreversible || programOf(words) !== "git") return irreversible?.[1];
  const undoable = UNDOABLE.find(([pattern]) => pattern.test(text));
  if (undoable) return isWatched(context, part) ? undefined : undoable[1];

  const discarded = discardedBy(words.slice(1), optionsIn(texts));
  if (!discarded) return undefined;
  for (const folder of part.folders) {
    const files = await uncommittedFiles(paths, gitFolder(part, folder, paths.home), discarded, signal);
    if (!files) return "It discards uncommitted work, and git did not say in time whether there is any.";
    const what = discarded.kinds.includes("changed") ? "discard uncommitted changes to" : "delete the untracked";
    if (files.length > 0) return `git ${words[1]?.text} would ${what} ${firstFew(files, FILES_NAMED)}.`;
  }
  return undefined;
}

/** Undo is sure to watch only the workspace's own repository, and it never scans a home folder. */
function isWatched({ hasUndo, paths: { workspace, home } }: PolicyContext, part: Part): boolean {
  if (!hasUndo || workspace === "/" || workspace === realOrSame(home)) return false;
  return part.folders.every((folder) => checkoutOf(gitFolder(part, folder, home)) === checkoutOf(workspace));
}

type Discarded = { kinds: readonly ("changed" | "untracked" | "ignored")[]; pathspecs: readonly Word[] };

function discardedBy([subcommand, ...args]: readonly Word[], options: ReadonlySet<string>): Discarded | undefined {
  const has = (...names: string[]): boolean => names.some((name) => options.has(name));
  const changes = (pathspecs: readonly Word[] = []): Discarded => ({ kinds: ["changed"], pathspecs });
  const forced = has("-f", "--force", "--discard-changes");
  const pathspecs = operandsOf(args, "-b -B -e -s --exclude --source");
  switch (subcommand?.text) {
    case "reset":
      return has("--hard") ? changes() : undefined;
    case "switch":
      return forced ? changes() : undefined;
    case "checkout": {
      const separated = args.some(({ text }) => text === "--");
      if (forced && !separated) return changes();
      // A branch's name is taken for a path too. It matches no changed file, so switching asks nothing.
      const named = separated ? pathspecs : pathspecs.filter(({ text, glob }) => glob || isKnown(text));
      return named.length > 0 && !has("--ours", "--theirs") ? changes(named) : undefined;
    }
    case "restore":
      return has("-S", "--staged") && !has("-W", "--worktree") ? undefined : changes(pathspecs);
    case "rm":
      return forced && !has("--cached") ? changes(pathspecs) : undefined;
    case "clean":
      if (has("-n")) return undefined;
      return { kinds: has("-X") ? ["ignored"] : has("-x") ? ["untracked", "ignored"] : ["untracked"], pathspecs };
    default:
      return undefined;
  }
}

export function gitFolder({ words }: Part, folder: string, home: string): string {
  const options = globalOptions(words).map(({ text }) => text);
  const steps = options.filter((text, index) => options[index - 1] === "-C" && isKnown(text));
  return resolve(folder, ...steps.map((step) => withHome(home, step)));
}

/** The files whose content no commit holds: none outside a repository, and undefined if git is too slow to say. */
async function uncommittedFiles(
  paths: Paths,
  folder: string,
  { kinds, pathspecs }: Discarded,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const onlyChanges = kinds.every((kind) => kind === "changed");
  const named = pathspecs.map((word) => word.glob ?? word.text);
  // With no pathspec, changes are sought in the whole repository and other files under `folder`.
  const scope = named.length > 0 && named.every(isKnown) ? named : onlyChanges ? [] : ["."];
  const status = [
    ...["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"],
    `--untracked-files=${onlyChanges ? "no" : "normal"}`,
    ...(kinds.includes("ignored") ? ["--ignored"] : []),
  ];
  const output = await queryGit(paths, { folder, args: [...status, "--", ...scope], readsFiles: true, signal });
  if (typeof output === "string") return output === "slow" ? undefined : [];
  return entriesIn(output)
    .filter((line) => kinds.includes(line.startsWith("??") ? "untracked" : line[0] === "!" ? "ignored" : "changed"))
    .map((line) => line.slice(3));
}
