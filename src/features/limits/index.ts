import type { Shell } from "../../host/shell.ts";
import { isWhole } from "../../kernel/arguments.ts";
import type { Feature, FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import { isUnfinishedAnswer, type Reply } from "../../kernel/message.ts";
import { fingerprints, lastStep, type Step } from "../../kernel/repetition.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { LimitError } from "../../util/errors.ts";

/** How many identical rounds bring the nudge. Twice as many end the turn. */
const ROUNDS = 3;
const POLLING_ROUNDS = 30;
const CUT_OFF_REPLIES = 4;
const LONGEST_CYCLE = 8;

const NUDGE =
  "You are repeating the same calls and getting the same results, so this is making no progress. " +
  "Try a different approach, or stop and tell the user what is in the way. If you keep repeating, the turn will be ended.";
const GO_ON =
  "Your reply was cut off at the output limit. Go on from exactly where it stopped, without repeating any of it.";

export default {
  open: (host) => ({ ask: (loop) => limits(host, loop) }),
} satisfies Feature;

/** Ends a turn that is getting nowhere, and has the model finish an answer that was cut off. */
function limits({ shell, budget }: FeatureHost, { session, tell, warn }: FeatureLoop): Wrapper<void, Reply> {
  let cycles = new Cycles();
  let nudged = false;
  let cutOff = 0;

  function checkProgress(step: Step | undefined): void {
    if (!step) {
      [cycles, nudged, cutOff] = [new Cycles(), false, 0];
      return;
    }
    if (cutOff >= CUT_OFF_REPLIES) {
      throw new LimitError(
        `${cutOff} replies in a row were cut off, or held a call that is not valid JSON. Ask for smaller pieces.`,
      );
    }
    const { rounds, length } = cycles.add(step);
    const allowed = allowance(step, length);
    if (rounds < allowed) nudged = false;
    else if (!nudged) {
      nudged = true;
      tell(NUDGE);
      warn("The model is repeating itself, and has been told so.");
    } else if (rounds >= 2 * allowed) {
      const what = length > 1 ? `${length} steps` : `${step.calls[0]?.name} call`;
      throw new LimitError(`The model repeated the same ${what} ${rounds} times with no progress.`);
    }
  }

  let sincePoll = Number.POSITIVE_INFINITY;
  function allowance(step: Step, cycleLength: number): number {
    sincePoll = isPolling(shell, step) ? 0 : sincePoll + 1;
    return sincePoll < cycleLength ? POLLING_ROUNDS : ROUNDS;
  }

  return (next) => async (_, signal) => {
    checkProgress(lastStep(session.messages()));
    while (true) {
      const reply = await next(undefined, signal);
      const hasBrokenCall = reply.parts.some((part) => part.type === "call" && !isWhole(part.input));
      cutOff = reply.stop === "length" || hasBrokenCall ? cutOff + 1 : 0;
      if (!isUnfinishedAnswer(reply) || cutOff >= CUT_OFF_REPLIES) return reply;
      session.append({ type: "message", message: reply });
      budget.check();
      tell(GO_ON);
    }
  };
}

/** Waiting for something else to finish gives the same answer many times, and is no fault. */
function isPolling(shell: Shell, { calls, results }: Step): boolean {
  if (calls.some(({ name }) => name === "job") && shell.jobs().some(({ running }) => running)) return true;
  return results.some(({ display }) => display?.type === "command" && /\bsleep +[1-9]/.test(display.command));
}

/** Notices a step, or a short cycle of steps, that comes round again unchanged. */
class Cycles {
  #recent: string[] = [];
  /** At `n`: how many steps in a row have equalled the one `n + 1` before them. */
  #runs: number[] = [];

  /** Gives how many times in a row the cycle that ends with this step has now been run, and its length. */
  add(step: Step): { rounds: number; length: number } {
    const print = fingerprints(step).sort().join();
    this.#runs = this.#recent.map((earlier, back) => (earlier === print ? (this.#runs[back] ?? 0) + 1 : 0));
    this.#recent = [print, ...this.#recent].slice(0, LONGEST_CYCLE);
    return this.#runs
      .map((run, back) => ({ rounds: 1 + Math.floor(run / (back + 1)), length: back + 1 }))
      .reduce((most, cycle) => (cycle.rounds > most.rounds ? cycle : most), { rounds: 1, length: 1 });
  }
}
