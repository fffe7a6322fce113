/** What is at a path. Null means that it was proven absent. */
export type FileState =
  /** `hash` is the SHA-256 of the bytes, and names their blob in the undo store. */
  | { kind: "file"; hash: string; mode: number }
  | { kind: "link"; target: string }
  | { kind: "folder"; mode: number }
  /**
   * Something of which the store has no copy. `stamp` only tells whether it changed. With an `id`, it is a file or
   * folder that undo can move whole, between paths or to and from the trash.
   */
  | { kind: "unsaved"; stamp: string; reason: string; id?: string }
  | null;

/** `path` is relative to the workspace. In a name that is not UTF-8, each byte from 0x80 is U+DC00 plus the byte. */
export type FileChange = { path: string; before: FileState; after: FileState };

/** Something that undo does not cover, and why. The path `.` stands for the whole workspace. */
export type Uncovered = { path: string; reason: string };

/** `lost` means that something may have been destroyed, not only added. */
export type RecordedUncovered = Uncovered & { lost?: boolean };

/**
 * Changes in one repository, whose git folder is given relative to the workspace. Their paths are relative to that
 * folder. A ref is a link to its object, and an index is the text that `git ls-files -s -v -z` prints.
 * They are `unsure` if the command did not name git, since the user may have made them meanwhile.
 */
export type GitChanges = { repository: string; changes: readonly FileChange[]; heads: GitHeads; unsure?: boolean };

/** What each checkout's HEAD holds, and the commit that this leads to, by the path of that HEAD. */
export type GitHeads = Readonly<Record<string, { text: string; commit?: string }>>;

/** The `callId` of the changes that were made while the check ran. */
export const CHECK_CALL = "zencode_check";

/** How the `callId` of a command that the user typed starts. */
export const TYPED_CALL = "typed_";

export type ChangeRecord = {
  type: "change";
  callId: string;
  /** The turn that made the call. After a crash, the entry is written in a later one. */
  target: number;
  changes: readonly FileChange[];
  gaps: readonly RecordedUncovered[];
  /** These may be somebody else's, and are undone only when their path is named. */
  unsure?: readonly FileChange[];
  /** The paths among `changes` that git wrote for another branch or a new worktree. They are no edits. */
  checkedOut?: readonly string[];
  git?: readonly GitChanges[];
  /** The workspace's branch and commit after the call. */
  head?: string;
};

export type Direction = "undo" | "redo";

export type UndoRecord = {
  type: "undo";
  direction: Direction;
  /** The turn whose changes went back, or came again. */
  target: number;
  changes: readonly FileChange[];
  /** This is only the plan. A second entry follows once it has been carried out. */
  planned?: boolean;
  /** Paths that needed nothing, or for which nothing can ever be done. */
  settled?: readonly string[];
  /** Paths that were left because of a conflict, and may be tried again. */
  left?: readonly string[];
  /** The turns whose gaps were reported. */
  reported?: readonly number[];
  /** No path was named, so the changes that may be somebody else's are still there. */
  spared?: boolean;
  /** Only a part of the turn's change to each of these paths went back. */
  partial?: boolean;
  /** A repository with no changes here was left as it was. */
  git?: readonly GitChanges[];
  head?: string;
};

export interface DiffOptions {
  /** By default, the latest turn that changed files. */
  turn?: number;
  /** Only these files and folders: relative to the workspace, or absolute. */
  paths?: readonly string[];
}

export interface UndoOptions extends DiffOptions {
  /** Reports what would happen, and changes nothing. */
  dryRun?: boolean;
}

/**
 * `patch` is a unified diff in git's format, and is empty for what has no lines, such as a binary file or a folder.
 * A folder's path ends in `/`, and is listed only when nothing in it is.
 */
export type FileDiff = { path: string; change: "created" | "modified" | "deleted"; patch: string };

/** `omitted` says why there are no lines to show. */
export type ExplainedDiff = FileDiff & { omitted?: string };

/** `turn` is null when there is nothing to show. */
export type TurnDiff = {
  turn: number | null;
  files: readonly FileDiff[];
  notCovered: readonly Uncovered[];
  /** A sentence for each change to git's branches, index, stash and the like. */
  git?: readonly string[];
};

/** `files` went back, some of them `merged` with later work. `conflicts` were left as they are. */
export type UndoReport = TurnDiff & {
  merged: readonly string[];
  conflicts: readonly Uncovered[];
  /** Why a person should see a dry run of this first. */
  caution?: string;
};

/** The record of what each turn did to the workspace, and the way back. */
export interface Journal {
  /** What that turn changed, net and sorted, folders included, without what git checked out. Undoing it does not change the answer. */
  changes(turn: number): FileChange[];
  /** A hash of the workspace as it is now, as far as undo covers it. Undefined if it cannot be scanned. */
  fingerprint(): Promise<string | undefined>;
  /** The large ignored and dependency folders, whose contents the fingerprint leaves out. */
  skippedFolders(): Promise<string[]>;
  /** The bytes that a file state's hash names. Undefined if they have been pruned. */
  readImage(hash: string): Promise<Uint8Array | undefined>;
  diff(options: DiffOptions): Promise<TurnDiff>;
  undo(options: UndoOptions): Promise<UndoReport>;
  redo(options: UndoOptions): Promise<UndoReport>;
  /** Undoes that turn and every later one. */
  undoSince(turn: number, options: { dryRun?: boolean }): Promise<UndoReport>;
}
