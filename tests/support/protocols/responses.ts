import { checkTool, demand, jsonObject, namedFrame, openaiError, pairing, sign, textOf } from "./rules.ts";

/** Marks the id of a call that came after reasoning, so that the item can be demanded back. */
const AFTER_REASONING = "fc_reasoned_";

export const responses = {
  frame: namedFrame,
  error: openaiError,

  read({ input = [], instructions = "", tools = [] }) {
    return {
      history: input,
      system: instructions,
      prompts: input.filter(({ role }) => role === "user").map(({ content }) => textOf(content)),
      results: input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output)),
      toolNames: tools.map(({ name }) => name),
    };
  },

  check({ model, body, history }) {
    for (const tool of body.tools ?? []) {
      checkTool(tool.name, tool.parameters);
      demand(tool.strict === false, `${tool.name}: a strict schema must require every property.`);
    }
    const calls = pairing();
    let reasoned = false;
    for (const [at, item] of history.entries()) {
      if (item.role === "user" || item.type === "function_call_output") reasoned = false;
      if (item.role === "user") calls.settled();
      if (item.role) demand(item.content?.length, `input[${at}].content must not be empty.`);
      if (item.type === "function_call_output") calls.result(item.call_id);
      if (item.type === "reasoning") {
        const next = history[at + 1];
        demand(
          item.encrypted_content === sign(model, item.id),
          `The encrypted content of ${item.id} could not be verified.`,
        );
        demand(next && next.role !== "user", `Item ${item.id} was provided without its required following item.`);
        reasoned = true;
      }
      if (item.type !== "function_call") continue;
      demand(item.call_id && item.call_id.length <= 64, `The call id ${item.call_id} is not valid.`);
      demand(!item.id || item.id.startsWith("fc"), `Invalid id ${item.id}: expected one that begins with fc.`);
      demand(/^[\w-]{1,64}$/.test(item.name), `input[${at}].name does not match the pattern.`);
      demand(jsonObject(item.arguments), "A call's arguments must be a JSON object.");
      demand(
        reasoned || !item.id?.startsWith(AFTER_REASONING),
        `Item ${item.id} was provided without its reasoning item.`,
      );
      calls.call(item.call_id);
    }
    calls.settled();
  },

  *events({ model, index }, { reasoning, text, pieces, hang, calls, finish, usage }) {
    const status = finish === "length" ? "incomplete" : "completed";
    const done = (item) => ({ type: "response.output_item.done", item });
    yield { type: "response.created", response: { status: "in_progress", output: [] } };
    if (reasoning) {
      const id = `rs_${index}`;
      yield {
        type: "response.output_item.added",
        item: { type: "reasoning", id, summary: [], encrypted_content: "partial" },
      };
      yield { type: "response.reasoning_summary_text.delta", delta: reasoning };
      const summary = [{ type: "summary_text", text: reasoning }];
      yield done({ type: "reasoning", id, summary, encrypted_content: sign(model, id) });
    }
    for (const delta of pieces) yield { type: "response.output_text.delta", delta };
    if (hang) return;
    if (text) {
      const [content, phase] = [[{ type: "output_text", text }], calls.length > 0 ? "commentary" : "final_answer"];
      yield done({ type: "message", id: `msg_${index}`, role: "assistant", status, phase, content });
    }
    for (const [at, { id: call_id, name, input }] of calls.entries()) {
      const item = { type: "function_call", id: `${reasoning ? AFTER_REASONING : "fc_"}${index}_${at}`, call_id, name };
      yield { type: "response.output_item.added", item: { ...item, arguments: "" } };
      yield { type: "response.function_call_arguments.delta", delta: input };
      yield done({ ...item, arguments: input, status });
    }
    const input_tokens_details = { cached_tokens: usage.cached };
    const counts = { input_tokens: usage.input, input_tokens_details, output_tokens: usage.output };
    const incomplete_details = finish === "length" ? { reason: "max_output_tokens" } : null;
    yield { type: `response.${status}`, response: { status, incomplete_details, usage: counts } };
  },
};
