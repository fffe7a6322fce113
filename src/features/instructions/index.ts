import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { maskAll } from "../../host/mask.ts";
import { isInside } from "../../host/paths.ts";
import type { Loop } from "../../kernel/extension.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Message, textOf } from "../../kernel/message.ts";
import type { Effect } from "../../kernel/tool.ts";
import { inventory, shortPath } from "../../settings/findings.ts";
import { instructionsIn, instructionsText, startingInstructions } from "./files.ts";

/** Past this, a command is mostly the text of some file. */
const MAX_WORDS = 100;
const WORD = /"([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()=*]+)/g;

export default {
  open(host) {
    const { paths, policy, workspace } = host;
    const needs = { paths, warn: host.main.warn, mayRead: (path: string) => !policy.guards(path) };
    const byFolder = new Map<string, string>();
    let starting: string | undefined;

    function textFor(folder: string): string {
      const text = byFolder.get(folder) ?? instructionsText(workspace, instructionsIn(needs, folder, workspace));
      byFolder.set(folder, text);
      // As the log will have it, so that it can be found there again.
      return maskAll(text, host.keys.values());
    }

    return {
      prompt() {
        starting ??= instructionsText(workspace, startingInstructions(needs));
        return [starting];
      },
      run(loop) {
        const tell = folderTeller(workspace, loop, textFor);
        return ({ action, internal }, proceed) => {
          // The model did not go where a check or a hook goes.
          const effects = action.effects.filter(({ type }) => !internal || type === "read");
          tell(effects.flatMap((effect) => pathsOf(effect, workspace)));
          return proceed();
        };
      },
    };
  },
  doctor: {
    Instructions({ paths }) {
      const skipped: string[] = [];
      const found = startingInstructions({ paths, warn: (text) => skipped.push(text), mayRead: () => true });
      return inventory(
        found.map(({ path }) => shortPath(paths, path)),
        skipped,
        "/init drafts an AGENTS.md",
      );
    },
  },
} satisfies Feature;

/** Adds to the conversation the instructions that it lacks, of the subfolders that hold these paths. */
function folderTeller(
  workspace: string,
  loop: Loop,
  textFor: (folder: string) => string,
): (paths: readonly string[]) => void {
  const toldIn = new WeakMap<readonly Message[], Set<string>>();

  /** A rewind may take instructions out of the history, and it also makes that a new array. */
  function told(): Set<string> {
    const messages = loop.messages();
    const texts =
      toldIn.get(messages) ??
      new Set(messages.filter((message) => message.role === "user" && message.keep).map(textOf));
    toldIn.set(messages, texts);
    return texts;
  }

  function foldersDownTo(path: string): string[] {
    return path !== workspace && isInside(workspace, path) ? [...foldersDownTo(dirname(path)), path] : [];
  }

  return (paths) => {
    for (const folder of new Set(paths.flatMap(foldersDownTo))) {
      const text = textFor(folder);
      if (!text || told().has(text)) continue;
      told().add(text);
      loop.tell(text, { keep: true });
    }
  };
}

/** A command touches the paths that it names. */
function pathsOf({ type, target }: Effect, workspace: string): string[] {
  if (type !== "exec") return type === "read" || type === "write" ? [target] : [];
  return [...target.matchAll(WORD)]
    .slice(0, MAX_WORDS)
    .map(([word, double, single]) => resolve(workspace, double ?? single ?? word))
    .filter((path) => existsSync(path));
}
