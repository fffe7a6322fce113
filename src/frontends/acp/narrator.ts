import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import type { FullAgent } from "../../agent/agent.ts";
import type { ApprovalRequest } from "../../kernel/approval.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { type Call, isFromPerson, type Message, type Result, textOf } from "../../kernel/message.ts";
import { escapeControls, fenced, oneLine, spelledOut } from "../../util/escape.ts";
import { objectOf, parseJson } from "../../util/json.ts";
import { eventDescriber, Steps } from "../describe.ts";
import { block, checkCall, KINDS, planOf, receiptOf, shownFor, TITLE_WIDTH } from "./content.ts";

/** Each update replaces a call's content, so running output is sent as its end, and not too often. */
const LIVE = { chars: 8000, everyMs: 200 };

type Chunk = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";
/** A call with no result yet. `agent` is set for a subagent's. */
type OpenCall = { call: Call; agent?: string; toolCallId: string; output: string; timer?: NodeJS.Timeout };

/** Turns a session's events, live or from its log, into updates for the editor. */
export class Narrator {
  readonly #send: (update: acp.SessionUpdate) => void;
  readonly #folder: string;
  readonly #showsNotices: boolean;
  readonly #open = new Set<OpenCall>();
  readonly #describe = eventDescriber();
  readonly #steps = new Steps();
  /** Notices from between turns, when an editor has no place for them. Undefined while a turn runs. */
  #held: AgentEvent[] | undefined = [];

  /** `folder` is the workspace, by the editor's name for it. */
  constructor(send: (update: acp.SessionUpdate) => void, folder: string, showsNotices: boolean) {
    this.#send = send;
    this.#folder = folder;
    this.#showsNotices = showsNotices;
  }

  beginTurn(): void {
    for (const event of this.#held ?? []) this.#show(event);
    this.#held = undefined;
  }

  endTurn(): void {
    // A call that a failed turn left without a result must not look as if it still ran.
    for (const open of this.#open) this.#update(open, { status: "failed" });
    this.#held = [];
  }

  tell(event: AgentEvent): void {
    if (!this.#held) this.#show(event);
    else if (event.type === "notice") this.#held.push(event);
  }

  /** The conversation as the user saw it: with what was compacted, and without what was rewound. */
  replay(agent: FullAgent): void {
    const kept = new Set(agent.turns().map(({ turn }) => turn));
    for (const entry of agent.entries()) {
      if (!kept.has(entry.turn)) continue;
      if (entry.type === "message") this.#replayWords(entry.message);
      if (entry.type === "partial") this.#chunk("agent_message_chunk", entry.text);
      this.#show(entry);
    }
  }

  /** ZenCode's own words, set apart from the model's. */
  aside(text: string): void {
    if (text) this.#chunk("agent_message_chunk", `\n\n${fenced(escapeControls(text))}\n\n`);
  }

  question({ callId, tool, title, reason, preview }: ApprovalRequest): acp.ToolCallUpdate {
    const open = [...this.#open].findLast(({ call }) => call.id === callId && call.name === tool);
    const { content, locations } = shownFor(preview, this.#folder);
    return {
      toolCallId: open?.toolCallId ?? randomUUID(),
      title: spelledOut(title),
      kind: KINDS.get(tool) ?? "other",
      content: [...content, block(spelledOut(reason))],
      locations,
    };
  }

  #show(event: AgentEvent): void {
    const { type, agent } = event;
    this.#steps.note(event);
    const find = (id: string): OpenCall | undefined =>
      [...this.#open].find((open) => open.call.id === id && open.agent === agent);
    // A subagent's report comes as its call's result.
    if (type === "text_delta" && !agent) this.#chunk("agent_message_chunk", event.text);
    else if (type === "reasoning_delta" && !agent) this.#chunk("agent_thought_chunk", event.text);
    else if (type === "message") {
      const { message } = event;
      if (message.role === "tool") this.#finish(find(message.callId), message);
      if (message.role !== "assistant") return;
      for (const part of message.parts) if (part.type === "call") this.#announce(part, agent);
    } else if (type === "call_start") {
      const title = oneLine(event.title, TITLE_WIDTH);
      this.#update(find(event.callId), { status: "in_progress", title, ...shownFor(event.preview, this.#folder) });
    } else if (type === "call_output") this.#output(find(event.callId), event.text);
    else if (type === "check") this.#send(checkCall(event));
    else if (type === "turn_end" && !agent) this.aside(receiptOf(event.result, event.ms, this.#steps));
    else if (type === "notice" || type === "retry" || type === "compaction" || (type === "activity" && event.total))
      this.#notice(event);
  }

  #announce(call: Call, agent: string | undefined): void {
    // Some servers give the same id in every reply, and an editor would merge those calls.
    const toolCallId = randomUUID();
    this.#open.add({ call, agent, toolCallId, output: "" });
    const rawInput = parseJson(call.input) ?? undefined;
    const given = objectOf(rawInput);
    const path = KINDS.has(call.name) ? (given.path ?? given.file_path) : undefined;
    this.#send({
      sessionUpdate: "tool_call",
      toolCallId,
      title: oneLine(call.name, TITLE_WIDTH),
      kind: KINDS.get(call.name) ?? "other",
      status: "pending",
      locations: typeof path === "string" ? [{ path: resolve(this.#folder, path) }] : undefined,
      rawInput,
    });
  }

  #output(open: OpenCall | undefined, text: string): void {
    if (!open) return;
    open.output = (open.output + text).slice(-LIVE.chars);
    open.timer ??= setTimeout(() => {
      open.timer = undefined;
      this.#update(open, { content: [block(escapeControls(open.output).toWellFormed())] });
    }, LIVE.everyMs);
  }

  #finish(open: OpenCall | undefined, result: Result): void {
    const { status, title, display } = result;
    const isDiff = display?.type === "diff";
    this.#update(open, {
      status: status === "ok" ? "completed" : "failed",
      title: title && oneLine(title, TITLE_WIDTH),
      ...(isDiff ? shownFor(display, this.#folder) : { content: [block(escapeControls(textOf(result)))] }),
    });
    if (display?.type === "todo") this.#send({ sessionUpdate: "plan", entries: planOf(display.items) });
  }

  /** Once a call has ended, nothing more is sent of it. */
  #update(open: OpenCall | undefined, changes: Omit<acp.ToolCallUpdate, "toolCallId">): void {
    if (!open || !this.#open.has(open)) return;
    if (changes.status === "completed" || changes.status === "failed") this.#open.delete(open);
    this.#send({ sessionUpdate: "tool_call_update", toolCallId: open.toolCallId, ...changes });
  }

  #replayWords(message: Message): void {
    // Parts after the first are attached files.
    const [typed] = isFromPerson(message) ? message.content : [];
    if (typed?.type === "text") this.#chunk("user_message_chunk", typed.text);
    for (const part of message.role === "assistant" ? message.parts : []) {
      if (part.type === "text") this.#chunk("agent_message_chunk", part.text);
      if (part.type === "reasoning") this.#chunk("agent_thought_chunk", part.text);
    }
  }

  #notice(event: AgentEvent): void {
    const line = this.#describe(event) ?? "";
    const { level, text } = event.type === "notice" ? event : ({ level: "info", text: line } as const);
    if (!this.#showsNotices) this.aside(line);
    else if (text) this.#send({ sessionUpdate: "notice", severity: level, title: escapeControls(text) });
  }

  #chunk(sessionUpdate: Chunk, text: string): void {
    if (text) this.#send({ sessionUpdate, content: { type: "text", text } });
  }
}
