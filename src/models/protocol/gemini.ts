import type * as Google from "@google/genai/web";
import { NO_USAGE, type Part, type Reply, type Usage } from "../../kernel/message.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import { type Effort, familyOf, nearestEffort } from "../catalogue.ts";
import { type Endpoint, isVertex } from "../wire.ts";
import { type Draft, type DraftStream, givenUp, malformedCall, type WireFormat } from "./draft.ts";
import {
  type Entry,
  imagesAfter,
  imagesIn,
  type Piece,
  PLACEHOLDER_SIGNATURE,
  type SentPart,
  type SentResult,
  textIn,
} from "./history.ts";

const BUDGETS: Partial<Record<Effort, number>> = {
  off: 0,
  minimal: 512,
  low: 2048,
  medium: 8192,
  high: 16_384,
  max: 24_576,
};
const BLOCKED =
  /^(SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED_CONTENT|SPII|ESCALATION|PUP_LIMITED_DISABLED|IMAGE_)/;

/** Google's package has types for the parts of a request, but none for the whole as it is sent. */
interface Body {
  systemInstruction?: Google.Content;
  tools?: Google.Tool[];
  generationConfig: Google.GenerationConfig;
}

export function geminiFormat(endpoint: Endpoint): WireFormat {
  const { model } = endpoint;
  // An id that is not known stands for a recent model.
  const isRecent = familyOf(endpoint) !== "gemini-2";
  const name = /^(models|tunedModels)\//.test(model) ? model : `models/${model}`;
  const root = isVertex(endpoint.baseUrl) ? "/publishers/google" : "/v1beta";
  return {
    path: `${root}/${name.split("/").map(encodeURIComponent).join("/")}:streamGenerateContent?alt=sse`,
    schemas: "gemini",
    historyField: "contents",
    body({ system }, tools): Body {
      const declared = tools.map(({ parameters, ...named }) => ({ ...named, parametersJsonSchema: parameters }));
      return {
        ...(system && { systemInstruction: { role: "user", parts: [{ text: system }] } }),
        ...(tools.length > 0 && { tools: [{ functionDeclarations: declared }] }),
        generationConfig: { thinkingConfig: thinkingOf(endpoint) },
      };
    },
    items: (entry) => toContents(entry, isRecent),
    read: readResponses,
  };
}

function thinkingOf({ thinking, reasoning }: Endpoint): Google.ThinkingConfig | undefined {
  const effort = nearestEffort(thinking, reasoning?.efforts ?? ["low", "medium", "high"]);
  if (!effort) return reasoning?.efforts.length ? { includeThoughts: true } : undefined;
  if (reasoning?.control === "budget" || effort === "off") {
    return { includeThoughts: effort !== "off", thinkingBudget: BUDGETS[effort] };
  }
  return { includeThoughts: true, thinkingLevel: effort.toUpperCase() as Google.ThinkingLevel };
}

function toContents(entry: Entry, isRecent: boolean): Google.Content[] {
  if (entry.role === "user") return [{ role: "user", parts: entry.content.map(toPart) }];
  if (entry.role === "assistant") return [{ role: "model", parts: modelParts(entry.parts, isRecent) }];
  const results = { role: "user", parts: entry.results.map((result) => response(result, isRecent)) };
  const images = isRecent ? [] : imagesAfter(entry.results);
  return images.length > 0 ? [results, { role: "user", parts: images.map(toPart) }] : [results];
}

function toPart(piece: Piece): Google.Part {
  return piece.type === "text" ? { text: piece.text } : { inlineData: { mimeType: piece.mime, data: piece.base64 } };
}

function modelParts(parts: readonly SentPart[], checksSignatures: boolean): Google.Part[] {
  const firstCall = parts.find((part) => part.type === "call");
  return parts.flatMap((part): Google.Part[] => {
    const placeholder = checksSignatures && part === firstCall ? PLACEHOLDER_SIGNATURE : undefined;
    const thoughtSignature = field(part, "thoughtSignature") ?? placeholder;
    if (part.type === "call") {
      return [{ functionCall: { id: field(part, "id"), name: part.name, args: part.args }, thoughtSignature }];
    }
    if (part.type === "text") return [{ text: part.text, thoughtSignature }];
    if (part.type === "opaque") return [{ text: "", thoughtSignature }];
    return thoughtSignature ? [{ text: part.text, thought: true, thoughtSignature }] : [];
  });
}

/** Output goes as a string, since a `$ref` key in a structured result would be read as a reference to media. */
function response({ call, failed, content }: SentResult, holdsImages: boolean): Google.Part {
  const images = holdsImages ? imagesIn(content) : [];
  return {
    functionResponse: {
      id: field(call, "id"),
      name: call.name,
      response: { [failed ? "error" : "output"]: textIn(content) || "See the image." },
      ...(images.length > 0 && { parts: images.map(toPart) }),
    },
  };
}

function field(part: SentPart, name: "id" | "thoughtSignature"): string | undefined {
  return stringOf(objectOf(part.state)[name]) || undefined;
}

async function readResponses(
  responses: AsyncIterable<Google.GenerateContentResponse>,
  stream: DraftStream,
): Promise<Draft> {
  const draft: Draft = { parts: [], stop: undefined, usage: NO_USAGE };
  for await (const { candidates, promptFeedback, usageMetadata: counts } of responses) {
    const candidate = candidates?.[0];
    if (candidate) stream.alive();
    for (const part of candidate?.content?.parts ?? []) addPart(draft.parts, part, stream);
    if (candidate?.finishReason) [draft.stop, draft.stopReason] = [stopOf(candidate), candidate.finishReason];
    if (promptFeedback?.blockReason)
      [draft.stop, draft.stopReason] = ["refusal", `prompt: ${promptFeedback.blockReason}`];
    if (counts?.promptTokenCount !== undefined) draft.usage = geminiUsage(counts);
  }
  return draft;
}

export function geminiUsage(counts: Google.GenerateContentResponse["usageMetadata"]): Usage {
  const output = (counts?.candidatesTokenCount ?? 0) + (counts?.thoughtsTokenCount ?? 0);
  return { input: counts?.promptTokenCount ?? 0, cached: counts?.cachedContentTokenCount ?? 0, cacheWrite: 0, output };
}

/** A signed part is never merged with another. A call's `state` has an id only if the server gave it one. */
function addPart(parts: Part[], part: Google.Part, stream: DraftStream): void {
  const { functionCall, text = "", thought, thoughtSignature } = part;
  const signed = thoughtSignature ? { state: { thoughtSignature } } : undefined;
  if (functionCall) {
    const { id = "", name = "", args } = functionCall;
    const call: Part = { type: "call", id, name, input: "", state: { ...(id && { id }), ...signed?.state } };
    stream.extend(call, JSON.stringify(args ?? {}));
    parts.push(call);
    return;
  }
  const type = thought ? "reasoning" : "text";
  const last = parts.at(-1);
  const next: Part = last?.type === type && !last.state && !signed ? last : { type, text: "", ...signed };
  stream.extend(next, text);
  if (text && next !== last) parts.push(next);
  else if (signed) parts.push({ type: "opaque", ...signed });
}

function stopOf({ finishReason }: Google.Candidate): Reply["stop"] {
  const reason = String(finishReason);
  // Google says STOP after calls too; some of its imitators do not.
  if (reason === "STOP" || reason === "FUNCTION_CALL") return "end";
  if (reason === "MAX_TOKENS" || reason === "CONTINUATION") return "length";
  if (BLOCKED.test(reason)) return "refusal";
  if (/FUNCTION_CALL|TOOL_CALL/.test(reason)) throw malformedCall(reason);
  throw givenUp(reason, reason === "MISSING_THOUGHT_SIGNATURE" ? "invalid" : "transient");
}
