/** What is at a path. Null means that it was proven absent. */
export type FileState =
  | { kind: "file"; hash: string; mode: number }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode: number }
  | null;

/** `path` is relative to the workspace. */
export type FileChange = { path: string; before: FileState; after: FileState };

/** Something that undo does not cover, and why. */
export type Gap = { path: string; reason: string };

export type ChangeRecord = { type: "change"; callId: string; changes: readonly FileChange[]; gaps: readonly Gap[] };

export type UndoRecord = {
  type: "undo";
  direction: "undo" | "redo";
  /** The turn whose changes went back, or came again. */
  target: number;
  changes: readonly FileChange[];
};

export interface DiffOptions {
  /** By default, the latest turn that changed files. */
  turn?: number;
  /** Only these files and folders. */
  paths?: readonly string[];
}

export interface UndoOptions extends DiffOptions {
  /** Reports what would happen, and changes nothing. */
  dryRun?: boolean;
}

/** `patch` is a unified diff, and is empty for what has no lines, such as a binary file or a folder. */
export type FileDiff = { path: string; change: "created" | "modified" | "deleted"; patch: string };

/** `turn` is null when there is nothing to show. */
export type TurnDiff = { turn: number | null; files: readonly FileDiff[]; notCovered: readonly Gap[] };

/** `files` went back, some of them `merged` with later work. `conflicts` were left as they are. */
export type UndoReport = TurnDiff & { merged: readonly string[]; conflicts: readonly Gap[] };
