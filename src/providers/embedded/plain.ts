import type { ChatHistoryItem, Llama } from "node-llama-cpp";
import type { Json } from "../../core/message.ts";
import type { ToolSpec } from "../../core/tool.ts";
import { type Entry, textIn } from "../protocol/history.ts";
import { isObject } from "../protocol/json.ts";
import type { Dialect } from "./dialect.ts";
import { CALL, replyGrammar } from "./grammar.ts";
import { lessonFor } from "./lesson.ts";

/** For a model whose chat template knows nothing of tools. A grammar makes each reply one call, or an answer. */
export function plainDialect(llama: Llama): Dialect {
  return {
    prompt({ system, tools }, entries) {
      // What is the same in every project comes first, so that it can be loaded from disk.
      const taught: ChatHistoryItem[] =
        tools.length > 0 ? [{ type: "system", text: listing(tools) }, ...lessonFor(tools).map(itemOf)] : [];
      return { history: [...taught, { type: "system", text: system }, ...entries.map(itemOf), replyOf("")] };
    },

    async write({ tools }, { history }, { chat, signal, maxTokens, deltas }) {
      const grammar = tools.length > 0 ? await llama.createGrammar({ grammar: replyGrammar(tools) }) : undefined;
      let written = "";
      const isCall = (): boolean => grammar !== undefined && written.startsWith("<");
      const { metadata } = await chat.generateResponse(history, {
        grammar,
        signal,
        maxTokens,
        temperature: 0,
        repeatPenalty: false, // code repeats itself, and an edit must quote it exactly
        onTextChunk(text) {
          written += text;
          if (!isCall()) deltas.text(text);
          else if (written.includes(CALL.middle)) deltas.call(callIn(written).name, written.length);
        },
      });
      const cutOff = metadata.stopReason === "maxTokens";
      return {
        parts: [isCall() ? { type: "call", id: "", ...callIn(written) } : { type: "text", text: written }],
        cutOff,
      };
    },
  };
}

function callIn(written: string): { name: string; input: string } {
  const [name = ""] = written.slice(CALL.open.length).split('"', 1);
  const rest = written.slice(CALL.open.length + name.length + CALL.middle.length);
  return { name, input: rest.endsWith(CALL.close) ? rest.slice(0, -CALL.close.length) : rest };
}

function listing(tools: readonly ToolSpec[]): string {
  return [
    "You work on the user's files by calling tools. These are the tools:",
    ...tools.map(({ name, description, parameters }) => `- ${name} ${outline(parameters)}: ${description}`),
    "Make one call in each reply, and wait for its result. Only a call can read or change a file.",
    "When the work is done, say so in one sentence.",
  ].join("\n");
}

function outline(schema: Json | undefined): string {
  if (!isObject(schema)) return "any";
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value)).join("|");
  if (schema.type === "array") return `[${outline(schema.items)}]`;
  if (!isObject(schema.properties)) return String(schema.type ?? "any");
  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties).map(
    ([name, field]) => `${name}${required.includes(name) ? "" : "?"}: ${outline(field)}`,
  );
  return `{${fields.join(", ")}}`;
}

function itemOf(entry: Entry): ChatHistoryItem {
  if (entry.role === "user") return { type: "user", text: textIn(entry.content) };
  if (entry.role === "results") {
    const results = entry.results.map(
      ({ failed, content }) => `<tool_response>\n${failed ? "Error: " : ""}${textIn(content)}\n</tool_response>`,
    );
    return { type: "user", text: results.join("\n") };
  }
  const pieces = entry.parts.flatMap((part) => {
    if (part.type === "call") return [CALL.open + part.name + CALL.middle + part.input + CALL.close];
    return part.type === "text" ? [part.text] : [];
  });
  return replyOf(pieces.join("\n"));
}

function replyOf(text: string): ChatHistoryItem {
  return { type: "model", response: text ? [text] : [] };
}
