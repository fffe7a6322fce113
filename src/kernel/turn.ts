import { maskAll } from "../permissions/mask.ts";
import { LimitError, messageOf } from "../util/errors.ts";
import { emptyTally, type Runtime, type Tally } from "../wrappers/runtime.ts";
import { TURN_TITLE_LENGTH } from "./event.ts";
import { type Reply, textOf } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import type { Prompt } from "./prompt.ts";
import type { Seam } from "./seam.ts";

export type Ending = Pick<TurnResult, "status" | "text" | "error">;

/** Makes every turn end in exactly one result, whatever goes wrong in it. */
export function settle(runtime: Runtime, next: Seam<Prompt, Ending>): Seam<Prompt, TurnResult> {
  const { session, tally, journal } = runtime;

  async function attempt(prompt: Prompt, signal: AbortSignal): Promise<Ending> {
    const leftovers = new AbortController();
    const cancel = (): void => leftovers.abort(signal.reason);
    signal.addEventListener("abort", cancel);
    try {
      const title = maskAll(prompt.text, runtime.keys.values()).slice(0, TURN_TITLE_LENGTH).toWellFormed();
      session.append({ type: "turn_start", title });
      signal.throwIfAborted();
      return await next(prompt, leftovers.signal);
    } catch (error) {
      cancel(); // a failed turn must not leave its queued calls to run
      if (signal.aborted) return { status: "aborted", text: partialText(runtime) };
      return { status: error instanceof LimitError ? "limit" : "failed", text: "", error: messageOf(error) };
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  return async (prompt, signal) => {
    const start = Date.now();
    Object.assign(tally, emptyTally(tally.totalUsd));
    const { status, text, error } = await attempt(prompt, signal);
    const { usage, denied, verification, attempts } = tally;
    const result: TurnResult = {
      type: "result",
      status,
      text,
      sessionId: session.id,
      usage,
      costUsd: tally.costUsd === 0 && !runtime.model().hasPrice ? null : tally.costUsd,
      changedFiles: journal.changedFiles(session.turn()).filter((path) => !tally.byproducts.has(path)),
      denied,
      verification,
      ...(attempts && { attempts }),
      ...(error !== undefined && { error }),
    };
    try {
      session.append({ type: "turn_end", result, ms: Date.now() - start });
      session.sync();
      return result;
    } catch (failure) {
      return { ...result, status: "failed", error: error ?? messageOf(failure) };
    }
  };
}

export function endingOf(reply: Reply, { answerStart, verification }: Tally): Ending {
  const text = answerStart + textOf(reply);
  if (reply.stop === "refusal") return { status: "failed", text, error: refusalOf(reply) };
  if (reply.stop === "length") {
    return { status: "failed", text, error: "The reply was cut off at the model's output limit." };
  }
  return { status: verification?.passed === false ? "unverified" : "done", text };
}

function refusalOf({ stopReason }: Reply): string {
  const what = stopReason ? `The provider blocked the reply (${stopReason}).` : "The model refused to answer.";
  return `${what} If it happens again, use /rewind, a new session or another model.`;
}

function partialText({ session }: Runtime): string {
  const last = session.records().at(-1);
  return last?.type === "partial" ? last.text : "";
}
