import type { Json, JsonObject } from "../../kernel/message.ts";
import { isObject, listOf, objectOf } from "../../util/json.ts";

const MAX_NODES = 5000;
const MAX_DEPTH = 64;
const DROPPED = ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "$ref", "allOf", "additionalItems"];
const HOLDS_SCHEMAS = /^(items|prefixItems|anyOf|oneOf|not|if|then|else|contains|additionalProperties|propertyNames)$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependentSchemas)$/;

/** A schema with no `$ref` or `allOf`, and a plain object at its root. What it throws says why there is none. */
export function flattenSchema(root: JsonObject): JsonObject {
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
export function merged(a: JsonObject, b: JsonObject): JsonObject {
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
