import type OpenAI from "openai";
import type { JsonObject } from "../../core/message.ts";
import { dataUrl, type Entry, imagesAfter, imagesIn, type Piece, type SentPart, textIn } from "../protocol/history.ts";
import { objectOf, stringOf } from "../protocol/json.ts";
import type { Dialect } from "./dialect.ts";

type WireMessage = OpenAI.ChatCompletionMessageParam;

export function toMessages(system: string, history: readonly Entry[], dialect: Dialect): WireMessage[] {
  const messages: WireMessage[] = system ? [{ role: "system", content: system }] : [];
  for (const entry of history) {
    if (entry.role === "user") messages.push(user(entry.content));
    else if (entry.role === "assistant") messages.push(assistant(entry.parts, entry.own, dialect));
    else {
      for (const { call, content } of entry.results) {
        messages.push({ role: "tool", tool_call_id: call.id, content: textIn(content) || "The image follows." });
      }
      const images = imagesAfter(entry.results);
      if (images.length > 0) messages.push(user(images));
    }
  }
  return messages;
}

function user(pieces: readonly Piece[]): WireMessage {
  if (imagesIn(pieces).length === 0) return { role: "user", content: textIn(pieces) };
  const content = pieces.map((piece): OpenAI.ChatCompletionContentPart => {
    return piece.type === "text" ? piece : { type: "image_url", image_url: { url: dataUrl(piece) } };
  });
  return { role: "user", content };
}

function assistant(parts: readonly SentPart[], own: boolean, { reasoningFiller }: Dialect): WireMessage {
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const calls = parts
    .filter((part) => part.type === "call")
    .map(({ id, name, input, state }) => ({
      ...{ id, type: "function" as const, function: { name, arguments: input } },
      ...objectOf(state),
    }));
  return {
    role: "assistant",
    // Beside calls, Moonshot refuses blank text, and some local servers refuse a missing field.
    content: /\S/.test(text) ? text : reasoningFiller ? null : "",
    ...(reasoningFiller !== undefined && { reasoning_content: own ? "" : reasoningFiller }),
    ...reasoningOf(parts),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** OpenRouter's `reasoning_details` holds the text too. Plain reasoning goes back under the key that it came in. */
function reasoningOf(parts: readonly SentPart[]): JsonObject {
  const details = parts.find((part) => part.type === "opaque");
  if (details) return objectOf(details.state);
  const reasoning = parts.find((part) => part.type === "reasoning");
  const key = stringOf(objectOf(reasoning?.state).key);
  return key && reasoning?.type === "reasoning" ? { [key]: reasoning.text } : {};
}
