// Calls, diffs and text in the protocol's terms.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import { hunksOf } from "../../host/diff.ts";
import type { CheckRecord } from "../../kernel/event.ts";
import type { Display, TodoItem } from "../../kernel/message.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import { splitByFile } from "../../util/change-report.ts";
import { escapeControls, fenced, oneLine, spelledOut } from "../../util/escape.ts";
import { describeAttempts, describeWork, type Steps, warningsOf } from "../describe.ts";

export const KINDS = new Map<string, acp.ToolKind>([
  ["read_file", "read"],
  ["list_files", "search"],
  ["search", "search"],
  ["write_file", "edit"],
  ["edit_file", "edit"],
  ["apply_patch", "edit"],
  ["bash", "execute"],
  ["job", "execute"],
  ["web_fetch", "fetch"],
  ["web_search", "fetch"],
  ["task", "think"],
  ["todo", "think"],
]);
const PLAN_STATUS = { pending: "pending", active: "in_progress", done: "completed" } as const;
export const TITLE_WIDTH = 160;

type Shown = { content: acp.ToolCallContent[]; locations?: acp.ToolCallLocation[] };

export function checkCall({ command, passed, output }: CheckRecord): acp.SessionUpdate {
  return {
    sessionUpdate: "tool_call",
    toolCallId: randomUUID(),
    title: oneLine(`check: ${command}`, TITLE_WIDTH),
    kind: "execute",
    status: passed ? "completed" : "failed",
    content: output ? [block(escapeControls(output))] : [],
  };
}

/** How a turn ended. Empty if all that there is to say is how long it took. */
export function receiptOf(result: TurnResult, ms: number, steps: Steps): string {
  const { status, error, verification } = result;
  const work = describeWork(result, ms, steps);
  const lines = [
    ...describeAttempts(result, Number.POSITIVE_INFINITY),
    ...warningsOf(result),
    status === "limit" && `Stopped: ${error}`,
    status === "unverified" && `Not done: ${error ?? `the check still fails: ${verification?.command}`}`,
    work.length > 1 && work.join(" · "),
  ];
  return lines.filter(Boolean).join("\n");
}

export function block(text: string, language?: string): acp.ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}

export function planOf(items: readonly TodoItem[]): acp.PlanEntry[] {
  return items.map(({ text, status }) => ({ content: text, status: PLAN_STATUS[status], priority: "medium" }));
}

export function shownFor(display: Display | undefined, folder: string): Shown {
  if (display?.type === "diff") {
    const files = splitByFile(display).map(({ path, patch }) => diffsOf(resolve(folder, path), patch));
    return {
      content: files.flatMap(({ content }) => content),
      locations: files.flatMap(({ locations = [] }) => locations),
    };
  }
  return { content: display?.type === "command" ? [block(spelledOut(display.command), "sh")] : [] };
}

/** A diff for each hunk. It needs only the patch, so it is the same before the edit, after it and in a replay. */
function diffsOf(path: string, patch: string): Shown {
  const hunks = hunksOf(patch);
  const isNew = patch.startsWith("--- /dev/null");
  // A line that starts with a backslash is a note. Unless it is about a last line's ending, it says what is left out.
  const notes = patch.match(/(?<=\n\\ )(?!No newline).*/g) ?? [];
  const diffs = hunks.map((hunk): acp.ToolCallContent => {
    const lines = hunk.split(/(?<=\n)(?!\\ No newline)/).map((line) => line.replace(/\n\\ No newline.*\n?$/, ""));
    const side = (sign: string): string =>
      lines.flatMap((line) => (line[0] === " " || line[0] === sign ? line.slice(1) : [])).join("");
    return { type: "diff", path, oldText: isNew ? null : side("-"), newText: side("+") };
  });
  const line = hunks[0] ? Number(/\+(\d+)/.exec(hunks[0])?.[1]) : undefined;
  return { content: [...diffs, ...notes.map((note) => block(note))], locations: [{ path, line }] };
}
