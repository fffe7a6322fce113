import type OpenAI from "openai";
import type { JsonObject } from "../../kernel/message.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import {
  dataUrl,
  type Entry,
  imagesAfter,
  imagesIn,
  type Piece,
  PLACEHOLDER_SIGNATURE,
  type SentPart,
  textIn,
} from "../protocol/history.ts";
import type { Dialect } from "./dialect.ts";

type WireMessage = OpenAI.ChatCompletionMessageParam;

const GOOGLE_PLACEHOLDER = { extra_content: { google: { thought_signature: PLACEHOLDER_SIGNATURE } } };
const ACKNOWLEDGEMENT: WireMessage = { role: "assistant", content: "Understood." };

export function toMessages(entry: Entry, dialect: Dialect): WireMessage[] {
  if (entry.role === "user") return [user(entry.content)];
  if (entry.role === "assistant") return [assistant(entry.parts, entry.own, dialect)];
  const results = entry.results.map(({ call, content }): WireMessage => {
    return { role: "tool", tool_call_id: call.id, content: textIn(content) || "The image follows." };
  });
  const images = imagesAfter(entry.results);
  return images.length > 0 ? [...results, user(images)] : results;
}

/** For a server that lets the user speak only first or after the assistant. Each request still extends the last. */
export function alternating(messages: readonly WireMessage[]): WireMessage[] {
  return messages.flatMap((message, index) => {
    const before = messages[index - 1]?.role;
    return message.role === "user" && (before === "user" || before === "tool") ? [ACKNOWLEDGEMENT, message] : [message];
  });
}

function user(pieces: readonly Piece[]): WireMessage {
  if (imagesIn(pieces).length === 0) return { role: "user", content: textIn(pieces) };
  const content = pieces.map((piece): OpenAI.ChatCompletionContentPart => {
    return piece.type === "text" ? piece : { type: "image_url", image_url: { url: dataUrl(piece) } };
  });
  return { role: "user", content };
}

function assistant(parts: readonly SentPart[], own: boolean, dialect: Dialect): WireMessage {
  const { reasoningFiller } = dialect;
  const placeholderIn = own ? undefined : dialect.signatures;
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const calls = parts
    .filter((part) => part.type === "call")
    .map(({ id, name, input, state }, position) => ({
      ...{ id, type: "function" as const, function: { name, arguments: input } },
      ...(position === 0 && placeholderIn === "extra_content" && GOOGLE_PLACEHOLDER),
      ...objectOf(state),
    }));
  return {
    role: "assistant",
    // Beside calls, Moonshot refuses blank text, and some local servers refuse a missing field.
    content: /\S/.test(text) ? text : reasoningFiller ? null : "",
    ...(reasoningFiller !== undefined && { reasoning_content: own ? "" : reasoningFiller }),
    ...reasoningOf(parts),
    ...(calls[0] && placeholderIn === "reasoning_details" && openRouterPlaceholder(calls[0].id)),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

function openRouterPlaceholder(id: string): JsonObject {
  const detail = { type: "reasoning.encrypted", format: "google-gemini-v1", id, data: PLACEHOLDER_SIGNATURE, index: 0 };
  return { reasoning_details: [detail] };
}

/** OpenRouter's `reasoning_details` holds the text too. Plain reasoning goes back under the key that it came in. */
function reasoningOf(parts: readonly SentPart[]): JsonObject {
  const details = parts.find((part) => part.type === "opaque");
  if (details) return objectOf(details.state);
  const reasoning = parts.find((part) => part.type === "reasoning");
  const key = stringOf(objectOf(reasoning?.state).key);
  return key && reasoning?.type === "reasoning" ? { [key]: reasoning.text } : {};
}
