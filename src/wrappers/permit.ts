import type { Call } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Action, Output, Planned } from "../core/tool.ts";
import type { Runtime } from "./runtime.ts";

export function permit(runtime: Runtime): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    const refusal = await authorize(runtime, planned.call, planned.action, signal);
    return refusal === undefined ? next(planned, signal) : { status: "denied", content: refusal };
  };
}

/** Resolves to the refusal that the model should read, or to undefined if the action may run. */
export async function authorize(
  _runtime: Runtime,
  _call: Call,
  _action: Omit<Action, "run">,
  _signal: AbortSignal,
): Promise<string | undefined> {
  return undefined;
}
