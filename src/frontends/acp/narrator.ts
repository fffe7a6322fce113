import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { AgentEvent, Entry } from "../../kernel/event.ts";
import type { Message } from "../../kernel/message.ts";
import { escapeControls } from "../../util/escape.ts";
import { formatBytes } from "../../util/figures.ts";
import { describeEvent } from "../describe.ts";
import { Calls, fenced } from "./calls.ts";

type Chunk = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";

/** Turns a session's events, live or from its log, into updates for the editor. */
export class Narrator {
  readonly calls: Calls;
  readonly #send: (update: SessionUpdate) => void;
  readonly #showsNotices: boolean;
  /** Notices from between turns, when an editor has no place for them. Undefined while a turn runs. */
  #held: AgentEvent[] | undefined = [];
  #download: string | undefined;

  /** `folder` is the workspace, by the editor's name for it. */
  constructor(send: (update: SessionUpdate) => void, folder: string, showsNotices: boolean) {
    this.#send = send;
    this.#showsNotices = showsNotices;
    this.calls = new Calls(send, folder);
  }

  beginTurn(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.tell(event);
  }

  endTurn(): void {
    this.calls.abandon();
    this.#held = [];
  }

  tell(event: AgentEvent): void {
    if (!this.#held) this.#show(event);
    else if (event.type === "notice") this.#held.push(event);
  }

  /** The conversation as the user saw it: with what was compacted, and without what was rewound. */
  replay(entries: Iterable<Entry>): void {
    let kept: Entry[] = [];
    for (const entry of entries) {
      if (entry.type === "rewind") kept = kept.filter(({ turn }) => turn < entry.target);
      else kept.push(entry);
    }
    for (const entry of kept) {
      if (entry.type === "message") this.#replayWords(entry.message);
      if (entry.type === "partial") this.#chunk("agent_message_chunk", entry.text);
      this.#show(entry);
    }
  }

  /** ZenCode's own words, set apart from the model's. */
  aside(text: string): void {
    if (text) this.#chunk("agent_message_chunk", `\n\n${fenced(escapeControls(text))}\n\n`);
  }

  #show(event: AgentEvent): void {
    switch (event.type) {
      case "text_delta":
      case "reasoning_delta":
        if (event.agent) break; // a subagent's report comes as its call's result
        this.#chunk(event.type === "text_delta" ? "agent_message_chunk" : "agent_thought_chunk", event.text);
        break;
      case "message":
        this.#showCalls(event.message, event.agent);
        break;
      case "call_start":
        this.calls.start(event, event.title, event.preview);
        break;
      case "call_output":
        this.calls.output(event, event.text);
        break;
      case "check":
        this.calls.check(event);
        break;
      case "notice":
        this.#notice(event.level, event.text);
        break;
      case "retry":
      case "compaction":
        this.#notice("info", describeEvent(event) ?? "");
        break;
      case "activity":
        // A download takes minutes, and is named once.
        if (!event.total || event.text === this.#download) break;
        this.#download = event.text;
        this.#notice("info", `${event.text} (${formatBytes(event.total)})`);
    }
  }

  #showCalls(message: Message, agent: string | undefined): void {
    if (message.role === "tool") this.calls.finish(message, agent);
    if (message.role !== "assistant") return;
    for (const part of message.parts) if (part.type === "call") this.calls.announce(part, agent);
  }

  #replayWords(message: Message): void {
    if (message.role === "user" && message.source === "person") {
      // Parts after the first are attached files.
      const [typed] = message.content;
      if (typed?.type === "text") this.#chunk("user_message_chunk", typed.text);
    }
    for (const part of message.role === "assistant" ? message.parts : []) {
      if (part.type === "text") this.#chunk("agent_message_chunk", part.text);
      if (part.type === "reasoning") this.#chunk("agent_thought_chunk", part.text);
    }
  }

  #notice(severity: "info" | "warning", text: string): void {
    if (this.#showsNotices) this.#send({ sessionUpdate: "notice", severity, title: escapeControls(text) });
    else this.aside(severity === "warning" ? `Warning: ${text}` : text);
  }

  #chunk(sessionUpdate: Chunk, text: string): void {
    if (text) this.#send({ sessionUpdate, content: { type: "text", text } });
  }
}
