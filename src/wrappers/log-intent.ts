import type { Wrapper } from "../kernel/seam.ts";
import type { Output, Planned } from "../kernel/tool.ts";
import type { Runtime } from "./runtime.ts";

/** Puts a call on disk before its side effects, so that after a crash "may have run" differs from "never ran". */
export function logIntent({ session }: Runtime): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    if (planned.action.effects.some((effect) => effect.type !== "read")) {
      signal.throwIfAborted();
      session.append({ type: "intent", callId: planned.call.id });
      session.sync();
    }
    return next(planned, signal);
  };
}
