import type OpenAI from "openai";
import { NO_USAGE, type Part, type Reply, type Usage } from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { objectOf, stringOf } from "../../util/json.ts";
import { classify } from "../protocol/classify.ts";
import { type Draft, deltasTo } from "../protocol/draft.ts";
import type { WireStream } from "../wire.ts";

type Item = OpenAI.Responses.ResponseOutputItem;

export async function readEvents(
  events: AsyncIterable<OpenAI.Responses.ResponseStreamEvent>,
  stream: WireStream,
): Promise<Draft> {
  const show = deltasTo(stream);
  // Only finished items are kept: encrypted reasoning may be partial before that.
  const items: Item[] = [];
  let call = { name: "", chars: 0 };
  let last: OpenAI.Responses.Response | undefined;
  let stop: Reply["stop"] | undefined;

  for await (const event of events) {
    if (event.type?.startsWith("response.")) stream.alive();
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        show.text(event.delta);
        break;
      case "response.reasoning_summary_part.added":
        if (event.summary_index > 0) show.reasoning("\n\n");
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        show.reasoning(event.delta);
        break;
      case "response.output_item.added":
        if (event.item.type === "function_call") call = { name: stringOf(event.item.name), chars: 0 };
        break;
      case "response.function_call_arguments.delta":
        call.chars += event.delta.length;
        show.call(call.name, call.chars);
        break;
      case "response.output_item.done":
        items.push(event.item);
        break;
      case "response.completed":
      case "response.incomplete":
        last = event.response;
        stop = event.type === "response.completed" && last.status !== "incomplete" ? "end" : whyIncomplete(last);
        break;
      case "response.failed":
        throw classify(event.response.error ?? "The reply failed.");
      case "error":
        throw classify(event);
    }
  }
  const output = items.length > 0 ? items : (last?.output ?? []);
  // A call that was cut off gets its `done` events too.
  if (stop === "end" && output.some((item) => objectOf(item).status === "incomplete")) stop = "length";
  const stopReason = last?.incomplete_details?.reason;
  return { parts: output.flatMap(partsOf), stop, stopReason, usage: last?.usage ? usageOf(last.usage) : NO_USAGE };
}

function whyIncomplete({ incomplete_details }: OpenAI.Responses.Response): Reply["stop"] {
  const reason = incomplete_details?.reason ?? "max_output_tokens";
  if (reason === "max_output_tokens") return "length";
  if (reason === "content_filter") return "refusal";
  throw new ModelError("transient", `The server gave up on the reply (${reason}).`);
}

function partsOf(item: Item): Part[] {
  if (item.type === "function_call") {
    const [id, name, input] = [stringOf(item.call_id), stringOf(item.name), stringOf(item.arguments)];
    return [{ type: "call", id, name, input, state: { id: item.id, status: item.status } }];
  }
  if (item.type === "message") {
    const text = item.content.map((piece) => (piece.type === "refusal" ? piece.refusal : piece.text)).join("");
    return [{ type: "text", text, state: { id: item.id, status: item.status, phase: item.phase } }];
  }
  if (item.type !== "reasoning") return [];
  const text = (item.summary?.length ? item.summary : (item.content ?? [])).map((piece) => piece.text).join("\n\n");
  return [{ type: "reasoning", text, state: objectOf(item) }];
}

function usageOf({ input_tokens, input_tokens_details, output_tokens }: OpenAI.Responses.ResponseUsage): Usage {
  return {
    input: input_tokens ?? 0,
    cached: input_tokens_details?.cached_tokens ?? 0,
    cacheWrite: input_tokens_details?.cache_write_tokens ?? 0,
    output: output_tokens ?? 0,
  };
}
