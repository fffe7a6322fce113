import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import type { Paths } from "../../host/paths.ts";
import { codeOf } from "../../util/errors.ts";

/** Subagents' logs have a folder of their own, which keeps them out of every listing. */
export type LogFolder = "sessions" | "subagents";

export function newId(): string {
  return randomBytes(5).toString("hex");
}

export function isId(text: unknown): text is string {
  return typeof text === "string" && /^[0-9a-f]+$/.test(text);
}

/** `id` must come from `newId` or `idsIn`, and never straight from a user. */
export function logPath(projectDir: string, folderName: LogFolder, id: string): string {
  return join(projectDir, folderName, `${id}.jsonl`);
}

export function idsIn(projectDir: string, folderName: LogFolder): string[] {
  return namesIn(join(projectDir, folderName)).flatMap((name) => /^([0-9a-f]+)\.jsonl$/.exec(name)?.[1] ?? []);
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw error;
  }
}

// A workspace's sessions share their blobs, so that neither a fork nor a second look at an image stores it again.

export function putBlob(paths: Paths, bytes: Uint8Array): string {
  const hash = createHash("sha256").update(bytes).digest("hex");
  const path = blobPath(paths, hash);
  if (!existsSync(path)) {
    makePrivateFolder(join(paths.projectDir, "blobs"));
    writeAtomic(path, bytes, PRIVATE_FILE);
  }
  return hash;
}

export function readBlob(paths: Paths, hash: string): Uint8Array {
  const path = blobPath(paths, hash);
  try {
    return readFileSync(path);
  } catch (cause) {
    if (codeOf(cause) !== "ENOENT") throw cause;
    throw new Error(`This session refers to ${path}, which has been deleted.`, { cause });
  }
}

function blobPath({ projectDir }: Paths, hash: string): string {
  if (!/^[0-9a-f]{64}$/.test(hash)) throw new Error(`"${hash}" is not the name of a stored file.`);
  return join(projectDir, "blobs", hash);
}
