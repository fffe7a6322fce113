import { randomUUID } from "node:crypto";
import { copyFileSync, linkSync, statSync, unlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE } from "../host/files.ts";
import { orNothing } from "../host/look.ts";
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

export function openCall(folder: string, note: CallNote, snapshot: Snapshot | undefined): OpenCall {
  makePrivateFolder(folder);
  const stem = join(folder, `${process.pid}-${randomUUID().slice(0, 8)}`);
  const file = `${stem}.json`;
  if (snapshot) shareFile(snapshot.file, `${stem}.tree`);
  writeFileSync(file, JSON.stringify({ ...note, later: snapshot?.later, since: snapshot?.since }), {
    mode: PRIVATE_FILE,
  });
  const pulse = setInterval(() => orNothing(() => utimesSync(file, new Date(), new Date())), PULSE_MS).unref();
  let isOpen = true;
  return {
    startedAt: statSync(file).ctimeMs,
    abandon: () => clearInterval(pulse),
    end() {
      clearInterval(pulse);
      if (isOpen) removeNote(stem, snapshot !== undefined);
      isOpen = false;
    },
  };
}

/** A link costs nothing, and keeps the tree when a newer one replaces it. Not every disk has links. */
function shareFile(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch {
    copyFileSync(from, to);
  }
}

export function removeNote(stem: string, hasTree = true): void {
  for (const ending of hasTree ? [".json", ".tree"] : [".json"]) orNothing(() => unlinkSync(stem + ending));
}
