import { realOrSame } from "../../host/files.ts";
import { checkoutOf } from "../../host/git-layout.ts";
import type { CheckContext, LastCheck } from "./check.ts";
import { touchedSince } from "./touched.ts";

/** Commands that mend a failure without changing a file, such as `pip install`, `git commit` or `docker compose up`. */
const REACHES_OUTSIDE = /\b(install|add|sync|download|fetch|get|start|restart|up|commit|migrate|createdb)\b/;

export async function remember(context: CheckContext, command: string, passed: boolean): Promise<void> {
  const { session, journal } = context;
  context.state.last = {
    command,
    passed,
    mode: context.mode(),
    turn: session.turn(),
    time: Date.now() + 1,
    records: session.records().length,
    messages: session.messages().length,
    jobs: jobsOf(context),
    fingerprint: await journal.fingerprint(),
  };
}

/** The last result of this check, if nothing that could alter it is known to have happened since. */
export async function standingResult(context: CheckContext, command: string): Promise<LastCheck | undefined> {
  const { session, journal, paths } = context;
  const { last } = context.state;
  if (last?.command !== command || last.mode !== context.mode() || last.jobs !== jobsOf(context)) return undefined;
  const acted = session
    .records()
    .slice(last.records)
    .some((record) => record.type === "intent");
  // A wrong pass is the worse mistake, so any call with side effects ends its life.
  if (acted && (last.passed || reachedOutside(context, last))) return undefined;
  // Between turns the user may have changed the rest of the checkout, which is not watched.
  const isPart = (checkoutOf(paths.workspace) ?? paths.workspace) !== paths.workspace;
  if (isPart && last.turn !== session.turn()) return undefined;
  if (last.fingerprint === undefined) return !acted && last.turn === session.turn() ? last : undefined;
  if (last.fingerprint !== (await journal.fingerprint())) return undefined;

  const { FolderJudge } = await import("../undo/scan/skipped-folders.ts");
  const judge = new FolderJudge(paths.workspace, realOrSame(paths.home));
  const touched = await touchedSince(paths.workspace, last.time, (folder) => judge.judge(folder) !== undefined);
  return touched ? undefined : last;
}

function reachedOutside({ session }: CheckContext, last: LastCheck): boolean {
  return session
    .messages()
    .slice(last.messages)
    .some(
      (each) => each.role === "tool" && each.display?.type === "command" && REACHES_OUTSIDE.test(each.display.command),
    );
}

function jobsOf({ shell }: CheckContext): string {
  return String(shell.jobs().map(({ running }) => running));
}
