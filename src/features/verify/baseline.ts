import { isBuildOutput, isCache, isDependency } from "../../host/generated.ts";
import { placeStates } from "../../host/place-states.ts";
import { copyWorkspace, openScratch } from "../../host/workspace-copy.ts";
import type { FileChange } from "../../kernel/change.ts";
import { type CheckContext, type CheckRun, runOptions } from "./check.ts";
import { touchedSince } from "./touched.ts";
import { workOf } from "./turn-work.ts";

/** Signs that a check failed for being in a copy. */
const OUT_OF_PLACE = /Read-only file system|EROFS|Operation not permitted|command not found|Cannot find package/g;

/**
 * Whether the check failed on the files as they were before this turn, which are rebuilt in a throw-away copy.
 * Undefined when that cannot be known.
 */
export async function failedBefore(
  context: CheckContext,
  command: string,
  failure: CheckRun,
  signal: AbortSignal,
): Promise<boolean | undefined> {
  const { paths, session, journal, shell, mode, emit } = context;
  const { changes, gaps } = workOf(context);
  const started = Date.parse(session.records().findLast(({ type }) => type === "turn_start")?.at ?? "");
  for (const { path } of gaps.filter(({ path }) => !isBuildOutput(path))) {
    // Test runners keep caches among the dependencies, so a gap there may be no change at all.
    if (!isDependency(path) || (await touchedSince(paths.workspace, started, (folder) => folder === path))) return;
  }
  if (changes.length === 0) return true;

  emit({ type: "activity", text: "Finding out whether it failed before this turn" });
  const scratch = openScratch(paths);
  try {
    const confined = (await shell.sandbox()).available;
    const undone = journal
      .changes(session.turn())
      .filter(({ path }) => !isCache(path))
      .map(({ path, before, after }): FileChange => ({ path, before: after, after: before }));
    const share = confined && !undone.some(({ path }) => isDependency(path));
    const copy = await copyWorkspace(paths, scratch.path, share, signal);
    await placeStates(copy.workspace, undone, (hash) => journal.readImage(hash), copy.toCopy);
    const options = runOptions(context, signal);
    const { exitCode, output } = await shell.run(copy.toCopy(command), {
      ...options,
      cwd: copy.workspace,
      env: { ...copy.env, ...options.env },
      sandbox: confined ? { ...copy.restrictions, network: mode() === "yolo" } : undefined,
    });
    if (exitCode === 0) return false;
    const misplaced = output.match(OUT_OF_PLACE)?.some((sign) => !failure.output.includes(sign));
    return exitCode === null || misplaced ? undefined : true;
  } catch {
    return undefined;
  } finally {
    scratch.close();
  }
}
