// The kernel's steps in running a call, and in passing on what it gave.

import { maskAll, masking } from "../host/mask.ts";
import { outputLimit, shorten } from "../host/output.ts";
import type { FeatureHost, FeatureLoop } from "./feature.ts";
import { type Call, type Result, textOf, textPart } from "./message.ts";
import type { Seam, Wrapper } from "./seam.ts";
import type { Live, Output, Planned } from "./tool.ts";

/** Puts a call on disk before its side effects, so that after a crash "may have run" differs from "never ran". */
export function logIntent({ session }: FeatureLoop): Wrapper<Planned, Output> {
  return (next) => async (planned, signal) => {
    if (planned.action.effects.some((effect) => effect.type !== "read")) {
      signal.throwIfAborted();
      session.append({ type: "intent", callId: planned.call.id });
      session.sync();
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
