// What the page is given. A message is stored once and named by its position, so the size follows the log's.

import type { ExplainedDiff, Uncovered } from "../../kernel/change.ts";
import type { CheckRecord, CompactionRecord, ContextRecord } from "../../kernel/event.ts";
import type { CallStatus, Content, Part, Reply } from "../../kernel/message.ts";
import type { ContextUse, TurnResult } from "../../kernel/outcome.ts";
import type { Spent } from "../../kernel/session/state.ts";

export interface Timeline {
  id: string;
  workspace: string;
  forkOf: string | null;
  warnings: string[];
  /** By blob. An image whose bytes are gone is absent. */
  images: Record<string, { dataUrl: string }>;
  messages: PageMessage[];
  /** A history only grows, so its requests share it. A compaction or a rewind begins another. */
  histories: MessageId[][];
  /** In the order that they are listed. */
  rows: Row[];
}

export type MessageId = number;
export type PageMessage = {
  from: "person" | "agent" | "model" | "tool";
  tool?: string;
  parts: (Part | Content)[];
  tokens: number;
};

export const NONE = -1;

/** `setup` is the row that holds its system prompt and tools. It has the first `length` messages of `history`. */
export type Request = { setup: number; history: number; length: number };

/** In milliseconds since the epoch. `other` is the whole of a turn or a subagent, and counts where nothing else does. */
export type Span = { kind: "model" | "tool" | "wait" | "other"; start: number; end: number };

export type Changes = { files: ExplainedDiff[]; gaps: readonly Uncovered[] };

export type Turn = {
  kind: "turn";
  number: number;
  title: string;
  rewound?: true;
  /** Absent while the turn runs, and after a crash. */
  ending?: Pick<TurnResult, "status" | "error" | "changedFiles" | "verification" | "attempts">;
  /** The history that a failed turn left. */
  last?: Request;
};

export type Setup = ContextRecord & { kind: "setup"; tokens: Pick<ContextUse, "system" | "tools"> };

export type Step = Spent & {
  kind: "step";
  /** Counted from 1 in its thread. */
  number: number;
  request: Request;
  reply: MessageId;
  stop: Reply["stop"];
  /** The row of the thread's step before this one. */
  previous?: number;
  /** What was done to the history since then. */
  edits: ("compaction" | "rewind")[];
  /** Why much less came from the cache than could have. */
  miss?: string;
};

export type Call = Partial<Spent> & {
  kind: "call";
  name: string;
  input: string;
  title?: string;
  /** Both are absent until the call has a result. */
  status?: CallStatus;
  result?: MessageId;
  exitCode?: number | null;
  approvals: { decision: "once" | "always" | "deny"; title: string; reason?: string }[];
  changes: Changes;
  subagent?: string;
};

export type RowContent =
  | Turn
  | Setup
  | Step
  | Call
  | (CheckRecord & { kind: "check" })
  | (Omit<CompactionRecord, "masks"> & { kind: "compaction"; masks: number })
  | (Spent & { kind: "attempts" })
  | { kind: "message"; message: MessageId }
  | { kind: "ownCalls" }
  | { kind: "partial"; text: string }
  | { kind: "undo" | "redo" | "change"; target: number; changes: Changes; left: readonly string[] }
  | { kind: "rewind"; target: number };

/** `parent` is the row that this one is listed under. `thread` is 0, or the row of the call that began a subagent. */
export type Row<Kind = RowContent> = Kind & { parent?: number; thread: number; at: number; spans: Span[] };

export function setupOf({ rows }: Timeline, { setup }: Request): Setup | undefined {
  const row = rows[setup];
  return row?.kind === "setup" ? row : undefined;
}
