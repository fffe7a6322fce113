import type { Approval, ApprovalRequest, Approver } from "../core/approval.ts";
import { messageOf } from "../core/errors.ts";
import type { Call } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Action, Output, Planned } from "../core/tool.ts";
import { flagsFor, type Objection } from "../permissions/verdict.ts";
import type { Runtime } from "./runtime.ts";

export function permit(runtime: Runtime): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    const refusal = await authorize(runtime, planned.call, planned.action, signal);
    return refusal === undefined ? next(planned, signal) : { status: "denied", content: refusal };
  };
}

/** Resolves to the refusal that the model should read, or to undefined if the action may run. */
export async function authorize(
  runtime: Runtime,
  call: Call,
  { title, effects, preview }: Omit<Action, "run">,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { policy, session, tally, approve } = runtime;

  function deny(objection: Objection, message: string): string {
    tally.denied.push({ tool: call.name, title, reason: objection.reason, allow: flagsFor(objection) });
    return message;
  }

  const verdict = await policy.judge(effects, runtime.mode(), signal);
  if (verdict.decision === "allow") return undefined;
  if (verdict.decision === "deny") return deny(verdict, `Denied. ${verdict.reason}`);
  if (!approve) return deny(verdict, `Denied. ${verdict.reason} That needs approval, and there is nobody to ask.`);

  const request = { callId: call.id, tool: call.name, title, reason: verdict.reason, effects, preview };
  const { decision, reason } = await policy.inTurn(() => answerTo(request, approve, signal));
  session.append({ type: "approval", callId: call.id, title, decision, reason });
  return decision === "deny" ? deny(verdict, `The user denied this call.${reason ? ` ${reason}` : ""}`) : undefined;
}

function answerTo(request: ApprovalRequest, approve: Approver, signal: AbortSignal): Promise<Approval> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const withdraw = (): void => reject(signal.reason);
    signal.addEventListener("abort", withdraw);
    (async () => approve(request, { signal }))()
      .then((answer): Approval => (typeof answer === "object" ? answer : { decision: answer ? "once" : "deny" }))
      .catch((error: unknown): Approval => ({ decision: "deny", reason: messageOf(error) }))
      .then(resolve)
      .finally(() => signal.removeEventListener("abort", withdraw));
  });
}
