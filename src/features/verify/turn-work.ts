import { isCache, isGenerated } from "../../host/generated.ts";
import {
  CHECK_CALL,
  type ChangeRecord,
  type FileChange,
  type RecordedUncovered,
  TYPED_CALL,
} from "../../kernel/change.ts";
import type { Entry, LogRecord } from "../../kernel/event.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { CheckContext } from "./index.ts";

/** What the current turn did to files, with the model's part told from the check's. */
interface TurnWork {
  /** Net changes to the paths that the model touched, without caches. */
  changes: FileChange[];
  /** What the model did of which there is no copy. */
  gaps: RecordedUncovered[];
  /** Caches and build output that only the check wrote. */
  byproducts: Set<string>;
}

export function workOf({ session, journal }: CheckContext): TurnWork {
  const own = ownRecords(session);
  const touched = new Set(own.flatMap(({ changes }) => changes.map(({ path }) => path)));
  const all = journal.changes(session.turn());
  return {
    changes: all.filter(({ path }) => touched.has(path) && !isCache(path)),
    gaps: own.flatMap(({ gaps }) => gaps).filter(({ path }) => !isCache(path)),
    byproducts: new Set(all.map(({ path }) => path).filter((path) => !touched.has(path) && isGenerated(path))),
  };
}

/** The current turn's changes, as they were logged, without the check's. */
export function ownRecords(session: Session): ChangeRecord[] {
  return changesAmong(thisTurn(session)).filter(({ callId }) => callId !== CHECK_CALL);
}

export function thisTurn(session: Session): readonly Entry[] {
  const records = session.records();
  return records.slice(records.findLastIndex(({ type }) => type === "turn_start"));
}

/** Whether files that a check may read have changed since the log had this many records. */
export function sourcesChangedSince({ session }: CheckContext, count: number): boolean {
  return changesAmong(session.records().slice(count))
    .flatMap(({ changes, unsure = [] }) => [...changes, ...unsure])
    .some(({ path }) => !isGenerated(path) && !path.endsWith(".log"));
}

function changesAmong(records: readonly LogRecord[]): ChangeRecord[] {
  return records.filter((record) => record.type === "change");
}

/** The model's net changes to files in these entries, by path. Undo and the check only carry them on. */
export function changesIn(entries: readonly Entry[]): Map<string, FileChange> {
  const net = new Map<string, FileChange & { turn: number }>();
  for (const entry of entries) {
    if (entry.type !== "change" && (entry.type !== "undo" || entry.planned)) continue;
    if (entry.type === "change" && entry.callId.startsWith(TYPED_CALL)) continue; // the user's own `!` command
    const isOwn = entry.type === "change" && entry.callId !== CHECK_CALL;
    const checkedOut = new Set(isOwn ? entry.checkedOut : []);
    for (const change of [...entry.changes, ...((isOwn && entry.unsure) || [])]) {
      const last = net.get(change.path);
      if (isCache(change.path) || (!last && (!isOwn || checkedOut.has(change.path)))) continue;
      // What the user made of a file between turns is a new start.
      const goesOn = last && (last.turn === entry.turn || isSame(last.after, change.before));
      net.set(change.path, { ...change, before: goesOn ? last.before : change.before, turn: entry.turn });
    }
  }
  const isFile = ({ before, after }: FileChange): boolean => [before, after].some((is) => is && is.kind !== "folder");
  return new Map([...net].filter(([, change]) => isFile(change) && !isSame(change.before, change.after)));
}

function isSame(one: FileChange["before"], other: FileChange["before"]): boolean {
  const keys = ["kind", "hash", "mode", "target", "stamp"];
  return JSON.stringify(one, keys) === JSON.stringify(other, keys);
}
