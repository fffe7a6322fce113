import { type Json, type JsonObject, NO_USAGE, type Part, type Reply, type Usage } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { ModelError } from "../../util/errors.ts";
import { isObject, listOf, objectOf, stringOf } from "../../util/json.ts";
import { classify } from "../protocol/classify.ts";
import { type Draft, deltasTo, malformedCall } from "../protocol/draft.ts";
import type { WireStream } from "../wire.ts";
import { CallPieces } from "./call-pieces.ts";
import { ContentReader } from "./content.ts";

/** Compatible servers keep to the SDK's types only loosely, so a chunk is read as plain JSON. */
export async function readChunks(
  chunks: AsyncIterable<unknown>,
  tools: readonly ToolSpec[],
  stream: WireStream,
): Promise<Draft> {
  const show = deltasTo(stream);
  const content = new ContentReader(tools, show);
  const pieces = new CallPieces();
  const details: JsonObject[] = [];
  const reasoning = { key: "", text: "" };
  let stop: Reply["stop"] | undefined;
  let stopReason = "";
  let counts: JsonObject | undefined;

  for await (const event of chunks) {
    const chunk = objectOf(event);
    const choice = objectOf(listOf(chunk.choices)[0]);
    if (chunk.object === "error" || choice.error) throw classify(choice.error ?? chunk);
    const delta = objectOf(choice.delta ?? choice.message);
    const key = delta.reasoning_content ? "reasoning_content" : "reasoning";
    const [thought, text] = [stringOf(delta[key]), stringOf(delta.content) + stringOf(delta.refusal)];
    const [calls, newDetails] = [listOf(delta.tool_calls), listOf(delta.reasoning_details)];
    // A chunk with nothing in it is a gateway's ping.
    if (thought || text || calls.length > 0 || newDetails.length > 0 || choice.finish_reason) stream.alive();

    if (thought) reasoning.key ||= key;
    reasoning.text += thought;
    show.reasoning(thought);
    for (const detail of newDetails) addDetail(details, objectOf(detail));
    content.add(text);
    for (const [position, piece] of calls.entries()) {
      const call = pieces.add({ index: choice.delta ? undefined : position, ...objectOf(piece) });
      show.call(call.name, call.input.length);
    }
    if (choice.finish_reason && (stop ?? "end") === "end") {
      stop = stopOf(choice);
      stopReason = stringOf(choice.native_finish_reason ?? choice.finish_reason);
    }
    counts = [chunk.usage, choice.usage, counts].find(isObject);
  }

  const calls = pieces.calls();
  const parts: Part[] = [];
  if (reasoning.text) parts.push({ type: "reasoning", text: reasoning.text, state: { key: reasoning.key } });
  if (details.length > 0) parts.push({ type: "opaque", state: { reasoning_details: details } });
  if (stop) parts.push(...content.end({ hasCalls: calls.length > 0, hasReasoning: parts.length > 0 }), ...calls);
  const costUsd = typeof counts?.cost === "number" ? counts.cost : undefined;
  return { parts, stop, stopReason, usage: counts ? usageOf(counts) : NO_USAGE, costUsd };
}

/** Whether there are calls is told by their presence, since some servers say `stop` after them. */
function stopOf({ finish_reason: reason, native_finish_reason: native }: JsonObject): Reply["stop"] {
  if (/malformed_function_call/i.test(`${reason} ${native}`)) throw malformedCall("MALFORMED_FUNCTION_CALL");
  if (/^(length|max_tokens|model_length)$/.test(stringOf(reason))) return "length";
  if (reason === "content_filter") return "refusal";
  if (!/error|abort|insufficient_system_resource/.test(stringOf(reason))) return "end";
  throw new ModelError("transient", `The server gave up on the reply (${reason}).`);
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
