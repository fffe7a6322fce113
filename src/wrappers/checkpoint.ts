import type { Wrapper } from "../kernel/seam.ts";
import type { Output, Planned } from "../kernel/tool.ts";
import type { Runtime } from "./runtime.ts";

/** Records what a call changes, so that it can be undone. */
export function checkpoint({ journal }: Runtime): Wrapper<Planned, Output> {
  return (next) => (planned, signal) =>
    journal.track(planned.call.id, planned.action.effects, () => next(planned, signal), signal, planned.action);
}
