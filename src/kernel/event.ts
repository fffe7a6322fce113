import type { ChangeRecord, UndoRecord } from "./change.ts";
import type { Display, Message, Usage } from "./message.ts";
import type { ModelDelta } from "./model.ts";
import type { TurnResult } from "./outcome.ts";
import type { ToolSpec } from "./tool.ts";

/** A turn's title is its prompt, cut to this length with no mark. */
export const TURN_TITLE_LENGTH = 200;

/** Everything that comes before the messages in a request. */
export type ContextRecord = {
  type: "context";
  model: string;
  contextWindow: number;
  system: string;
  tools: readonly ToolSpec[];
};

/** New text for one part of one message, both named by position. For a call, it is the new input. */
export type Mask = { message: number; part: number; text: string };

/** The history is replaced. It says how, and repeats nothing that the log already has. */
export type CompactionRecord = {
  type: "compaction";
  method: "mask" | "summary" | "fallback";
  /** How many messages, from the start of the history, the summary stands for. */
  upTo: number;
  summary?: string;
  /** The positions of those among them that stay as they are. */
  kept?: readonly number[];
  masks?: readonly Mask[];
  /** The origins whose replies lose their `state`, because it is bound to what came before it. */
  unsigned?: readonly string[];
  tokensBefore: number;
  tokensAfter: number;
  /** What writing the summary took. */
  usage?: Usage;
  costUsd?: number | null;
};

export type CheckRecord = {
  type: "check";
  command: string;
  round: number;
  passed: boolean;
  output: string;
  ms: number;
  /** Whether it failed before the turn too. Absent when that is not known. */
  failedBefore?: boolean;
};

/** What a session log holds. More types may be added, so ignore those that you do not know. */
export type LogRecord =
  | ContextRecord
  | { type: "turn_start"; title: string }
  | { type: "message"; message: Message }
  /** Text of a reply that was interrupted. It is shown, and never sent to a model. */
  | { type: "partial"; text: string }
  | { type: "approval"; callId: string; title: string; decision: "once" | "always" | "deny"; reason?: string }
  /** A call with side effects is about to run. */
  | { type: "intent"; callId: string }
  | ChangeRecord
  | UndoRecord
  | CompactionRecord
  | CheckRecord
  /** What a turn's attempts spent in all. Their own logs are not kept. */
  | { type: "attempts"; usage: Usage; costUsd: number | null }
  /** What the web search of this call cost. */
  | { type: "search"; callId: string; usage: Usage; costUsd: number | null }
  /** A subagent for this call keeps its own log under `sessionId`. Written at its start, and again with what it spent. */
  | { type: "subagent"; callId: string; sessionId: string; name: string; usage?: Usage; costUsd?: number | null }
  /** The history goes back to what it was before `target` began. */
  | { type: "rewind"; target: number }
  | { type: "turn_end"; result: TurnResult; ms: number };

/** `at` is an ISO time. Turns count from 1; an entry written between turns has the last turn's number. */
export type Entry = LogRecord & { turn: number; at: string };

/** What is shown as it happens, and not stored. */
export type Progress =
  | ModelDelta
  | { type: "request"; model: string; messages: number }
  /** The attempt failed: drop its deltas. */
  | { type: "retry"; attempt: number; delayMs: number; reason: string }
  | { type: "call_start"; callId: string; name: string; title: string; preview?: Display }
  | { type: "call_output"; callId: string; text: string }
  /** Slow work that is neither a reply nor a call. `done` and `total` are bytes, and `attempt` counts from 1. */
  | { type: "activity"; text: string; done?: number; total?: number; attempt?: number }
  | { type: "notice"; level: "info" | "warning"; text: string };

/** On a subagent's events, `agent` is the id of the call that started it. */
export type AgentEvent = (Entry | Progress) & { agent?: string };
