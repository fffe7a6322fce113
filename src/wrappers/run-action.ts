import { authorize } from "../kernel/permit.ts";
import type { Seam } from "../kernel/seam.ts";
import type { Output, Planned } from "../kernel/tool.ts";
import type { Runtime } from "./runtime.ts";

/** The innermost `act`. */
export function runAction(runtime: Runtime): Seam<Planned, Output> {
  return async ({ call, action }, signal) => {
    signal.throwIfAborted();
    const callId = call.id;
    runtime.emit({ type: "call_start", callId, name: call.name, title: action.title, preview: action.preview });
    return action.run({
      callId,
      signal,
      progress: (text) => runtime.emit({ type: "call_output", callId, text }),
      request: (title, effects) => authorize(runtime, call, { title, effects }, signal),
    });
  };
}
