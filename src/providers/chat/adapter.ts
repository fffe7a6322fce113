import OpenAI from "openai";
import { ModelError } from "../../core/errors.ts";
import { type Call, type Message, NO_USAGE, textOf, textPart } from "../../core/message.ts";
import { type Adapter, type Endpoint, originOf } from "../wire.ts";

export function chatAdapter(endpoint: Endpoint): Adapter {
  const { baseUrl: baseURL, apiKey = "none", fetch } = endpoint;
  const client = new OpenAI({ baseURL, apiKey, fetch, maxRetries: 0 });
  return async ({ system, tools, messages }, { signal, emit, alive }) => {
    const chunks = await client.chat.completions.create(
      {
        model: endpoint.model,
        stream: true,
        stream_options: { include_usage: true },
        messages: [{ role: "system", content: system }, ...messages.map(toWire)],
        ...(tools.length > 0 && { tools: tools.map((spec) => ({ type: "function", function: spec })) }),
      },
      { signal },
    );
    const calls: Call[] = [];
    let text = "";
    let finish: string | undefined;
    let usage = NO_USAGE;
    for await (const chunk of chunks) {
      alive();
      const choice = chunk.choices[0];
      if (chunk.usage) usage = { ...NO_USAGE, input: chunk.usage.prompt_tokens, output: chunk.usage.completion_tokens };
      finish = choice?.finish_reason ?? finish;
      if (choice?.delta.content) emit({ type: "text_delta", text: choice.delta.content });
      text += choice?.delta.content ?? "";
      for (const piece of choice?.delta.tool_calls ?? []) {
        const call = calls[piece.index] ?? {
          type: "call",
          id: piece.id ?? "",
          name: piece.function?.name ?? "",
          input: "",
        };
        calls[piece.index] = { ...call, input: call.input + (piece.function?.arguments ?? "") };
      }
    }
    signal.throwIfAborted();
    if (!finish) throw new ModelError("transient", "The reply was cut off.");
    const parts = [...(text ? [textPart(text)] : []), ...calls];
    const stop = finish === "length" ? "length" : "end";
    return { role: "assistant", origin: originOf(endpoint), parts, stop, usage, costUsd: null };
  };
}

function toWire(message: Message): OpenAI.ChatCompletionMessageParam {
  const content = textOf(message);
  if (message.role === "user") return { role: "user", content };
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content };
  const calls = message.parts
    .filter((part) => part.type === "call")
    .map(({ id, name, input }) => ({ id, type: "function" as const, function: { name, arguments: input } }));
  return { role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) };
}
