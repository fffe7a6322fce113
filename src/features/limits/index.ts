import { isWhole } from "../../kernel/arguments.ts";
import { type Message, type Reply, textOf, userMessage } from "../../kernel/message.ts";
import { Cycles, lastStep, type Step } from "../../kernel/repetition.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { LimitError } from "../../util/errors.ts";
import { plural } from "../../util/words.ts";
import type { Runtime } from "../../wrappers/runtime.ts";

/** How many identical rounds bring the nudge. Twice as many end the turn. */
const ROUNDS = 3;
const POLLING_ROUNDS = 30;
const CUT_OFF_REPLIES = 4;

const NUDGE =
  "You are repeating the same calls and getting the same results, so this is making no progress. " +
  "Try a different approach, or stop and tell the user what is in the way. If you keep repeating, the turn will be ended.";
const GO_ON =
  "Your reply was cut off at the output limit. Go on from exactly where it stopped, without repeating any of it.";

/** Ends a turn that has used up its steps or its money, or is getting nowhere. */
export function limits(runtime: Runtime): Wrapper<readonly Message[], Reply> {
  const { session, tally } = runtime;
  const tell = (text: string): void => session.append({ type: "message", message: userMessage("agent", text) });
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
      runtime.emit({ type: "notice", level: "warning", text: "The model is repeating itself, and has been told so." });
    } else if (rounds >= 2 * allowed) {
      const what = length > 1 ? `${length} steps` : `${step.calls[0]?.name} call`;
      throw new LimitError(`The model repeated the same ${what} ${rounds} times with no progress.`);
    }
  }

  let sincePoll = Number.POSITIVE_INFINITY;
  function allowance(step: Step, cycleLength: number): number {
    sincePoll = isPolling(runtime, step) ? 0 : sincePoll + 1;
    return sincePoll < cycleLength ? POLLING_ROUNDS : ROUNDS;
  }

  return (next) => async (messages, signal) => {
    checkBudget(runtime);
    checkProgress(lastStep(messages));
    let answerStart = "";
    while (true) {
      tally.steps++;
      const reply = await next(session.messages(), signal);
      const hasBrokenCall = reply.parts.some((part) => part.type === "call" && !isWhole(part.input));
      cutOff = reply.stop === "length" || hasBrokenCall ? cutOff + 1 : 0;
      const isUnfinishedAnswer = reply.stop === "length" && !reply.parts.some((part) => part.type === "call");
      if (!isUnfinishedAnswer || cutOff >= CUT_OFF_REPLIES) {
        tally.answerStart = answerStart;
        return reply;
      }
      answerStart += textOf(reply);
      session.append({ type: "message", message: reply });
      checkBudget(runtime);
      tell(GO_ON);
    }
  };
}

function checkBudget(runtime: Runtime): void {
  const { maxSteps } = runtime.settings;
  if (maxSteps !== undefined && runtime.tally.steps >= maxSteps) {
    throw new LimitError(`The limit of ${plural(maxSteps, "step")} in one turn (--max-steps) was reached.`);
  }
  checkCost(runtime);
}

/** Comes before each request, since what a request will cost is known only after it. */
export function checkCost({ settings: { maxCost }, tally }: Runtime): void {
  if (maxCost === undefined) return;
  if (tally.costUsd === null) {
    throw new LimitError(
      "The server did not say how many tokens it used, so the cost limit (--max-cost) cannot be kept. Remove it, or use --max-steps.",
    );
  }
  if (tally.totalUsd >= maxCost) {
    const spent = Number(tally.totalUsd.toPrecision(4));
    throw new LimitError(`The cost limit of $${maxCost} (--max-cost) was reached: $${spent} has been spent.`);
  }
}

/** Waiting for something else to finish gives the same answer many times, and is no fault. */
function isPolling({ shell }: Runtime, { calls, results }: Step): boolean {
  if (calls.some(({ name }) => name === "job") && shell.jobs().some(({ running }) => running)) return true;
  return results.some(({ display }) => display?.type === "command" && /\bsleep +[1-9]/.test(display.command));
}
