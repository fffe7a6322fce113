import { isObject, parseJson } from "../../core/json.ts";
import type { Call, Content, Json, JsonObject, Media, Part, Reply, Text } from "../../core/message.ts";
import type { ModelRequest } from "../../core/model.ts";
import { originOf, type Speaker } from "../wire.ts";
import { wireIds } from "./call-ids.ts";
import { saysSomething } from "./draft.ts";
import { mendEscapes } from "./json.ts";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;

/** What Google documents for a call that Gemini did not sign. */
export const PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator";

export type Image = { type: "image"; mime: (typeof IMAGE_TYPES)[number]; base64: string };
export type Piece = Text | Image;
/** `input` is valid JSON, and `args` is its value. */
export type SentCall = Call & { args: JsonObject; state?: Json };
export type SentPart = Exclude<Part, Call> | SentCall;
export type SentResult = { call: SentCall; failed: boolean; content: Piece[] };

/**
 * History in a form that every vendor takes: no entry is empty, a reply never comes first, last or after another,
 * a step's results are together, and only a model's own replies have their reasoning and `state`.
 */
export type Entry =
  | { role: "user"; content: Piece[] }
  | { role: "assistant"; own: boolean; parts: SentPart[] }
  | { role: "results"; results: SentResult[] };

const GO_ON: Entry = { role: "user", content: [{ type: "text", text: "Go on." }] };

/** Each call is parsed, and each image read and encoded, only the first time that it is sent. */
export function historyReader(endpoint: Speaker): (request: ModelRequest) => Entry[] {
  const origin = originOf(endpoint);
  const needsUniqueIds = endpoint.protocol === "anthropic" || endpoint.protocol === "responses";
  const argumentsOf = remembered(readArguments);
  const pieceOf = remembered((media: Media, request: ModelRequest) => readMedia(media, request, endpoint));

  return (request) => {
    const declared = new Set(request.tools.map(({ name }) => name));
    const idFor = wireIds(needsUniqueIds);
    const calls = new Map<string, SentCall>();
    const entries: Entry[] = [];

    function piecesOf(content: readonly Content[], ifEmpty: string): Piece[] {
      const pieces = content.map((piece) => (piece.type === "media" ? pieceOf(piece, request) : piece));
      const kept = pieces.filter((piece) => piece.type === "image" || /\S/.test(piece.text));
      return kept.length > 0 ? kept : [{ type: "text", text: ifEmpty }];
    }

    function addReply(reply: Reply): void {
      if (!reply.parts.some(saysSomething)) return;
      const own = reply.origin === origin;
      const parts = (own ? reply.parts : reply.parts.filter(saysSomething)).map((part): SentPart => {
        if (part.type !== "call") return own || part.type !== "text" ? part : { type: "text", text: part.text };
        const name = declared.has(part.name) ? part.name : acceptableName(part.name);
        const state = own ? part.state : undefined;
        const call: SentCall = { type: "call", id: idFor(part.id, own), name, state, ...argumentsOf(part, undefined) };
        calls.set(part.id, call);
        return call;
      });
      if ((entries.at(-1)?.role ?? "assistant") === "assistant") entries.push(GO_ON);
      entries.push({ role: "assistant", own, parts });
    }

    for (const message of request.messages) {
      if (message.role === "assistant") addReply(message);
      else if (message.role === "user") entries.push({ role: "user", content: piecesOf(message.content, "(empty)") });
      else {
        const call = calls.get(message.callId);
        if (!call) throw new Error(`The history has a result for "${message.callId}", but no such call.`);
        const result = { call, failed: message.status !== "ok", content: piecesOf(message.content, "(no output)") };
        const last = entries.at(-1);
        if (last?.role === "results") last.results.push(result);
        else entries.push({ role: "results", results: [result] });
      }
    }
    if ((entries.at(-1)?.role ?? "assistant") === "assistant") entries.push(GO_ON);
    return entries;
  };
}

export function textIn(pieces: readonly Piece[]): string {
  return pieces.flatMap((piece) => (piece.type === "text" ? [piece.text] : [])).join("\n\n");
}

export function imagesIn(pieces: readonly Piece[]): Image[] {
  return pieces.filter((piece) => piece.type === "image");
}

export function dataUrl({ mime, base64 }: Image): string {
  return `data:${mime};base64,${base64}`;
}

/** For a protocol whose results hold only text: their images, as the content of a user message to follow them. */
export function imagesAfter(results: readonly SentResult[]): Piece[] {
  return results.flatMap(({ call, content }) =>
    imagesIn(content).flatMap((image): Piece[] => [{ type: "text", text: `Image from ${call.name}:` }, image]),
  );
}

/** Reasoning that led to nothing, as at the end of a reply that was cut off, is refused when it is sent back. */
export function withoutTrailingReasoning(parts: readonly SentPart[]): SentPart[] {
  return parts.slice(0, parts.findLastIndex(saysSomething) + 1);
}

/** Servers parse the calls in a history too, so broken arguments go back as `{}`. The result says what was wrong. */
function readArguments(call: Call): Pick<SentCall, "input" | "args"> {
  const input = mendEscapes(call.input);
  const args = parseJson(input);
  return isObject(args) ? { input, args } : { input: "{}", args: {} };
}

function readMedia({ mime, blob }: Media, request: ModelRequest, { protocol, seesImages }: Speaker): Piece {
  const type = IMAGE_TYPES.find((known) => known === mime);
  if (!seesImages || !type || (protocol === "gemini" && type === "image/gif")) {
    return { type: "text", text: `[${mime} left out: this model cannot view it]` };
  }
  try {
    return { type: "image", mime: type, base64: Buffer.from(request.readBlob(blob)).toString("base64") };
  } catch {
    return { type: "text", text: `[${mime} left out: its stored copy could not be read]` };
  }
}

/** A name that a model made up may be one that servers refuse in a history. */
function acceptableName(name: string): string {
  return name
    .replace(/[^\w-]/g, "_")
    .replace(/^(?![A-Za-z_])/, "_")
    .slice(0, 64);
}

function remembered<Key extends object, Extra, Value>(
  compute: (key: Key, extra: Extra) => Value,
): (key: Key, extra: Extra) => Value {
  const known = new WeakMap<Key, Value>();
  return (key, extra) => {
    const value = known.get(key) ?? compute(key, extra);
    known.set(key, value);
    return value;
  };
}
