import type OpenAI from "openai";
import type { JsonObject } from "../../kernel/message.ts";
import type { Thinking } from "../../kernel/model.ts";
import { messageOf } from "../../util/errors.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import type { Endpoint } from "../wire.ts";
import { readChunks } from "./chat-reply.ts";
import type { Drafter } from "./draft.ts";
import { bearer, bodyWriter, exchange } from "./exchange.ts";
import {
  dataUrl,
  type Entry,
  imagesAfter,
  imagesIn,
  itemReader,
  type Piece,
  PLACEHOLDER_SIGNATURE,
  type SentPart,
  textIn,
} from "./history.ts";
import { type SchemaDialect, toolAdapter } from "./schema.ts";

type WireMessage = OpenAI.ChatCompletionMessageParam;

/** How one vendor's Chat Completions differs from the rest. */
interface Dialect {
  schemas: SchemaDialect;
  takesCacheKey: boolean;
  /** Added to every request. */
  fields: JsonObject;
  /** Set where each assistant message needs `reasoning_content`: what to send for another model's message. */
  reasoningFiller?: string;
  /** Set where the model is a Gemini that checks signatures: the field that carries them. */
  signatures?: "reasoning_details" | "extra_content";
}

const HOSTS = {
  moonshot: /(^|\.)(moonshot\.(cn|ai)|kimi\.com)$/,
  deepseek: /(^|\.)deepseek\.com$/,
  openrouter: /(^|\.)openrouter\.ai$/,
  openai: /(^|\.)openai\.com$/,
};

const THREE_EFFORTS = { off: "low", minimal: "low", low: "low", medium: "high", high: "high", max: "max" };
const GOOGLE_PLACEHOLDER = { extra_content: { google: { thought_signature: PLACEHOLDER_SIGNATURE } } };
const ACKNOWLEDGEMENT: WireMessage = { role: "assistant", content: "Understood." };
/** Mistral's API and some chat templates refuse a note, or a prompt after a failed turn, that follows no reply. */
const WANTS_ALTERNATION = /roles must alternate|unexpected role 'user' after role 'tool'/i;

export function chatAdapter(endpoint: Endpoint): Drafter {
  const dialect = dialectOf(endpoint);
  const historyOf = itemReader(endpoint, (entry) => toMessages(entry, dialect));
  const written = bodyWriter("messages");
  const adapted = toolAdapter(dialect.schemas);
  let alternates = false;

  const ask: Drafter = async (request, stream) => {
    const messages = historyOf(request);
    if (request.system) messages.unshift({ role: "system", content: request.system });
    const tools = adapted(request.tools);
    const body: OpenAI.ChatCompletionCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      stream_options: { include_usage: true },
      ...dialect.fields,
      ...(dialect.takesCacheKey && { prompt_cache_key: request.cacheKey }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", function: spec })) }),
      messages: alternates ? alternating(messages) : messages,
    };
    const post = { path: "/chat/completions", headers: bearer(endpoint), body: written(body), signal: stream.signal };
    return readChunks(exchange(endpoint, post), stream);
  };

  return async (request, stream) => {
    const didAlternate = alternates;
    try {
      return await ask(request, stream);
    } catch (error) {
      if (didAlternate || !WANTS_ALTERNATION.test(messageOf(error))) throw error;
      alternates = true;
      return ask(request, stream);
    }
  };
}

function dialectOf(endpoint: Endpoint): Dialect {
  const { provider, model, maxOutput } = endpoint;
  const thinking = endpoint.reasons === false ? undefined : endpoint.thinking;
  const host = URL.canParse(endpoint.baseUrl) ? new URL(endpoint.baseUrl).hostname : "";
  const vendor = Object.entries(HOSTS).find(([name, hosts]) => name === provider || hosts.test(host))?.[0];
  // Behind a gateway only the id tells. Instruct and distilled builds run on other hosts, some of which refuse the echo.
  const byName = vendor || provider === "ollama" || /instruct|distill/i.test(model) ? "" : model;
  const cap = (most: number): number | undefined => maxOutput && Math.min(maxOutput, most);

  if (vendor === "moonshot" || /(^|\/)kimi/i.test(byName)) {
    // Moonshot counts the cap against the window, so it is well below the most that is allowed.
    const fields = { max_completion_tokens: cap(32_768), ...kimiThinking(model, thinking) };
    return { schemas: "moonshot", takesCacheKey: vendor === "moonshot", fields, reasoningFiller: " " };
  }
  if (vendor === "deepseek" || /(^|\/)deepseek/i.test(byName)) {
    const fields = { max_tokens: cap(65_536), ...deepseekThinking(thinking) };
    return { schemas: "plain", takesCacheKey: false, fields, reasoningFiller: "" };
  }
  const schemas = /gemini/i.test(model) ? "gemini" : /kimi/i.test(model) ? "moonshot" : "plain";
  const signs = /gemini-(?![12]\b)/i.test(model);
  const effort = thinking === "off" ? "none" : thinking === "max" ? "high" : thinking;
  if (vendor === "openrouter") {
    const cache_control = model.includes("anthropic/") ? { type: "ephemeral" } : undefined;
    const reasoning = effort && { effort: thinking === "max" ? "xhigh" : effort };
    const signatures = signs ? "reasoning_details" : undefined;
    return { schemas, takesCacheKey: false, fields: { reasoning, cache_control }, signatures };
  }
  const reasoning_effort = effort === "minimal" ? "low" : effort;
  const signatures = signs ? "extra_content" : undefined;
  return { schemas, takesCacheKey: vendor === "openai", fields: { reasoning_effort }, signatures };
}

/** K2.6 can stop thinking, K2.7 has no setting, and K3 and later have only an effort. */
function kimiThinking(model: string, level: Thinking | undefined): JsonObject {
  if (/k2[.-]6/i.test(model))
    return { thinking: level === "off" ? { type: "disabled" } : { type: "enabled", keep: "all" } };
  return level && /k[3-9]/i.test(model) ? { reasoning_effort: THREE_EFFORTS[level] } : {};
}

function deepseekThinking(level: Thinking | undefined): JsonObject {
  if (level === "off") return { thinking: { type: "disabled" } };
  return level ? { thinking: { type: "enabled" }, reasoning_effort: THREE_EFFORTS[level] } : {};
}

function toMessages(entry: Entry, dialect: Dialect): WireMessage[] {
  if (entry.role === "user") return [user(entry.content)];
  if (entry.role === "assistant") return [assistant(entry.parts, entry.own, dialect)];
  const results = entry.results.map(({ call, content }): WireMessage => {
    return { role: "tool", tool_call_id: call.id, content: textIn(content) || "The image follows." };
  });
  const images = imagesAfter(entry.results);
  return images.length > 0 ? [...results, user(images)] : results;
}

/** For a server that lets the user speak only first or after the assistant. Each request still extends the last. */
function alternating(messages: readonly WireMessage[]): WireMessage[] {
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
