import type { Json, JsonObject } from "../kernel/message.ts";

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** These three read a field that may be absent or of another type. */
export function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function listOf(value: unknown): readonly Json[] {
  return Array.isArray(value) ? value : [];
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Undefined when the text is not JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return text ? (JSON.parse(text) as Json) : undefined;
  } catch {
    return undefined;
  }
}

/** A JSON Schema in a few words, such as `{path: string, limit?: integer}`. */
export function outline(schema: Json | undefined): string {
  if (!isObject(schema)) return "any";
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value)).join("|");
  if (schema.type === "array") return `[${outline(schema.items)}]`;
  if (!isObject(schema.properties)) return String(schema.type ?? "any");
  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties).map(
    ([name, field]) => `${name}${required.includes(name) ? "" : "?"}: ${outline(field)}`,
  );
  return `{${fields.join(", ")}}`;
}
