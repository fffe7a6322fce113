import type { Display } from "./message.ts";
import type { Effect } from "./tool.ts";

export type Mode = "plan" | "ask" | "auto" | "yolo";
export const MODES = ["plan", "ask", "auto", "yolo"] as const satisfies Mode[];

export interface ApprovalRequest {
  callId: string;
  tool: string;
  title: string;
  /** Why this needs a yes. */
  reason: string;
  effects: readonly Effect[];
  preview?: Display;
  /** The rules that `always` would save, and where they would hold. Absent when no short rule fits. */
  always?: { rules: readonly string[]; scope: string };
}

/** `reason` goes to the model with a `deny`. */
export type Approval = { decision: "once" | "always" | "deny"; reason?: string };

/** `true` means once. The signal fires when the answer is no longer wanted. */
export type Approver = (
  request: ApprovalRequest,
  options: { signal: AbortSignal },
) => Approval | boolean | Promise<Approval | boolean>;

/** `allow` is the flag that would have let the call run, or null if none would. */
export type Denial = { tool: string; title: string; reason: string; allow: string | null };
