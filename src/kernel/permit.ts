import { maskAll } from "../permissions/mask.ts";
import { flagsFor, type Objection, type Question, question, type Verdict, verdictOf } from "../permissions/verdict.ts";
import { messageOf } from "../util/errors.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import type { Approval, ApprovalRequest, Approver } from "./approval.ts";
import type { Call } from "./message.ts";
import type { Seam, Wrapper } from "./seam.ts";
import type { Action, Output, Planned } from "./tool.ts";

/** A hook's say in one call. It can skip or add a question, but never lifts a refusal or an ask rule. */
export type Opinion = { decision: "allow" | "ask"; reason?: string };

const NO_DETOUR = "Do not try to get the same effect another way. Go on with what does not need it, or tell the user.";

export function permit(runtime: Runtime, consult?: Seam<Planned, Opinion | undefined>): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    const { call, action } = planned;
    const refusal = await authorize(runtime, call, action, signal, await consult?.(planned, signal));
    if (refusal !== undefined) return { status: "denied", content: refusal };
    return runtime.policy.admit(action.effects, () => next(planned, signal));
  };
}

/** Resolves to the refusal that the model should read, or to undefined if the action may run. */
export async function authorize(
  runtime: Runtime,
  call: Call,
  { title, effects, preview }: Omit<Action, "run">,
  signal: AbortSignal,
  opinion?: Opinion,
): Promise<string | undefined> {
  const { policy, session, tally, approve } = runtime;
  const masked = <T>(value: T): T => maskAll(value, runtime.keys.values());
  const judge = async (): Promise<Verdict> => heeding(opinion, await policy.judge(effects, runtime.mode(), signal));

  function deny(objection: Objection, message: string): string {
    tally.denied.push(masked({ tool: call.name, title, reason: objection.reason, allow: flagsFor(objection) }));
    return message;
  }

  function withoutAsking(verdict: Verdict): string | undefined {
    if (verdict.decision === "allow") return undefined;
    const nobody = verdict.decision === "ask" ? ` That needs approval, and there is nobody to ask. ${NO_DETOUR}` : "";
    return deny(verdict, `Denied. ${verdict.reason}${nobody}`);
  }

  async function ask(asked: Question, approver: Approver): Promise<string | undefined> {
    const always = asked.always && { rules: asked.always, scope: "in this project" };
    const request = { callId: call.id, tool: call.name, title, reason: asked.reason, effects, preview, always };
    const answer = await answerTo(masked(request), approver, signal);
    const decision = answer.decision === "always" && !always ? "once" : answer.decision;
    session.append(masked({ type: "approval", callId: call.id, title, decision, reason: answer.reason } as const));
    if (decision === "deny") {
      return deny(asked, `The user denied this call. ${answer.reason ? `They said: ${answer.reason}` : NO_DETOUR}`);
    }
    if (decision === "always") await remember(runtime, masked(always?.rules ?? []));
    // The user may have switched to plan mode while the question was open.
    const now = runtime.mode() === "plan" ? await judge() : undefined;
    return now?.decision === "deny" ? withoutAsking(now) : undefined;
  }

  const verdict = await judge();
  if (verdict.decision !== "ask" || !approve) return withoutAsking(verdict);
  return policy.inTurn(async (waited) => {
    // An "always" for an earlier call may have settled this one.
    const now = waited ? await judge() : verdict;
    return now.decision === "ask" ? ask(now, approve) : withoutAsking(now);
  }, signal);
}

function heeding(opinion: Opinion | undefined, verdict: Verdict): Verdict {
  if (opinion?.decision === "ask") {
    const own = question(opinion.reason ?? "A hook asks about this call.");
    const joint = verdictOf([own, verdict.decision === "allow" ? undefined : verdict]);
    return joint.decision === "ask" ? { ...joint, flags: null } : joint;
  }
  // Only an ask rule's question has no rules that would settle it.
  return opinion && verdict.decision === "ask" && verdict.rules ? { decision: "allow" } : verdict;
}

/** Anything but a clear yes is a no. An answer that comes after the signal is ignored. */
function answerTo(request: ApprovalRequest, approve: Approver, signal: AbortSignal): Promise<Approval> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const withdraw = (): void => reject(signal.reason);
    signal.addEventListener("abort", withdraw);
    (async () => approve(request, { signal }))()
      .then((answer): Approval => {
        if (typeof answer !== "object" || !answer) return { decision: answer === true ? "once" : "deny" };
        const decision = answer.decision === "once" || answer.decision === "always" ? answer.decision : "deny";
        return { decision, reason: typeof answer.reason === "string" ? answer.reason : undefined };
      })
      .catch((error: unknown): Approval => ({ decision: "deny", reason: `Asking failed: ${messageOf(error)}` }))
      .then(resolve)
      .finally(() => signal.removeEventListener("abort", withdraw));
  });
}

async function remember({ policy, paths, emit }: Runtime, rules: readonly string[]): Promise<void> {
  await policy.allow(rules);
  try {
    const { saveSetting } = await import("../settings/save.ts");
    await saveSetting(paths, "folder", ["permissions", "allow"], (saved) => [
      ...new Set([...(Array.isArray(saved) ? saved : []), ...rules]),
    ]);
  } catch (error) {
    const text = `${rules.join(", ")} holds until you quit, but could not be saved: ${messageOf(error)}`;
    emit({ type: "notice", level: "warning", text });
  }
}
