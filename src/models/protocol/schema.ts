import type { Json, JsonObject } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject, listOf, objectOf } from "../../util/json.ts";

/** `plain` is for the servers that take any JSON Schema with a plain object at its root. */
export type SchemaDialect = "plain" | "gemini" | "moonshot";

/** The keywords that pass as they are, by the type that they apply to. Gemini and Moonshot differ only for strings. */
const BOUNDS: Readonly<Record<string, readonly string[]>> = {
  array: ["minItems", "maxItems"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
};
const STRING_BOUNDS = { gemini: ["format"], moonshot: ["minLength", "maxLength"] };
const MOONSHOT_BRANCHES = 10;
const ANY_TYPE = /^(string|number|integer|boolean|object|array|null)$/;
const ANY_VALUE = { anyOf: ["string", "number", "boolean", "object", "array", "null"].map((type) => ({ type })) };

const MAX_NODES = 5000;
const MAX_DEPTH = 64;
const DROPPED = ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "$ref", "allOf", "additionalItems"];
const HOLDS_SCHEMAS = /^(items|prefixItems|anyOf|oneOf|not|if|then|else|contains|additionalProperties|propertyNames)$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependentSchemas)$/;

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
export function adaptTools(tools: readonly ToolSpec[], dialect: SchemaDialect): ToolSpec[] {
  return tools.flatMap(({ name, description, parameters }) => {
    try {
      const flat = flattenSchema(parameters);
      return { name, description, parameters: dialect === "plain" ? flat : restricted(flat, dialect) };
    } catch {
      return [];
    }
  });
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

  const bounds = type === "string" ? STRING_BOUNDS[dialect] : (BOUNDS[type] ?? []);
  const values = listOf(node.enum).filter((value) => value !== null && fits(value, type));
  const plain = { type, ...described, ...Object.fromEntries(bounds.map((key) => [key, node[key]])) };
  if (type === "array") return { ...plain, items: inner(node.items) };
  if (type !== "object") return { ...plain, enum: values.length > 0 ? values : undefined };
  const { required, additionalProperties: others } = node;
  const properties = node.properties && mapValues(objectOf(node.properties), inner);
  return {
    ...plain,
    properties,
    required: required && listOf(required).filter((name) => Object.hasOwn(objectOf(properties), String(name))),
    additionalProperties: isObject(others) ? inner(others) : others,
  };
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

/** A schema with no `$ref` or `allOf`, and a plain object at its root. What it throws says why there is none. */
function flattenSchema(root: JsonObject): JsonObject {
  let nodes = 0;

  function inline(given: Json | undefined, refs: readonly string[], depth: number): JsonObject {
    if (++nodes > MAX_NODES) throw new Error(`its schema has more than ${MAX_NODES} parts`);
    if (depth > MAX_DEPTH) throw new Error(`its schema is more than ${MAX_DEPTH} levels deep`);
    const node = objectOf(given);
    const child = (value: Json | undefined): JsonObject => inline(value, refs, depth + 1);
    const own: Record<string, Json | undefined> = {};
    for (const [key, value] of Object.entries(node)) {
      if (DROPPED.includes(key) || (key === "required" && !Array.isArray(value))) continue;
      if (NAMES_SCHEMAS.test(key)) own[key] = mapValues(objectOf(value), child);
      else if (!HOLDS_SCHEMAS.test(key) || typeof value === "boolean") own[key] = value;
      else if (!Array.isArray(value)) own[key] = child(value);
      else own[key] = key === "items" ? { anyOf: value.map(child) } : value.map(child);
    }
    const bases = listOf(node.allOf).map(child);
    const ref = node.$ref;
    if (typeof ref === "string") {
      const target = resolve(root, ref);
      // A schema that holds itself is spelled out once; below that, only its type is given.
      bases.push(refs.includes(ref) ? { type: target.type } : inline(target, [...refs, ref], depth + 1));
    }
    const whole = [...bases, own].reduce(merged);
    return [whole.type].flat().includes("array") && !isObject(whole.items) ? { ...whole, items: {} } : whole;
  }

  if (!isObject(root)) throw new Error("its schema is not a JSON object");
  const flat = objectRoot(inline(root, ["#"], 0));
  if (!flat) throw new Error("its schema does not describe an object");
  return flat;
}

/** Both schemas at once, near enough: where they disagree, the second wins. */
function merged(a: JsonObject, b: JsonObject): JsonObject {
  const both = { ...a, ...b };
  if (a.properties && b.properties) both.properties = { ...objectOf(a.properties), ...objectOf(b.properties) };
  if (a.required && b.required) both.required = [...new Set([...listOf(a.required), ...listOf(b.required)])];
  return both;
}

/** No vendor takes a choice at the root, so it becomes one object that has the properties of every branch. */
function objectRoot(node: JsonObject): JsonObject | undefined {
  if (node.type !== undefined && ![node.type].flat().includes("object")) return undefined;
  const { anyOf, oneOf, not: _not, enum: _enum, const: _const, ...rest } = node;
  const base = { ...rest, type: "object", properties: objectOf(rest.properties) };
  const choices = [...listOf(anyOf), ...listOf(oneOf)];
  if (choices.length === 0) return base;
  const branches = choices.flatMap<JsonObject>((choice) => objectRoot(objectOf(choice)) ?? []);
  if (branches.length === 0) return undefined;

  const variants = new Map<string, Map<string, Json>>();
  for (const [name, schema = {}] of [base, ...branches].flatMap((each) => Object.entries(objectOf(each.properties)))) {
    variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
  }
  const properties = [...variants].map(([name, byText]) => {
    const schemas = [...byText.values()];
    return [name, schemas.length === 1 ? schemas[0] : { anyOf: schemas }] as const;
  });
  const always = listOf(branches[0]?.required).filter((name) =>
    branches.every(({ required }) => listOf(required).includes(name)),
  );
  const required = [...new Set([...listOf(rest.required), ...always])];
  return { ...base, properties: Object.fromEntries(properties), required };
}

function resolve(root: JsonObject, ref: string): JsonObject {
  const [start, ...keys] = decodeURIComponent(ref).split("/");
  const target = keys.reduce<unknown>(
    (node, key) => Reflect.get(Object(node), key.replaceAll("~1", "/").replaceAll("~0", "~")),
    start === "#" ? root : undefined,
  );
  if (!isObject(target) && target !== true) throw new Error(`its schema refers to ${ref}, which it does not contain`);
  return objectOf(target);
}

function mapValues(object: JsonObject, change: (value: Json | undefined) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}
