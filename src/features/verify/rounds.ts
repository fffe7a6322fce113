import type { CheckRecord } from "../../kernel/event.ts";
import { type Reply, type UserMessage, userMessage } from "../../kernel/message.ts";
import type { Ending, Seam } from "../../kernel/seam.ts";
import { type CheckContext, runCheck } from "./check.ts";
import { remember, standingResult } from "./memory.ts";
import { sourcesChangedSince, weakeningsOf, workOf } from "./turn-work.ts";

const DEFAULT_ROUNDS = 3;
const COMMAND_SHOWN = 200;

type FailedBefore = (failure: CheckRecord) => Promise<boolean | undefined>;

/** Answers, checks, and answers the failure, until the check passes, the rounds run out or a round changes nothing. */
export function inRounds(
  context: CheckContext,
  command: string,
  answer: Seam<UserMessage, Reply>,
): Seam<UserMessage, Reply> {
  const { state, session, shell, emit } = context;
  const say = (text: string): void => emit({ type: "notice", level: "info", text });

  function isDue(): boolean {
    if (state.settings.always || state.verification) return true;
    const { changes, unsure, gaps } = workOf(context);
    return changes.length + unsure.length > 0 || gaps.some(({ lost }) => lost);
  }

  /** A job's writes during the check look like the check's own, and its pass may be about files that have gone. */
  async function checkBesideJobs(signal: AbortSignal, failedBefore: FailedBefore): Promise<CheckRecord> {
    const hasJobs = shell.jobs().some(({ running }) => running);
    const count = session.records().length;
    const check = await checkOnce(context, command, signal, failedBefore);
    if (!check.passed || !hasJobs || !sourcesChangedSince(context, count)) return check;
    say("Files changed while the check and a background job were both running, so the check runs once more.");
    return checkOnce(context, command, signal, failedBefore);
  }

  async function rounds(prompt: UserMessage, signal: AbortSignal): Promise<Reply> {
    // Not awaited, so that the model need not wait. A change that overtakes it only makes the answer "unknown".
    const atStart = state.verification ? undefined : standingResult(context, command);
    let before: Promise<boolean | undefined> | undefined;
    async function failedAtStart(failure: CheckRecord): Promise<boolean | undefined> {
      const known = await atStart;
      if (known || context.isCopy) return known && !known.passed;
      return (await import("./baseline.ts")).failedBefore(context, command, failure, signal);
    }

    let reply = await answer(prompt, signal);
    while (reply.stop === "end" && isDue()) {
      const standing = await standingResult(context, command);
      // Between turns the user may have mended something outside the workspace, so an old failure is tried again.
      if (standing?.passed || standing?.turn === session.turn()) {
        record(context, command, standing.passed, 0);
        say(`Nothing has changed since the check ${standing.passed ? "passed" : "failed"}, so it was not run again.`);
        break;
      }
      const check = await checkBesideJobs(signal, (failure) => {
        before ??= failedAtStart(failure);
        return before;
      });
      if (check.passed || check.round >= (state.settings.rounds ?? DEFAULT_ROUNDS)) break;
      if (context.mode() === "plan") break; // nothing could be fixed
      reply = await answer(userMessage("agent", `${describeCheck(check)}\n\n${adviceOn(check)}`), signal);
    }
    return reply;
  }

  return async (prompt, signal) => {
    try {
      return await rounds(prompt, signal);
    } catch (error) {
      // Work that was cut short came after that pass.
      if (state.verification?.passed) state.verification = null;
      throw error;
    } finally {
      await nameWeakenedTests(context, command);
    }
  };
}

/** Runs the check, and records what it said in the turn's result and in the log. */
export async function checkOnce(
  context: CheckContext,
  command: string,
  signal: AbortSignal,
  failedBefore?: FailedBefore,
): Promise<CheckRecord> {
  const run = await runCheck(context, command, signal).finally(() => {
    context.state.byproducts = workOf(context).byproducts;
  });
  const round = record(context, command, run.passed, 1);
  await remember(context, command, run.passed);
  const check: CheckRecord = { type: "check", command, round, ...run };
  if (!run.passed) check.failedBefore = await failedBefore?.(check);
  context.session.append(check);
  signal.throwIfAborted();
  return check;
}

/** For `/verify`: runs it with nothing changed, and shows the model what it said. */
export async function checkAsTurn(context: CheckContext, command: string, signal: AbortSignal): Promise<Ending> {
  context.tell(describeCheck(await checkOnce(context, command, signal, async () => true)));
  return { status: "done", text: "" };
}

/** Gives the number of runs in this turn. */
function record({ state }: CheckContext, command: string, passed: boolean, runs: number): number {
  const rounds = (state.verification?.rounds ?? 0) + runs;
  state.verification = { command, passed, rounds, weakenedTests: [] };
  return rounds;
}

async function nameWeakenedTests(context: CheckContext, command: string): Promise<void> {
  const { state, emit } = context;
  const found = await weakeningsOf(context, command);
  state.verification &&= { ...state.verification, weakenedTests: found.map(({ path }) => path) };
  for (const { path, reason } of found) emit({ type: "notice", level: "warning", text: `${path}: ${reason}.` });
}

/** For the model. */
function describeCheck({ command, passed, output }: CheckRecord): string {
  const head = `ZenCode ran the project's check, \`${command.slice(0, COMMAND_SHOWN)}\`, and it`;
  return passed ? `${head} passed.` : `${head} failed:\n\n${output}`;
}

function adviceOn({ failedBefore }: CheckRecord): string {
  const before = failedBefore ? "It failed before this turn too. " : "It passed before this turn. ";
  return `${failedBefore === undefined ? "" : before}Fix the cause, without weakening a test or the check. If you cannot or should not, change nothing and say why.`;
}
