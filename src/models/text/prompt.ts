import { extname } from "node:path";
import { AGENT_ORIGIN, type Call, type Message, type Result, textOf, textPart } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { objectOf, outline, parseJson, stringOf } from "../../util/json.ts";

// How tools, calls and results are written for a model whose chat template has no place for them.

/** Left free to write prose, a small model explains what it would do. So an answer has a label, like any other move. */
export const ANSWER = "Answer:";
export const PLAN = "New approach:";
export const FILE = "File: ";
export const CALL = { open: '<tool_call>\n{"name": "', middle: '", "arguments": ', close: "}\n</tool_call>" };

/** A file is written as a code block, which every model knows, and not as a JSON string, which small ones get wrong. */
export function takesFileBlocks({ name, parameters }: ToolSpec): boolean {
  return name === "write_file" && outline(parameters) === "{path: string, content: string}";
}

export function instructionsFor(tools: readonly ToolSpec[]): string {
  const called = tools.filter((tool) => !takesFileBlocks(tool));
  const forms = [
    tools.some(takesFileBlocks) &&
      [
        `To create or change files, give the path and the whole new content of each:\n${fileBlock("PATH", "CONTENT")}`,
        "Add no examples, tests or comments that were not asked for.",
        `If your change has failed, first say in one line what you will do instead:\n${PLAN} ...`,
      ].join("\n"),
    called.length > 0 &&
      [
        `To use a tool:\n${CALL.open}NAME${CALL.middle}{...}${CALL.close}\nThe tools are:`,
        ...called.map(({ name, description, parameters }) => `- ${name} ${outline(parameters)}: ${description}`),
      ].join("\n"),
    `To answer a question, or once the work is done:\n${ANSWER} a sentence or two`,
  ];
  return ["Each reply takes one of these forms.", ...forms.filter(Boolean)].join("\n\n");
}

/** The history as turns of text that alternate, which any chat template takes. */
export function asText(messages: readonly Message[]): Message[] {
  const calls = new Map<string, Call>();
  const turns: Message[] = [];
  let results: string[] = [];
  let said: Result["content"] = [];

  /** What is asked comes after what was found, since a small model acts on what it read last. */
  function endUserTurn(): void {
    const content = [...results.map(textPart), ...said];
    if (content.length > 0) turns.push({ role: "user", source: "person", content });
    [results, said] = [[], []];
  }

  for (const message of messages) {
    if (message.role === "user") said = [...said, ...message.content];
    else if (message.role === "tool") {
      results.push(resultText(message, calls.get(message.callId)));
      said = [...said, ...message.content.filter(({ type }) => type === "media")];
    } else {
      const made = message.parts.filter((part) => part.type === "call");
      for (const call of made) calls.set(call.id, call);
      // Each result says what it is of, so the model need not read calls that were made for it.
      if (message.origin === AGENT_ORIGIN) continue;
      endUserTurn();
      const text = made.length > 0 ? textOf(message) + made.map(callText).join("\n\n") : `${ANSWER} ${textOf(message)}`;
      turns.push({ ...message, parts: [textPart(text)] });
    }
  }
  endUserTurn();
  return turns;
}

export function pathOf(call: Call | undefined): string {
  return stringOf(objectOf(parseJson(call?.input ?? "")).path);
}

function callText({ name, input }: Call): string {
  const { path, content } = objectOf(parseJson(input));
  const isFile = name === "write_file" && typeof path === "string" && typeof content === "string";
  return isFile ? fileBlock(path, content) : CALL.open + name + CALL.middle + input + CALL.close;
}

function resultText(result: Result, call: Call | undefined): string {
  const { name, status, title = name, display } = result;
  const text = textOf(result);
  if (display?.type === "command") return fenced(`$ ${display.command}\n${text}`);
  if (status !== "ok") return `Error: ${text}`;
  if (name === "read_file") return fileBlock(pathOf(call), text);
  return name === "write_file" || name === "edit_file" ? text : `Result of ${title}\n${fenced(text)}`;
}

function fileBlock(path: string, content: string): string {
  return `${FILE}${path}\n${fenced(content, extname(path).slice(1))}`;
}

function fenced(text: string, language = ""): string {
  const fence = text.includes("```") || language === "md" ? "````" : "```";
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}
