import { checkTool, demand, namedFrame, pairing, sign, textOf } from "./rules.ts";

const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
const isResult = (block) => block.type === "tool_result";
const unmarked = (value) => JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));
const prefixOf = ({ system, tools, messages }, end) => sign(unmarked([system, tools, messages.slice(0, end)]));
/** Marks the id of a call that came after thinking, so that the block can be demanded back. */
const AFTER_THINKING = "toolu_thought_";

export const anthropic = {
  frame: namedFrame,
  error: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),

  read({ messages = [], system, tools = [] }) {
    const users = messages.filter(({ role }) => role === "user").map(blocksOf);
    return {
      history: messages,
      system: textOf(system),
      prompts: users.filter((blocks) => !blocks.every(isResult)).map(textOf),
      results: users
        .flat()
        .filter(isResult)
        .map(({ content }) => textOf(content)),
      toolNames: tools.map(({ name }) => name),
    };
  },

  check({ model, body, history, headers, raw }) {
    demand(headers["anthropic-version"], "anthropic-version: header is required");
    demand(body.max_tokens > 0, "max_tokens: Field required");
    demand(raw.split('"cache_control":').length <= 5, "A maximum of 4 blocks with cache_control may be provided.");
    demand(
      body.thinking?.type !== "enabled" || !/claude-[a-z]+-5/.test(model),
      "thinking.type.enabled is not supported.",
    );
    const binding = body.thinking?.block_binding;
    const beta = headers["anthropic-beta"]?.includes("thinking-binding-controls-2026-08-01");
    demand(!binding || beta, "thinking.block_binding: Extra inputs are not permitted");
    const bound = /(opus|sonnet)-5-5|fable|bound/.test(model) && binding?.prefix_mismatch_behavior !== "drop_block";
    for (const tool of body.tools ?? []) checkTool(tool.name, tool.input_schema);
    demand(history.at(-1)?.role === "user", "The conversation must end with a user message.");

    const calls = pairing();
    const ids = new Set();
    for (const [at, message] of history.entries()) {
      const blocks = blocksOf(message);
      demand(blocks.length > 0, `messages.${at}: all messages must have non-empty content`);
      demand(blocks.at(-1).type !== "thinking", "The final block in an assistant message cannot be thinking.");
      if (message.role === "assistant") calls.settled();
      for (const block of blocks) {
        if (isResult(block)) calls.result(block.tool_use_id);
        else if (message.role === "user") calls.settled();
        demand(block.type !== "text" || block.text.trim(), "text content blocks must contain non-whitespace text");
        if (block.type === "thinking") {
          const [own, prefix] = block.signature.split(".");
          demand(own === sign(model, block.thinking), "Invalid signature in thinking block");
          demand(!bound || prefix === prefixOf(body, at), "The thinking block is bound to a different conversation.");
        }
        if (block.type !== "tool_use") continue;
        demand(/^[\w-]{1,64}$/.test(block.id), `tool_use.id: ${block.id} does not match the pattern`);
        demand(!ids.has(block.id), "tool_use ids must be unique");
        demand(/^[\w-]{1,64}$/.test(block.name), "tool_use.name does not match the pattern");
        demand(block.input?.constructor === Object, "tool_use.input: Input should be a valid dictionary");
        demand(
          !block.id.startsWith(AFTER_THINKING) || blocks[0].type === "thinking",
          "Expected a thinking block first.",
        );
        ids.add(block.id);
        calls.call(block.id);
      }
      if (message.role === "user") calls.settled();
    }
  },

  *events({ model, body }, { reasoning, pieces, hang, calls, finish, usage }) {
    let index = 0;
    function* block(content_block, deltas, open = false) {
      yield { type: "content_block_start", index, content_block };
      for (const delta of deltas) yield { type: "content_block_delta", index, delta };
      if (!open) yield { type: "content_block_stop", index: index++ };
    }
    const counts = {
      input_tokens: usage.input - usage.cached,
      cache_read_input_tokens: usage.cached,
      output_tokens: 1,
    };
    yield { type: "message_start", message: { role: "assistant", model, content: [], usage: counts } };
    yield { type: "ping" };
    if (reasoning) {
      yield* block({ type: "thinking", thinking: "", signature: "" }, [
        { type: "thinking_delta", thinking: reasoning },
        { type: "signature_delta", signature: `${sign(model, reasoning)}.${prefixOf(body, undefined)}` },
      ]);
    }
    const texts = pieces.map((text) => ({ type: "text_delta", text }));
    if (texts.length > 0) yield* block({ type: "text", text: "" }, texts, hang);
    if (hang) return;
    for (const { id, name, input } of calls) {
      const start = { type: "tool_use", id: reasoning ? AFTER_THINKING + id : id, name, input: {} };
      yield* block(start, [{ type: "input_json_delta", partial_json: input }]);
    }
    const stop_reason = finish === "length" ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
    yield { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output } };
    yield { type: "message_stop" };
  },
};
