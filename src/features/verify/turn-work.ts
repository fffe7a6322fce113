import { isBuildOutput, isCache, isDependency } from "../../host/generated.ts";
import {
  CHECK_CALL,
  type ChangeRecord,
  type FileChange,
  type FileState,
  type RecordedUncovered,
} from "../../kernel/change.ts";
import type { LogRecord } from "../../kernel/event.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { CheckContext } from "./index.ts";
import { plainText, textIn } from "./project-files.ts";
import { findWeakenings, type Revision, type Weakening } from "./weakened.ts";

const LARGEST_READ = 2 ** 21;

/** What the current turn did to files, with the model's part told from the check's. */
export interface TurnWork {
  /** Net changes to the paths that the model touched, without caches. */
  changes: FileChange[];
  /** What changed beside a background job, between calls. It may be the user's own work. */
  unsure: FileChange[];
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
    unsure: own.flatMap(({ unsure = [] }) => unsure).filter(({ path }) => !isCache(path)),
    gaps: own.flatMap(({ gaps }) => gaps).filter(({ path }) => !isCache(path)),
    byproducts: new Set(all.map(({ path }) => path).filter((path) => !touched.has(path) && isGenerated(path))),
  };
}

/** The current turn's changes, as they were logged, without the check's. */
export function ownRecords(session: Session): ChangeRecord[] {
  const records = session.records();
  return changesAmong(records.slice(records.findLastIndex(({ type }) => type === "turn_start"))).filter(
    ({ callId }) => callId !== CHECK_CALL,
  );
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

function isGenerated(path: string): boolean {
  return isCache(path) || isBuildOutput(path) || isDependency(path);
}

export async function weakeningsOf(context: CheckContext, command: string): Promise<Weakening[]> {
  async function textOf(state: FileState): Promise<string | undefined> {
    const bytes = state?.kind === "file" ? await context.journal.readImage(state.hash) : undefined;
    return bytes && plainText(Buffer.from(bytes.subarray(0, LARGEST_READ)).toString());
  }
  const { changes, unsure } = workOf(context);
  const net = new Map<string, FileChange>();
  for (const change of unsure) net.set(change.path, { ...change, before: (net.get(change.path) ?? change).before });
  for (const change of changes) net.set(change.path, change);
  const revisions: Revision[] = [];
  for (const { path, before, after } of net.values()) {
    if (isDependency(path) || /^(target|build|dist)\//.test(path)) continue;
    revisions.push({ path: path.toWellFormed(), before: await textOf(before), after: await textOf(after) });
  }
  return findWeakenings(revisions, command, (path) => textIn(context.workspace, path));
}
