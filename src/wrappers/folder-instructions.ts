import { dirname } from "node:path";
import { type Message, textOf, userMessage } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Output, Planned } from "../core/tool.ts";
import { isInside } from "../host/paths.ts";
import { maskAll } from "../permissions/mask.ts";
import type { Runtime } from "./runtime.ts";

/** Gives the model a subfolder's instructions when a file tool first touches that folder. */
export function folderInstructions({ place, session, knowledge, keys }: Runtime): Wrapper<Planned, Output> {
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
    return path !== place.workspace && isInside(place.workspace, path) ? [...foldersDownTo(dirname(path)), path] : [];
  }

  return (next) => (planned, signal) => {
    const paths = planned.action.effects.filter(({ type }) => type === "read" || type === "write");
    for (const folder of paths.flatMap(({ target }) => foldersDownTo(target))) {
      const text = maskAll(knowledge.instructionsOf(folder), keys.values());
      if (!text || told().has(text)) continue;
      told().add(text);
      // The session holds a user message back until this step's results are in.
      session.append({ type: "message", message: { ...userMessage("agent", text), keep: true } });
    }
    return next(planned, signal);
  };
}
