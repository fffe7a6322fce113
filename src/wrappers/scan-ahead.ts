import type { Message, Reply } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Runtime } from "./runtime.ts";

export function scanAhead(_runtime: Runtime): Wrapper<readonly Message[], Reply> {
  return (next) => next;
}
