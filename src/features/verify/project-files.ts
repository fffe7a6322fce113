import { join } from "node:path";
import { realOrSame, smallText } from "../../host/files.ts";
import { objectOf, parseJson } from "../../util/json.ts";

/** A file's text by its path in the project. Empty if there is none. */
export type Read = (path: string) => string;

export const MAKEFILES: readonly string[] = ["GNUmakefile", "makefile", "Makefile"];

export function plainText(text: string): string {
  return text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}

export function textIn(workspace: string, path: string): string {
  return plainText(smallText(realOrSame(join(workspace, path))));
}

export function makefileIn(read: Read): string {
  return MAKEFILES.map(read).find(Boolean) ?? "";
}

/** Empty if it is not a JSON object. */
export function fieldsIn(manifest: string): Record<string, unknown> {
  return objectOf(parseJson(manifest));
}

export function scriptsIn(manifest: string): Record<string, string> {
  const entries = Object.entries(fieldsIn(manifest).scripts ?? {});
  return Object.fromEntries(entries.filter(([, script]) => typeof script === "string"));
}
