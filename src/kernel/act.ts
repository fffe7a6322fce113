// The kernel's steps in acting on a call, apart from planning and permitting it.

import { setMaxListeners } from "node:events";
import { maskAll, masking } from "../host/mask.ts";
import { outputLimit, shorten } from "../host/output.ts";
import { within } from "../host/within.ts";
import { messageOf } from "../util/errors.ts";
import type { Kernel } from "./compose.ts";
import type { FeatureHost, FeatureLoop } from "./feature.ts";
import { type Call, type Result, resultOf, textOf, textPart } from "./message.ts";
import { isReadOnly } from "./plan.ts";
import type { Seam, Wrapper } from "./seam.ts";
import type { Live, Output, Planned } from "./tool.ts";

/** How long a call gets to stop after an abort. */
const GRACE_MS = 2000;
const DID_NOT_STOP = "Interrupted, but it did not stop. Its effects are unknown.";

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
      const running = next(call, signal).catch((error: unknown) =>
        signal.aborted
          ? resultOf(call, "aborted", "Interrupted.")
          : resultOf(call, "error", messageOf(error), "failed"),
      );
      const ended = (await within(running, Number.POSITIVE_INFINITY, signal)) || (await within(running, GRACE_MS));
      if (!ended) {
        stragglers.add(running);
        running.then(() => stragglers.delete(running));
      }
      const result = ended ? await running : resultOf(call, "unknown", DID_NOT_STOP);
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

/** Puts a call on disk before its side effects, so that after a crash "may have run" differs from "never ran". */
export function logIntent({ session }: FeatureLoop): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    if (planned.action.effects.some((effect) => effect.type !== "read")) {
      signal.throwIfAborted();
      session.append({ type: "intent", callId: planned.call.id });
      if (!planned.action.onlyReads) session.sync();
    }
    return next(planned, signal);
  };
}

export function runAction({ keys }: FeatureHost, loop: FeatureLoop): Seam<Planned, Output> {
  return async ({ call, action }, signal) => {
    signal.throwIfAborted();
    const callId = call.id;
    loop.emit({ type: "call_start", callId, name: call.name, title: action.title, preview: action.preview });
    // Events are masked one by one, and a key may be split between two.
    const shown = masking(keys.values(), (text) => loop.emit({ type: "call_output", callId, text }));
    const request: Live["request"] = async (title, effects) =>
      (await loop.authorize(call, { title, effects }, signal))?.message;
    return action.run({ callId, signal, progress: shown.write, request }).finally(shown.flush);
  };
}

/** Cuts a long result to its head and tail, and saves the whole where the model can read it. */
export function truncate({ shell, keys }: FeatureHost, loop: FeatureLoop): Wrapper<Call, Result> {
  return (next) => async (call, signal) => {
    const result = await next(call, signal);
    const text = textOf(result);
    const limit = outputLimit(loop.model().contextWindow);
    if (text.length <= limit) return result;
    const short = shorten(maskAll(text, keys.values()), limit, shell.outputDir);
    return { ...result, content: [textPart(short), ...result.content.filter((part) => part.type !== "text")] };
  };
}
