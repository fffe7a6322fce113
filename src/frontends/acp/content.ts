import { resolve } from "node:path";
import type { PlanEntry, ToolCallContent, ToolCallLocation } from "@agentclientprotocol/sdk";
import type { Display, TodoItem } from "../../kernel/message.ts";
import { spelledOut } from "../../util/escape.ts";
import { splitByFile } from "../../util/patch.ts";

const PLAN_STATUS = { pending: "pending", active: "in_progress", done: "completed" } as const;

export type Shown = { content: ToolCallContent[]; locations?: ToolCallLocation[] };

/** Editors render Markdown. In a fence longer than any that it holds, text stays text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

export function block(text: string, language?: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}

export function planOf(items: readonly TodoItem[]): PlanEntry[] {
  return items.map(({ text, status }) => ({ content: text, status: PLAN_STATUS[status], priority: "medium" }));
}

export function shownFor(display: Display | undefined, folder: string): Shown {
  if (display?.type === "diff") {
    const files = splitByFile(display).map(({ path, patch }) => hunksOf(resolve(folder, path), patch));
    return {
      content: files.flatMap(({ content }) => content),
      locations: files.flatMap(({ locations = [] }) => locations),
    };
  }
  return { content: display?.type === "command" ? [block(spelledOut(display.command), "sh")] : [] };
}

/** A diff for each hunk. It needs only the patch, so it is the same before the edit, after it and in a replay. */
function hunksOf(path: string, patch: string): Shown {
  const [header = "", ...hunks] = patch.split(/(?<=\n)(?=@@ -)/);
  const isNew = header.startsWith("--- /dev/null");
  const cut = /\n\\ (The diff is too long.*)\n$/.exec(patch)?.[1];
  const diffs = hunks.map((hunk): ToolCallContent => {
    const lines = hunk.split("\n");
    const side = (signs: string): string =>
      lines
        .flatMap((line, at) => (line && signs.includes(line.charAt(0)) ? line.slice(1) + ending(lines[at + 1]) : []))
        .join("");
    return { type: "diff", path, oldText: isNew ? null : side(" -"), newText: side(" +") };
  });
  const lineOf = (hunk: string): number => Number(/\+(\d+)/.exec(hunk)?.[1]);
  return {
    content: [...diffs, ...(cut ? [block(cut)] : [])],
    locations: [{ path, line: hunks[0] ? lineOf(hunks[0]) : undefined }],
  };
}

function ending(nextLine: string | undefined): string {
  return nextLine?.startsWith("\\ No newline") ? "" : "\n";
}
