import {
  type Call,
  type Json,
  type JsonObject,
  NO_USAGE,
  type Part,
  type Reply,
  type Usage,
} from "../../kernel/message.ts";
import { ModelError } from "../../util/errors.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";
import { classify } from "./classify.ts";
import { type Draft, type DraftStream, malformedCall } from "./draft.ts";

/** Compatible servers keep to OpenAI's types only loosely, so a chunk is read as plain JSON. */
export async function readChunks(chunks: AsyncIterable<unknown>, { show, alive }: DraftStream): Promise<Draft> {
  const pieces = new CallPieces();
  const details: JsonObject[] = [];
  const reasoning = { key: "", text: "" };
  let content = "";
  let stop: Reply["stop"] | undefined;
  let stopReason = "";
  let counts: JsonObject | undefined;

  for await (const event of chunks) {
    const chunk = objectOf(event);
    const choice = objectOf(listOf(chunk.choices)[0]);
    if (choice.error) throw classify(choice.error);
    const delta = objectOf(choice.delta ?? choice.message);
    const key = delta.reasoning_content ? "reasoning_content" : "reasoning";
    const [thought, text] = [stringOf(delta[key]), stringOf(delta.content) + stringOf(delta.refusal)];
    const [calls, newDetails] = [listOf(delta.tool_calls), listOf(delta.reasoning_details)];
    // A chunk with nothing in it is a gateway's ping.
    if (thought || text || calls.length > 0 || newDetails.length > 0 || choice.finish_reason) alive();

    if (thought) reasoning.key ||= key;
    reasoning.text += thought;
    show.reasoning(thought);
    if (newDetails.length > 0 && !thought) alive(JSON.stringify(newDetails).length);
    for (const detail of newDetails) addDetail(details, objectOf(detail));
    content += text;
    show.text(text);
    for (const [position, piece] of calls.entries()) {
      const call = pieces.add({ index: choice.delta ? undefined : position, ...objectOf(piece) });
      alive(stringOf(objectOf(objectOf(piece).function).arguments).length);
      show.call(call.name, call.input.length);
    }
    if (choice.finish_reason && (stop ?? "end") === "end") {
      stop = stopOf(choice);
      stopReason = stringOf(choice.native_finish_reason ?? choice.finish_reason);
    }
    counts = [chunk.usage, choice.usage, counts].find(isObject);
  }

  const parts: Part[] = [];
  if (reasoning.text) parts.push({ type: "reasoning", text: reasoning.text, state: { key: reasoning.key } });
  if (details.length > 0) parts.push({ type: "opaque", state: { reasoning_details: details } });
  parts.push({ type: "text", text: content }, ...pieces.calls());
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

interface OpenCall {
  index: unknown;
  call: Call & Pick<Part, "state">;
  /** The name came again after the arguments, which may be the start of a second call. */
  namedAgain: boolean;
}

/** Joins the pieces of streamed calls. Servers leave out, repeat and reuse each of index, id and name. */
class CallPieces {
  readonly #open: OpenCall[] = [];

  calls(): Part[] {
    return this.#open.map(({ call }) => call).filter(({ name, input }) => name || input);
  }

  /** Returns the call that the piece belongs to, as it now stands. */
  add(piece: JsonObject): Call {
    const { name: givenName, arguments: given } = objectOf(piece.function);
    const [index, id, name] = [piece.index ?? undefined, stringOf(piece.id).trim(), stringOf(givenName).trim()];
    const input = isObject(given) ? JSON.stringify(given) : stringOf(given);

    let open = this.#find(index, id, name);
    if (!open || startsAnother(open, name, input)) {
      const call: Call = { type: "call", id, name: name || (open?.call.name ?? ""), input: "" };
      open = { index, call, namedAgain: false };
      this.#open.push(open);
    }
    const { call } = open;
    open.namedAgain = input ? false : open.namedAgain || Boolean(name && call.input);
    call.id ||= id;
    call.name ||= name;
    call.input += input;
    // Gemini's compatible endpoint puts its signature here.
    if (piece.extra_content) call.state = { extra_content: piece.extra_content };
    return call;
  }

  #find(index: unknown, id: string, name: string): OpenCall | undefined {
    const atIndex = (open: OpenCall): boolean => index === undefined || open.index === index;
    const exact = this.#open.findLast((open) => atIndex(open) && (!id || !open.call.id || open.call.id === id));
    if (exact || name) return exact;
    return this.#open.findLast(({ call }) => id && call.id === id) ?? this.#open.findLast(atIndex);
  }
}

function startsAnother({ call, namedAgain }: OpenCall, name: string, input: string): boolean {
  if (name && call.name && name !== call.name) return true;
  return (Boolean(name) || namedAgain) && /^\s*\{/.test(input) && isObject(parseJson(call.input));
}
