import type { ChangeRecord, FileChange, FileState, RecordedGap } from "../core/change.ts";
import { isBuildOutput, isCache, isDependency } from "../host/generated.ts";
import type { Session } from "../session/session.ts";
import type { Journal } from "../undo/journal.ts";
import { plainText, textIn } from "./project-files.ts";
import { findWeakenings, type Revision, type Weakening } from "./weakened.ts";

/** The journal knows the check's own writes by this. */
export const CHECK_CALL = "zencode_check";
const LARGEST_READ = 2 ** 21;

export interface WorkNeeds {
  place: { workspace: string };
  session: Session;
  journal: Journal;
}

/** What the current turn did to files, with the model's part told from the check's. */
export interface TurnWork {
  /** Net changes to the paths that the model touched, without caches. */
  changes: FileChange[];
  /** What the model did of which there is no copy. */
  gaps: RecordedGap[];
  /** Caches and build output that only the check wrote. */
  byproducts: Set<string>;
}

export function workOf({ session, journal }: WorkNeeds): TurnWork {
  const records = session.records();
  const own = records
    .slice(records.findLastIndex(({ type }) => type === "turn_start"))
    .flatMap((record): ChangeRecord[] => (record.type === "change" && record.callId !== CHECK_CALL ? [record] : []));
  const touched = new Set(own.flatMap(({ changes }) => changes.map(({ path }) => path)));
  const all = journal.changes(session.turn());
  return {
    changes: all.filter(({ path }) => touched.has(path) && !isCache(path)),
    gaps: own.flatMap(({ gaps }) => gaps).filter(({ path }) => !isCache(path)),
    byproducts: new Set(
      all
        .map(({ path }) => path)
        .filter((path) => !touched.has(path) && (isCache(path) || isBuildOutput(path) || isDependency(path))),
    ),
  };
}

export async function weakeningsOf(needs: WorkNeeds, command: string): Promise<Weakening[]> {
  async function textOf(state: FileState): Promise<string | undefined> {
    const bytes = state?.kind === "file" ? await needs.journal.readImage(state.hash) : undefined;
    return bytes && plainText(Buffer.from(bytes.subarray(0, LARGEST_READ)).toString());
  }
  const revisions: Revision[] = [];
  for (const { path, before, after } of workOf(needs).changes) {
    if (isDependency(path) || /^(target|build|dist)\//.test(path)) continue;
    revisions.push({ path: path.toWellFormed(), before: await textOf(before), after: await textOf(after) });
  }
  return findWeakenings(revisions, command, (path) => textIn(needs.place.workspace, path));
}
