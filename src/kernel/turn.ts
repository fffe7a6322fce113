import { maskAll, maskRecord } from "../host/mask.ts";
import { LimitError, messageOf } from "../util/errors.ts";
import type { Kernel } from "./compose.ts";
import { TURN_TITLE_LENGTH } from "./event.ts";
import type { Reply } from "./message.ts";
import type { TurnResult } from "./outcome.ts";
import type { Ending } from "./seam.ts";
import type { Session } from "./session/session.ts";

/** Makes every turn end in exactly one result, whatever goes wrong in it. */
export async function finishTurn(
  { host, parts, denied }: Kernel,
  title: string,
  work: (signal: AbortSignal) => Promise<Ending>,
  signal: AbortSignal,
): Promise<TurnResult> {
  const { budget, keys, main } = host;
  const { session } = main;
  const start = Date.now();
  budget.startTurn();
  denied.length = 0;
  // Masked before it is cut, since half a key would not be found.
  const shortTitle = maskAll(title, keys.values()).slice(0, TURN_TITLE_LENGTH).toWellFormed();
  const { status, text, error } = await attempt(session, shortTitle, work, signal);
  let result: TurnResult = {
    type: "result",
    status,
    text,
    sessionId: session.id,
    usage: budget.usage,
    costUsd: budget.costUsd === 0 && !main.model().hasPrice ? null : budget.costUsd,
    changedFiles: [],
    denied: [...denied],
    verification: null,
    ...(error !== undefined && { error }),
  };
  try {
    for (const part of parts.toReversed()) result = { ...result, ...part.report?.(result) };
    result = maskRecord(result, keys.values());
    for (const part of parts) await part.turnEnd?.(structuredClone(result));
    session.append({ type: "turn_end", result, ms: Date.now() - start });
    session.sync();
    return result;
  } catch (failure) {
    return { ...result, status: "failed", error: result.error ?? messageOf(failure) };
  }
}

async function attempt(
  session: Session,
  title: string,
  work: (signal: AbortSignal) => Promise<Ending>,
  signal: AbortSignal,
): Promise<Ending> {
  const leftovers = new AbortController();
  const cancel = (): void => leftovers.abort(signal.reason);
  signal.addEventListener("abort", cancel);
  try {
    session.append({ type: "turn_start", title });
    signal.throwIfAborted();
    return await work(leftovers.signal);
  } catch (error) {
    cancel(); // a failed turn must not leave its queued calls to run
    if (!signal.aborted)
      return { status: error instanceof LimitError ? "limit" : "failed", text: "", error: messageOf(error) };
    const last = session.records().at(-1);
    return { status: "aborted", text: last?.type === "partial" ? last.text : "" };
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}

export function endingOf({ stop, stopReason }: Reply, text: string): Ending {
  if (stop === "end") return { status: "done", text };
  if (stop === "length") return { status: "failed", text, error: "The reply was cut off at the model's output limit." };
  const what = stopReason ? `The provider blocked the reply (${stopReason}).` : "The model refused to answer.";
  return { status: "failed", text, error: `${what} If it happens again, use /rewind, a new session or another model.` };
}
