import type { Json } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isObject } from "../../util/json.ts";
import { ANSWER, CALL, FILE, PLAN, takesFileBlocks } from "./prompt.ts";

/**
 * A line of a file starts with fewer backticks than its fence, unless it belongs to a block inside that one. Markdown
 * has bare fences of its own, which would end a block of three backticks, so it takes four.
 */
const FILE_RULES = `
file ::= "${FILE}" path-start (not-markdown "\\n" block | [^\\n~]* long-block)
any-block ::= "\\n" block | long-block
long-block ::= "\\n~~~~" info (line | "~~~" info)* "~~~~"
not-markdown ::= [^\\n~]* ([^\\n~dD ] | [^\\n~mM] [dD])
block ::= "~~~" info (line | "~~~" [a-z] info line* "~~~\\n")* "~~~"
info ::= [^\\n~]* "\\n"
line ::= "~"? "~"? ([^\\n~] [^\\n]*)? "\\n"`.replaceAll("~", "`");

const JSON_RULES = String.raw`
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object`;
const TYPES: readonly unknown[] = ["string", "integer", "number", "boolean", "null", "array", "object"];

export interface Situation {
  /** While it may, a small model prints the code that it was asked to save. */
  mayAnswer: boolean;
  /** Then a reply changes one file. Left to go on, a small model rewrites others that it has not seen. */
  hasRead: boolean;
  /** Whether the user gave an absolute path. If not, a small model that writes one has made it up. */
  mayBeAbsolute: boolean;
  /**
   * Another try writes one of these files, and one made afresh starts with a line of plan. Left free, a small model
   * rewrites the tests, or writes the same code again.
   */
  retry: { afresh: boolean; paths: readonly string[] } | undefined;
}

/**
 * A GBNF grammar for a reply: files, one call that fits its tool's schema, or an answer.
 * The library's own grammars would have the model write every optional argument.
 */
export function replyGrammar(tools: readonly ToolSpec[], situation: Situation): string {
  const { mayAnswer, hasRead, mayBeAbsolute, retry } = situation;
  const rules: string[] = [];
  const named = (body: string): string => `r${rules.push(`r${rules.length + 1} ::= ${body}`)}`;

  function ruleFor(schema: Json | undefined): string {
    if (!isObject(schema)) return "value";
    const { type, properties, required, items } = schema;
    if (Array.isArray(schema.enum) && schema.enum.length > 0) {
      return named(schema.enum.map((value) => literal(JSON.stringify(value))).join(" | "));
    }
    if (type === "array") {
      const item = ruleFor(items);
      return named(`"[" (${item} (", " ${item})*)? "]"`);
    }
    if (!isObject(properties)) return TYPES.includes(type) ? String(type) : "value";
    const needed: string[] = [];
    const optional: string[] = [];
    for (const [name, property] of Object.entries(properties)) {
      const field = named(`${literal(`${JSON.stringify(name)}: `)} ${ruleFor(property)}`);
      (Array.isArray(required) && required.includes(name) ? needed : optional).push(field);
    }
    const anyOf = (fields: string[]): string => fields.map((field) => `(", " ${field})?`).join(" ");
    if (needed.length > 0) return named(`"{" ${needed.join(' ", " ')} ${anyOf(optional)} "}"`);
    const starts = optional.map((field, index) => `${field} ${anyOf(optional.slice(index + 1))}`);
    return named(starts.length > 0 ? `"{" (${starts.join(" | ")})? "}"` : '"{}"');
  }

  const known = [...new Set(retry?.paths)].map(
    (path) => `${literal(path)} ${/md$/i.test(path) ? "long-block" : "any-block"}`,
  );
  const plan = retry?.afresh ? String.raw`"${PLAN}" [^\n]{10,300} "\n" "\n"? ` : "";
  const planned = `${plan}"${FILE}" (${known.join(" | ")})`;
  const files = known.length > 0 ? planned : hasRead ? "file" : String.raw`file ("\n" "\n"? file)*`;
  const forms = tools.map((tool) =>
    takesFileBlocks(tool)
      ? String.raw`${files} "\n"? "\n"?`
      : `${literal(CALL.open + tool.name + CALL.middle)} ${ruleFor(tool.parameters)} ${literal(CALL.close)}`,
  );
  const root = [...forms, ...(mayAnswer ? [`"${ANSWER}" ${tools.length > 0 ? ".+" : "[^\\n]+"}`] : [])].join(" | ");
  const pathStart = `path-start ::= [^\\n\` ${mayBeAbsolute ? "" : "/"}]`;
  return [`root ::= ${root}`, pathStart, ...rules, FILE_RULES, JSON_RULES, ""].join("\n");
}

function literal(text: string): string {
  return JSON.stringify(text);
}
