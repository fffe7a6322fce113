import type { CheckRecord } from "../../kernel/event.ts";
import { type Reply, type UserMessage, userMessage } from "../../kernel/message.ts";
import type { Seam } from "../../kernel/seam.ts";
import { maskAll } from "../../permissions/mask.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { runCheck } from "./check.ts";
import { checkMemory, remember, standingResult } from "./memory.ts";
import { sourcesChangedSince, weakeningsOf, workOf } from "./turn-work.ts";

const DEFAULT_ROUNDS = 3;
const COMMAND_SHOWN = 200;

type FailedBefore = (failure: CheckRecord) => Promise<boolean | undefined>;

/** Answers, checks, and answers the failure, until the check passes, the rounds run out or a round changes nothing. */
export function inRounds(
  runtime: Runtime,
  command: string,
  answer: Seam<UserMessage, Reply>,
): Seam<UserMessage, Reply> {
  const { settings, tally, session, shell, emit } = runtime;
  const say = (text: string): void => emit({ type: "notice", level: "info", text });

  function isDue(): boolean {
    if (settings.verify?.always || tally.verification) return true;
    const { changes, unsure, gaps } = workOf(runtime);
    return changes.length + unsure.length > 0 || gaps.some(({ lost }) => lost);
  }

  /** A job's writes during the check look like the check's own, and its pass may be about files that have gone. */
  async function checkBesideJobs(signal: AbortSignal, failedBefore: FailedBefore): Promise<CheckRecord> {
    const hasJobs = shell.jobs().some(({ running }) => running);
    const count = session.records().length;
    const check = await checkOnce(runtime, command, signal, failedBefore);
    if (!check.passed || !hasJobs || !sourcesChangedSince(runtime, count)) return check;
    say("Files changed while the check and a background job were both running, so the check runs once more.");
    return checkOnce(runtime, command, signal, failedBefore);
  }

  async function rounds(prompt: UserMessage, signal: AbortSignal): Promise<Reply> {
    // Not awaited, so that the model need not wait. A change that overtakes it only makes the answer "unknown".
    const atStart = tally.verification ? undefined : standingResult(runtime, command);
    let before: Promise<boolean | undefined> | undefined;
    async function failedAtStart(failure: CheckRecord): Promise<boolean | undefined> {
      const known = await atStart;
      if (known || checkMemory(runtime).isCopy) return known && !known.passed;
      return (await import("./baseline.ts")).failedBefore(runtime, command, failure, signal);
    }

    let reply = await answer(prompt, signal);
    while (reply.stop === "end" && isDue()) {
      const standing = await standingResult(runtime, command);
      // Between turns the user may have mended something outside the workspace, so an old failure is tried again.
      if (standing?.passed || standing?.turn === session.turn()) {
        record(runtime, command, standing.passed, 0);
        say(`Nothing has changed since the check ${standing.passed ? "passed" : "failed"}, so it was not run again.`);
        break;
      }
      const check = await checkBesideJobs(signal, (failure) => {
        before ??= failedAtStart(failure);
        return before;
      });
      if (check.passed || check.round >= (settings.verify?.rounds ?? DEFAULT_ROUNDS)) break;
      if (runtime.mode() === "plan") break; // nothing could be fixed
      reply = await answer(userMessage("agent", `${describeCheck(check)}\n\n${adviceOn(check)}`), signal);
    }
    return reply;
  }

  return async (prompt, signal) => {
    try {
      return await rounds(prompt, signal);
    } catch (error) {
      // Work that was cut short came after that pass.
      if (tally.verification?.passed) tally.verification = null;
      throw error;
    } finally {
      await nameWeakenedTests(runtime, command);
    }
  };
}

/** Runs the check, and records what it said in the turn's result and in the log. */
export async function checkOnce(
  runtime: Runtime,
  command: string,
  signal: AbortSignal,
  failedBefore?: FailedBefore,
): Promise<CheckRecord> {
  const run = await runCheck(runtime, command, signal).finally(() => {
    runtime.tally.byproducts = workOf(runtime).byproducts;
  });
  const round = record(runtime, command, run.passed, 1);
  await remember(runtime, command, run.passed);
  const check: CheckRecord = maskAll({ type: "check", command, round, ...run }, runtime.keys.values());
  if (!run.passed) check.failedBefore = await failedBefore?.(check);
  runtime.session.append(check);
  signal.throwIfAborted();
  return check;
}

/** Gives the number of runs in this turn. */
function record({ tally, keys }: Runtime, command: string, passed: boolean, runs: number): number {
  const rounds = (tally.verification?.rounds ?? 0) + runs;
  tally.verification = { command: maskAll(command, keys.values()), passed, rounds, weakenedTests: [] };
  return rounds;
}

async function nameWeakenedTests(runtime: Runtime, command: string): Promise<void> {
  const { tally, emit } = runtime;
  const found = await weakeningsOf(runtime, command);
  tally.verification &&= { ...tally.verification, weakenedTests: found.map(({ path }) => path) };
  for (const { path, reason } of found) emit({ type: "notice", level: "warning", text: `${path}: ${reason}.` });
}

/** For the model. */
export function describeCheck({ command, passed, output }: CheckRecord): string {
  const head = `ZenCode ran the project's check, \`${command.slice(0, COMMAND_SHOWN)}\`, and it`;
  return passed ? `${head} passed.` : `${head} failed:\n\n${output}`;
}

function adviceOn({ failedBefore }: CheckRecord): string {
  const before = failedBefore ? "It failed before this turn too. " : "It passed before this turn. ";
  return `${failedBefore === undefined ? "" : before}Fix the cause, without weakening a test or the check. If you cannot or should not, change nothing and say why.`;
}
