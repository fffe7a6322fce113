// As little of each vendor's protocol as the agents need.

/** `input` is a string only for a tool that takes free text. */
export type Call = { name: string; input: object | string };
export type Reply = string | Call;

type Item = { role?: string; type?: string; content?: unknown; tools?: unknown[] };
export type Body = Partial<Record<"messages" | "input", Item[]>> & {
  model: string;
  tools?: unknown[];
  system?: unknown;
  instructions?: unknown;
};

export const historyOf = (body: Body): Item[] => body.messages ?? body.input ?? [];
/** Codex declares its tools in the history. */
export const toolsOf = (body: Body): unknown[] => [body, ...historyOf(body)].flatMap(({ tools }) => tools ?? []);

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join("\n");
  return typeof value === "string" ? value : ((value as { text?: string } | undefined)?.text ?? "");
}

export function systemOf(body: Body): string {
  const notes = historyOf(body).filter(({ role }) => role === "system" || role === "developer");
  return textOf([body.system, body.instructions, ...notes.map(({ content }) => content)].filter(Boolean));
}

/** The JSON of all that follows the model's last reply. */
export function newsIn(body: Body): string {
  const history = historyOf(body);
  const last = history.findLastIndex(({ role, type }) => role === "assistant" || type?.endsWith("_call"));
  return JSON.stringify(history.slice(last + 1));
}

/** What a vendor's cache compares, in order. */
export function cachedPartsOf(body: Body): unknown[] {
  return [[body.model, body.tools, body.system, body.instructions], ...historyOf(body)];
}

/** A cache ignores its own marks, and whether a lone text is wrapped in a block. */
export function sameToCache(one: unknown, other: unknown): boolean {
  const plain = (key: string, value: unknown): unknown => {
    if (key === "content" && typeof value === "string") return [{ type: "text", text: value }];
    return key === "cache_control" ? undefined : value;
  };
  return JSON.stringify(one) === JSON.stringify(other) || JSON.stringify(one, plain) === JSON.stringify(other, plain);
}

type Event = { type?: string; [field: string]: unknown };
type Streamer = (reply: Reply, id: string, model: string, tokens: number) => Event[];

const chat: Streamer = (reply, id, model, tokens) => {
  const isText = typeof reply === "string";
  const called = isText ? undefined : { name: reply.name, arguments: JSON.stringify(reply.input) };
  const delta = isText ? { content: reply } : { tool_calls: [{ index: 0, id, type: "function", function: called }] };
  return [
    { choices: [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: isText ? "stop" : "tool_calls" }] },
    { choices: [], usage: { prompt_tokens: tokens, completion_tokens: 10, total_tokens: tokens + 10 } },
  ].map((chunk) => ({ id, model, object: "chat.completion.chunk", ...chunk }));
};

const messages: Streamer = (reply, id, model, tokens) => {
  const isText = typeof reply === "string";
  const usage = { input_tokens: tokens, output_tokens: 10 };
  const block = isText ? { type: "text", text: "" } : { type: "tool_use", id, name: reply.name, input: {} };
  const delta = isText
    ? { type: "text_delta", text: reply }
    : { type: "input_json_delta", partial_json: JSON.stringify(reply.input) };
  return [
    {
      type: "message_start",
      message: { id: `m_${id}`, type: "message", role: "assistant", model, content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: isText ? "end_turn" : "tool_use" }, usage },
    { type: "message_stop" },
  ];
};

const responses: Streamer = (reply, id, model, tokens) => {
  const item =
    typeof reply === "string"
      ? { type: "message", role: "assistant", content: [{ type: "output_text", text: reply }] }
      : { type: "custom_tool_call", call_id: id, ...reply };
  const usage = { input_tokens: tokens, output_tokens: 10, total_tokens: tokens + 10 };
  return [
    { type: "response.created", response: { id, model } },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id, model, status: "completed", usage } },
  ];
};

/** Undefined if no model answers at this path. */
export function streamerFor(path: string): ((...args: Parameters<Streamer>) => string) | undefined {
  const streamer = new Map(Object.entries({ completions: chat, messages, responses })).get(path.replace(/.*\//, ""));
  const frame = (event: Event): string =>
    `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
  const end = streamer === chat ? "data: [DONE]\n\n" : "";
  return (
    streamer &&
    ((...args) =>
      streamer(...args)
        .map(frame)
        .join("") + end)
  );
}
