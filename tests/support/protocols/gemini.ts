import { checkTool, demand, jsonObject, sign, subschemas, textOf } from "./rules.ts";

const PLACEHOLDERS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];
const only = (content, key) => (content?.parts ?? []).flatMap((part) => part[key] ?? []);
const isPrompt = (content) => content.role === "user" && only(content, "functionResponse").length === 0;
const signatureOf = (model, { functionCall }) => sign(model, functionCall?.name, functionCall?.args);

export const gemini = {
  frame: (event) => `data: ${JSON.stringify(event)}\r\n\r\n`,
  error: (message) => ({ error: { code: 400, message, status: "INVALID_ARGUMENT" } }),

  read({ contents = [], systemInstruction, tools }) {
    const results = contents.flatMap((content) => only(content, "functionResponse"));
    return {
      history: contents,
      system: textOf(systemInstruction?.parts),
      prompts: contents.filter(isPrompt).map(({ parts }) => textOf(parts)),
      results: results.map(({ response }) => response.output ?? response.error),
      toolNames: (tools?.[0].functionDeclarations ?? []).map(({ name }) => name),
    };
  },

  check({ model, body, history }) {
    for (const { name, parameters, parametersJsonSchema } of body.tools?.[0].functionDeclarations ?? []) {
      demand(!parameters, "parameters and parametersJsonSchema cannot both be set.");
      checkTool(name, parametersJsonSchema);
      for (const node of subschemas(parametersJsonSchema)) {
        demand(!node.$ref || Object.keys(node).length === 1, `${name}: $ref takes no siblings.`);
      }
    }
    demand(history.at(-1)?.role === "user", "Requests ending with a model turn are not supported.");
    const turnStart = history.findLastIndex(isPrompt);
    for (const [at, content] of history.entries()) {
      demand(content.parts?.length, "contents.parts must not be empty.");
      for (const part of content.parts) {
        demand(part.text !== "" || part.thoughtSignature, "A text part must not be empty.");
        const valid = [undefined, signatureOf(model, part), ...PLACEHOLDERS];
        demand(valid.includes(part.thoughtSignature), "Corrupted thought signature.");
      }
      const named = (list) => JSON.stringify(list.map(({ name, id }) => [name, id]));
      const matched = named(only(history[at - 1], "functionCall")) === named(only(content, "functionResponse"));
      demand(
        matched,
        "Ensure that the number of function response parts is equal to the number of function call parts.",
      );
      const first = content.parts.find((part) => part.functionCall);
      if (!first) continue;
      demand(history[at - 1]?.role === "user", "A function call turn must come right after a user or response turn.");
      const checked = at > turnStart && !/gemini-2/.test(model);
      demand(!checked || first.thoughtSignature, "Function call is missing a thought_signature in functionCall parts.");
    }
  },

  *events({ model }, { reasoning, pieces, hang, calls, finish, usage }) {
    const usageMetadata = {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output,
    };
    const chunk = (part, finishReason?) => ({
      candidates: [{ content: part ? { role: "model", parts: [part] } : {}, finishReason }],
      usageMetadata,
    });
    const signed = (part) => ({ ...part, thoughtSignature: signatureOf(model, part) });
    if (reasoning) yield chunk({ text: reasoning, thought: true });
    for (const text of pieces) yield chunk({ text });
    if (hang) return;
    for (const [index, { id, name, input }] of calls.entries()) {
      const part = { functionCall: { id, name, args: jsonObject(input) } };
      // Calls arrive whole or not at all.
      if (!part.functionCall.args)
        return yield chunk(undefined, finish === "length" ? "MAX_TOKENS" : "MALFORMED_FUNCTION_CALL");
      yield chunk(index === 0 ? signed(part) : part);
    }
    yield chunk(calls.length > 0 ? { text: "" } : signed({ text: "" }), finish === "length" ? "MAX_TOKENS" : "STOP");
  },
};
