import type { AgentContext, PermissionOption, RequestPermissionRequest } from "@agentclientprotocol/sdk";
import type { Approval, ApprovalRequest } from "../../kernel/approval.ts";
import { spelledOut } from "../../util/escape.ts";

/** The signal withdraws the question from the editor. */
export async function askPermission(
  client: AgentContext,
  subject: Omit<RequestPermissionRequest, "options">,
  { always }: ApprovalRequest,
  signal: AbortSignal,
): Promise<Approval> {
  const standing = always && spelledOut(`Always allow ${always.rules.join(" and ")} ${always.scope}`);
  const options: PermissionOption[] = [
    { optionId: "once", kind: "allow_once", name: "Allow once" },
    ...(standing ? [{ optionId: "always", kind: "allow_always", name: standing } as const] : []),
    { optionId: "reject", kind: "reject_once", name: "Reject" },
  ];
  const { outcome } = await client.request(
    "session/request_permission",
    { ...subject, options },
    { cancellationSignal: signal, stopWaitingOnCancel: true },
  );
  const chosen = outcome.outcome === "selected" ? outcome.optionId : undefined;
  return { decision: chosen === "once" || chosen === "always" ? chosen : "deny" };
}
