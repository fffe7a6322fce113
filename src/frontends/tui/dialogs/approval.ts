import type { Approval, ApprovalRequest } from "../../../kernel/approval.ts";
import type { Choice } from "../../../kernel/extension.ts";
import { spelledOut } from "../../../util/escape.ts";
import { paragraph, wrap } from "../screen/layout.ts";
import { bold, dim, yellow } from "../screen/style.ts";
import { viewDiff } from "../transcript/diff.ts";
import { callHeading } from "../transcript/heading.ts";
import type { Ui } from "../ui.ts";

type Reply = Approval["decision"] | "explain";

/** Undefined if the user backed out, or the question was withdrawn. */
export async function askApproval(
  ui: Ui,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<Approval | undefined> {
  const { always, preview } = request;
  // In the scrollback, not the live region, so that all of it can be read however long it is.
  ui.transcript.block(requestRows(request, ui.screen.width));
  ui.transcript.askedAbout(preview);
  const choices: Choice<Reply>[] = [
    { label: "Yes, once", value: "once" },
    ...(always ? [{ label: "Yes, always", detail: always.rules.join(", "), value: "always" as const }] : []),
    { label: "No, and say why", value: "explain" },
    { label: "No", value: "deny" },
  ];
  const title = { command: "Run this command?", diff: "Make this change?" }[String(preview?.type)] ?? "Allow this?";
  while (true) {
    const reply = await ui.confirm(title, choices, signal);
    if (reply === "always") ui.transcript.note(`Always allowed ${always?.scope}: ${always?.rules.join(", ")}`);
    if (reply !== "explain") return reply && { decision: reply };
    const reason = await ui.ask("Why not, or what should it do instead?", {}, signal);
    if (reason !== undefined) return { decision: "deny", reason: reason || undefined };
  }
}

function requestRows({ tool, title, reason, preview, always }: ApprovalRequest, width: number): string[] {
  const mark = yellow("? ");
  const notes = [reason, ...(always ? [`"Always" allows ${always.rules.join(", ")}, ${always.scope}.`] : [])];
  const why = notes.flatMap((note) => paragraph(visible(note), width, dim));
  if (preview?.type === "command") {
    // Left for the terminal to wrap: wrapping by words would drop spaces, and they can matter.
    const lines = visible(preview.command).split("\n");
    return [...lines.map((line, index) => (index === 0 ? `${mark}${bold("$")} ` : "    ") + line), ...why];
  }
  const head = wrap(callHeading(tool, title, visible), width, mark);
  return [...head, ...(preview?.type === "diff" ? viewDiff(preview.patch, visible).rows : []), ...why];
}

/** What is approved must hide nothing, so characters with no width are spelled out too. */
function visible(text: string): string {
  return spelledOut(text)
    .replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`)
    .replaceAll("\t", "    ");
}
