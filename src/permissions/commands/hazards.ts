import { resolve } from "node:path";
import { uncommittedFiles } from "../../host/git-status.ts";
import { type Paths, withHome } from "../../host/paths.ts";
import { firstFew } from "../../util/words.ts";
import { isKnown } from "../wildcard.ts";
import { essence, globalOptions, operandsOf, optionsIn, programOf } from "./options.ts";
import type { Part } from "./parse.ts";
import { joined, type Word } from "./words.ts";

export const PUSH = "Undo cannot take back a push.";

/** Matched against a command's program and arguments. */
const LASTING: readonly [RegExp, string][] = [
  [/^git (push|send-pack)( |$)/, PUSH],
  [/^git stash (drop|clear)( |$)/, "Undo cannot bring back a dropped stash."],
  [/^git branch (.* )?(-[a-z]*D|-df|-fd|(-d|--delete) (-f|--force))( |$)/, "Undo cannot bring back a deleted branch."],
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

const FILES_NAMED = 10;

/** What would be lost for good if this part ran. */
export async function hazardOf(part: Part, paths: Paths, signal: AbortSignal): Promise<string | undefined> {
  const words = essence(part.words);
  const text = joined(words);
  const texts = words.map((word) => word.text);
  if (texts.includes("--dry-run") || texts.includes("--help")) return undefined;
  const lasting = LASTING.find(([pattern]) => pattern.test(text));
  if (lasting || programOf(words) !== "git") return lasting?.[1];

  const discarded = discardedBy(words.slice(1), optionsIn(texts));
  if (!discarded) return undefined;
  const named = discarded.paths.map((word) => word.glob ?? word.text);
  for (const folder of part.folders) {
    const query = { folder: gitFolder(part, folder, paths.home), kinds: discarded.kinds };
    const files = await uncommittedFiles({ ...query, paths: named.every(isKnown) ? named : [] }, paths, signal);
    if (!files) return "It discards uncommitted work, and git did not say in time whether there is any.";
    const what = discarded.kinds.includes("changed") ? "discard uncommitted changes to" : "delete the untracked";
    if (files.length > 0) return `git ${words[1]?.text} would ${what} ${firstFew(files, FILES_NAMED)}.`;
  }
  return undefined;
}

type Discarded = { kinds: readonly ("changed" | "untracked" | "ignored")[]; paths: readonly Word[] };

function discardedBy([subcommand, ...args]: readonly Word[], options: ReadonlySet<string>): Discarded | undefined {
  const has = (...names: string[]): boolean => names.some((name) => options.has(name));
  const changes = (paths: readonly Word[] = []): Discarded => ({ kinds: ["changed"], paths });
  const forced = has("-f", "--force", "--discard-changes");
  const paths = operandsOf(args, "-b -B -e -s --exclude --source");
  switch (subcommand?.text) {
    case "reset":
      return has("--hard") ? changes() : undefined;
    case "switch":
      return forced ? changes() : undefined;
    case "checkout": {
      const separated = args.some(({ text }) => text === "--");
      if (forced && !separated) return changes();
      // A branch's name is taken for a path too. It matches no changed file, so switching asks nothing.
      const named = separated ? paths : paths.filter(({ text, glob }) => glob || isKnown(text));
      return named.length > 0 && !has("--ours", "--theirs") ? changes(named) : undefined;
    }
    case "restore":
      return has("-S", "--staged") && !has("-W", "--worktree") ? undefined : changes(paths);
    case "rm":
      return forced && !has("--cached") ? changes(paths) : undefined;
    case "clean":
      if (has("-n")) return undefined;
      return { kinds: has("-X") ? ["ignored"] : has("-x") ? ["untracked", "ignored"] : ["untracked"], paths };
    default:
      return undefined;
  }
}

function gitFolder({ words }: Part, folder: string, home: string): string {
  const options = globalOptions(words).map(({ text }) => text);
  const steps = options.filter((text, index) => options[index - 1] === "-C" && isKnown(text));
  return resolve(folder, ...steps.map((step) => withHome(home, step)));
}
