import type { Answer } from "../../host/http.ts";
import type { Part, Reply, Usage } from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { ModelError } from "../../util/errors.ts";
import { originOf, type Speaker, type WireStream } from "../wire.ts";
import { type Entry, saysSomething } from "./history.ts";
import type { SchemaDialect } from "./schema.ts";

/** All that a protocol has of its own: how a request is written, and how its events are read. */
export interface WireFormat {
  /** Follows the base URL. */
  path: string;
  headers?: Readonly<Record<string, string>>;
  schemas: SchemaDialect;
  /** The list in the body that the history is added to. */
  historyField: string;
  body(request: ModelRequest, tools: readonly ToolSpec[]): object;
  /** One entry of the history, as one item of that list or several. */
  items(entry: Entry, previous: Entry | undefined): object | object[];
  read(events: AsyncIterable<unknown>, stream: DraftStream): Promise<Draft>;
  /** The format to use from now on, if an error with this message shows that the server needs another. */
  variantFor?(message: string): WireFormat | undefined;
}

/** A reply as a protocol's reader leaves it. `stop` is undefined until a clean finish signal has come. */
export interface Draft {
  parts: Part[];
  stop: Reply["stop"] | undefined;
  stopReason?: string;
  usage: Usage;
  costUsd?: number;
}

export interface Deltas {
  text(piece: string): void;
  reasoning(piece: string): void;
  call(name: string, chars: number): void;
}

export interface DraftStream extends Pick<WireStream, "alive"> {
  /** Adds a piece to a part's text or arguments, and has it shown and counted. */
  extend(part: Part, piece: string): void;
}

/** Shows a reply as it arrives. The first half of a surrogate pair waits for the second. */
export function deltasTo(stream: WireStream): Deltas {
  function channel(type: "text_delta" | "reasoning_delta"): (piece: string) => void {
    let half = "";
    return (piece) => {
      const joined = half + piece;
      half = /[\ud800-\udbff]/.test(joined.slice(-1)) ? joined.slice(-1) : "";
      const text = joined.slice(0, joined.length - half.length).toWellFormed();
      if (text) stream.emit({ type, text });
    };
  }
  return {
    text: channel("text_delta"),
    reasoning: channel("reasoning_delta"),
    call: (name, chars) => stream.emit({ type: "call_delta", name: name.toWellFormed(), chars }),
  };
}

/** Only a failure loads the tables that tell what kind of error a server sent. */
export async function serverError(body: unknown, response?: Answer): Promise<ModelError> {
  return (await import("../errors.ts")).classify(body, response);
}

export function malformedCall(reason: string): ModelError {
  return new ModelError("transient", `The model wrote a tool call that the server could not read (${reason}).`, {
    correction: "Your last tool call was malformed and did not run. Call a declared tool, with valid JSON arguments.",
  });
}

export function givenUp(reason: unknown, kind: "transient" | "invalid" = "transient"): ModelError {
  return new ModelError(kind, `The server gave up on the reply (${reason}).`);
}

export function finish(endpoint: Speaker, { parts, stop, stopReason, usage, costUsd }: Draft): Reply {
  if (!stop) throw new ModelError("transient", "The reply was cut off before it finished.");
  if (stop === "end" && !parts.some(saysSomething)) {
    throw new ModelError("transient", "The model's reply was empty.", {
      correction: "Your last reply was empty. Go on with the task, or give your answer if it is done.",
      spent: { usage, costUsd: costUsd ?? null },
    });
  }
  const kept = parts.filter((part) => !("text" in part) || part.text || part.state !== undefined).map(wellFormed);
  const origin = originOf(endpoint);
  const why = stop === "refusal" && stopReason ? { stopReason } : {};
  return { role: "assistant", origin, parts: withUniqueIds(kept), stop, ...why, usage, costUsd: costUsd ?? null };
}

function wellFormed(part: Part): Part {
  if (part.type === "opaque") return part;
  if (part.type !== "call") return { ...part, text: part.text.toWellFormed() };
  const input = part.input.trim() ? part.input.toWellFormed() : "{}";
  return { ...part, id: part.id.toWellFormed(), name: part.name.toWellFormed(), input };
}

/**
 * Gives a new id to each call that has none, or has that of an earlier call. It is nine letters and digits, the one
 * shape that every vendor takes.
 */
function withUniqueIds(parts: readonly Part[]): Part[] {
  const taken = new Set<string>();
  return parts.map((part) => {
    if (part.type !== "call") return part;
    const id = part.id && !taken.has(part.id) ? part.id : `c${crypto.randomUUID().slice(0, 8)}`;
    taken.add(id);
    return { ...part, id };
  });
}
