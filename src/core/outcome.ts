import type { Denial } from "./approval.ts";
import type { Usage } from "./message.ts";

export type TurnStatus = "done" | "failed" | "unverified" | "limit" | "aborted";

export type Verification = { command: string; passed: boolean; rounds: number; weakenedTests: readonly string[] };

/** How a turn ended. Paths are relative to the workspace. */
export type TurnResult = {
  type: "result";
  status: TurnStatus;
  text: string;
  sessionId: string;
  usage: Usage;
  costUsd: number | null;
  changedFiles: readonly string[];
  denied: readonly Denial[];
  verification: Verification | null;
  /** Why, when the status is `failed` or `limit`. */
  error?: string;
};
