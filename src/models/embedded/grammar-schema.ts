import type { Json, JsonObject } from "../../kernel/message.ts";
import { isObject, listOf } from "../../util/json.ts";

// The library's grammars make a model write every property, so null stands for an optional one that is not given.
// The kernel drops it when it repairs the arguments.

const SIMPLE: readonly unknown[] = ["string", "integer", "number", "boolean", "null"];
const ANY_OBJECT = { type: "object", additionalProperties: true };
const ANYTHING = { oneOf: [{ type: ["string", "number", "boolean", "null"] }, { type: "array" }, ANY_OBJECT] };

/** A schema in the subset that the library takes. What is outside it is let through, and validated with the call. */
export function grammarSchema(schema: Json | undefined): JsonObject {
  if (!isObject(schema)) return ANYTHING;
  const { description, type, properties, items } = schema;
  const described = (shape: JsonObject): JsonObject => (description ? { ...shape, description } : shape);
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(schema.enum)) return described({ enum: schema.enum });
  if (Array.isArray(choices)) return described({ oneOf: choices.map(grammarSchema) });
  if (type === "array") return described({ type, items: grammarSchema(items) });
  if (!isObject(properties))
    return described(SIMPLE.includes(type) ? { type } : type === "object" ? ANY_OBJECT : ANYTHING);
  const fields = Object.entries(properties).map(([name, property]) => {
    const field = grammarSchema(property);
    return [name, listOf(schema.required).includes(name) ? field : { oneOf: [{ type: "null" }, field] }];
  });
  return described({ type: "object", properties: Object.fromEntries(fields) });
}
