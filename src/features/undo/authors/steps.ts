import { type FileChange, TYPED_CALL } from "../../../kernel/change.ts";
import type { Entry } from "../../../kernel/event.ts";

/** A change that the agent made in `turn`, or an undo or redo of one. */
export type Step = FileChange & { turn: number; at: string; isReversal: boolean };

/** Oldest first. What git checked out is left out, and so is what the user's own `!` commands wrote. */
export function agentSteps(entries: Iterable<Entry>): Step[] {
  const steps: Step[] = [];
  const edited = new Set<string>();
  for (const entry of entries) {
    if (entry.type !== "change" && entry.type !== "undo") continue;
    const { target: turn, at } = entry;
    const isReversal = entry.type === "undo";
    if (isReversal ? entry.planned : entry.callId.startsWith(TYPED_CALL)) continue;
    const checkedOut = new Set(isReversal ? [] : entry.checkedOut);
    for (const { path, before, after } of entry.changes) {
      const key = `${turn} ${path}`;
      if (!isReversal && !checkedOut.has(path)) edited.add(key);
      if (edited.has(key) && !checkedOut.has(path)) steps.push({ path, before, after, turn, at, isReversal });
    }
  }
  return steps;
}
