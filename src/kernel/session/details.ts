// What is known of a session apart from its history, in a small file that a listing can afford to read.

import { dirname, join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, smallText, writeAtomic } from "../../host/files.ts";
import { objectOf, parseJson } from "../../util/json.ts";

const FORMAT = 1;

/** `baseUrl` is the address that the user gave for `model`, if they gave one. */
export type Details = { name?: string; model?: string; baseUrl?: string };

export function readDetails(projectDir: string, id: string): Details {
  const { format, ...fields } = objectOf(parseJson(smallText(pathOf(projectDir, id))));
  if (format !== FORMAT) return {};
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => typeof value === "string"));
}

export function updateDetails(projectDir: string, id: string, changes: Details): void {
  const path = pathOf(projectDir, id);
  const text = `${JSON.stringify({ format: FORMAT, ...readDetails(projectDir, id), ...changes })}\n`;
  if (text === smallText(path)) return;
  makePrivateFolder(dirname(path));
  writeAtomic(path, text, PRIVATE_FILE);
}

function pathOf(projectDir: string, id: string): string {
  return join(projectDir, "sessions", id, "details.json");
}
