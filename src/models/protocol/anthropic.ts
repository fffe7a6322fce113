import type {
  BetaContentBlockParam as Block,
  BetaImageBlockParam as ImageBlock,
  MessageCreateParamsStreaming,
  BetaMessageParam as WireMessage,
} from "@anthropic-ai/sdk/resources/beta/messages";
import type {
  ContentBlock,
  MessageDeltaUsage,
  RawContentBlockDelta,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages";
import type { Part, Reply, Text } from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import type { Endpoint } from "../wire.ts";
import { type Deltas, type Draft, type Drafter, type DraftStream, malformedCall } from "./draft.ts";
import { bodyWriter, exchange } from "./exchange.ts";
import {
  type Entry,
  itemReader,
  type Piece,
  type SentPart,
  type SentResult,
  withoutTrailingReasoning,
} from "./history.ts";
import { toolAdapter } from "./schema.ts";

const CACHE_MARK = { type: "ephemeral" } as const;
const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const EFFORTS = { off: "low", minimal: "low", low: "low", medium: "medium", high: "high", max: "max" } as const;
const BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 16_384, max: 32_000 };

export function anthropicAdapter(endpoint: Endpoint): Drafter {
  const maxTokens = Math.min(endpoint.maxOutput ?? 32_000, 64_000);
  const historyOf = itemReader(endpoint, toMessage);
  const written = bodyWriter("messages");
  const adapted = toolAdapter("plain");
  let bound = bindsThinking(endpoint.model);

  const ask: Drafter = async (request, stream) => {
    const tools = adapted(request.tools).map(({ parameters, ...named }) => {
      return { ...named, input_schema: { ...parameters, type: "object" as const } };
    });
    const body: MessageCreateParamsStreaming = {
      model: endpoint.model,
      stream: true,
      max_tokens: maxTokens,
      ...thinkingFields(endpoint, maxTokens, bound),
      // This mark follows the end of the history without changing a message. The system prompt's outlives compaction.
      cache_control: CACHE_MARK,
      ...(request.system && { system: [{ type: "text", text: request.system, cache_control: CACHE_MARK }] }),
      ...(tools.length > 0 && { tools }),
      messages: historyOf(request),
    };
    const headers = {
      "x-api-key": endpoint.apiKey,
      "anthropic-version": "2023-06-01",
      "anthropic-beta": bound ? BINDING_BETA : undefined,
    };
    const post = { path: "/v1/messages", headers, body: written(body), signal: stream.signal };
    return readEvents(exchange(endpoint, post), stream);
  };

  return async (request, stream) => {
    try {
      return await ask(request, stream);
    } catch (error) {
      // An alias hides which model it is, until that model refuses an edited history.
      if (bound || !(error instanceof ModelError && /bound to a different conversation/.test(error.message)))
        throw error;
      bound = true;
      return ask(request, stream);
    }
  };
}

/** 4.5 for `claude-sonnet-4-5-20250929`, and 0 for an id that has no version of Claude in it. */
function versionOf(model: string): number {
  const [, major = 0, minor = 0] = /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  return Number(`${major}.${minor}`);
}

/** Whether the model ties a thinking block to all that came before it, which compaction or a new tool changes. */
function bindsThinking(model: string): boolean {
  return versionOf(model) > 5 && !model.includes("haiku");
}

function thinkingFields(
  { model, thinking: level, reasons }: Endpoint,
  maxTokens: number,
  bound: boolean,
): Pick<MessageCreateParamsStreaming, "thinking" | "output_config"> {
  if (!bound && reasons === false) return {};
  // A bound model keeps thinking, at the lowest effort: only then can it be told to drop the blocks that no longer fit.
  if (!bound && level === "off") return { thinking: { type: "disabled" } };
  if (bound || versionOf(model) >= 4.6) {
    const binding = bound && { block_binding: { prefix_mismatch_behavior: "drop_block" as const } };
    const thinking = { type: "adaptive", display: "summarized", ...binding } as const;
    return { thinking, ...(level && { output_config: { effort: EFFORTS[level] } }) };
  }
  if (!level || level === "off") return {};
  return { thinking: { type: "enabled", budget_tokens: Math.min(BUDGETS[level], Math.floor(maxTokens * 0.75)) } };
}

/** User messages in a row stay apart: the server joins them, and joining them here would change one already sent. */
function toMessage(entry: Entry): WireMessage {
  if (entry.role === "user") return { role: "user", content: entry.content.map(pieceBlock) };
  if (entry.role === "results") return { role: "user", content: entry.results.map(resultBlock) };
  return { role: "assistant", content: withoutTrailingReasoning(entry.parts).flatMap(partBlocks) };
}

function pieceBlock(piece: Piece): Text | ImageBlock {
  if (piece.type === "text") return piece;
  return { type: "image", source: { type: "base64", media_type: piece.mime, data: piece.base64 } };
}

function resultBlock({ call, failed, content }: SentResult): Block {
  return {
    type: "tool_result",
    tool_use_id: call.id,
    content: content.map(pieceBlock),
    ...(failed && { is_error: true }),
  };
}

function partBlocks(part: SentPart): Block[] {
  if (part.type === "call") return [{ type: "tool_use", id: part.id, name: part.name, input: part.args }];
  if (part.type === "text") return /\S/.test(part.text) ? [{ type: "text", text: part.text }] : [];
  const { data, signature } = objectOf(part.state);
  if (part.type === "opaque") return [{ type: "redacted_thinking", data: stringOf(data) }];
  return signature ? [{ type: "thinking", thinking: part.text, signature: stringOf(signature) }] : [];
}

async function readEvents(events: AsyncIterable<RawMessageStreamEvent>, stream: DraftStream): Promise<Draft> {
  const { show } = stream;
  const blocks = new Map<number, Part>();
  const counts = { fresh: 0, cached: 0, cacheWrite: 0, output: 0 };
  let reason: string | null = null;
  let stop: Reply["stop"] | undefined;

  /** Counts are running totals, and a later event may leave some out. */
  function count(usage: Partial<MessageDeltaUsage> | undefined): void {
    counts.fresh = usage?.input_tokens ?? counts.fresh;
    counts.cached = usage?.cache_read_input_tokens ?? counts.cached;
    counts.cacheWrite = usage?.cache_creation_input_tokens ?? counts.cacheWrite;
    counts.output = usage?.output_tokens ?? counts.output;
  }

  for await (const event of events) {
    if (/^(message|content_block)_/.test(event.type)) stream.alive();
    if (event.type === "message_start") count(event.message.usage);
    else if (event.type === "content_block_start") {
      const part = startPart(event.content_block, show);
      if (part) blocks.set(event.index, part);
    } else if (event.type === "content_block_delta") extend(blocks.get(event.index), event.delta, stream);
    else if (event.type === "message_delta") {
      reason = event.delta.stop_reason ?? reason;
      count(event.usage);
    } else if (event.type === "message_stop" && reason) stop = stopOf(reason);
  }
  const { fresh, ...usage } = counts;
  return { parts: [...blocks.values()], stop, usage: { input: fresh + usage.cached + usage.cacheWrite, ...usage } };
}

function startPart(block: ContentBlock, show: Deltas): Part | undefined {
  switch (block.type) {
    case "text":
      show.text(stringOf(block.text));
      return { type: "text", text: stringOf(block.text) };
    case "thinking":
      show.reasoning(stringOf(block.thinking));
      return { type: "reasoning", text: stringOf(block.thinking), state: { signature: stringOf(block.signature) } };
    case "redacted_thinking":
      return { type: "opaque", state: { data: block.data } };
    case "tool_use": {
      // Some compatible servers send the whole input here, and no deltas.
      const input = Object.keys(objectOf(block.input)).length > 0 ? JSON.stringify(block.input) : "";
      show.call(stringOf(block.name), input.length);
      return { type: "call", id: stringOf(block.id), name: stringOf(block.name), input };
    }
    default:
      return undefined;
  }
}

function extend(part: Part | undefined, delta: RawContentBlockDelta, { show, alive }: DraftStream): void {
  if (delta.type === "text_delta" && part?.type === "text") {
    part.text += delta.text;
    show.text(delta.text);
  } else if (delta.type === "thinking_delta" && part?.type === "reasoning") {
    part.text += delta.thinking;
    show.reasoning(delta.thinking);
  } else if (delta.type === "signature_delta" && part?.type === "reasoning") {
    part.state = { signature: delta.signature };
  } else if (delta.type === "input_json_delta" && part?.type === "call") {
    part.input += delta.partial_json;
    alive(delta.partial_json.length);
    show.call(part.name, part.input.length);
  }
}

function stopOf(reason: string): Reply["stop"] {
  if (reason === "schema_enforcement_failed") throw malformedCall(reason);
  if (reason === "model_context_window_exceeded") {
    throw new ModelError("overflow", "The context window filled up during the reply.");
  }
  return reason === "max_tokens" ? "length" : reason === "refusal" ? "refusal" : "end";
}
