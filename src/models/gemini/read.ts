import type { Candidate, GenerateContentResponse, Part as WirePart } from "@google/genai/web";
import { NO_USAGE, type Part, type Reply } from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { type Deltas, type Draft, deltasTo, malformedCall } from "../protocol/draft.ts";
import type { WireStream } from "../wire.ts";

const BLOCKED =
  /^(SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED_CONTENT|SPII|ESCALATION|PUP_LIMITED_DISABLED|IMAGE_)/;

export async function readResponses(
  responses: AsyncIterable<GenerateContentResponse>,
  stream: WireStream,
): Promise<Draft> {
  const show = deltasTo(stream);
  const draft: Draft = { parts: [], stop: undefined, usage: NO_USAGE };
  for await (const { candidates, promptFeedback, usageMetadata: counts } of responses) {
    const candidate = candidates?.[0];
    if (candidate) stream.alive();
    for (const part of candidate?.content?.parts ?? []) addPart(draft.parts, part, show);
    if (candidate?.finishReason) [draft.stop, draft.stopReason] = [stopOf(candidate), candidate.finishReason];
    if (promptFeedback?.blockReason)
      [draft.stop, draft.stopReason] = ["refusal", `prompt: ${promptFeedback.blockReason}`];
    if (counts?.promptTokenCount === undefined) continue;
    const output = (counts.candidatesTokenCount ?? 0) + (counts.thoughtsTokenCount ?? 0);
    draft.usage = { ...NO_USAGE, input: counts.promptTokenCount, cached: counts.cachedContentTokenCount ?? 0, output };
  }
  return draft;
}

/** A signed part is never merged with another. A call's `state` has an id only if the server gave it one. */
function addPart(parts: Part[], { functionCall, text = "", thought, thoughtSignature }: WirePart, show: Deltas): void {
  const signed = thoughtSignature ? { state: { thoughtSignature } } : undefined;
  if (functionCall) {
    const { id = "", name = "", args } = functionCall;
    const input = JSON.stringify(args ?? {});
    parts.push({ type: "call", id, name, input, state: { ...(id && { id }), ...signed?.state } });
    show.call(name, input.length);
    return;
  }
  const type = thought ? "reasoning" : "text";
  const last = parts.at(-1);
  show[type](text);
  if (last?.type === type && !last.state && !signed) last.text += text;
  else if (text) parts.push({ type, text: takeHalfPair(last, text), ...signed });
  else if (signed) parts.push({ type: "opaque", ...signed });
}

/** A character that was split between two parts moves whole into the second. */
function takeHalfPair(last: Part | undefined, text: string): string {
  if (!last || !("text" in last) || !/[\ud800-\udbff]/.test(last.text.slice(-1))) return text;
  const half = last.text.slice(-1);
  last.text = last.text.slice(0, -1);
  return half + text;
}

function stopOf({ finishReason }: Candidate): Reply["stop"] {
  const reason = String(finishReason);
  // Google says STOP after calls too; some of its imitators do not.
  if (reason === "STOP" || reason === "FUNCTION_CALL") return "end";
  if (reason === "MAX_TOKENS" || reason === "CONTINUATION") return "length";
  if (BLOCKED.test(reason)) return "refusal";
  if (/FUNCTION_CALL|TOOL_CALL/.test(reason)) throw malformedCall(reason);
  const kind = reason === "MISSING_THOUGHT_SIGNATURE" ? "invalid" : "transient";
  throw new ModelError(kind, `The server gave up on the reply (${reason}).`);
}
