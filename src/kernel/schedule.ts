import { setMaxListeners } from "node:events";
import { messageOf } from "../util/errors.ts";
import type { Kernel } from "./compose.ts";
import type { FeatureLoop } from "./feature.ts";
import { type Call, type Result, resultOf } from "./message.ts";
import { isReadOnly } from "./plan.ts";
import type { Seam, Wrapper } from "./seam.ts";

/** How long a call gets to stop after an abort. */
const GRACE_MS = 2000;

/** Reads overlap; any other call runs alone, in order. Whatever happens, the call gets a result. */
export function schedule({ stragglers }: Kernel, loop: FeatureLoop): Wrapper<Call, Result> {
  return (next) => {
    let lastWrite: Promise<unknown> = Promise.resolve();
    let reads: Promise<unknown>[] = [];
    let waiting = 0;
    let denied = false;

    async function inSlot(call: Call, readOnly: boolean, signal: AbortSignal): Promise<Result> {
      if (signal.aborted) return resultOf(call, "skipped", "Not run: the turn was interrupted.");
      if (denied && !readOnly) return resultOf(call, "skipped", "Not run, because an earlier call was denied.");
      const start = Date.now();
      const result = await orUnknown(call, caught(next, call, signal), signal, stragglers);
      denied ||= result.status === "denied";
      return { ...result, timing: { start, ms: Date.now() - start } };
    }

    return (call, signal) => {
      // A reply's calls are all queued before the first one starts, so an empty queue means a new reply.
      if (waiting++ === 0) {
        denied = false;
        reads = [];
      }
      setMaxListeners(0, signal); // each call in a reply listens to it
      const readOnly = isReadOnly(loop, call);
      const slot = readOnly ? lastWrite : Promise.all([lastWrite, ...reads]);
      const result = slot.then(() => inSlot(call, readOnly, signal)).finally(() => waiting--);
      if (readOnly) reads.push(result);
      else [lastWrite, reads] = [result, []];
      return result;
    };
  };
}

async function caught(act: Seam<Call, Result>, call: Call, signal: AbortSignal): Promise<Result> {
  try {
    return await act(call, signal);
  } catch (error) {
    return signal.aborted
      ? resultOf(call, "aborted", "Interrupted.")
      : resultOf(call, "error", messageOf(error), "failed");
  }
}

function orUnknown(
  call: Call,
  running: Promise<Result>,
  signal: AbortSignal,
  stragglers: Set<Promise<unknown>>,
): Promise<Result> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      stragglers.add(running);
      resolve(resultOf(call, "unknown", "Interrupted, but it did not stop. Its effects are unknown."));
    };
    const startTimer = (): void => {
      timer = setTimeout(giveUp, GRACE_MS);
    };
    if (signal.aborted) startTimer();
    else signal.addEventListener("abort", startTimer);
    running.then((result) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", startTimer);
      stragglers.delete(running);
      resolve(result);
    });
  });
}
