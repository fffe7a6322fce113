import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isInside } from "../../host/paths.ts";
import { type Message, textOf, userMessage } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Effect, Output, Planned } from "../../kernel/tool.ts";
import { maskAll } from "../../permissions/mask.ts";
import type { Runtime } from "../../wrappers/runtime.ts";

/** Past this, a command is mostly the text of some file. */
const MAX_WORDS = 100;
const WORD = /"([^"\n]+)"|'([^'\n]+)'|([^\s"';&|<>()=*]+)/g;

/** Gives the model a subfolder's instructions when a call first touches that folder. */
export function folderInstructions(runtime: Runtime): Wrapper<Planned, Output> {
  const tell = folderTeller(runtime);
  return (next) => (planned, signal) => {
    tell(planned.action.effects.flatMap((effect) => pathsOf(effect, runtime.paths.workspace)));
    return next(planned, signal);
  };
}

/** Adds to the conversation the instructions that it lacks, of the subfolders that hold these paths. */
export function folderTeller({ paths, session, knowledge, keys }: Runtime): (paths: readonly string[]) => void {
  const toldIn = new WeakMap<readonly Message[], Set<string>>();

  /** A rewind may take instructions out of the history, and it also makes that a new array. */
  function told(): Set<string> {
    const messages = session.messages();
    const texts =
      toldIn.get(messages) ??
      new Set(messages.filter((message) => message.role === "user" && message.keep).map(textOf));
    toldIn.set(messages, texts);
    return texts;
  }

  function foldersDownTo(path: string): string[] {
    return path !== paths.workspace && isInside(paths.workspace, path) ? [...foldersDownTo(dirname(path)), path] : [];
  }

  return (paths) => {
    for (const folder of new Set(paths.flatMap(foldersDownTo))) {
      const text = maskAll(knowledge.instructionsOf(folder), keys.values());
      if (!text || told().has(text)) continue;
      told().add(text);
      // The session holds a user message back until this step's results are in.
      session.append({ type: "message", message: { ...userMessage("agent", text), keep: true } });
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
