// What is known of the tests where no check is set: from the model's own commands, and the log.

import { relative } from "node:path";
import { isGenerated } from "../../host/generated.ts";
import type { Job } from "../../host/shell.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { type Result, textOf, type UserMessage, userMessage } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Effect } from "../../kernel/tool.ts";
import { detectCheck } from "./project-files.ts";
import { changesIn, thisTurn } from "./turn-work.ts";

const SOURCE_CODE =
  /\.([cm]?[jt]sx?|vue|svelte|py|go|rs|java|kt|scala|rb|php|cs|swift|dart|exs?|[ch](c|pp)?|lua|zig|hs|ml|clj|sql)$/i;
/** For a command whose exit status may not be the tests' own, such as `pytest; echo done`. */
const REPORTS_FAILURE =
  /^\s*(not ok|(--- )?FAIL(ED)?\b|Traceback|\w*Error\b)|\b[1-9]\d* (fail(ed|ing)|errors?)\b|\bfail [1-9]/m;
const REPORTS_SUCCESS = /\b(pass(ed|ing)?|ok)\b/i;

/** `from` is the place in the log from which changes came after the run. */
type Run = NonNullable<TurnResult["evidence"]> & { from: number };

/** The check that the session last saw fail, unless the user has undone something since. */
export function failingCheck(session: Session): string | undefined {
  for (const entry of session.records().toReversed()) {
    const verdict = entry.type === "turn_end" ? entry.result.verification : entry.type === "check" && entry;
    if (verdict) return verdict.passed ? undefined : verdict.command;
    if (entry.type === "undo") return undefined;
  }
}

export class Evidence {
  readonly #host: FeatureHost;
  /** What a file tool wrote is no build output, even in a folder such as `src/build`. */
  readonly #written = new Set<string>();
  #run: Run | undefined;
  /** Tests that went on in the background. `end` takes their exit status and output. */
  #awaited: { job: Job; end(exitCode: number | null, output: string): void } | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
  }

  noteEffects(effects: readonly Effect[]): void {
    for (const { type, target } of effects)
      if (type === "write") this.#written.add(relative(this.#host.workspace, target));
  }

  #counts(path: string): boolean {
    return this.#written.has(path) || !isGenerated(path);
  }

  async note(result: Result, check: string | undefined): Promise<void> {
    if (result.display?.type !== "command" || result.status === "aborted") return;
    const { main, shell, paths } = this.#host;
    const { command, exitCode } = result.display;
    const newest = shell.jobs().findLast((job) => job.command === command);
    const job = typeof exitCode !== "number" && result.status === "ok" ? newest : undefined;
    const { testRunIn } = await import("../../permissions/commands/test-runs.ts");
    const pipesFail = !newest && !isSmall(main.model());
    const asCheck = command === check && { setsStatus: !command.includes("|"), comesLast: true };
    const run = testRunIn(command, paths, pipesFail) ?? asCheck;
    if (!run || (!job && exitCode === undefined)) return;
    const records = main.session.records();
    // If more follows the tests in the command, what it changed may have come after them.
    const began = records.findLastIndex((entry) => entry.type === "intent" && entry.callId === result.callId);
    const from = run.comesLast || began < 0 ? records.length : began;
    const end = (status: number | null, output: string): void => {
      this.#awaited = undefined;
      const passed = status === 0 && (run.setsStatus || !REPORTS_FAILURE.test(output));
      // With its status hidden and no word of how it went, a run is no evidence.
      if (!passed || run.setsStatus || REPORTS_SUCCESS.test(output))
        this.#run = { command, passed, changedSince: [], from };
    };
    if (job) this.#awaited = { job, end };
    else end(exitCode ?? null, textOf(result));
  }

  current(): TurnResult["evidence"] {
    const awaited = this.#awaited;
    if (awaited && !awaited.job.running && !awaited.job.stopped)
      awaited.end(awaited.job.exitCode, awaited.job.recent());
    const records = this.#host.main.session.records();
    const from = records.findLastIndex((entry) => entry.type === "turn_end" && entry.result.evidence);
    const end = records[from];
    const run = this.#run ?? (end?.type === "turn_end" && end.result.evidence && { ...end.result.evidence, from });
    if (!run) return null;
    const later = records.slice(run.from);
    const undone = later.flatMap((entry) => (entry.type === "undo" ? entry.changes : []));
    const paths = [...changesIn(later).keys(), ...undone.map(({ path }) => path)].filter((path) => this.#counts(path));
    const changedSince = [...new Set([...paths.map((path) => path.toWellFormed()), ...run.changedSince])];
    return { command: run.command, passed: run.passed, changedSince: changedSince.sort() };
  }

  /** For a model that has stopped with code that it has not tested. A small one is led by other means. */
  reminder(): UserMessage | undefined {
    const { main, mode, workspace } = this.#host;
    if (isSmall(main.model()) || mode() === "plan" || !main.tools().some(({ name }) => name === "bash")) return;
    const evidence = this.current();
    const isUntested = (path: string): boolean =>
      SOURCE_CODE.test(path) && this.#counts(path) && (evidence?.changedSince.includes(path) ?? true);
    if (![...changesIn(thisTurn(main.session)).keys()].some(isUntested)) return;
    const likely = evidence ? undefined : detectCheck(workspace);
    const fact = evidence
      ? "Code has changed since you last ran the tests."
      : `You changed code and ran no test, such as \`${likely}\`.`;
    const advice = "Run the tests that bear on it, unless you should not. Then give your whole answer again.";
    return evidence || likely ? userMessage("agent", `${fact} ${advice}`) : undefined;
  }
}
