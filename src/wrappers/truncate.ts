import { outputLimit, shorten } from "../host/output.ts";
import { type Call, type Result, textOf, textPart } from "../kernel/message.ts";
import type { Wrapper } from "../kernel/seam.ts";
import type { Runtime } from "./runtime.ts";

/** Cuts a long result to its head and tail, and saves the whole where the model can read it. */
export function truncate(runtime: Runtime): Wrapper<Call, Result> {
  return (next) => async (call, signal) => {
    const result = await next(call, signal);
    const text = textOf(result);
    const limit = outputLimit(runtime.model().contextWindow);
    if (text.length <= limit) return result;
    const media = result.content.filter((part) => part.type !== "text");
    return { ...result, content: [textPart(shorten(text, limit, runtime.shell.outputDir)), ...media] };
  };
}
