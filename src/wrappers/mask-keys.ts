import type { Call, Result } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Runtime } from "./runtime.ts";

export function maskKeys(_runtime: Runtime): Wrapper<Call, Result> {
  return (next) => next;
}
