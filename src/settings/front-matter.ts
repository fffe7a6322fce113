// Markdown with YAML front matter, as skills, commands, agents and rules are written.

import { succeeds } from "../host/files.ts";
import { parseJson } from "../util/json.ts";

/** Those whose values must be parsed. Any other can stay as it was written. */
const READ_FIELDS =
  /^(name|description|disable-model-invocation|user-invocable|(disallowed)?tools|model|paths|permission)$/;

export interface Document {
  /** By lower-case name. */
  fields: Readonly<Record<string, unknown>>;
  body: string;
}

/** Other agents let these hold what is not valid YAML, such as `[file] [line]` or `Use when: ...`. */
const LOOSE_FIELD = /^(description|argument-hint|when_to_use|allowed-tools)[ \t]*:[ \t]+(\S.*(?:\n[ \t]+\S.*)*)$/gim;

/** Splits Markdown into its YAML front matter and the rest. Throws if the front matter cannot be read. */
export async function parseDocument(text: string): Promise<Document> {
  const opening = /^\s*---[ \t]*\n/.exec(text)?.[0];
  if (!opening) return { fields: {}, body: text.trim() };
  const rest = text.slice(opening.length);
  const closing = /^---[ \t]*$/m.exec(rest);
  if (!closing) throw new Error("its front matter has no closing ---");

  // Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
  const source = rest.slice(0, closing.index).replaceAll("\u00a0", " ");
  const body = rest.slice(closing.index + closing[0].length).trim();
  const plain = plainFields(source);
  if (plain) return { fields: plain, body };

  const { default: yaml } = await import("yaml");
  const isValid = (source: string): boolean => succeeds(() => yaml.parse(source, { logLevel: "error" }));
  const asText = (field: string, name: string, value: string): string =>
    isValid(field) ? field : `${name}: '${value.trim().replaceAll("'", "''")}'`;
  const parsed = yaml.parseDocument(isValid(source) ? source : source.replace(LOOSE_FIELD, asText));
  if (parsed.errors[0]) {
    const { message, linePos } = parsed.errors[0];
    const line = (linePos?.[0].line ?? 1) + opening.split("\n").length - 1;
    throw new Error(`line ${line} is not valid YAML (${message.split(" at line ")[0]})`);
  }
  const value: unknown = parsed.toJS() ?? {};
  if (typeof value !== "object" || Array.isArray(value))
    throw new Error("its front matter is not a list of name: value lines");
  const fields = Object.entries(value as object).map(([name, field]) => [name.toLowerCase(), field]);
  return { fields: Object.fromEntries(fields), body };
}

/** What nearly every file has: the library would take longer over a few hundred of them than the whole start does. */
function plainFields(source: string): Document["fields"] | undefined {
  const fields: Record<string, unknown> = {};
  for (const entry of source.split(/\n(?=[^\s-])/).filter((text) => /^[^#]/.test(text.trim()))) {
    const [, key, text = ""] = /^([\w-]+):(\s.*|)$/s.exec(entry) ?? [];
    const name = key?.toLowerCase();
    if (!name || name in fields) return undefined;
    const value = text.trim();
    const block = /^[>|][+-]?\n(.*)$/s.exec(value)?.[1];
    const words =
      /^\p{L}/u.test(value) && !/\s#|\n\s*:|^(true|false|null)$|^[\w*-]+:\s/i.test(value) ? value : undefined;
    fields[name] = block ?? words ?? parseJson(value) ?? (READ_FIELDS.test(name) ? undefined : value);
    if (fields[name] === undefined) return undefined;
  }
  return fields;
}

/** A field as one line of text, or an empty string. */
export function lineOf({ fields }: Document, name: string): string {
  const value = fields[name];
  return typeof value === "string" || typeof value === "number" ? String(value).replace(/\s+/g, " ").trim() : "";
}

/** Of a list, parsed or as it was written, or of entries with commas or spaces between. */
export function entriesIn(field: unknown): string[] {
  return String(field).match(/[\w*][^\s,()"'\]]*(\([^()]*\))?/g) ?? [];
}
