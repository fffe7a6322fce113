// What the page is given. Text is stored once and named by its position, so the size follows the log's.
import type { FileDiff, Uncovered } from "../../../kernel/change.ts";
import type { CheckRecord, CompactionRecord } from "../../../kernel/event.ts";
import type { CallStatus, Reply, Usage } from "../../../kernel/message.ts";
import type { ContextUse, TurnResult } from "../../../kernel/outcome.ts";

export interface Story {
  id: string;
  workspace: string;
  forkOf: string | null;
  warnings: string[];
  texts: string[];
  images: { dataUrl: string }[];
  messages: Said[];
  links: Link[];
  preambles: Preamble[];
  /** In the order that they are listed. */
  rows: Row[];
}

/** Positions in the story's lists. */
export type TextId = number;
export type MessageId = number;

export type Piece =
  | { type: "text" | "reasoning"; text: TextId }
  | { type: "call"; id: string; name: string; text: TextId }
  /** `image` is absent when the bytes are gone. */
  | { type: "media"; mime: string; image?: number }
  | { type: "opaque" };

/** A message. `about` is a result's tool. */
export type Said = { from: "person" | "agent" | "model" | "tool"; about?: string; pieces: Piece[]; tokens: number };

/** A history is its last link, and requests share the links that they begin with. */
export type Link = [before: number, message: MessageId];
export const NO_LINK = -1;

/** What precedes the messages. A tool's text is its description, and its schema as JSON. */
export type Preamble = {
  model: string;
  contextWindow: number;
  system: TextId;
  tools: { name: string; description: TextId; schema: TextId }[];
};

export type Request = { preamble: number; link: number };

/** Times are in milliseconds since the epoch. */
export type Span = { kind: "model" | "tool" | "wait" | "subagent"; start: number; end: number };

/** `parent` is the row that this one is listed under. `thread` is 0, or the row of the call that began a subagent. */
export type Paths = { parent?: number; thread: number; at: number; spans: Span[] };

export type Spending = { usage: Usage; costUsd: number | null };
export type Changes = { files: (Omit<FileDiff, "patch"> & { patch?: TextId })[]; gaps: readonly Uncovered[] };
export type Ending = Pick<TurnResult, "status" | "error" | "changedFiles" | "verification" | "attempts"> & {
  at: number;
};

/** `ending` is absent while the turn runs, and after a crash. `last` is the history that a failed turn left. */
export type Turn = { kind: "turn"; number: number; title: TextId; rewound?: true; ending?: Ending; last?: Request };

export type Step = Spending & {
  kind: "step";
  /** Counted from 1 in its thread. */
  number: number;
  request: Request;
  reply: MessageId;
  stop: Reply["stop"];
  use: ContextUse;
  /** The row of the thread's step before this one. */
  previous?: number;
  /** What was done to the history since then. */
  edits: ("compaction" | "rewind")[];
  /** Why much less came from the cache than could have. */
  miss?: string;
};

export type Call = {
  kind: "call";
  name: string;
  input: TextId;
  title?: string;
  /** Both are absent until the call has a result. */
  status?: CallStatus;
  result?: MessageId;
  exitCode?: number | null;
  approvals: { decision: "once" | "always" | "deny"; title: string; reason?: string }[];
  changes?: Changes;
  subagent?: string;
};

export type Happening =
  | Turn
  | Step
  | Call
  | { kind: "message"; message: MessageId }
  | { kind: "preamble"; preamble: number }
  | { kind: "partial"; text: TextId }
  | ({ kind: "compaction"; summary?: TextId; masks: number; spent?: Spending } & Pick<
      CompactionRecord,
      "method" | "tokensBefore" | "tokensAfter"
    >)
  | ({ kind: "check"; output: TextId } & Pick<CheckRecord, "command" | "round" | "passed" | "failedBefore">)
  | { kind: "undo" | "redo" | "change"; target: number; changes: Changes; left: readonly string[] }
  | { kind: "attempts"; spent: Spending }
  | { kind: "rewind"; target: number };

export type Row = Paths & Happening;
