import { openAgent } from "./agent/agent.ts";
import type { Agent, AgentOptions } from "./agent/api.ts";
import { locate } from "./host/paths.ts";
import { type CustomTool, checkCustomTool, type ToolDefinition } from "./kernel/custom-tool.ts";
import type { JsonObject } from "./kernel/message.ts";
import type { SessionInfo } from "./kernel/outcome.ts";
import { sessionsIn } from "./kernel/session/store.ts";

export type { Agent, AgentOptions, Turn } from "./agent/api.ts";
export type { Approval, ApprovalRequest } from "./kernel/approval.ts";
export type { TurnDiff, UndoReport } from "./kernel/change.ts";
export type { CustomTool, ToolDefinition } from "./kernel/custom-tool.ts";
export type { AgentEvent, Entry } from "./kernel/event.ts";
export type { SessionInfo, TurnResult } from "./kernel/outcome.ts";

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
  return sessionsIn(locate(options.cwd, options.env));
}
