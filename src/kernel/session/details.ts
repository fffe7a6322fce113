// What is known of a session apart from its history, in a small file that a listing can afford to read.

import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, smallText, statsOf, writeAtomic } from "../../host/files.ts";
import { objectOf, parseJson } from "../../util/json.ts";
import type { Thinking } from "../model.ts";

const FORMAT = 1;

/** Those after `model` are what the user gave for it, and not what settings did. */
export type Details = { name?: string; model?: string; baseUrl?: string; contextWindow?: number; thinking?: Thinking };

export function readDetails(projectDir: string, id: string): Details {
  const { format, ...fields } = objectOf(parseJson(smallText(pathOf(projectDir, id))));
  if (format !== FORMAT) return {};
  const typeOf = (field: string): string => (field === "contextWindow" ? "number" : "string");
  return Object.fromEntries(Object.entries(fields).filter(([field, value]) => typeof value === typeOf(field)));
}

export function updateDetails(projectDir: string, id: string, changes: Details): void {
  const path = pathOf(projectDir, id);
  const text = `${JSON.stringify({ format: FORMAT, ...readDetails(projectDir, id), ...changes })}\n`;
  if (text === smallText(path)) return;
  makePrivateFolder(dirname(path));
  // A new file has nothing to lose, so the first request need not wait for the disk.
  if (statsOf(path)) writeAtomic(path, text, PRIVATE_FILE);
  else writeFileSync(path, text, { mode: PRIVATE_FILE });
}

function pathOf(projectDir: string, id: string): string {
  return join(projectDir, "sessions", id, "details.json");
}
