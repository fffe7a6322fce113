import { checkoutOf } from "../../host/git-layout.ts";
import { realOrSame } from "../../host/look.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { touchedSince } from "./touched.ts";

/** Commands that mend a failure without changing a file, such as `pip install`, `git commit` or `docker compose up`. */
const REACHES_OUTSIDE = /\b(install|add|sync|download|fetch|get|start|restart|up|commit|migrate|createdb)\b/;

interface LastCheck {
  command: string;
  mode: string;
  passed: boolean;
  turn: number;
  /** The rest is as it stood when the check had ended, so that the check's own writes count as no change. */
  fingerprint: string | undefined;
  time: number;
  records: number;
  messages: number;
  jobs: string;
}

export interface CheckMemory {
  last?: LastCheck;
  /** The workspace is itself a throw-away copy, whose past is of no interest. */
  isCopy?: boolean;
}

const emptyMemory = (): CheckMemory => ({});

/** It is never stored: another process has another environment. */
export function checkMemory({ session }: Runtime): CheckMemory {
  return session.reader(emptyMemory);
}

export async function remember(runtime: Runtime, command: string, passed: boolean): Promise<void> {
  const { session, journal } = runtime;
  checkMemory(runtime).last = {
    command,
    passed,
    mode: runtime.mode(),
    turn: session.turn(),
    time: Date.now() + 1,
    records: session.records().length,
    messages: session.messages().length,
    jobs: jobsOf(runtime),
    fingerprint: await journal.fingerprint(),
  };
}

/** The last result of this check, if nothing that could alter it is known to have happened since. */
export async function standingResult(runtime: Runtime, command: string): Promise<LastCheck | undefined> {
  const { session, journal, paths } = runtime;
  const { last } = checkMemory(runtime);
  if (last?.command !== command || last.mode !== runtime.mode() || last.jobs !== jobsOf(runtime)) return undefined;
  const acted = session
    .records()
    .slice(last.records)
    .some((record) => record.type === "intent" || (record.type === "turn_start" && record.title.startsWith("!")));
  // A wrong pass is the worse mistake, so any call with side effects ends its life.
  if (acted && (last.passed || reachedOutside(runtime, last))) return undefined;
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

function reachedOutside({ session }: Runtime, last: LastCheck): boolean {
  return session
    .messages()
    .slice(last.messages)
    .some(
      (each) => each.role === "tool" && each.display?.type === "command" && REACHES_OUTSIDE.test(each.display.command),
    );
}

function jobsOf({ shell }: Runtime): string {
  return String(shell.jobs().map(({ running }) => running));
}
