import { maskAll } from "../host/mask.ts";
import { within } from "../host/within.ts";
import {
  flagsFor,
  type Objection,
  type Question,
  question,
  refusal,
  type Verdict,
  verdictOf,
} from "../permissions/verdict.ts";
import { messageOf } from "../util/errors.ts";
import { listOf } from "../util/json.ts";
import type { Approval, ApprovalRequest, Approver } from "./approval.ts";
import type { Kernel } from "./compose.ts";
import type { Loop, Opinion } from "./extension.ts";
import type { FeatureHost, FeatureLoop, Refused } from "./feature.ts";
import type { Call } from "./message.ts";
import type { Wrapper } from "./seam.ts";
import type { Action, Output, Planned } from "./tool.ts";

const NO_DETOUR = "Do not try to get the same effect another way. Go on with what does not need it, or tell the user.";

/** Lets an action run only if the features' votes, the rules and, where they ask for it, the user all allow it. */
export function permit(kernel: Kernel, loop: FeatureLoop): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    const { call, action } = planned;
    const refused = await authorize(kernel, loop, call, action, signal, await opinionsOn(kernel, loop, planned));
    if (refused) return { status: "denied", content: refused.message };
    return kernel.host.policy.admit(action.effects, () => next(planned, signal));
  };
}

async function opinionsOn({ parts }: Kernel, loop: FeatureLoop, planned: Planned): Promise<Opinion[]> {
  const opinions: Opinion[] = [];
  for (const { review } of parts) {
    try {
      const opinion = await review?.(planned, loop);
      if (opinion) opinions.push(opinion);
    } catch (error) {
      opinions.push({ decision: "deny", reason: messageOf(error) });
    }
  }
  return opinions;
}

/** Resolves to undefined if the action may run. */
export async function authorize(
  { host, denied }: Kernel,
  loop: FeatureLoop,
  call: Call,
  { title, effects, preview }: Omit<Action, "run">,
  signal: AbortSignal,
  opinions: readonly Opinion[] = [],
): Promise<Refused | undefined> {
  const { policy, approve } = host;
  const judge = async (): Promise<Verdict> => withOpinions(await policy.judge(effects, host.mode(), signal), opinions);

  function deny(objection: Objection, message: string): Refused {
    denied.push({ tool: call.name, title, reason: objection.reason, allow: flagsFor(objection) });
    return { message, reason: objection.reason };
  }

  function withoutAsking(verdict: Verdict): Refused | undefined {
    if (verdict.decision === "allow") return undefined;
    const nobody = verdict.decision === "ask" ? ` That needs approval, and there is nobody to ask. ${NO_DETOUR}` : "";
    return deny(verdict, `Denied. ${verdict.reason}${nobody}`);
  }

  async function ask(asked: Question, approver: Approver): Promise<Refused | undefined> {
    const always = asked.always && { rules: asked.always, scope: "in this project" };
    const request = maskAll(
      { callId: call.id, tool: call.name, title, reason: asked.reason, effects, preview, always },
      host.keys.values(),
    );
    signal.throwIfAborted();
    const answering = answerTo(request, approver, signal);
    // An answer that comes after the signal is ignored.
    if (!(await within(answering, Number.POSITIVE_INFINITY, signal))) throw signal.reason;
    const answer = await answering;
    const decision = answer.decision === "always" && !always ? "once" : answer.decision;
    loop.session.append({ type: "approval", callId: call.id, title, decision, reason: answer.reason });
    if (decision === "deny") {
      return deny(asked, `The user denied this call. ${answer.reason ? `They said: ${answer.reason}` : NO_DETOUR}`);
    }
    if (decision === "always") await remember(host, loop, request.always?.rules ?? []);
    // The user may have switched to plan mode while the question was open.
    const now = host.mode() === "plan" ? await judge() : undefined;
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

function withOpinions(verdict: Verdict, opinions: readonly Opinion[]): Verdict {
  const objections = opinions.flatMap(({ decision, reason }) =>
    decision === "skip-question" ? [] : [decision === "ask" ? question(reason) : refusal(reason)],
  );
  if (objections.length > 0) {
    const joint = verdictOf([...objections, verdict.decision === "allow" ? undefined : verdict]);
    return joint.decision === "ask" ? { ...joint, flags: null } : joint;
  }
  // Only an ask rule's question has no rules that would settle it.
  return opinions.length > 0 && verdict.decision === "ask" && verdict.rules ? { decision: "allow" } : verdict;
}

/** Anything but a clear yes is a no. */
async function answerTo(request: ApprovalRequest, approve: Approver, signal: AbortSignal): Promise<Approval> {
  try {
    const answer = await approve(request, { signal });
    if (typeof answer !== "object" || !answer) return { decision: answer === true ? "once" : "deny" };
    const decision = answer.decision === "once" || answer.decision === "always" ? answer.decision : "deny";
    return { decision, reason: typeof answer.reason === "string" ? answer.reason : undefined };
  } catch (error) {
    return { decision: "deny", reason: `Asking failed: ${messageOf(error)}` };
  }
}

async function remember({ policy, save }: FeatureHost, loop: Loop, rules: readonly string[]): Promise<void> {
  await policy.allow(rules);
  try {
    await save("folder", ["permissions", "allow"], (saved) => [...new Set([...listOf(saved), ...rules])]);
  } catch (error) {
    loop.warn(`${rules.join(", ")} holds until you quit, but could not be saved: ${messageOf(error)}`);
  }
}
