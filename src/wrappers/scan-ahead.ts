import type { Message, Reply } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Runtime } from "./runtime.ts";

/** Does a turn's first scan, which is undo's slowest, while the model thinks, so that the first command need not wait for it. */
export function scanAhead({ journal, mode, tools }: Runtime): Wrapper<readonly Message[], Reply> {
  return (next) => (messages, signal) => {
    const mayRunCommands = mode() !== "plan" && tools().some(({ name }) => name === "bash");
    return mayRunCommands ? next(messages, signal).finally(journal.scanAhead()) : next(messages, signal);
  };
}
