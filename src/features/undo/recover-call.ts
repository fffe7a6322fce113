import { readdirSync, readFileSync, statSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { orNothing } from "../../host/look.ts";
import type { ChangeRecord, FileChange } from "../../kernel/change.ts";
import { messageOf } from "../../util/errors.ts";
import { diskPath, namesIn, type Pace, statAt } from "./disk.ts";
import { type Outcome, sortFindings } from "./gaps.ts";
import type { CallNote } from "./open-call.ts";
import { ancestorsOf, childOf, isWithin, parentOf } from "./state.ts";
import type { Store } from "./store.ts";
import { loadTree } from "./tree-file.ts";
import { isAlive } from "./turnstile.ts";
import type { Watcher } from "./watcher.ts";
import { writtenChanges } from "./writes.ts";

const UNSURE = "changed after ZenCode was killed, or just before, so it may be your own work; name it to undo it";

/** The notes that dead processes left. `locked` says that no other process can be running this session. */
export function abandonedNotes(folder: string, locked: boolean): string[] {
  const names = statAt(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.endsWith(".json") && (locked || !isAlive(Number.parseInt(name, 10))))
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

type Needs = { workspace: string; store: Store; watcher: Watcher; pace: Pace };

/** What a call that was cut off had changed. Undefined if the note is empty or torn, since then none was running. */
export async function recoverCall(stem: string, needs: Needs): Promise<ChangeRecord | undefined> {
  const note = readNote(stem);
  if (!note) return undefined;
  const record = { type: "change", callId: note.callId, target: note.turn } as const;
  try {
    const { mtimeMs, ctimeMs } = statSync(`${stem}.json`);
    const lastPulse = Math.min(mtimeMs, ctimeMs);
    const { changes, gaps } = await changesSince(note, stem, needs);
    // A file tool's write is over before the first pulse, so it is known by its bytes, and its new folders with it.
    const landed = changes.filter(({ after }) => after?.kind === "file" && after.hash === note.intended);
    const isCalls = (change: FileChange): boolean =>
      landed.some(({ path }) => isWithin(change.path, path)) || timeOf(needs.workspace, change) < lastPulse;
    const sure = new Set(changes.filter(isCalls));
    const unsure = changes.filter((change) => !sure.has(change));
    const doubts = unsure.map(({ path }) => ({ path, reason: UNSURE, lost: true }));
    return { ...record, changes: [...sure], unsure, gaps: [...gaps, ...doubts] };
  } catch (error) {
    const reason = `ZenCode was killed during a call, and what it changed is not known: ${messageOf(error)}`;
    return { ...record, changes: [], gaps: [{ path: ".", reason, lost: true }] };
  }
}

async function changesSince(note: CallNote, stem: string, needs: Needs): Promise<Outcome> {
  const { workspace, store, watcher, pace } = needs;
  if (!note.later) return { changes: writtenChanges(workspace, store, note.written, []), gaps: [] };
  const tree = await loadTree(workspace, `${stem}.tree`, note.later, pace);
  const { findings } = await watcher.scan(tree, "compare", pace, note.since);
  const { changes, gaps } = sortFindings(workspace, findings, note.turnStart);
  return { changes: writtenChanges(workspace, store, note.written, changes), gaps };
}

/** The latest time at which a change can have been made. A deletion is dated by the nearest folder that is left. */
function timeOf(workspace: string, { path, before, after }: FileChange): number {
  for (const candidate of [path, ...ancestorsOf(path).reverse(), ""]) {
    const stats = orNothing(() => statAt(diskPath(workspace, candidate)));
    if (!stats) continue;
    const isNewFolder = before === null && after?.kind === "folder" && stats.birthtimeMs > 0;
    return isNewFolder ? stats.birthtimeMs : stats.ctimeMs;
  }
  return 0;
}
