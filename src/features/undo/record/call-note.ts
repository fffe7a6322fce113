import { randomUUID } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  statSync,
  unlinkSync,
  utimesSync,
} from "node:fs";
import { basename, join } from "node:path";
import { briefFile, makePrivateFolder, orNothing, succeeds } from "../../../host/files.ts";
import { isRunning } from "../../../host/lock.ts";
import type { ChangeRecord, FileChange } from "../../../kernel/change.ts";
import { messageOf } from "../../../util/errors.ts";
import { diskPath, isNoRoom, namesIn, statAt, type TimeSlicer, timeOf } from "../disk.ts";
import { headOf } from "../git/repository.ts";
import type { GitSnapshot, GitWatch } from "../git/watch.ts";
import type { Row } from "../scan/tree.ts";
import { loadTree, type Snapshot, type WorkspaceIndex } from "../scan/workspace-index.ts";
import { childOf, isWithin, parentOf } from "../state.ts";
import type { Held } from "./held.ts";
import { outcomeOf } from "./outcome.ts";
import type { PathState } from "./written.ts";

// While a call runs, a note on disk says how things were before it, and is touched like a pulse. If the process is
// killed, the note stays. What changed before its last touch is the call's work; anything later may be the user's.

const PULSE_MS = 20;
const UNSURE = "changed after ZenCode was killed, or just before, so it may be your own work; name it to undo it";

export interface CallNote {
  callId: string;
  turn: number;
  /** When the turn began, in milliseconds since the epoch. */
  turnStart: number;
  /** The paths that the call said it would write. */
  written: readonly PathState[];
  /** The hashes of what it meant to write there, and null if it meant to delete. Older notes have one hash. */
  intended?: string | readonly (string | null)[];
  held?: readonly Held[];
  git?: GitSnapshot;
  head?: string;
  /** With a scan: the rows that complete the tree beside the note. */
  later?: readonly Row[];
}

export interface OpenCall {
  readonly stem: string;
  /** Leaves the note for the next run to find. */
  abandon(): void;
  end(): void;
}

export function openCall(folder: string, note: CallNote, snapshot: Snapshot | undefined): OpenCall {
  makePrivateFolder(folder);
  const stem = join(folder, `${process.pid}-${randomUUID().slice(0, 8)}`);
  let retire: () => void;
  try {
    // A link costs nothing, and keeps the tree when a newer one replaces it. Not every disk has links.
    const tree = `${stem}.tree`;
    if (snapshot && !succeeds(() => linkSync(snapshot.file, tree))) copyFileSync(snapshot.file, tree);
    retire = briefFile(`${stem}.json`, idleNote(folder), JSON.stringify({ ...note, later: snapshot?.later }));
  } catch (error) {
    removeNote(stem);
    throw error;
  }
  const touch = (): void => orNothing(() => utimesSync(`${stem}.json`, new Date(), new Date()));
  const pulse = setInterval(touch, PULSE_MS).unref();
  return {
    stem,
    abandon: () => clearInterval(pulse),
    end() {
      clearInterval(pulse);
      retire();
      removeNote(stem);
    },
  };
}

/** The note's file, between two calls. */
export function idleNote(folder: string): string {
  return join(folder, "idle");
}

export function removeNote(stem: string): void {
  for (const ending of [".json", ".tree"]) if (existsSync(stem + ending)) orNothing(() => unlinkSync(stem + ending));
}

/** The notes that dead processes left. `locked` says that no other process can be running this session. */
export function abandonedNotes(folder: string, locked: boolean): string[] {
  const names = statAt(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.endsWith(".json") && (locked || !isRunning(Number.parseInt(name, 10))))
    .map((name) => join(folder, name.slice(0, -".json".length)));
}

function readNote(stem: string): CallNote | undefined {
  return orNothing(() => JSON.parse(readFileSync(`${stem}.json`, "utf8")) as CallNote);
}

/** Removes the half-written file that `writeAtomic` leaves beside its target when the process is killed. */
export function removeLeftovers(workspace: string, stem: string): void {
  const leftover = new RegExp(`^\\.zencode-${Number.parseInt(basename(stem), 10)}-\\w+\\.tmp$`);
  for (const folder of new Set(readNote(stem)?.written.map(({ path }) => parentOf(path)))) {
    for (const name of orNothing(() => namesIn(diskPath(workspace, folder))) ?? []) {
      if (leftover.test(name)) orNothing(() => unlinkSync(diskPath(workspace, childOf(folder, name))));
    }
  }
}

/** What a call that was cut off had changed. Undefined if the note is empty or torn, since then none was running. */
export async function recoverCall(
  stem: string,
  index: WorkspaceIndex,
  watch: GitWatch,
  slicer: TimeSlicer,
): Promise<ChangeRecord | undefined> {
  const note = readNote(stem);
  if (!note) return undefined;
  const record = { type: "change", callId: note.callId, target: note.turn } as const;
  try {
    const { mtimeMs, ctimeMs } = statSync(`${stem}.json`);
    const lastPulse = Math.min(mtimeMs, ctimeMs);
    const tree = note.later && (await loadTree(index.workspace, `${stem}.tree`, note.later, slicer));
    const findings = tree ? (await index.scan(tree, "compare", slicer)).findings : [];
    const git = await watch.compare(note.git ?? {}, tree, findings, lastPulse);
    const { changes, gaps, spare, ...rest } = outcomeOf(index.workspace, index.store, note, {
      findings,
      git,
      knownId: () => undefined,
    });
    // A file tool's write is over before the first pulse, so it is known by its bytes, and its new folders with it.
    const intended: unknown[] = [note.intended].flat();
    const landed = changes.filter(({ after }) => intended.includes(after?.kind === "file" ? after.hash : after));
    const isCalls = (change: FileChange): boolean =>
      landed.some(({ path }) => isWithin(change.path, path)) || timeOf(index.workspace, change) < lastPulse;
    const sure = new Set(changes.filter(isCalls));
    const unsure = changes.filter((change) => !sure.has(change));
    const doubts = unsure.map(({ path }) => ({ path, reason: UNSURE, lost: true }));
    return {
      ...record,
      ...rest,
      head: git.changes.length > 0 ? headOf(index.workspace) : note.head,
      changes: [...sure],
      unsure,
      gaps: [...gaps, ...doubts],
    };
  } catch (error) {
    if (isNoRoom(error)) throw error;
    const reason = `ZenCode was killed during a call, and what it changed is not known: ${messageOf(error)}`;
    return { ...record, changes: [], gaps: [{ path: ".", reason, lost: true }] };
  }
}
