import type {
  Call,
  Content,
  Json,
  JsonObject,
  Media,
  Message,
  Part,
  Reply,
  Result,
  Text,
} from "../../kernel/message.ts";
import type { ModelRequest } from "../../kernel/model.ts";
import { isObject, parseJson } from "../../util/json.ts";
import { remembered } from "../../util/remembered.ts";
import { originOf, type Speaker } from "../wire.ts";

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

/** A history, as far as it has been read. */
type Reading = { tools: ModelRequest["tools"]; read: Message[]; entries: Entry[]; add(message: Message): void };

const GO_ON: Entry = { role: "user", content: [{ type: "text", text: "Go on." }] };

/** Each message is read only the first time that it is sent, and an entry is the same object in every request. */
export function historyReader(endpoint: Speaker): (request: ModelRequest) => Entry[] {
  const origin = originOf(endpoint);
  const needsUniqueIds = endpoint.protocol === "anthropic" || endpoint.protocol === "responses";
  const pieceOf = remembered((media: Media, request: ModelRequest) => readMedia(media, request, endpoint));
  const readings = new WeakMap<readonly Message[], Reading>();

  function begin(request: ModelRequest): Reading {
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
        const call: SentCall = { type: "call", id: idFor(part.id, own), name, state, ...readArguments(part) };
        calls.set(part.id, call);
        return call;
      });
      entries.push(...wordAfter(entries), { role: "assistant", own, parts });
    }

    function addResult({ callId, status, content }: Result): void {
      const call = calls.get(callId);
      if (!call) throw new Error(`The history has a result for "${callId}", but no such call.`);
      const result = { call, failed: status !== "ok", content: piecesOf(content, "(no output)") };
      const last = entries.at(-1);
      if (last?.role === "results") entries[entries.length - 1] = { ...last, results: [...last.results, result] };
      else entries.push({ role: "results", results: [result] });
    }

    function add(message: Message): void {
      if (message.role === "assistant") addReply(message);
      else if (message.role === "tool") addResult(message);
      else entries.push({ role: "user", content: piecesOf(message.content, "(empty)") });
    }
    return { tools: request.tools, read: [], entries, add };
  }

  return (request) => {
    const { messages, tools } = request;
    const known = readings.get(messages);
    const goesOn = known?.tools === tools && known.read.every((message, at) => message === messages[at]);
    const reading = goesOn ? known : begin(request);
    readings.set(messages, reading);
    for (const message of messages.slice(reading.read.length)) {
      reading.add(message);
      reading.read.push(message);
    }
    return reading.entries.concat(wordAfter(reading.entries));
  };
}

/** Whether a part is something to act on or to read, as reasoning and blank text are not. */
export function saysSomething(part: Part): boolean {
  return part.type === "call" || (part.type === "text" && /\S/.test(part.text));
}

/** What the user must say before the model can reply. */
function wordAfter(entries: readonly Entry[]): Entry[] {
  return (entries.at(-1)?.role ?? "assistant") === "assistant" ? [GO_ON] : [];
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

/** JSON can spell half a surrogate pair as an escape, which `toWellFormed` does not see and servers refuse. */
export function mendEscapes(json: string): string {
  if (!/\\ud[89a-f]/i.test(json)) return json;
  const pairOrHalfOrOther = /\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w)|.)/gi;
  return json.replace(pairOrHalfOrOther, (whole, half) => (half ? "\\ufffd" : whole));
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

/**
 * Names the calls of one request, in order. A model gets its own ids back; any other call is named by its position,
 * which later messages cannot change, so that each request extends the last.
 */
function wireIds(mustBeUnique: boolean): (id: string, own: boolean) => string {
  const taken = new Set<string>();
  let position = 0;
  return (id, own) => {
    position++;
    if (!own || taken.has(id)) return `z${String(position).padStart(8, "0")}`;
    if (mustBeUnique) taken.add(id);
    return id;
  };
}
