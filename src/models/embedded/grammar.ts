import type { Json } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isObject } from "../../util/json.ts";

export const CALL = { open: '<tool_call>[{"name": "', middle: '", "arguments": ', close: "}]</tool_call>" };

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

/**
 * A GBNF grammar for one call that fits its tool's schema, from the name to the brace that closes the call.
 * The library's own grammars would have the model write every optional argument.
 */
export function callGrammar(tools: readonly ToolSpec[]): string {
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

  const calls = tools.map(({ name, parameters }) => `${literal(name + CALL.middle)} ${ruleFor(parameters)}`);
  // A model's token for the last brace may hold the bracket too.
  return [`root ::= (${calls.join(" | ")}) "}" "]"?`, ...rules, JSON_RULES, ""].join("\n");
}

function literal(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}
