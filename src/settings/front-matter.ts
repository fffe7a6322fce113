import { succeeds } from "../host/look.ts";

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

  const { default: yaml } = await import("yaml");
  const isValid = (source: string): boolean => succeeds(() => yaml.parse(source, { logLevel: "error" }));
  // Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
  const source = rest.slice(0, closing.index).replaceAll("\u00a0", " ");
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
  return { fields: Object.fromEntries(fields), body: rest.slice(closing.index + closing[0].length).trim() };
}

/** A field as one line of text, or an empty string. */
export function lineOf({ fields }: Document, name: string): string {
  const value = fields[name];
  return typeof value === "string" || typeof value === "number" ? String(value).replace(/\s+/g, " ").trim() : "";
}
