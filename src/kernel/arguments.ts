import type { Schema } from "@cfworker/json-schema";
import { messageOf } from "../util/errors.ts";
import { isObject } from "../util/json.ts";
import { outline } from "../util/outline.ts";
import type { Json, JsonObject } from "./message.ts";
import type { ToolSpec } from "./tool.ts";

const PROBLEMS_SHOWN = 5;
const STRUCTURED_TYPES: readonly unknown[] = ["integer", "number", "boolean", "array", "object"];

/** Parses a call's raw JSON, forgiving two habits of models: null for "not given", and `"5"` for `5`. */
export function parseArguments(raw: string, schema: JsonObject): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(raw.trim() || "{}");
  } catch (error) {
    throw new Error(`Not run: the arguments are cut off or are not valid JSON (${messageOf(error)}). Send them again.`);
  }
  if (!isObject(value)) throw new Error("Not run: the arguments must be a JSON object.");
  const properties = isObject(schema.properties) ? schema.properties : {};
  const entries = Object.entries(value).flatMap(([key, given]): [string, Json | undefined][] => {
    const property = properties[key];
    const type = isObject(property) ? property.type : undefined;
    if (given === null && typeof type === "string" && type !== "null") return [];
    return [[key, typeof given === "string" && STRUCTURED_TYPES.includes(type) ? unquoted(given) : given]];
  });
  return Object.fromEntries(entries);
}

/** False for arguments that were cut off, which some servers do while they report a clean finish. */
export function isWhole(raw: string): boolean {
  return !raw.trim() || unquoted(raw) !== raw;
}

function unquoted(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

/** Undefined when the input fits the tool's schema. */
export async function schemaProblems(tool: ToolSpec, input: JsonObject): Promise<string | undefined> {
  const { Validator } = await import("@cfworker/json-schema");
  // The validator marks up the schema that it is given, and cannot hold `undefined`.
  const [schema, instance] = JSON.parse(JSON.stringify([tool.parameters, input])) as [Schema, unknown];
  const { errors } = new Validator(schema, "2020-12", false).validate(instance);
  if (errors.length === 0) return undefined;
  const causes = errors.filter(({ keyword }) => keyword !== "properties" && keyword !== "items");
  const lines = causes.slice(0, PROBLEMS_SHOWN).map(({ instanceLocation, error }) => {
    const where = instanceLocation.slice(2).replaceAll("/", ".");
    return `- ${where ? `${where}: ` : ""}${error.replace(/^Instance /, "")}`;
  });
  return `Not run: bad arguments.\n${lines.join("\n")}\n${tool.name} takes ${outline(tool.parameters)}.`;
}
