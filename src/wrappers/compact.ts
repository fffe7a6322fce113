import type { Message, Reply } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Runtime } from "./runtime.ts";

export function compact(_runtime: Runtime): Wrapper<readonly Message[], Reply> {
  return (next) => next;
}

/** Compacts because the user asked, keeping what bears on `focus`. */
export async function compactNow(_runtime: Runtime, _focus: string | undefined, _signal: AbortSignal): Promise<void> {
  throw new Error("Compaction is not built yet.");
}
