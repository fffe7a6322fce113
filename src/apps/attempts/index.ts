import { join } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { modelsIn } from "../../agent/options.ts";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { type FeatureHost, type FeatureLoop, type FeatureParts, serviceOf } from "../../kernel/feature.ts";
import { NO_USAGE, type Reply, textPart } from "../../kernel/message.ts";
import type { AttemptSummary, TurnResult } from "../../kernel/outcome.ts";
import type { Ending, Prompt } from "../../kernel/seam.ts";
import { ConfigError } from "../../util/errors.ts";
import { type Attempt, runAttempts } from "./attempt.ts";
import { applyChanges } from "./changes.ts";

/** A turn that is tried several times at once, in copies, and of which only the best try reaches the workspace. */
export async function attempts(host: FeatureHost, options: AgentOptions): Promise<FeatureParts> {
  const { session, model } = host.main;
  const journal = serviceOf(host, "journal");
  const checker = serviceOf(host, "checker");
  const listed = modelsIn(options);
  checkOf(host);
  // So that a model which cannot be used is a usage error, before anything is spent.
  for (const other of listed.slice(1)) await (await host.openModel(other)).close?.();
  let outcome: Partial<TurnResult> = {};

  async function turn(prompt: Prompt, signal: AbortSignal): Promise<Ending> {
    const command = checkOf(host);
    host.budget.checkCost();
    const start = await journal.fingerprint();
    if (start === undefined) throw new Error("Attempts need a project's folder, not a home or root folder.");
    const history = [...session.messages()];
    const message = await host.expand(prompt, signal);
    const modelAt = (index: number): string => (listed.length > 1 && listed[index % listed.length]) || model().id;
    const models = Array.from({ length: options.attempts ?? 1 }, (_, index) => modelAt(index));
    const specs = models.map((model, index) => ({ number: index + 1, model, prompt, history, options }));

    const tried = await runAttempts(host, specs, signal);
    // A prompt that a hook blocked must not reach a model with a later one.
    if (tried.some(({ asked }) => asked)) session.append({ type: "message", message });
    const [winner] = tried.filter(canWin).sort(byProof);
    let applied = false;
    try {
      signal.throwIfAborted();
      const rounds = winner ? roundsOf(winner) : Math.max(...tried.map(roundsOf));
      const verification = { command, passed: false, rounds, weakenedTests: [], newTests: null };
      outcome = { denied: (winner ?? tried[0])?.result.denied, verification };
      if (!winner) {
        const ending = withNoWinner(host, tried);
        if (ending.status !== "unverified" && rounds === 0) outcome.verification = null;
        return ending;
      }

      const asTried = !winner.partial && start === (await journal.fingerprint()) && !(await checker.hasUnproven());
      const obstacle = await applyChanges(host, winner, signal);
      if (obstacle) return notApplied(host.main, winner, obstacle);
      applied = true;
      const text = winner.copy.toOriginal(winner.result.text);
      tellApplied(host.main, winner, text);
      // Its pass holds only for the very files that it was tried on, and proves nothing of earlier turns' work.
      const proven = asTried ? winner.result.verification : await checker.run(command, signal);
      outcome.verification = { ...verification, ...proven, rounds: rounds + (asTried ? 0 : 1) };
      return { status: proven?.passed ? "done" : "unverified", text };
    } finally {
      outcome.attempts = tried.map((attempt) => summaryOf(attempt, applied && attempt === winner));
      session.append({ type: "attempts", usage: host.budget.usage, costUsd: host.budget.costUsd });
    }
  }

  return {
    turn: () => turn, // the other features take their part in each copy
    report({ denied }) {
      const report = { ...outcome, denied: [...(outcome.denied ?? []), ...denied] };
      outcome = {};
      return report;
    },
  };
}

function checkOf(host: FeatureHost): string {
  const { command } = serviceOf(host, "checker").current();
  if (command) return command;
  throw new ConfigError('Attempts need a check to choose by. Add --verify CMD, or the "verify" setting.');
}

function canWin({ result: { status, verification }, cutsTests }: Attempt): boolean {
  return status === "done" && verification?.passed === true && !cutsTests;
}

function roundsOf({ result }: Attempt): number {
  return result.verification?.rounds ?? 0;
}

/** Where the check passed from the start, an attempt that gave up would otherwise beat every one that did the work. */
function byProof(a: Attempt, b: Attempt): number {
  const by = (isWorse: (attempt: Attempt) => boolean): number => Number(isWorse(a)) - Number(isWorse(b));
  return (
    by(({ lines }) => lines === 0) ||
    by(({ result }) => Boolean(result.verification?.weakenedTests.length)) ||
    by(({ result }) => result.verification?.newTests !== "fail_before") ||
    a.lines - b.lines
  );
}

function summaryOf(attempt: Attempt, applied: boolean): AttemptSummary {
  const { status, verification, usage, costUsd, error } = attempt.result;
  const changed = { changedFiles: attempt.diffs.map(({ path }) => path), changedLines: attempt.lines };
  return { model: attempt.model, status, applied, verification, ...changed, usage, costUsd, ms: attempt.ms, error };
}

function withNoWinner({ main, budget }: FeatureHost, attempts: readonly Attempt[]): Ending {
  main.tell("No attempt at this passed the check with its tests intact, so no file was changed.");
  const results = attempts.map(({ result }) => result);
  if (results.some(({ status }) => status === "limit")) budget.checkCost();
  const { status, error } = results[0] ?? {};
  const endedAlike = (status === "failed" || status === "limit") && results.every((each) => each.status === status);
  return endedAlike ? { status, text: "", error } : { status: "unverified", text: "" };
}

/** The work has been paid for, so it is kept as a patch. */
function notApplied({ session, tell }: FeatureLoop, { number, diffs }: Attempt, obstacle: string): Ending {
  const path = join(session.dir, `attempt-${session.turn()}-${number}.patch`);
  makePrivateFolder(session.dir);
  writeAtomic(path, diffs.map(({ patch }) => patch).join(""), PRIVATE_FILE);
  const error = `Attempt ${number} passed, but was not applied. ${obstacle}`;
  tell(error);
  return { status: "unverified", text: "", error: `${error} Its patch is in ${path}` };
}

function tellApplied({ session, tell, emit }: FeatureLoop, { diffs }: Attempt, text: string): void {
  const files = diffs.map(({ path, change }) => `${path} (${change})`).join(", ") || "none";
  tell(`That was worked on in a copy, where the check passed. The changes are now in the workspace: ${files}.`);
  if (!text.trim()) return;
  const reply: Reply = {
    role: "assistant",
    origin: "",
    parts: [textPart(text)],
    stop: "end",
    usage: NO_USAGE,
    costUsd: 0,
  };
  emit({ type: "text_delta", text });
  session.append({ type: "message", message: reply });
}
