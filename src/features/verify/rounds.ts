import { checkoutOf } from "../../host/git-layout.ts";
import type { CheckRecord } from "../../kernel/event.ts";
import { type Reply, type UserMessage, userMessage } from "../../kernel/message.ts";
import type { Verification } from "../../kernel/outcome.ts";
import type { Ending, Seam } from "../../kernel/seam.ts";
import { type CheckRun, runCheck } from "./check.ts";
import { failedBefore } from "./copies.ts";
import { failingCheck } from "./evidence.ts";
import type { CheckContext, LastCheck } from "./index.ts";
import { touchedSince } from "./project-files.ts";
import { prove, readEdits, testsAmong } from "./prove.ts";
import { changesIn, sourcesChangedSince, thisTurn, workOf } from "./turn-work.ts";
import { unprovenWork } from "./unproven.ts";
import { switchedOff } from "./weakened.ts";

const DEFAULT_ROUNDS = 3;
const COMMAND_SHOWN = 200;

type Baseline = (failure: CheckRun) => Promise<boolean | undefined>;

/** Answers, checks, and answers the failure, until the check passes, the rounds run out or a round changes nothing. */
export async function answerInRounds(
  context: CheckContext,
  command: string,
  answer: Seam<UserMessage, Reply>,
  prompt: UserMessage,
  signal: AbortSignal,
): Promise<Reply> {
  const { state, session, shell, emit } = context;
  const say = (text: string): void => emit({ type: "notice", level: "info", text });
  // Not awaited, so that the model need not wait. A change that overtakes it only makes the answer "unknown".
  const atStart = state.verification ? undefined : cachedResult(context, command);
  let failedAtStart: Promise<boolean | undefined> | undefined;

  async function baseline(failure: CheckRun): Promise<boolean | undefined> {
    const known = await atStart;
    if (known || context.isCopy) return known && !known.passed;
    failedAtStart ??= failedBefore(context, command, failure, signal);
    return failedAtStart;
  }

  /** A job's writes during the check look like the check's own, and its pass may be about files that have gone. */
  async function checkBesideJobs(): Promise<CheckRecord> {
    const hasJobs = shell.jobs().some(({ running }) => running);
    const count = session.records().length;
    const check = await checkOnce(context, command, signal, baseline);
    if (!check.passed || !hasJobs || !sourcesChangedSince(context, count)) return check;
    say("Files changed while the check and a background job were both running, so the check runs once more.");
    return checkOnce(context, command, signal, baseline);
  }

  try {
    let reply = await answer(prompt, signal);
    while (reply.stop === "end" && (await isDue(context))) {
      const cached = await cachedResult(context, command);
      // Someone who only asks about a failure should get an answer, and no more work.
      const isAside = context.interactive && !state.settings.always && !hasWorked(context);
      // Between turns the user may have mended something outside the workspace, so an old failure is tried again.
      if (cached && (cached.passed || cached.turn === session.turn() || isAside)) {
        record(context, command, cached.passed, 0);
        say(`Nothing has changed since the check ${cached.passed ? "passed" : "failed"}, so it was not run again.`);
        break;
      }
      const check = await checkBesideJobs();
      if (check.passed || check.round >= (state.settings.rounds ?? DEFAULT_ROUNDS)) break;
      if (isAside || context.mode() === "plan") break;
      reply = await answer(userMessage("agent", `${describeCheck(check)}\n\n${adviceOn(check)}`), signal);
    }
    await review(context, command, signal);
    return reply;
  } catch (error) {
    // Work that was cut short came after that pass, or the pass was not yet proven.
    if (state.verification?.passed) state.verification = null;
    await review(context, command, signal);
    throw error;
  }
}

/** Names the changes to tests that a person should look at. To run `/verify` is to accept those that were named before. */
async function review(context: CheckContext, command: string, signal: AbortSignal, accepts = false): Promise<void> {
  const { state } = context;
  if (!state.verification && !hasWorked(context)) return;
  const { changes, named } = await unprovenWork(context);
  const edits = await readEdits(context, command, changes);
  const { weakenings, newTests } = state.verification?.passed
    ? await prove(context, command, edits, signal)
    : { weakenings: switchedOff(testsAmong(edits)), newTests: null };
  const reason = "it is as an earlier turn left it. Commit it, or run /verify, to accept that";
  const all = [...weakenings, ...(accepts ? [] : named).map((path) => ({ path, reason }))];
  const weakenedTests = [...new Set(all.map(({ path }) => path))].sort();
  for (const path of weakenedTests) context.warn(`${path}: ${all.find((each) => each.path === path)?.reason}.`);
  state.cutsTests = weakenings.some(({ isCut }) => isCut);
  state.verification &&= { ...state.verification, weakenedTests, newTests };
}

function hasWorked(context: CheckContext): boolean {
  return changesIn(thisTurn(context.session)).size > 0 || workOf(context).gaps.some(({ lost }) => lost);
}

async function isDue(context: CheckContext): Promise<boolean> {
  const { state, session } = context;
  if (state.settings.always || state.verification || hasWorked(context)) return true;
  if (context.mode() === "plan") return false; // a check that writes would fail there
  return (await hasUnproven(context)) || failingCheck(session) !== undefined;
}

export async function hasUnproven(context: CheckContext): Promise<boolean> {
  const { session, journal } = context;
  // What a killed turn's last call did reaches the log only when the journal is next used.
  const ends = session.records().filter(({ type }) => type === "turn_start" || type === "turn_end");
  if (ends.at(-2)?.type === "turn_start") await journal.fingerprint();
  const { changes, named } = await unprovenWork(context);
  return changes.length + named.length > 0;
}

/** Runs the check, and records what it said in the turn's result and in the log. */
async function checkOnce(
  context: CheckContext,
  command: string,
  signal: AbortSignal,
  baseline?: Baseline,
): Promise<CheckRecord> {
  const { state, session, journal } = context;
  const run = await runCheck(context, command, signal).finally(() => {
    state.byproducts = workOf(context).byproducts;
  });
  const { passed, ms, output } = run;
  const round = record(context, command, passed, 1);
  const [key, time] = [cacheKey(context, command), Date.now() + 1];
  state.last = { key, passed, turn: session.turn(), time, fingerprint: await journal.fingerprint() };
  const check: CheckRecord = { type: "check", command, round, passed, ms, output };
  if (!passed) check.failedBefore = await baseline?.(run);
  session.append(check);
  signal.throwIfAborted();
  return check;
}

export async function checkAndReview(
  context: CheckContext,
  command: string,
  signal: AbortSignal,
): Promise<Verification | null> {
  await checkOnce(context, command, signal);
  await review(context, command, signal);
  return context.state.verification;
}

/** For `/verify`: runs it with nothing changed, and shows the model what it said. */
export async function checkAsTurn(context: CheckContext, command: string, signal: AbortSignal): Promise<Ending> {
  context.tell(describeCheck(await checkOnce(context, command, signal, async () => true)));
  await review(context, command, signal, true);
  return { status: "done", text: "" };
}

/** Gives the number of runs in this turn. */
function record({ state }: CheckContext, command: string, passed: boolean, runs: number): number {
  const rounds = (state.verification?.rounds ?? 0) + runs;
  state.verification = { command, passed, rounds, weakenedTests: [], newTests: null };
  return rounds;
}

/** The last result of this check, if nothing that could alter it is known to have happened since. */
async function cachedResult(context: CheckContext, command: string): Promise<LastCheck | undefined> {
  const { session, journal, workspace } = context;
  const { last } = context.state;
  if (last?.key !== cacheKey(context, command)) return undefined;
  const isThisTurn = last.turn === session.turn();
  if (last.fingerprint === undefined) return isThisTurn ? last : undefined;
  // Between turns the user may have changed the rest of the checkout, which is not watched.
  if (!isThisTurn && (checkoutOf(workspace) ?? workspace) !== workspace) return undefined;
  if (last.fingerprint !== (await journal.fingerprint())) return undefined;
  return (await touchedSince(workspace, await journal.skippedFolders(), last.time)) ? undefined : last;
}

function cacheKey({ mode, shell }: CheckContext, command: string): string {
  return JSON.stringify([command, mode(), shell.jobs().map(({ running }) => running)]);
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
