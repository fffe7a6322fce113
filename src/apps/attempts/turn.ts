import { join } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { type Harness, openRuntime } from "../../agent/open-runtime.ts";
import { modelsIn } from "../../agent/options.ts";
import { checkCost } from "../../features/limits/index.ts";
import { checkOnce } from "../../features/verify/rounds.ts";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { NO_USAGE, type Reply, textPart, userMessage } from "../../kernel/message.ts";
import type { AttemptSummary, TurnResult } from "../../kernel/outcome.ts";
import { type Prompt, preparePrompt } from "../../kernel/prompt.ts";
import type { Seam } from "../../kernel/seam.ts";
import { type Ending, settle } from "../../kernel/turn.ts";
import { maskAll } from "../../permissions/mask.ts";
import { ConfigError } from "../../util/errors.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { applyAttempt } from "./apply.ts";
import type { Attempt } from "./attempt.ts";
import { runAll } from "./race.ts";

/** A turn that is tried several times at once, in copies, and of which only the best try reaches the workspace. */
export async function composeAttempts(runtime: Runtime, options: AgentOptions): Promise<Seam<Prompt, TurnResult>> {
  const { session, journal, tally } = runtime;
  const listed = modelsIn(options);
  checkOf(runtime);
  for (const model of listed.slice(1)) await tryModel(options, model);

  return settle(runtime, async (prompt, signal) => {
    const command = checkOf(runtime);
    checkCost(runtime);
    const start = await journal.fingerprint();
    if (start === undefined) throw new Error("Attempts need a project's folder, not a home or root folder.");
    const history = [...session.messages()];
    const message = await preparePrompt(runtime, prompt, signal);
    const modelAt = (index: number): string =>
      (listed.length > 1 && listed[index % listed.length]) || runtime.model().id;
    const models = Array.from({ length: options.attempts ?? 1 }, (_, index) => modelAt(index));

    const attempts = await runAll(runtime, { models, prompt, history, options }, signal);
    // A prompt that a hook blocked must not reach a model with a later one.
    if (attempts.some(({ asked }) => asked)) session.append({ type: "message", message });
    const [winner] = attempts.filter(isSound).sort(bySize);
    let applied = false;
    try {
      signal.throwIfAborted();
      tally.denied.push(...((winner ?? attempts[0])?.result.denied ?? []));
      const rounds = (winner?.result.verification?.rounds ?? 0) || Math.max(...attempts.map(roundsOf));
      tally.verification = {
        command: maskAll(command, runtime.keys.values()),
        passed: false,
        rounds,
        weakenedTests: [],
      };
      if (!winner) return withNoWinner(runtime, attempts);

      const asTried = !winner.partial && start === (await journal.fingerprint());
      const obstacle = await applyAttempt(runtime, winner, signal);
      if (obstacle) return notApplied(runtime, winner, obstacle);
      applied = true;
      const text = winner.copy.toOriginal(winner.result.text);
      tellApplied(runtime, winner, text);
      // Its pass holds only for the very files that it was tried on.
      if (asTried) tally.verification = { ...tally.verification, passed: true };
      else await checkOnce(runtime, command, signal);
      return { status: tally.verification.passed ? "done" : "unverified", text };
    } finally {
      tally.attempts = attempts.map((attempt) => summaryOf(attempt, applied && attempt === winner));
      session.append({ type: "attempts", usage: tally.usage, costUsd: tally.costUsd });
    }
  });
}

function checkOf({ settings }: Runtime): string {
  if (settings.verify?.command) return settings.verify.command;
  throw new ConfigError('Attempts need a check to choose by. Add --verify CMD, or the "verify" setting.');
}

/** So that a model which cannot be used is a usage error, before anything is spent. */
async function tryModel(options: AgentOptions, model: string): Promise<void> {
  const quiet: Harness = { settings: (settings) => ({ ...settings, mcpServers: {} }) };
  const { configure, close } = await openRuntime({ ...options, session: undefined }, quiet, () => {});
  await configure({ model }).finally(close);
}

function isSound({ result: { status, verification } }: Attempt): boolean {
  return status === "done" && verification?.passed === true && verification.weakenedTests.length === 0;
}

function roundsOf({ result }: Attempt): number {
  return result.verification?.rounds ?? 0;
}

/** Where the check passed from the start, an attempt that gave up would otherwise beat every one that did the work. */
function bySize(a: Attempt, b: Attempt): number {
  return Number(a.lines === 0) - Number(b.lines === 0) || a.lines - b.lines;
}

function summaryOf(attempt: Attempt, applied: boolean): AttemptSummary {
  const { status, verification, usage, costUsd, error } = attempt.result;
  const changed = { changedFiles: attempt.diffs.map(({ path }) => path), changedLines: attempt.lines };
  return { model: attempt.model, status, applied, verification, ...changed, usage, costUsd, ms: attempt.ms, error };
}

function withNoWinner(runtime: Runtime, attempts: readonly Attempt[]): Ending {
  tell(runtime, "No attempt at this passed the check with its tests intact, so no file was changed.");
  const results = attempts.map(({ result }) => result);
  if (results.some(({ status }) => status === "limit")) checkCost(runtime);
  const { status, error } = results[0] ?? {};
  const endedAlike = (status === "failed" || status === "limit") && results.every((each) => each.status === status);
  if (!endedAlike) return { status: "unverified", text: "" };
  if (attempts.every((attempt) => roundsOf(attempt) === 0)) runtime.tally.verification = null;
  return { status, text: "", error };
}

/** The work has been paid for, so it is kept as a patch. */
function notApplied(runtime: Runtime, { number, diffs }: Attempt, obstacle: string): Ending {
  const { session } = runtime;
  const path = join(session.dir, `attempt-${session.turn()}-${number}.patch`);
  makePrivateFolder(session.dir);
  writeAtomic(path, diffs.map(({ patch }) => patch).join(""), PRIVATE_FILE);
  const error = `Attempt ${number} passed, but was not applied. ${obstacle}`;
  tell(runtime, error);
  return { status: "unverified", text: "", error: `${error} Its patch is in ${path}` };
}

function tellApplied(runtime: Runtime, { diffs }: Attempt, text: string): void {
  const files = diffs.map(({ path, change }) => `${path} (${change})`).join(", ") || "none";
  tell(
    runtime,
    `That was worked on in a copy, where the check passed. The changes are now in the workspace: ${files}.`,
  );
  if (!text.trim()) return;
  const reply: Reply = {
    role: "assistant",
    origin: "",
    parts: [textPart(text)],
    stop: "end",
    usage: NO_USAGE,
    costUsd: 0,
  };
  runtime.emit({ type: "text_delta", text });
  runtime.session.append({ type: "message", message: reply });
}

function tell({ session }: Runtime, text: string): void {
  session.append({ type: "message", message: userMessage("agent", text) });
}
