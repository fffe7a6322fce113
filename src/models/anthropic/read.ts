import type {
  ContentBlock,
  MessageDeltaUsage,
  RawContentBlockDelta,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages";
import type { Part, Reply } from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import { type Deltas, type Draft, deltasTo, malformedCall } from "../protocol/draft.ts";
import type { WireStream } from "../wire.ts";

export async function readEvents(events: AsyncIterable<RawMessageStreamEvent>, stream: WireStream): Promise<Draft> {
  const show = deltasTo(stream);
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
    } else if (event.type === "content_block_delta") extend(blocks.get(event.index), event.delta, show);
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

function extend(part: Part | undefined, delta: RawContentBlockDelta, show: Deltas): void {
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
