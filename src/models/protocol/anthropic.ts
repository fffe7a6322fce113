import type { Anthropic } from "@anthropic-ai/sdk";
import type { Part, Reply, Text } from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import { nearestEffort, type Reasoning } from "../catalogue.ts";
import { type Endpoint, isVertex } from "../wire.ts";
import { type Draft, type DraftStream, malformedCall, type WireFormat } from "./draft.ts";
import { type Entry, type Piece, type SentPart, type SentResult, withoutTrailingReasoning } from "./history.ts";

type Body = Anthropic.Beta.MessageCreateParamsStreaming;
type Block = Anthropic.Beta.BetaContentBlockParam;

const CACHE_MARK = { type: "ephemeral" } as const;
const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 16_384, xhigh: 32_000, max: 32_000, on: 8192 };

/** `bare` is for a server that imitates this API, and refuses the fields that it does not know. */
type Ways = Reasoning & { bare?: boolean };

const UNLISTED: Ways = { efforts: ["off", "minimal", "low", "medium", "high", "max"], control: "budget" };
/** An alias hides which model it is, until that model refuses something. */
const LESSONS: readonly (readonly [RegExp, Partial<Ways>])[] = [
  [/bound to a different conversation/, { binds: true, control: undefined, efforts: ["low", "medium", "high", "max"] }],
  [/thinking\.type\.enabled/, { control: undefined, efforts: ["off", "low", "medium", "high", "max"] }],
  [
    /(eager_input_streaming|cache_control).*(not permitted|not supported)|(extra|unknown|unexpected).*(eager_input_streaming|cache_control)/i,
    { bare: true },
  ],
];

export function anthropicFormat(
  endpoint: Endpoint,
  ways: Ways = endpoint.reasoning ?? UNLISTED,
  lessons = LESSONS,
): WireFormat {
  const { model, baseUrl } = endpoint;
  const maxTokens = Math.min(endpoint.maxOutput ?? 32_000, 64_000);
  const betas = [BINDING_BETA, endpoint.headers["anthropic-beta"]].filter(Boolean).join(", ");
  const onVertex = isVertex(baseUrl);
  // Without this, a long call sends nothing but pings until it is whole, and is taken for a stall.
  const eager = !ways.bare && { eager_input_streaming: true };
  return {
    path: onVertex ? `/publishers/anthropic/models/${model}:streamRawPredict` : "/v1/messages",
    headers: ways.binds ? { "anthropic-beta": betas } : {},
    schemas: "plain",
    historyField: "messages",
    body: ({ system }, tools): Omit<Body, "messages" | "model"> => ({
      ...(onVertex ? { anthropic_version: "vertex-2023-10-16" } : { model }),
      stream: true,
      max_tokens: maxTokens,
      ...thinkingFields(endpoint, ways, maxTokens),
      // This mark follows the end of the history without changing a message. The system prompt's outlives compaction.
      ...(!ways.bare && { cache_control: CACHE_MARK }),
      ...(system && { system: [{ type: "text", text: system, cache_control: CACHE_MARK }] }),
      ...(tools.length > 0 && {
        tools: tools.map(({ parameters, ...named }) => ({
          ...named,
          input_schema: { ...parameters, type: "object" },
          ...eager,
        })),
      }),
    }),
    items: (entry) => toMessage(entry, ways),
    read: readEvents,
    variantFor(message) {
      const lesson = lessons.find(([refusal]) => refusal.test(message));
      const unlearnt = lessons.filter((other) => other !== lesson);
      return lesson && anthropicFormat(endpoint, { ...ways, ...lesson[1] }, unlearnt);
    },
  };
}

function thinkingFields(
  endpoint: Endpoint,
  { efforts, control, binds }: Reasoning,
  maxTokens: number,
): Pick<Body, "thinking" | "output_config"> {
  if (efforts.length === 0) return {};
  const effort = nearestEffort(endpoint.thinking, efforts);
  if (effort === "off") return { thinking: { type: "disabled" } };
  if (control === "budget") {
    if (!effort) return {};
    return { thinking: { type: "enabled", budget_tokens: Math.min(BUDGETS[effort], Math.floor(maxTokens * 0.75)) } };
  }
  const binding = binds && { block_binding: { prefix_mismatch_behavior: "drop_block" as const } };
  const thinking = { type: "adaptive", display: "summarized", ...binding } as const;
  if (!effort || effort === "on") return { thinking };
  return { thinking, output_config: { effort: effort === "minimal" ? "low" : effort } };
}

/** User messages in a row stay apart: the server joins them, and joining them here would change one already sent. */
function toMessage(entry: Entry, { echoes }: Reasoning): Anthropic.Beta.BetaMessageParam {
  if (entry.role === "user") return { role: "user", content: entry.content.map(pieceBlock) };
  if (entry.role === "results") return { role: "user", content: entry.results.map(resultBlock) };
  return {
    role: "assistant",
    content: withoutTrailingReasoning(entry.parts).flatMap((part) => partBlocks(part, echoes)),
  };
}

function pieceBlock(piece: Piece): Text | Anthropic.Beta.BetaImageBlockParam {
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

function partBlocks(part: SentPart, echoes = false): Block[] {
  if (part.type === "call") return [{ type: "tool_use", id: part.id, name: part.name, input: part.args }];
  if (part.type === "text") return /\S/.test(part.text) ? [{ type: "text", text: part.text }] : [];
  const { data, signature } = objectOf(part.state);
  if (part.type === "opaque") return [{ type: "redacted_thinking", data: stringOf(data) }];
  return signature || echoes ? [{ type: "thinking", thinking: part.text, signature: stringOf(signature) }] : [];
}

async function readEvents(events: AsyncIterable<Anthropic.RawMessageStreamEvent>, stream: DraftStream): Promise<Draft> {
  const blocks = new Map<number, Part | undefined>();
  const counts = { fresh: 0, cached: 0, cacheWrite: 0, output: 0 };
  let reason: string | null = null;
  let stop: Reply["stop"] | undefined;

  /** Counts are running totals, and a later event may leave some out. */
  function count(usage: Partial<Anthropic.MessageDeltaUsage> | undefined): void {
    counts.fresh = usage?.input_tokens ?? counts.fresh;
    counts.cached = usage?.cache_read_input_tokens ?? counts.cached;
    counts.cacheWrite = usage?.cache_creation_input_tokens ?? counts.cacheWrite;
    counts.output = usage?.output_tokens ?? counts.output;
  }

  for await (const event of events) {
    if (/^(message|content_block)_/.test(event.type)) stream.alive();
    if (event.type === "message_start") count(event.message.usage);
    else if (event.type === "content_block_start") blocks.set(event.index, startPart(event.content_block, stream));
    else if (event.type === "content_block_delta") extend(blocks.get(event.index), event.delta, stream);
    else if (event.type === "message_delta") {
      reason = event.delta.stop_reason ?? reason;
      count(event.usage);
    } else if (event.type === "message_stop" && reason) stop = stopOf(reason);
  }
  const { fresh, ...usage } = counts;
  const parts = [...blocks.values()].filter((part) => part !== undefined);
  return { parts, stop, usage: { input: fresh + usage.cached + usage.cacheWrite, ...usage } };
}

function startPart(block: Anthropic.ContentBlock, stream: DraftStream): Part | undefined {
  const part = emptyPart(block);
  // Some compatible servers send the whole block here, and no deltas.
  const { text, thinking, data, input } = objectOf(block);
  const args = Object.keys(objectOf(input)).length > 0 ? JSON.stringify(input) : "";
  if (part) stream.extend(part, stringOf(text ?? thinking ?? data) || args);
  return part;
}

function emptyPart(block: Anthropic.ContentBlock): Part | undefined {
  const { type } = block;
  if (type === "tool_use") return { type: "call", id: stringOf(block.id), name: stringOf(block.name), input: "" };
  if (type === "thinking") return { type: "reasoning", text: "", state: { signature: stringOf(block.signature) } };
  if (type === "redacted_thinking") return { type: "opaque", state: { data: block.data } };
  return type === "text" ? { type, text: "" } : undefined;
}

function extend(part: Part | undefined, delta: Anthropic.RawContentBlockDelta, stream: DraftStream): void {
  const { text, thinking, partial_json, signature } = objectOf(delta);
  if (part && signature) part.state = { signature };
  else if (part) stream.extend(part, stringOf(text ?? thinking ?? partial_json));
}

function stopOf(reason: string): Reply["stop"] {
  if (reason === "schema_enforcement_failed") throw malformedCall(reason);
  if (reason === "model_context_window_exceeded") {
    throw new ModelError("overflow", "The context window filled up during the reply.");
  }
  return reason === "max_tokens" ? "length" : reason === "refusal" ? "refusal" : "end";
}
