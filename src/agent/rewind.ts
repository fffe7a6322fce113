import type { UndoReport } from "../kernel/change.ts";
import type { Session } from "../kernel/session/session.ts";
import type { TurnInfo } from "../kernel/session-info.ts";
import type { Runtime } from "../wrappers/runtime.ts";

export interface RewindOptions {
  /** Things go back to how they were before this turn began. */
  turn: number;
  restore: "code" | "conversation" | "both";
  dryRun?: boolean;
}

/** The turns that the conversation still holds, oldest first. */
export function turnsOf(session: Session): TurnInfo[] {
  let turns: TurnInfo[] = [];
  for (const entry of session.records()) {
    if (entry.type === "turn_start") turns.push({ turn: entry.turn, title: entry.title, at: entry.at });
    if (entry.type === "rewind") turns = turns.filter(({ turn }) => turn < entry.target);
  }
  return turns;
}

export async function rewind(
  { session, journal }: Runtime,
  { turn, restore, dryRun }: RewindOptions,
): Promise<UndoReport | null> {
  if (!turnsOf(session).some((known) => known.turn === turn)) throw new Error(`This conversation has no turn ${turn}.`);
  // Files go first, so that the note which tells the model about them is rewound with the rest.
  const report = restore === "conversation" ? null : await journal.undoSince(turn, { dryRun });
  if (restore !== "code" && !dryRun) {
    session.append({ type: "rewind", target: turn });
    session.sync();
  }
  return report;
}
