import { realOrSame, statsOf } from "../../../host/files.ts";
import { isInside, type Paths } from "../../../host/paths.ts";
import { filesOf, removedWorktrees, resolved } from "../../../permissions/commands/files.ts";
import { parseCommand } from "../../../permissions/commands/parse.ts";
import { normalized, optionsIn, type Word } from "../../../permissions/commands/words.ts";

/** `moved` stays in the workspace. `overwritten` is a file that may be written in place. */
export type Destroyed = { path: string; fate: "overwritten" | "removed" | "moved" };

/** The existing files and folders that a command plainly takes from their place or replaces, as absolute paths. */
export function destroyedBy(source: string, paths: Paths): Destroyed[] {
  const { parts, redirections } = parseCommand(source, paths);
  const found: Destroyed[] = [];
  function add(fate: Destroyed["fate"], words: readonly Word[], folders: readonly string[]): void {
    for (const named of resolved(words, folders, paths.home)) {
      const path = fate === "overwritten" ? realOrSame(named) : named;
      const stats = statsOf(path);
      if (fate === "overwritten" ? stats?.isFile() : stats) found.push({ path, fate });
    }
  }

  for (const { truncates, target, folders } of redirections) if (truncates) add("overwritten", [target], folders);
  for (const { words, folders } of parts) {
    const [program, ...args] = normalized(words);
    const { write = [], remove = [] } = filesOf(words);
    const name = program?.text ?? "";
    const appends = name === "tee" && optionsIn(args.map(({ text }) => text)).has("-a");
    if (/^(cp|mv|ln|install|rsync|tee|truncate|dd|sed|perl)$/.test(name) && !appends)
      add("overwritten", write, folders);
    // A search of the whole workspace is mostly for litter, and says too little about what will go.
    if (name === "find")
      add(
        "removed",
        write.filter(({ text }) => !/^\.\/?$/.test(text)),
        folders,
      );
    if (name === "shred") add("overwritten", remove, folders);
    const stays = name === "mv" && resolved(write, folders, paths.home).every((to) => isInside(paths.workspace, to));
    add(stays ? "moved" : "removed", remove, folders);
    if (name === "git" && args[0]?.text === "rm") add("removed", write, folders);
    add("removed", removedWorktrees(words), folders);
  }
  return found;
}
