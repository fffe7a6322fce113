import { checkTool, dataFrame, demand, jsonObject, openaiError, pairing, subschemas, textOf } from "./rules.ts";

/** Chat Completions. The model's id decides whether Moonshot's, DeepSeek's or OpenAI's own rules apply too. */
export const chat = {
  frame: dataFrame,
  error: openaiError,

  read({ messages = [], tools = [] }) {
    const texts = (role) => messages.filter((message) => message.role === role).map(({ content }) => textOf(content));
    const toolNames = tools.map((tool) => tool.function.name);
    return {
      history: messages,
      system: texts("system").join("\n"),
      prompts: texts("user"),
      results: texts("tool"),
      toolNames,
    };
  },

  check({ model, body, history }) {
    const [kimi, deepseek, gpt] = [/^kimi/, /^deepseek/, /^gpt/].map((family) => family.test(model));
    const needsReasoning = (kimi || deepseek) && body.thinking?.type !== "disabled";
    demand(!kimi || body.temperature === undefined, "invalid temperature: only 1 is allowed for this model");
    demand(body.tools?.length !== 0, "tools must not be an empty list.");
    for (const { function: tool } of body.tools ?? []) {
      checkTool(tool.name, tool.parameters);
      for (const node of kimi ? subschemas(tool.parameters) : []) {
        demand(
          (typeof node.type === "string") !== Boolean(node.anyOf),
          `${tool.name}: a schema needs a type or anyOf.`,
        );
        demand(
          (node.required ?? []).every((name) => node.properties?.[name]),
          `${tool.name}: unknown required name.`,
        );
      }
    }
    const calls = pairing();
    for (const [at, message] of history.entries()) {
      const { role, content, tool_calls = [] } = message;
      if (role === "tool") {
        calls.result(message.tool_call_id);
        demand(typeof content === "string", "A tool message holds only text.");
        continue;
      }
      calls.settled();
      demand(
        content?.length || tool_calls.length,
        `the message at position ${at} with role '${role}' must not be empty`,
      );
      demand(!gpt || !("reasoning_content" in message), "Unknown parameter: reasoning_content.");
      if (needsReasoning && role === "assistant" && body.tools) {
        const missing = `thinking is enabled but reasoning_content is missing in assistant tool call message at index ${at}`;
        demand(typeof message.reasoning_content === "string", missing);
      }
      for (const { id, function: called } of tool_calls) {
        demand(id && id.length <= (gpt ? 40 : 64), `The call id ${id} is not valid.`);
        demand(jsonObject(called.arguments), "A call's arguments must be a JSON object.");
        calls.call(id);
      }
    }
    calls.settled();
  },

  *events(_request, { reasoning, pieces, hang, calls, finish, usage }) {
    const delta = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });
    if (reasoning) yield delta({ reasoning_content: reasoning });
    for (const content of pieces) yield delta({ content });
    if (hang) return;
    for (const [index, { id, name, input }] of calls.entries()) {
      yield delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: input } }] });
    }
    yield delta({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"));
    const prompt_tokens_details = { cached_tokens: usage.cached };
    yield {
      choices: [],
      usage: { prompt_tokens: usage.input, completion_tokens: usage.output, prompt_tokens_details },
    };
    yield "[DONE]";
  },
};
