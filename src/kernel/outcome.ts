import type { Denial } from "./approval.ts";
import type { Usage } from "./message.ts";

export type TurnStatus = "done" | "failed" | "unverified" | "limit" | "aborted";

export type Verification = {
  command: string;
  passed: boolean;
  rounds: number;
  weakenedTests: readonly string[];
  /** What the added tests do on the code as it was. Null if none was added, and missing only from older logs. */
  newTests?: "fail_before" | "pass_before" | "unclear" | null;
};

/** One of several tries at a turn. `changedLines` counts those added and those removed. */
export type AttemptSummary = Pick<
  TurnResult,
  "status" | "verification" | "changedFiles" | "usage" | "costUsd" | "error"
> & {
  model: string;
  applied: boolean;
  changedLines: number;
  ms: number;
};

/** How a turn ended. Paths are relative to the workspace. */
export type TurnResult = {
  type: "result";
  status: TurnStatus;
  text: string;
  sessionId: string;
  usage: Usage;
  costUsd: number | null;
  changedFiles: readonly string[];
  /** What this turn changed and undo cannot bring back. Missing only from older logs. */
  lost?: readonly string[];
  denied: readonly Denial[];
  verification: Verification | null;
  /** The last test command that the model ran itself, and the files that have changed since. Missing from older logs. */
  evidence?: { command: string; passed: boolean; changedSince: readonly string[] } | null;
  /** Only with the `attempts` option. */
  attempts?: readonly AttemptSummary[];
  /** Why, when the status is `failed` or `limit`, or when an attempt that passed was not applied. */
  error?: string;
};

/** `title` is the session's name, or else the start of its first prompt, and `updatedAt` is an ISO time. */
export type SessionInfo = { id: string; title: string; updatedAt: string; turns: number };

/** A turn that the conversation can be rewound to the start of. */
export type TurnInfo = { turn: number; title: string; at: string };

/** Estimated tokens in the next request, by kind. */
export type ContextUse = { system: number; tools: number; user: number; replies: number; results: number };
