// The forms in which models print a tool call as text.
import type { Call, Json, JsonObject } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isObject, listOf, objectOf, parseJson, stringOf } from "../../util/json.ts";

/** What each of them starts with. */
export const OPENERS = [
  "<tool_call>",
  "<function=",
  "<|tool_calls_section_begin|>",
  "<|tool_call_begin|>",
  "[TOOL_REQUEST]",
];

type Groups = Record<string, string | undefined>;
type Printed = Pick<Call, "name" | "input">;

interface Form {
  /** Matches one whole call where an opener stands. Closing tags may be missing at the end of the reply. */
  pattern: string;
  read(groups: Groups, tools: readonly ToolSpec[]): Printed;
}

/** The body of a JSON call: a closing tag inside one of its strings does not end it. */
const JSON_BODY = String.raw`(?<body>\{(?:"(?:[^"\\]|\\.)*"|[^"])*?|\{.*?)`;

const FORMS: readonly Form[] = [
  // Hermes and Qwen 3, and LM Studio's fallback
  { pattern: form(String.raw`<tool_call>\s*${JSON_BODY}(?:</tool_call>|(?=<tool_call>)|$)`), read: readJson },
  { pattern: form(String.raw`\[TOOL_REQUEST\]\s*${JSON_BODY}(?:\[END_TOOL_REQUEST\]|$)`), read: readJson },
  // Qwen3-Coder, which often leaves out the wrapper
  {
    pattern: form(
      String.raw`(?:<tool_call>\s*)?<function=(?<name>[^>\s]{1,128})>(?=\s*(?:<parameter=|</function>|$))`,
      String.raw`(?<body>(?:\s*<parameter=.*?(?:</parameter>|(?=</function>\s*(?:</tool_call>|<function=|$))|$))*)`,
      String.raw`\s*(?<closed></function>)?(?:\s*</tool_call>)?`,
    ),
    read: readParameters,
  },
  // GLM
  {
    pattern: form(
      String.raw`<tool_call>\s*(?<name>[\w.-]+)(?<body>(?:\s*<arg_key>[^<]*</arg_key>\s*<arg_value>`,
      String.raw`(?:(?!</arg_value>).)*</arg_value>)*)\s*(?:</tool_call>|$)`,
    ),
    read: ({ name = "", body = "" }, tools) => {
      const found = body.matchAll(/<arg_key>(.*?)<\/arg_key>\s*<arg_value>(.*?)<\/arg_value>/gs);
      return { name, input: inputOf([...found], name, tools) };
    },
  },
  // Kimi K2
  {
    pattern: form(
      String.raw`(?:<\|tool_calls_section_begin\|>\s*)?<\|tool_call_begin\|>\s*(?:functions\.)?(?<name>[\w.-]+)(?::\d+)?\s*`,
      String.raw`<\|tool_call_argument_begin\|>(?<body>.*?)(?:<\|tool_call_end\|>|$)(?:\s*<\|tool_calls_section_end\|>)?`,
    ),
    read: ({ name = "", body = "" }) => ({ name, input: body.trim() }),
  },
];

export function callAt(text: string, tools: readonly ToolSpec[]): (Printed & { whole: string }) | undefined {
  for (const { pattern, read } of FORMS) {
    const match = new RegExp(pattern, "s").exec(text);
    if (match?.groups) return { ...read(match.groups, tools), whole: match[0] };
  }
  return undefined;
}

/** Most runs meet no printed call, so these are not compiled at the start. */
function form(...pieces: string[]): string {
  return `^${pieces.join("")}`;
}

/** Broken JSON that names a tool is still a call, so that the model learns why it did not run. */
function readJson({ body = "" }: Groups): Printed {
  const call = parseJson(body);
  if (!isObject(call)) return { name: /^\{\s*"name"\s*:\s*"([^"]+)"/.exec(body)?.[1] ?? "", input: body };
  const args = call.arguments ?? call.parameters ?? {};
  return { name: stringOf(call.name), input: typeof args === "string" ? args : JSON.stringify(args) };
}

function readParameters({ name = "", body = "", closed }: Groups, tools: readonly ToolSpec[]): Printed {
  // A value of one line is also ended by the tag of another declared parameter.
  const mended = body.replace(
    /<parameter=[^>]{1,128}>\n?[^\n<]*\n?(?=<parameter=([^>]{1,128})>)/g,
    (value, next: string) => (Object.hasOwn(propertiesOf(name, tools), next) ? `${value}</parameter>` : value),
  );
  const found = [...mended.matchAll(/<parameter=([^>]{1,128})>(?:\r?\n)?(.*?)(?:\r?\n)?(<\/parameter>|$)/gs)];
  const [, , last = "", end] = found.at(-1) ?? [];
  // Several lines with nothing to close them may be half of a file. Broken JSON gets the model told so.
  const cutOff = !closed && !end && last.includes("\n");
  return { name, input: inputOf(found, name, tools).slice(0, cutOff ? -2 : undefined) };
}

function propertiesOf(name: string, tools: readonly ToolSpec[]): JsonObject {
  return objectOf(tools.find((tool) => tool.name === name)?.parameters.properties);
}

/** In the tagged forms every value is bare text, and only the schema tells `5` from `"5"`. */
function inputOf(pairs: readonly RegExpMatchArray[], name: string, tools: readonly ToolSpec[]): string {
  const properties = propertiesOf(name, tools);
  const entries = pairs.map(([, key = "", raw = ""]): [string, Json] => {
    const schema = objectOf(properties[key.trim()]);
    const types = [schema, ...listOf(schema.anyOf ?? schema.oneOf)].flatMap((each) => objectOf(each).type);
    const value = types.includes("string")
      ? raw
      : parseJson(raw.replace(/^(True|False)$/, (word) => word.toLowerCase()));
    return [key.trim(), value === undefined ? raw : value];
  });
  return JSON.stringify(Object.fromEntries(entries));
}
