// What is known of the tests where no check is set: from the model's own commands, and the log.

import type { FeatureHost } from "../../kernel/feature.ts";
import { type Result, textOf, type UserMessage, userMessage } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { Session } from "../../kernel/session/session.ts";
import { changesIn, isGenerated, thisTurn } from "./turn-work.ts";

const SOURCE_CODE =
  /\.([cm]?[jt]sx?|vue|svelte|py|go|rs|java|kt|scala|rb|php|cs|swift|dart|exs?|[ch](c|pp)?|lua|zig|hs|ml|clj|sql)$/i;
/** For a command whose exit status may not be the tests' own, such as `pytest; echo done`. */
const REPORTS_FAILURE =
  /^\s*(not ok|(--- )?FAIL(ED)?\b|Traceback|\w*Error\b)|\b[1-9]\d* (fail(ed|ing)|errors?)\b|\bfail [1-9]/m;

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
  #run: Run | undefined;

  constructor(host: FeatureHost) {
    this.#host = host;
  }

  async note(result: Result, check: string | undefined): Promise<void> {
    if (result.display?.type !== "command" || result.display.exitCode === undefined) return;
    const { command, exitCode } = result.display;
    const { testRunIn } = await import("../../permissions/commands/test-runs.ts");
    const run = command === check ? { setsStatus: true, comesLast: true } : testRunIn(command, this.#host.paths);
    if (!run || result.status === "aborted") return;
    const passed = exitCode === 0 && (run.setsStatus || !REPORTS_FAILURE.test(textOf(result)));
    const records = this.#host.main.session.records();
    // If more follows the tests in the command, what it changed may have come after them.
    const began = records.findLastIndex((entry) => entry.type === "intent" && entry.callId === result.callId);
    this.#run = { command, passed, changedSince: [], from: run.comesLast || began < 0 ? records.length : began };
  }

  current(): TurnResult["evidence"] {
    const records = this.#host.main.session.records();
    const from = records.findLastIndex((entry) => entry.type === "turn_end" && entry.result.evidence);
    const end = records[from];
    const run = this.#run ?? (end?.type === "turn_end" && end.result.evidence && { ...end.result.evidence, from });
    if (!run) return null;
    const later = records.slice(run.from);
    const undone = later.flatMap((entry) => (entry.type === "undo" ? entry.changes : []));
    const paths = [...changesIn(later).keys(), ...undone.map(({ path }) => path), ...run.changedSince];
    const changedSince = [...new Set(paths.filter((path) => !isGenerated(path)).map((path) => path.toWellFormed()))];
    return { command: run.command, passed: run.passed, changedSince: changedSince.sort() };
  }

  /** For a model that has stopped with code that it has not tested. A small one is led by other means. */
  async reminder(likelyCheck: () => Promise<string | undefined>): Promise<UserMessage | undefined> {
    const { main, mode } = this.#host;
    if (isSmall(main.model()) || mode() === "plan" || !main.tools().some(({ name }) => name === "bash")) return;
    const evidence = this.current();
    const isUntested = (path: string): boolean =>
      SOURCE_CODE.test(path) && !isGenerated(path) && (evidence?.changedSince.includes(path) ?? true);
    if (![...changesIn(thisTurn(main.session)).keys()].some(isUntested)) return;
    const likely = evidence ? undefined : await likelyCheck();
    const fact = evidence
      ? "Code has changed since you last ran the tests."
      : `You changed code and ran no test, such as \`${likely}\`.`;
    const advice = "Run the tests that bear on it, unless you should not. Then give your whole answer again.";
    return evidence || likely ? userMessage("agent", `${fact} ${advice}`) : undefined;
  }
}
