import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import type { ApprovalRequest } from "../../kernel/approval.ts";
import type { CheckRecord } from "../../kernel/event.ts";
import { type Call, type Display, type Result, type TodoItem, textOf } from "../../kernel/message.ts";
import { splitByFile } from "../../util/change-report.ts";
import { escapeControls, oneLine, spelledOut } from "../../util/escape.ts";
import { objectOf, parseJson } from "../../util/json.ts";

const KINDS = new Map<string, acp.ToolKind>([
  ["read_file", "read"],
  ["list_files", "search"],
  ["search", "search"],
  ["write_file", "edit"],
  ["edit_file", "edit"],
  ["apply_patch", "edit"],
  ["bash", "execute"],
  ["job", "execute"],
  ["web_fetch", "fetch"],
  ["task", "think"],
  ["todo", "think"],
]);
const PLAN_STATUS = { pending: "pending", active: "in_progress", done: "completed" } as const;
const TITLE_WIDTH = 160;
/** Each update replaces a call's content, so running output is sent as its end, and not too often. */
const LIVE = { chars: 8000, everyMs: 200 };

/** `agent` is set for a subagent's call. */
type Address = { callId: string; agent?: string };
type Open = Address & { name: string; toolCallId: string; output: string; timer?: NodeJS.Timeout };
type Shown = { content: acp.ToolCallContent[]; locations?: acp.ToolCallLocation[] };

/** Shows each call in the editor, from the reply that makes it to its result. */
export class Calls {
  readonly #open = new Set<Open>();
  readonly #send: (update: acp.SessionUpdate) => void;
  readonly #folder: string;

  constructor(send: (update: acp.SessionUpdate) => void, folder: string) {
    this.#send = send;
    this.#folder = folder;
  }

  announce({ id, name, input }: Call, agent: string | undefined): void {
    // Some servers give the same id in every reply, and an editor would merge those calls.
    const toolCallId = randomUUID();
    this.#open.add({ callId: id, agent, name, toolCallId, output: "" });
    const rawInput = parseJson(input) ?? undefined;
    const given = objectOf(rawInput);
    const path = KINDS.has(name) ? (given.path ?? given.file_path) : undefined;
    this.#send({
      sessionUpdate: "tool_call",
      toolCallId,
      title: oneLine(name, TITLE_WIDTH),
      kind: KINDS.get(name) ?? "other",
      status: "pending",
      locations: typeof path === "string" ? [{ path: resolve(this.#folder, path) }] : undefined,
      rawInput,
    });
  }

  question({ callId, tool, title, reason, preview }: ApprovalRequest): acp.ToolCallUpdate {
    const open = [...this.#open].findLast((call) => call.callId === callId && call.name === tool);
    const { content, locations } = shownFor(preview, this.#folder);
    return {
      toolCallId: open?.toolCallId ?? randomUUID(),
      title: spelledOut(title),
      kind: KINDS.get(tool) ?? "other",
      content: [...content, block(spelledOut(reason))],
      locations,
    };
  }

  start(address: Address, title: string, preview: Display | undefined): void {
    const shown = shownFor(preview, this.#folder);
    this.#update(this.#find(address), { status: "in_progress", title: oneLine(title, TITLE_WIDTH), ...shown });
  }

  output(address: Address, text: string): void {
    const open = this.#find(address);
    if (!open) return;
    open.output = (open.output + text).slice(-LIVE.chars);
    open.timer ??= setTimeout(() => {
      open.timer = undefined;
      this.#update(open, { content: [block(escapeControls(open.output).toWellFormed())] });
    }, LIVE.everyMs);
  }

  finish(result: Result, agent: string | undefined): void {
    const { callId, status, title, display } = result;
    const isDiff = display?.type === "diff";
    this.#close(this.#find({ callId, agent }), {
      status: status === "ok" ? "completed" : "failed",
      title: title && oneLine(title, TITLE_WIDTH),
      ...(isDiff ? shownFor(display, this.#folder) : { content: [block(escapeControls(textOf(result)))] }),
    });
    if (display?.type === "todo") this.#send({ sessionUpdate: "plan", entries: planOf(display.items) });
  }

  check({ command, passed, output }: CheckRecord): void {
    this.#send({
      sessionUpdate: "tool_call",
      toolCallId: randomUUID(),
      title: oneLine(`check: ${command}`, TITLE_WIDTH),
      kind: "execute",
      status: passed ? "completed" : "failed",
      content: output ? [block(escapeControls(output))] : [],
    });
  }

  /** A call that a failed turn left without a result must not look as if it still ran. */
  abandon(): void {
    for (const open of this.#open) this.#close(open, { status: "failed" });
  }

  #find({ callId, agent }: Address): Open | undefined {
    return [...this.#open].find((call) => call.callId === callId && call.agent === agent);
  }

  #close(open: Open | undefined, changes: Omit<acp.ToolCallUpdate, "toolCallId">): void {
    clearTimeout(open?.timer);
    this.#update(open, changes);
    if (open) this.#open.delete(open);
  }

  #update(open: Open | undefined, changes: Omit<acp.ToolCallUpdate, "toolCallId">): void {
    if (open) this.#send({ sessionUpdate: "tool_call_update", toolCallId: open.toolCallId, ...changes });
  }
}

/** Editors render Markdown. In a fence longer than any that it holds, text stays text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

export function block(text: string, language?: string): acp.ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}

function planOf(items: readonly TodoItem[]): acp.PlanEntry[] {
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
  const diffs = hunks.map((hunk): acp.ToolCallContent => {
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
