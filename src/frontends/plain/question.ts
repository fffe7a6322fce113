import type { Approval, ApprovalRequest } from "../../kernel/approval.ts";
import { spelledOut } from "../../util/escape.ts";
import type { Lines } from "../../util/lines.ts";

/** Only a whole line can say yes. One that is not an answer denies the call and stays the next prompt. */
export async function askInLine(lines: Lines, request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
  // In a terminal, what was typed before the question was not meant for it. In a pipe, order is all there is.
  const typedAhead = process.stdin.isTTY ? lines.waiting : 0;
  process.stdout.write(spelledOut(questionText(request)));
  const line = await lines.take(signal, typedAhead);
  if (!process.stdin.isTTY || line === undefined) process.stdout.write("\n");
  const answer = line?.trim() ?? "";
  if (/^y(es)?$/i.test(answer)) return { decision: "once" };
  if (/^a(lways)?$/i.test(answer)) return { decision: request.always ? "always" : "once" };
  const refusal = /^(?:no?(?:[\s,:]+(.*))?)?$/i.exec(answer);
  if (!refusal) lines.putBack(answer, typedAhead);
  return { decision: "deny", reason: refusal?.[1] };
}

function questionText({ title, reason, preview, always }: ApprovalRequest): string {
  // A command's title may be only its start. Indenting keeps its lines from passing for ours.
  const subject = preview?.type === "command" ? preview.command.trimEnd().replaceAll("\n", "\n    ") : title;
  const patch = preview?.type === "diff" ? preview.patch.replaceAll("\r\n", "\n").trimEnd() : undefined;
  return [
    `? ${subject}`,
    patch,
    `  ${reason}`,
    always && `  Always would allow ${always.rules.join(" and ")} ${always.scope}.`,
    `  Allow? ${always ? "y = once, a = always" : "y = yes"}, n [reason] = no: `,
  ]
    .filter(Boolean)
    .join("\n");
}
