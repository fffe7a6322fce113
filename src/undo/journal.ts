import type { DiffOptions, TurnDiff, UndoOptions, UndoReport } from "../core/change.ts";
import type { Effect } from "../core/tool.ts";
import type { Place } from "../host/place.ts";
import type { Session } from "../session/session.ts";
import type { Settings } from "../settings/schema.ts";

export interface Journal {
  /** Runs `work` and records what it changed in the workspace, also when it fails. */
  track<T>(callId: string, effects: readonly Effect[], work: () => Promise<T>, signal: AbortSignal): Promise<T>;
  /** The files that differ from the start of that turn through its own work, sorted. */
  changedFiles(turn: number): string[];
  diff(options: DiffOptions): Promise<TurnDiff>;
  undo(options: UndoOptions): Promise<UndoReport>;
  redo(options: UndoOptions): Promise<UndoReport>;
  /** Undoes that turn and every later one. */
  undoSince(turn: number, options: { dryRun?: boolean }): Promise<UndoReport>;
  close(): Promise<void>;
}

export function openJournal(_needs: { place: Place; settings: Settings; session: Session }): Journal {
  const missing = (): Promise<never> => Promise.reject(new Error("Undo is not built yet."));
  return {
    track: (_callId, _effects, work) => work(),
    changedFiles: () => [],
    diff: missing,
    undo: missing,
    redo: missing,
    undoSince: missing,
    close: async () => {},
  };
}
