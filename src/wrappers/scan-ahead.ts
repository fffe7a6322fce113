import type { Message, Reply } from "../kernel/message.ts";
import type { Wrapper } from "../kernel/seam.ts";
import type { Runtime } from "./runtime.ts";

/** Has undo look at every file once a turn, while the model thinks, so that no command need wait for that. */
export function scanAhead({ journal, mode, tools }: Runtime): Wrapper<readonly Message[], Reply> {
  return (next) => (messages, signal) => {
    const mayRunCommands = mode() !== "plan" && tools().some(({ name }) => name === "bash");
    return mayRunCommands ? next(messages, signal).finally(journal.scanAhead()) : next(messages, signal);
  };
}
