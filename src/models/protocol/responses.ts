import type OpenAI from "openai";
import type { Part, Reply, Usage } from "../../kernel/message.ts";
import { listOf, objectOf, stringOf } from "../../util/json.ts";
import { nearestEffort } from "../catalogue.ts";
import type { Endpoint } from "../wire.ts";
import { type Draft, type DraftStream, givenUp, serverError, type WireFormat } from "./draft.ts";
import {
  dataUrl,
  type Entry,
  imagesIn,
  type Piece,
  type SentPart,
  textIn,
  withoutTrailingReasoning,
} from "./history.ts";

type Item = OpenAI.Responses.ResponseInputItem;
type OutputItem = OpenAI.Responses.ResponseOutputItem;
type StreamEvent = OpenAI.Responses.ResponseStreamEvent;

export function responsesFormat(endpoint: Endpoint): WireFormat {
  const reasoning = reasoningOf(endpoint);
  return {
    path: "/responses",
    schemas: "plain",
    historyField: "input",
    body: ({ system, cacheKey }, tools): OpenAI.Responses.ResponseCreateParamsStreaming => ({
      model: endpoint.model,
      stream: true,
      store: false,
      prompt_cache_key: cacheKey,
      ...(reasoning && { reasoning, include: ["reasoning.encrypted_content"] }),
      ...(system && { instructions: system }),
      ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", ...spec, strict: false })) }),
    }),
    items: toItems,
    read: readEvents,
  };
}

function reasoningOf({ thinking, reasoning }: Endpoint): OpenAI.Reasoning | undefined {
  const effort = nearestEffort(thinking, reasoning?.efforts ?? ["low", "medium", "high"]);
  if (!effort && !reasoning?.efforts.length) return undefined;
  return { effort: effort === "off" ? "none" : effort === "on" ? undefined : effort, summary: "auto" };
}

function toItems(entry: Entry): Item[] {
  if (entry.role === "user") return [{ role: "user", content: entry.content.map(toInput) }];
  if (entry.role === "assistant") return replyItems(withoutTrailingReasoning(entry.parts));
  return entry.results.map(({ call, content }) => ({
    type: "function_call_output",
    call_id: call.id,
    output: imagesIn(content).length > 0 ? content.map(toInput) : textIn(content),
  }));
}

function toInput(piece: Piece): OpenAI.Responses.ResponseInputText | OpenAI.Responses.ResponseInputImage {
  if (piece.type === "text") return { type: "input_text", text: piece.text };
  return { type: "input_image", image_url: dataUrl(piece), detail: "auto" };
}

/** A part's `state` is its item, less what the part itself holds. */
function replyItems(parts: readonly SentPart[]): Item[] {
  const kept = parts.filter((part) => part.type !== "reasoning" || canGoBack(part));
  return kept.map((part) => {
    const { id, ...fields } = objectOf(part.state);
    // An item's id ties it to the reasoning before it, so the two are dropped together.
    const item = kept.length === parts.length ? { id, ...fields } : fields;
    if (part.type === "call") {
      return { ...item, type: "function_call", call_id: part.id, name: part.name, arguments: part.input };
    }
    if (part.type !== "text") return part.state as unknown as Item;
    const content = "id" in item && id ? [{ type: "output_text", text: part.text, annotations: [] }] : part.text;
    return { ...item, type: "message", role: "assistant", content } as Item;
  });
}

/** Nothing is stored on the server, so an id alone would refer to nothing. */
function canGoBack(reasoning: SentPart): boolean {
  const { encrypted_content, content } = objectOf(reasoning.state);
  return Boolean(encrypted_content) || listOf(content).length > 0;
}

async function readEvents(events: AsyncIterable<StreamEvent>, stream: DraftStream): Promise<Draft> {
  // Only finished items are kept: encrypted reasoning may be partial before that.
  const items: OutputItem[] = [];
  let call: Part = { type: "call", id: "", name: "", input: "" };
  const show = (type: "text" | "reasoning", piece: string): void => stream.extend({ type, text: "" }, piece);
  let last: OpenAI.Responses.Response | undefined;
  let stop: Reply["stop"] | undefined;

  for await (const event of events) {
    if (event.type?.startsWith("response.")) stream.alive();
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        show("text", event.delta);
        break;
      case "response.reasoning_summary_part.added":
        if (event.summary_index > 0) show("reasoning", "\n\n");
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        show("reasoning", event.delta);
        break;
      case "response.output_item.added":
        if (event.item.type === "function_call") call = { ...call, name: stringOf(event.item.name), input: "" };
        break;
      case "response.function_call_arguments.delta":
        stream.extend(call, event.delta);
        break;
      case "response.output_item.done":
        items.push(event.item);
        stream.alive(JSON.stringify(event.item).length);
        break;
      case "response.completed":
      case "response.incomplete":
        last = event.response;
        stop = event.type === "response.completed" && last.status !== "incomplete" ? "end" : whyIncomplete(last);
        break;
      case "response.failed":
        throw await serverError(event.response.error ?? "The reply failed.");
    }
  }
  const output = items.length > 0 ? items : (last?.output ?? []);
  // A call that was cut off gets its `done` events too.
  if (stop === "end" && output.some((item) => objectOf(item).status === "incomplete")) stop = "length";
  const stopReason = last?.incomplete_details?.reason;
  return { parts: output.flatMap(partsOf), stop, stopReason, usage: responsesUsage(last?.usage) };
}

function whyIncomplete({ incomplete_details }: OpenAI.Responses.Response): Reply["stop"] {
  const reason = incomplete_details?.reason ?? "max_output_tokens";
  if (reason === "max_output_tokens") return "length";
  if (reason === "content_filter") return "refusal";
  throw givenUp(reason);
}

function partsOf(item: OutputItem): Part[] {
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

export function responsesUsage(usage: OpenAI.Responses.Response["usage"]): Usage {
  return {
    input: usage?.input_tokens ?? 0,
    cached: usage?.input_tokens_details?.cached_tokens ?? 0,
    cacheWrite: usage?.input_tokens_details?.cache_write_tokens ?? 0,
    output: usage?.output_tokens ?? 0,
  };
}
