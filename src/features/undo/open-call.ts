import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  copyFileSync,
  fstatSync,
  ftruncateSync,
  futimesSync,
  linkSync,
  openSync,
  rmSync,
} from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE } from "../../host/files.ts";
import { orNothing, succeeds } from "../../host/look.ts";
import type { Moment } from "./stamp.ts";
import type { Row } from "./tree.ts";
import type { Snapshot } from "./watcher.ts";
import type { PathState } from "./writes.ts";

// While a call runs, a note on disk says how things were before it, and is touched like a pulse. If the process is
// killed, the note stays. What changed before its last touch is the call's work; anything later may be the user's.

const PULSE_MS = 20;

export interface CallNote {
  callId: string;
  turn: number;
  /** When the turn began, in milliseconds since the epoch. */
  turnStart: number;
  /** The paths that the call said it would write. */
  written: readonly PathState[];
  /** The hash of what it meant to write there. */
  intended?: string;
  /** With a scan: the rows that complete the tree beside the note. */
  later?: readonly Row[];
  /** With a scan that may have passed over a write: when it began. */
  since?: Moment;
}

export interface OpenCall {
  /** By the disk's clock. */
  readonly startedAt: number;
  /** Leaves the note for the next run to find. */
  abandon(): void;
  end(): void;
}

/** `tree` is the saved tree that is linked beside the note. */
type NoteFile = { stem: string; descriptor: number; tree?: string };

/** An empty note stands for no call. So a file is emptied and used again, which costs far less than making one. */
export class CallNotes {
  readonly folder: string;
  readonly #idle: NoteFile[] = [];
  #closed = false;

  constructor(folder: string) {
    this.folder = folder;
  }

  open(note: CallNote, snapshot: Snapshot | undefined): OpenCall {
    const file = this.#idle.pop() ?? this.#create();
    const { descriptor } = file;
    try {
      if (snapshot) putTreeBeside(file, snapshot.file);
      appendFileSync(descriptor, JSON.stringify({ ...note, later: snapshot?.later, since: snapshot?.since }));
    } catch (error) {
      discard(file);
      throw error;
    }
    const touch = (): void => orNothing(() => futimesSync(descriptor, new Date(), new Date()));
    let pulse: NodeJS.Timeout | undefined = setInterval(touch, PULSE_MS).unref();
    const finish = (work: () => void) => (): void => {
      clearInterval(pulse);
      if (pulse) work();
      pulse = undefined;
    };
    return {
      startedAt: fstatSync(descriptor).ctimeMs,
      abandon: finish(() => closeSync(descriptor)),
      end: finish(() => this.#putAway(file)),
    };
  }

  close(): void {
    this.#closed = true;
    this.#idle.splice(0).forEach(discard);
  }

  #create(): NoteFile {
    makePrivateFolder(this.folder);
    const stem = join(this.folder, `${process.pid}-${randomUUID().slice(0, 8)}`);
    return { stem, descriptor: openSync(`${stem}.json`, "ax", PRIVATE_FILE) };
  }

  #putAway(file: NoteFile): void {
    const isEmptied = !this.#closed && succeeds(() => ftruncateSync(file.descriptor));
    if (isEmptied) this.#idle.push(file);
    else discard(file);
  }
}

/** A link costs nothing, and keeps the tree when a newer one replaces it. Not every disk has links. */
function putTreeBeside(file: NoteFile, tree: string): void {
  if (file.tree === tree) return;
  const beside = `${file.stem}.tree`;
  rmSync(beside, { force: true });
  try {
    linkSync(tree, beside);
  } catch {
    copyFileSync(tree, beside);
  }
  file.tree = tree;
}

function discard({ stem, descriptor }: NoteFile): void {
  removeNote(stem);
  closeSync(descriptor);
}

export function removeNote(stem: string): void {
  for (const ending of [".json", ".tree"]) orNothing(() => rmSync(stem + ending));
}
