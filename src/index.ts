import { openAgent } from "./agent/agent.ts";
import type { Agent, AgentOptions, CustomTool, ToolDefinition } from "./agent/api.ts";
import { checkCustomTool } from "./agent/custom-tool.ts";
import type { JsonObject } from "./kernel/message.ts";
import type { SessionInfo } from "./kernel/session-info.ts";
import { sessionsOf } from "./sdk/sessions.ts";

export type { Agent, AgentOptions, CustomTool, ToolDefinition, Turn } from "./agent/api.ts";
export type { Approval, ApprovalRequest } from "./kernel/approval.ts";
export type { TurnDiff, UndoReport } from "./kernel/change.ts";
export type { AgentEvent, Entry } from "./kernel/event.ts";
export type { TurnResult } from "./kernel/outcome.ts";
export type { SessionInfo } from "./kernel/session-info.ts";

/** Rejects with an error whose `code` is `ZENCODE_CONFIG` when the options or settings are wrong, or no model is found. */
export async function createAgent(options: AgentOptions = {}): Promise<Agent> {
  // Whatever a caller can reach becomes a promise, so the methods for our own front ends stay behind.
  const { sessionId, send, steer, entries, configure, compact, diff, undo, redo, close } = await openAgent(options);
  return { sessionId, send, steer: (text) => steer(text), entries, configure, compact, diff, undo, redo, close };
}

/** Checks a tool of your own, for the `tools` option. */
export function defineTool<Input = JsonObject>(definition: ToolDefinition<Input>): CustomTool {
  checkCustomTool(definition);
  return definition;
}

/** A workspace's sessions, newest first. */
export async function listSessions(options: Pick<AgentOptions, "cwd" | "env"> = {}): Promise<SessionInfo[]> {
  return sessionsOf(options);
}
