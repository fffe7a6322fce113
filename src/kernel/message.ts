export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json | undefined };

export type Text = { type: "text"; text: string };
/** `blob` is the SHA-256 of the bytes, which are stored beside the log. */
export type Media = { type: "media"; mime: string; blob: string };
export type Content = Text | Media;

/** `input` is the model's raw JSON. It is parsed only when the call is planned, so a bad one is still recorded. */
export type Call = { type: "call"; id: string; name: string; input: string };

/** `state` holds signatures and encrypted reasoning. Only the model that wrote it (see `origin`) gets it back. */
export type Part = (Text | Call | { type: "reasoning"; text: string } | { type: "opaque" }) & { state?: Json };

/** Token counts. `input` is the whole prompt, including `cached` and `cacheWrite`; `output` includes reasoning. */
export type Usage = { input: number; cached: number; cacheWrite: number; output: number };

/** `start` is in milliseconds since the epoch. */
export type Timing = { start: number; ms: number };

export type UserMessage = {
  role: "user";
  /** `agent` for what ZenCode itself tells the model, such as a failed check. */
  source: "person" | "agent";
  content: readonly Content[];
  /** Compaction keeps it word for word, as it does a person's message. */
  keep?: true;
  /** What it is, for code that must find it again: `prompt` begins a turn, and `summary` stands for earlier messages. */
  kind?: string;
};

export type Reply = {
  role: "assistant";
  /** `PROTOCOL:PROVIDER/ID` of the model that wrote it. */
  origin: string;
  parts: readonly Part[];
  /** Calls run only after `end`. */
  stop: "end" | "length" | "refusal";
  /** The provider's own word for why it blocked a reply. */
  stopReason?: string;
  usage: Usage;
  /** Null when the price is unknown. */
  costUsd: number | null;
  timing?: Timing;
};

/** `unknown`: the call started, and what it did is not known. `skipped`: it never started. */
export type CallStatus = "ok" | "error" | "denied" | "skipped" | "aborted" | "unknown";

/** Why a call ended in `error`. */
export type Fault = "unknown_tool" | "bad_arguments" | "cut_off" | "failed";

/** What a front end shows for a call. It is data, so that tools need no renderer. */
export type Display =
  /** `warning` is about what the edit caused, such as new errors. */
  | { type: "diff"; path: string; patch: string; warning?: string }
  /** `outputFile` has the whole output, if the result has only its two ends. */
  | { type: "command"; command: string; exitCode?: number | null; outputFile?: string }
  | { type: "summary"; text: string }
  | { type: "todo"; items: readonly TodoItem[] };

export type TodoItem = { text: string; status: "pending" | "active" | "done" };

export type Result = {
  role: "tool";
  callId: string;
  name: string;
  status: CallStatus;
  content: readonly Content[];
  /** A line that says what the call does, once it has been planned. */
  title?: string;
  fault?: Fault;
  display?: Display;
  timing?: Timing;
};

export type Message = UserMessage | Reply | Result;

/** The `origin` of a reply that holds calls which ZenCode made for the model. */
export const AGENT_ORIGIN = "zencode";

export const NO_USAGE: Usage = { input: 0, cached: 0, cacheWrite: 0, output: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    cached: a.cached + b.cached,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    output: a.output + b.output,
  };
}

/** A sum that has one unknown cost in it is unknown. */
export function addCost(a: number | null, b: number | null): number | null {
  return a === null || b === null ? null : a + b;
}

/** Half a surrogate pair makes some servers refuse every later request, so none is let into a message. */
export function textPart(text: string): Text {
  return { type: "text", text: text.toWellFormed() };
}

export function userMessage(source: UserMessage["source"], text: string): UserMessage {
  return { role: "user", source, content: [textPart(text)] };
}

export function isFromPerson(message: Message | undefined): message is UserMessage & { source: "person" } {
  return message?.role === "user" && message.source === "person";
}

export function resultOf(call: Call, status: CallStatus, text: string, fault?: Fault): Result {
  return { role: "tool", callId: call.id, name: call.name, status, content: [textPart(text)], fault };
}

export function textOf(message: Message): string {
  const parts = message.role === "assistant" ? message.parts : message.content;
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return texts.join(message.role === "assistant" ? "" : "\n\n");
}

export function callsIn(message: Message): Call[] {
  return message.role === "assistant" ? message.parts.filter((part) => part.type === "call") : [];
}

/** From the prompt that began it. A subagent's whole history is one turn. */
export function currentTurn(messages: readonly Message[]): readonly Message[] {
  const start = messages.findLastIndex((message) => message.role === "user" && message.kind === "prompt");
  return messages.slice(Math.max(0, start));
}

export function isUnfinishedAnswer({ stop, parts }: Reply): boolean {
  return stop === "length" && !parts.some(({ type }) => type === "call");
}
