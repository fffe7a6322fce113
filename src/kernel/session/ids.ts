import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../util/errors.ts";

/** Subagents' logs have a folder of their own, which keeps them out of every listing. */
export type Shelf = "sessions" | "subagents";

export function newId(): string {
  return randomBytes(5).toString("hex");
}

export function isId(text: unknown): text is string {
  return typeof text === "string" && /^[0-9a-f]+$/.test(text);
}

/** `id` must come from `newId` or `idsIn`, and never straight from a user. */
export function logPath(projectDir: string, shelf: Shelf, id: string): string {
  return join(projectDir, shelf, `${id}.jsonl`);
}

export function idsIn(projectDir: string, shelf: Shelf): string[] {
  return namesIn(join(projectDir, shelf)).flatMap((name) => /^([0-9a-f]+)\.jsonl$/.exec(name)?.[1] ?? []);
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw error;
  }
}
