import { isObject, listOf, objectOf, parseJson } from "../util/json.ts";
import type { Json, JsonObject } from "./message.ts";

// Models and servers send values in the wrong JSON type: "5" for 5, an object for its text, null for "not given".

/** Bounds the work on a schema that refers to itself, or has very many branches. */
const MAX_DEPTH = 64;
const MAX_REFS = 8;
const MAX_BRANCHES = 64;
/** An object's JSON is never what these were meant to hold. */
const NEVER_JSON = /^(path|command|url|glob)$/;

interface Fitting {
  /** The schema that `$ref` starts from. */
  root: JsonObject;
  /** Whether the numbers can be written out again just as they were sent, which `1.10` cannot. */
  numbersSurvive(): boolean;
  /** Gives an object's keys the spellings of its schema. */
  rename(value: JsonObject, properties: readonly string[]): JsonObject;
}

/** The value in the types that its schema wants. A value whose type is accepted is never converted. */
export function fitted(value: Json, schema: Json | undefined, fitting: Fitting, key = "", depth = 0): Json {
  const branches = branchesOf(schema, fitting.root);
  const candidates = branches.some((branch) => accepts(branch, value)) ? [value] : readingsOf(value, key, fitting);
  const chosen = candidates.find((candidate) => branches.some((branch) => accepts(branch, candidate))) ?? value;
  const open = branches.filter((branch) => accepts(branch, chosen));
  if (open.length === 0 || depth > MAX_DEPTH) return chosen;
  if (Array.isArray(chosen)) {
    return chosen.map((item: Json, at) =>
      fitted(item, anyOf(open.map((branch) => itemSchema(branch, at))), fitting, key, depth + 1),
    );
  }
  if (!isObject(chosen)) return chosen;

  const named = fitting.rename(
    chosen,
    open.flatMap((branch) => Object.keys(objectOf(branch.properties))),
  );
  const likely = open.filter((branch) => isMeant(branch, named));
  const entries = Object.entries(named).flatMap(([name, given]): [string, Json][] => {
    if (given === undefined) return [];
    const property = anyOf((likely.length > 0 ? likely : open).map((branch) => propertySchema(branch, name)));
    const isBlank = given === null || given === "" || given === "null";
    if (isBlank && !branchesOf(property, fitting.root).some((branch) => accepts(branch, given))) return [];
    return [[name, fitted(given, property, fitting, name, depth + 1)]];
  });
  return Object.fromEntries(entries);
}

function anyOf(schemas: readonly Json[]): JsonObject {
  return { anyOf: [...new Set(schemas)] };
}

/** What else a value can mean, the likeliest first. */
function readingsOf(value: Json, key: string, { numbersSurvive }: Fitting): Json[] {
  if (value === null) return [];
  if (typeof value === "string") {
    const parsed = parseJson(/^(true|false)$/i.test(value) ? value.toLowerCase() : value);
    if (typeof parsed === "number" && Math.abs(parsed) > Number.MAX_SAFE_INTEGER) return [[value]];
    // What starts like JSON and is not has been cut off, and is no list of one.
    return [...(parsed === undefined ? [] : [parsed]), ...(/^\s*\[/.test(value) ? [] : [[value]])];
  }
  // A list of several strings may be lines, words or JSON.
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value.length === 1 ? value : [];
  const asText = !(typeof value === "object" && NEVER_JSON.test(key)) && numbersSurvive();
  const inList = Array.isArray(value) ? (value.length === 1 ? value : []) : [[value]];
  return [...(asText ? [JSON.stringify(value, null, 2)] : []), ...inList];
}

/** A schema as a list of alternatives, none of which has `$ref`, `anyOf`, `oneOf` or `allOf`. */
function branchesOf(schema: Json | undefined, root: JsonObject, followed: readonly Json[] = []): JsonObject[] {
  if (schema === false) return [];
  const { $ref, anyOf, oneOf, allOf, ...own } = objectOf(schema);
  if ($ref && (followed.includes($ref) || followed.length > MAX_REFS)) return [own];
  const of = (part: Json | undefined): JsonObject[] => branchesOf(part, root, $ref ? [...followed, $ref] : followed);
  const conditions = [
    ...(typeof $ref === "string" ? [of(referred(root, $ref))] : []),
    ...listOf(allOf).map(of),
    ...[anyOf, oneOf].flatMap((choices) => (choices ? [listOf(choices).flatMap(of)] : [])),
  ];
  return conditions.reduce(
    (sofar, choices) =>
      sofar.length > 1 && sofar.length * choices.length > MAX_BRANCHES
        ? sofar
        : sofar.flatMap((one) => choices.map((other) => merged(one, other))),
    [own],
  );
}

function merged(one: JsonObject, other: JsonObject): JsonObject {
  const properties = { ...objectOf(one.properties), ...objectOf(other.properties) };
  return { ...one, ...other, properties, required: [...listOf(one.required), ...listOf(other.required)] };
}

function referred(root: JsonObject, pointer: string): Json | undefined {
  const steps = pointer.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (steps.shift() !== "#") return undefined;
  return steps.reduce<Json | undefined>(
    (at, step) => (Array.isArray(at) ? at[Number(step)] : objectOf(at)[step]),
    root,
  );
}

function accepts(branch: JsonObject, value: Json): boolean {
  const values = branch.const === undefined ? branch.enum : [branch.const];
  if (Array.isArray(values)) return values.some((allowed) => typeOf(allowed) === typeOf(value));
  const types = [branch.type ?? []].flat();
  return types.length === 0 || types.includes(typeOf(value)) || (types.includes("integer") && Number.isInteger(value));
}

function typeOf(value: Json): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Tells the branches of a union apart by their required keys and constants. */
function isMeant(branch: JsonObject, value: JsonObject): boolean {
  const hasConstants = Object.entries(objectOf(branch.properties)).every(([name, property]) => {
    const { const: constant, enum: allowed = constant === undefined ? undefined : [constant] } = objectOf(property);
    return !allowed || value[name] === undefined || listOf(allowed).map(String).includes(String(value[name]));
  });
  return hasConstants && listOf(branch.required).every((name) => String(name) in value);
}

function propertySchema({ properties, patternProperties, additionalProperties }: JsonObject, name: string): Json {
  if (Object.hasOwn(objectOf(properties), name)) return objectOf(properties)[name] ?? true;
  return patternProperties ? true : (additionalProperties ?? true);
}

function itemSchema({ prefixItems, items }: JsonObject, at: number): Json {
  return (Array.isArray(items) ? items[at] : (listOf(prefixItems)[at] ?? items)) ?? true;
}
