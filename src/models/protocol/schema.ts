import type { Json, JsonObject } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject, listOf, objectOf } from "../../util/json.ts";
import { flattenSchema, merged } from "./schema-flatten.ts";

/** `plain` is for the servers that take any JSON Schema with a plain object at its root. */
export type SchemaDialect = "plain" | "gemini" | "moonshot";

const SHARED_KEYWORDS = "type description enum items minItems maxItems minimum maximum anyOf properties required";
const KEYWORDS = {
  gemini: `${SHARED_KEYWORDS} additionalProperties format title prefixItems`.split(" "),
  moonshot: `${SHARED_KEYWORDS} additionalProperties minLength maxLength`.split(" "),
};
const MOONSHOT_BRANCHES = 10;
const ANY_TYPE = /^(string|number|integer|boolean|object|array|null)$/;
const ANY_VALUE = { anyOf: ["string", "number", "boolean", "object", "array", "null"].map((type) => ({ type })) };

/** Why a tool can be offered to no model, or undefined if it can be offered to all. */
export function whyUnusable({ name, parameters }: ToolSpec): string | undefined {
  if (!/^[A-Za-z_][\w-]{0,63}$/.test(name))
    return "its name must be at most 64 letters, digits, _ and -, with no digit first";
  try {
    flattenSchema(parameters);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/**
 * Whether every vendor would take a usable tool's schema. One that does not makes it refuse the whole request: Anthropic
 * does so for a parameter such as `$top` or `filter[name]`.
 */
export function isPortable({ parameters }: ToolSpec): boolean {
  const flat = flattenSchema(parameters);
  const names = Object.keys(objectOf(flat.properties));
  const hasHalfSurrogate = /\\ud[89a-f]/.test(JSON.stringify(flat));
  return names.every((name) => /^[\w.-]{1,64}$/.test(name)) && !hasHalfSurrogate && isStandard(flat);
}

/** Schemas made from OpenAPI or by hand often have a type of their own, or the older form of a bound. */
function isStandard(node: JsonObject): boolean {
  const { type = [], exclusiveMinimum = 0, exclusiveMaximum = 0, description = "", properties } = node;
  const children = [node.items, node.additionalProperties, node.anyOf, node.oneOf, Object.values(objectOf(properties))];
  return (
    [type].flat().every((name) => ANY_TYPE.test(String(name))) &&
    [exclusiveMinimum, exclusiveMaximum].every((bound) => typeof bound === "number") &&
    typeof description === "string" &&
    children.flat().every((child) => !isObject(child) || isStandard(child))
  );
}

/**
 * Rewrites tools' schemas into what a provider takes, and leaves out a tool whose schema cannot be. A rewritten
 * schema may allow more than the original, against which a call is still checked before it runs.
 */
export function toolAdapter(dialect: SchemaDialect): (tools: readonly ToolSpec[]) => ToolSpec[] {
  const known = new WeakMap<readonly ToolSpec[], ToolSpec[]>();
  function adapt({ name, description, parameters }: ToolSpec): ToolSpec[] {
    try {
      const flat = flattenSchema(parameters);
      return [{ name, description, parameters: dialect === "plain" ? flat : restricted(flat, dialect) }];
    } catch {
      return [];
    }
  }
  return (tools) => {
    const adapted = known.get(tools) ?? tools.flatMap(adapt);
    known.set(tools, adapted);
    return adapted;
  };
}

/** One type or one `anyOf` to a node, and only the keywords that the vendor lists. */
function restricted(given: JsonObject, dialect: "gemini" | "moonshot"): JsonObject {
  const { anyOf, oneOf, description, ...rest } = given.const === undefined ? given : { ...given, enum: [given.const] };
  const { const: _, ...node }: JsonObject = rest;
  const described = typeof description === "string" ? { description } : {};
  const inner = (child: Json | undefined): JsonObject => restricted(objectOf(child), dialect);
  const types = typesOf(node);

  const choices = listOf(anyOf ?? oneOf).map((choice) => merged(node, objectOf(choice)));
  const branches = choices.length > 0 ? choices : types.length > 1 ? types.map((type) => ({ ...node, type })) : [];
  if (branches.length > 0) {
    const all = branches.map(inner).flatMap((branch) => (branch.anyOf ? listOf(branch.anyOf) : [branch]));
    return { ...(dialect === "moonshot" && all.length > MOONSHOT_BRANCHES ? ANY_VALUE : { anyOf: all }), ...described };
  }
  const [type] = types;
  if (!type) return { ...(dialect === "moonshot" && ANY_VALUE), ...described };

  const out: Record<string, Json | undefined> = { type, ...described };
  for (const [key, value] of Object.entries(node)) {
    if (KEYWORDS[dialect].includes(key) && appliesTo(key, type)) out[key] ??= value;
  }
  const values = listOf(out.enum).filter((value) => fits(value, type));
  out.enum = values.length > 0 ? values : undefined;
  const properties = Object.entries(objectOf(out.properties)).map(([name, child]) => [name, inner(child)] as const);
  if (out.properties) out.properties = Object.fromEntries(properties);
  if (out.required) out.required = listOf(out.required).filter((name) => properties.some(([key]) => key === name));
  if (out.items) out.items = inner(out.items);
  if (out.prefixItems) out.prefixItems = listOf(out.prefixItems).map(inner);
  if (isObject(out.additionalProperties)) out.additionalProperties = inner(out.additionalProperties);
  return out;
}

/** The types that a node's values can have, worked out from its other keywords when it does not say. */
function typesOf(node: JsonObject): string[] {
  const stated = [node.type].flat().filter((type) => typeof type === "string");
  const values = listOf(node.enum);
  const fitting = stated.filter((type) => values.length === 0 || values.some((value) => fits(value, type)));
  if (fitting.length > 0) return fitting;
  if (values.length > 0) return [...new Set(values.map(typeOfValue))];
  return node.properties ? ["object"] : node.items ? ["array"] : [];
}

function typeOfValue(value: Json): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function fits(value: Json, type: string): boolean {
  return type === "integer" ? Number.isInteger(value) : typeOfValue(value) === type;
}

function appliesTo(keyword: string, type: string): boolean {
  if (/properties|required/i.test(keyword)) return type === "object";
  if (/items/i.test(keyword)) return type === "array";
  if (/Length|format/.test(keyword)) return type === "string";
  if (/imum/.test(keyword)) return type === "number" || type === "integer";
  return type !== "null";
}
