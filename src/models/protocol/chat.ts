import type OpenAI from "openai";
import type { Call, Json, JsonObject, Part, Reply, Usage } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";
import { familyOf, nearestEffort } from "../catalogue.ts";
import type { Endpoint } from "../wire.ts";
import { type Draft, type DraftStream, givenUp, malformedCall, serverError, type WireFormat } from "./draft.ts";
import {
  dataUrl,
  type Entry,
  imagesAfter,
  imagesIn,
  type Piece,
  PLACEHOLDER_SIGNATURE,
  type SentPart,
  textIn,
} from "./history.ts";
import type { SchemaDialect } from "./schema.ts";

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

const GOOGLE_PLACEHOLDER = { extra_content: { google: { thought_signature: PLACEHOLDER_SIGNATURE } } };
const ACKNOWLEDGEMENT: WireMessage = { role: "assistant", content: "Understood." };
/** Mistral's API and some chat templates refuse a note, or a prompt after a failed turn, that follows no reply. */
const WANTS_ALTERNATION = /roles must alternate|unexpected role 'user' after role 'tool'/i;

/** In llama.cpp's words. Ollama ignores those that it does not know. */
function samplingFields({ temperature, grammar, thinks }: NonNullable<ModelRequest["sampling"]>): object {
  return { temperature, grammar, chat_template_kwargs: { enable_thinking: thinks } };
}

/** `alternates` is for a server that lets the user speak only first or after the assistant. */
export function chatFormat(endpoint: Endpoint, alternates = false): WireFormat {
  const dialect = dialectOf(endpoint);
  return {
    path: "/chat/completions",
    schemas: dialect.schemas,
    historyField: "messages",
    body: (request, tools): OpenAI.ChatCompletionCreateParamsStreaming => ({
      model: endpoint.model,
      stream: true,
      stream_options: { include_usage: true },
      ...dialect.fields,
      ...(request.sampling && samplingFields(request.sampling)),
      ...(dialect.takesCacheKey && { prompt_cache_key: request.cacheKey }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", function: spec })) }),
      messages: request.system ? [{ role: "system", content: request.system }] : [],
    }),
    items: (entry, previous) => toMessages(entry, previous, dialect, alternates ? [ACKNOWLEDGEMENT] : []),
    read: readChunks,
    variantFor: (message) => (!alternates && WANTS_ALTERNATION.test(message) ? chatFormat(endpoint, true) : undefined),
  };
}

function dialectOf(endpoint: Endpoint): Dialect {
  const { provider, model, maxOutput, listed, reasoning } = endpoint;
  const host = URL.canParse(endpoint.baseUrl) ? new URL(endpoint.baseUrl).hostname : "";
  const vendor = Object.entries(HOSTS).find(([name, hosts]) => name === provider || hosts.test(host))?.[0];
  const family = familyOf(endpoint);
  // Instruct and distilled builds run on other hosts, some of which refuse the echo.
  const behindGateway =
    vendor || listed || provider === "ollama" || /instruct|distill/i.test(model) ? undefined : family;
  const thinking = thinkingFields(endpoint, vendor);
  const cap = (most: number): number | undefined => maxOutput && Math.min(maxOutput, most);

  if (vendor === "moonshot" || behindGateway === "kimi") {
    // Moonshot counts the cap against the window, so it is well below the most that is allowed.
    const fields = { max_completion_tokens: cap(32_768), ...thinking };
    return { schemas: "moonshot", takesCacheKey: vendor === "moonshot", fields, reasoningFiller: " " };
  }
  if (vendor === "deepseek" || behindGateway === "deepseek") {
    const fields = { max_tokens: cap(65_536), ...thinking };
    return { schemas: "plain", takesCacheKey: false, fields, reasoningFiller: "" };
  }
  const schemas = family?.startsWith("gemini") ? "gemini" : family === "kimi" ? "moonshot" : "plain";
  const signs = family === "gemini";
  if (vendor === "openrouter") {
    const cache_control = model.includes("anthropic/") ? { type: "ephemeral" } : undefined;
    const signatures = signs ? "reasoning_details" : undefined;
    return { schemas, takesCacheKey: false, fields: { ...thinking, cache_control }, signatures };
  }
  const signatures = signs ? "extra_content" : undefined;
  const reasoningFiller = listed && reasoning?.echoes ? "" : undefined;
  return { schemas, takesCacheKey: vendor === "openai", fields: thinking, signatures, reasoningFiller };
}

function thinkingFields({ thinking, reasoning, provider }: Endpoint, vendor: string | undefined): JsonObject {
  const effort = nearestEffort(thinking, reasoning?.efforts ?? ["off", "low", "medium", "high"]);
  const level = effort === "off" ? "none" : effort === "on" ? undefined : effort;
  if (vendor === "openrouter") return { reasoning: level && { effort: level } };
  const isOn = effort !== "off";
  const type = isOn ? "enabled" : "disabled";
  const reasoning_effort = isOn ? level : undefined;
  switch (reasoning?.control ?? (provider === "deepseek" ? provider : undefined)) {
    case "moonshot":
      return reasoning?.efforts.includes("off") ? { thinking: { type, keep: isOn ? "all" : undefined } } : {};
    case "zai":
      // Without `tool_stream`, a long call sends nothing until it is whole.
      return { thinking: { type, clear_thinking: isOn ? false : undefined }, reasoning_effort, tool_stream: true };
    case "deepseek":
      return effort ? { thinking: { type }, reasoning_effort } : {};
    case "qwen":
      return effort ? { enable_thinking: isOn, reasoning_effort } : {};
    case "together":
      return effort ? { reasoning: { enabled: isOn }, reasoning_effort } : {};
    default:
      return { reasoning_effort: level };
  }
}

/** `filler` goes before each user message that follows no reply. */
function toMessages(entry: Entry, previous: Entry | undefined, dialect: Dialect, filler: WireMessage[]): WireMessage[] {
  if (entry.role === "assistant") return [assistant(entry.parts, entry.own, dialect)];
  if (entry.role === "user") return [...(previous && previous.role !== "assistant" ? filler : []), user(entry.content)];
  const results = entry.results.map(({ call, content }): WireMessage => {
    return { role: "tool", tool_call_id: call.id, content: textIn(content) || "The image follows." };
  });
  const images = imagesAfter(entry.results);
  return images.length > 0 ? [...results, ...filler, user(images)] : results;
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

/** Compatible servers keep to OpenAI's types only loosely, so a chunk is read as plain JSON. */
async function readChunks(chunks: AsyncIterable<JsonObject>, stream: DraftStream): Promise<Draft> {
  const open: OpenCall[] = [];
  const details: JsonObject[] = [];
  const reasoning: Part = { type: "reasoning", text: "" };
  const content: Part = { type: "text", text: "" };
  let stop: Reply["stop"] | undefined;
  let stopReason = "";
  let counts: JsonObject | undefined;

  for await (const chunk of chunks) {
    const choice = objectOf(listOf(chunk.choices)[0]);
    if (choice.error) throw await serverError(choice.error);
    const delta = objectOf(choice.delta ?? choice.message);
    const key = delta.reasoning_content ? "reasoning_content" : "reasoning";
    const [thought, text] = [stringOf(delta[key]), stringOf(delta.content) + stringOf(delta.refusal)];
    const [calls, newDetails] = [listOf(delta.tool_calls), listOf(delta.reasoning_details)];
    // A chunk with nothing in it is a gateway's ping.
    if (thought || text || calls.length > 0 || newDetails.length > 0 || choice.finish_reason) stream.alive();

    if (thought) reasoning.state ??= { key };
    stream.extend(reasoning, thought);
    if (newDetails.length > 0 && !thought) stream.alive(JSON.stringify(newDetails).length);
    for (const detail of newDetails) addDetail(details, objectOf(detail));
    stream.extend(content, text);
    for (const [position, piece] of calls.entries()) {
      addCallPiece(open, { index: choice.delta ? undefined : position, ...objectOf(piece) }, stream);
    }
    if (choice.finish_reason && (stop ?? "end") === "end") {
      stop = stopOf(choice);
      stopReason = stringOf(choice.native_finish_reason ?? choice.finish_reason);
    }
    counts = [chunk.usage, choice.usage, counts].find(isObject);
  }

  const opaque: Part[] = details.length > 0 ? [{ type: "opaque", state: { reasoning_details: details } }] : [];
  const calls = open.map(({ call }) => call).filter(({ name, input }) => name || input);
  const parts = [reasoning, ...opaque, content, ...calls];
  return { parts, stop, stopReason, usage: usageOf(counts ?? {}), costUsd: costIn(counts ?? {}) };
}

/** With the user's own key for the upstream vendor, OpenRouter's `cost` is only its fee. */
function costIn({ cost, is_byok, cost_details }: JsonObject): number | undefined {
  const upstream = is_byok ? objectOf(cost_details).upstream_inference_cost : 0;
  return typeof cost === "number" && typeof upstream === "number" ? cost + upstream : undefined;
}

/** Whether there are calls is told by their presence, since some servers say `stop` after them. */
function stopOf({ finish_reason: reason, native_finish_reason: native }: JsonObject): Reply["stop"] {
  if (/malformed_function_call/i.test(`${reason} ${native}`)) throw malformedCall("MALFORMED_FUNCTION_CALL");
  if (/^(length|max_tokens|model_length)$/.test(stringOf(reason))) return "length";
  if (reason === "content_filter") return "refusal";
  if (!/error|abort|insufficient_system_resource/.test(stringOf(reason))) return "end";
  throw givenUp(reason);
}

/** Text arrives in fragments, with its signature last, and has to go back as one block. */
function addDetail(details: JsonObject[], detail: JsonObject): void {
  const last = details.at(-1);
  const field = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" ? "summary" : undefined;
  if (field && last && last.type === detail.type && last.index === detail.index && !last.signature) {
    const given = Object.fromEntries(Object.entries(detail).filter(([, value]) => value !== null));
    details[details.length - 1] = { ...last, ...given, [field]: stringOf(last[field]) + stringOf(detail[field]) };
  } else details.push(detail);
}

function usageOf(usage: JsonObject): Usage {
  const count = (value: Json | undefined): number => (typeof value === "number" ? value : 0);
  const details = objectOf(usage.prompt_tokens_details);
  return {
    input: count(usage.prompt_tokens),
    cached: count(details.cached_tokens || usage.cached_tokens || usage.prompt_cache_hit_tokens),
    cacheWrite: count(details.cache_write_tokens),
    output: count(usage.completion_tokens),
  };
}

interface OpenCall {
  index: unknown;
  call: Call & Pick<Part, "state">;
  /** The name came again after the arguments, which may be the start of a second call. */
  namedAgain: boolean;
}

/** Servers leave out, repeat and reuse each of a piece's index, id and name. */
function addCallPiece(calls: OpenCall[], piece: JsonObject, stream: DraftStream): void {
  const { name: givenName, arguments: given } = objectOf(piece.function);
  const [index, id, name] = [piece.index ?? undefined, stringOf(piece.id).trim(), stringOf(givenName).trim()];
  const input = isObject(given) ? JSON.stringify(given) : stringOf(given);

  const atIndex = (one: OpenCall): boolean => index === undefined || one.index === index;
  let open = calls.findLast((one) => atIndex(one) && (!id || !one.call.id || one.call.id === id));
  if (!name) open ??= calls.findLast(({ call }) => id && call.id === id) ?? calls.findLast(atIndex);
  if (!open || startsAnother(open, name, input)) {
    open = { index, call: { type: "call", id, name: name || (open?.call.name ?? ""), input: "" }, namedAgain: false };
    calls.push(open);
  }
  const { call } = open;
  open.namedAgain = input ? false : open.namedAgain || Boolean(name && call.input);
  call.id ||= id;
  call.name ||= name;
  // Gemini's compatible endpoint puts its signature here.
  if (piece.extra_content) call.state = { extra_content: piece.extra_content };
  stream.extend(call, input);
}

function startsAnother({ call, namedAgain }: OpenCall, name: string, input: string): boolean {
  if (name && call.name && name !== call.name) return true;
  return (Boolean(name) || namedAgain) && /^\s*\{/.test(input) && isObject(parseJson(call.input));
}
