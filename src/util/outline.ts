import type { Json } from "../kernel/message.ts";
import { isObject } from "./json.ts";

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
