import type { ChatHistoryItem, Llama } from "node-llama-cpp";
import type { Part } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { outline, parseJson } from "../../util/json.ts";
import { textIn } from "../protocol/history.ts";
import { mustTryAgain, type Reminded, unseenPath, withReminders } from "./coaching.ts";
import type { Dialect } from "./dialect.ts";
import { CALL, callGrammar } from "./grammar.ts";
import { lessonFor } from "./lesson.ts";
import { isStuck } from "./stuck.ts";

/** Left free to write prose, a small model explains that it cannot reach files. So answering is a call as well. */
const ANSWER: ToolSpec = {
  name: "final_answer",
  description: "Tell the user the outcome, once the work is done.",
  parameters: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
};

/** It gives way to a tool of the caller's that has its name. */
function answerBeside(tools: readonly ToolSpec[], answer = ANSWER): ToolSpec {
  const isTaken = tools.some(({ name }) => name === answer.name);
  return isTaken ? answerBeside(tools, { ...answer, name: `${answer.name}_to_user` }) : answer;
}

const ANSWER_START = '{"text": "';

/** For a model whose chat template knows nothing of tools. A grammar makes each reply exactly one call. */
export function plainDialect(llama: Llama, exists: (path: string) => boolean): Dialect {
  return {
    prompt({ system, tools }, entries) {
      const calls = tools.length > 0;
      const answer = calls ? answerBeside(tools) : undefined;
      const items = withReminders([...lessonFor(tools), ...entries]).map((entry) => itemOf(entry, answer));
      const opening: ChatHistoryItem = { type: "system", text: calls ? `${listing(tools)}\n\n${system}` : system };
      // The start of the call is given, since reading a token is several times faster than writing one.
      return { history: [opening, ...items, { type: "model", response: calls ? [CALL.open] : [] }] };
    },

    async write(request, { history }, { chat, entries, signal, maxTokens, deltas }) {
      const { tools, messages } = request;
      const answer = answerBeside(tools);
      const offered = mustTryAgain(messages) ? tools : [...tools, answer];
      const grammar = tools.length > 0 ? await llama.createGrammar({ grammar: callGrammar(offered) }) : undefined;
      const unseenIn = unseenPath(request, entries, exists);
      const enough = new AbortController();
      let [written, said] = ["", ""];
      const { metadata } = await chat.generateResponse(history, {
        grammar,
        signal: AbortSignal.any([signal, enough.signal]),
        stopOnAbortSignal: true,
        maxTokens,
        temperature: 0,
        repeatPenalty: false, // code repeats itself, and an edit must quote it exactly
        onTextChunk(text) {
          written += text;
          const call = callIn(written);
          if (isStuck(written) || unseenIn(call) !== undefined) enough.abort();
          if (!grammar || call.name === answer.name) {
            const sofar = grammar ? (answerIn(call.input) ?? said) : written;
            deltas.text(sofar.slice(said.length));
            said = sofar;
          } else if (call.input) deltas.call(call.name, call.input.length);
        },
      });
      signal.throwIfAborted();
      const cutOff = metadata.stopReason === "maxTokens" || metadata.stopReason === "abort";
      const { name, input } = callIn(written);
      if (!grammar || name === answer.name) return { parts: [{ type: "text", text: said }], cutOff };
      const unseen = unseenIn({ name, input });
      if (unseen === undefined) return { parts: [callOf(name, cutOff ? input : input.replace(/}]?$/, ""))], cutOff };
      return { parts: [callOf("read_file", `{"path": ${JSON.stringify(unseen)}}`)], cutOff: false };
    },
  };
}

function callOf(name: string, input: string): Part {
  return { type: "call", id: "", name, input };
}

function callIn(written: string): { name: string; input: string } {
  const [name = ""] = written.split('"', 1);
  return { name, input: written.slice(name.length + CALL.middle.length) };
}

/** As much of an answer as has been written. Undefined in the middle of an escape. */
function answerIn(input: string): string | undefined {
  const [inner] = /^(?:[^"\\]|\\.)*/s.exec(input.slice(ANSWER_START.length)) ?? [];
  return parseJson(`"${inner}"`) as string | undefined;
}

function listing(tools: readonly ToolSpec[]): string {
  return [
    "You have these tools, which work on the user's files:",
    ...[...tools, answerBeside(tools)].map(
      ({ name, description, parameters }) => `- ${name} ${outline(parameters)}: ${description}`,
    ),
    "Make one call at a time, and read its result before the next.",
  ].join("\n");
}

function itemOf(entry: Reminded, answerTool: ToolSpec | undefined): ChatHistoryItem {
  if (entry.role === "user") return { type: "user", text: textIn(entry.content) };
  if (entry.role === "results") {
    const results = entry.results.map(
      ({ failed, content }) => `<tool_response>\n${failed ? "Error: " : ""}${textIn(content)}\n</tool_response>`,
    );
    return {
      type: "user",
      text: [...results, ...(entry.reminder ? [`Now do as I asked: ${entry.reminder}`] : [])].join("\n"),
    };
  }
  const written = (name: string, input: string): string => CALL.open + name + CALL.middle + input + CALL.close;
  const calls = entry.parts.flatMap((part) => (part.type === "call" ? [written(part.name, part.input)] : []));
  const text = entry.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const answer = answerTool ? written(answerTool.name, `{"text": ${JSON.stringify(text)}}`) : text;
  return { type: "model", response: [calls.join("\n") || answer] };
}
