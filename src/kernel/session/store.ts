// Where a workspace's logs and blobs are kept, and how a session is found among them.

import { closeSync, existsSync, fstatSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf, makePrivateFolder, orNothing, PRIVATE_FILE, smallText, writeAtomic } from "../../host/files.ts";
import { sha256 } from "../../host/hash.ts";
import type { Paths } from "../../host/paths.ts";
import { ConfigError } from "../../util/errors.ts";
import type { SessionInfo } from "../outcome.ts";
import { readDetails } from "./details.ts";
import { type Header, parseEntry, parseHeader } from "./format.ts";
import { isTorn, linesOf } from "./log-file.ts";

/** Subagents' logs have a folder of their own, which keeps them out of every listing. */
export type LogFolder = "sessions" | "subagents";

export function newId(): string {
  return crypto.randomUUID().slice(-10);
}

export function isId(text: unknown): text is string {
  return typeof text === "string" && /^[0-9a-f]+$/.test(text);
}

/** `id` must come from `newId` or `idsIn`, and never straight from a user. */
export function logPath(projectDir: string, folderName: LogFolder, id: string): string {
  return join(projectDir, folderName, `${id}.jsonl`);
}

export function idsIn(projectDir: string, folderName: LogFolder): string[] {
  return entriesOf(join(projectDir, folderName)).flatMap(({ name }) => /^([0-9a-f]+)\.jsonl$/.exec(name)?.[1] ?? []);
}

// A workspace's sessions share their blobs, so that neither a fork nor a second look at an image stores it again.

export function putBlob(paths: Paths, bytes: Uint8Array): string {
  const hash = sha256(bytes);
  const path = blobPath(paths, hash);
  if (!existsSync(path)) {
    makePrivateFolder(join(paths.projectDir, "blobs"));
    writeAtomic(path, bytes, PRIVATE_FILE);
  }
  return hash;
}

export function readBlob(paths: Paths, hash: string): Uint8Array {
  const path = blobPath(paths, hash);
  if (!existsSync(path)) throw new Error(`This session refers to ${path}, which has been deleted.`);
  return readFileSync(path);
}

function blobPath({ projectDir }: Paths, hash: string): string {
  if (!/^[0-9a-f]{64}$/.test(hash)) throw new Error(`"${hash}" is not the name of a stored file.`);
  return join(projectDir, "blobs", hash);
}

const CHUNK_BYTES = 8 * 1024;
/** A newline inside a string is escaped, so this can match only at the start of an entry. */
const TURN_MARK = /\n\{"type":"turn_(?:start|end)","turn":(\d+),"at":"([^"]+)"/g;
const MARK_BYTES = 100;

/** Newest first. Only a turn makes a session newer: an undo does not. It reads just the two ends of each log. */
export function sessionsIn({ projectDir }: Paths): SessionInfo[] {
  return idsIn(projectDir, "sessions")
    .flatMap((id) => infoOf(id, logPath(projectDir, "sessions", id)) ?? [])
    .map((info) => ({ ...info, title: readDetails(projectDir, info.id).name ?? info.title }))
    .sort((a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt));
}

function infoOf(id: string, path: string): SessionInfo | undefined {
  try {
    const { header, title } = startOf(path);
    if (!header || title === undefined) return undefined;
    const { turns, at } = lastTurnIn(path) ?? { turns: 1, at: header.at };
    // A fork is newer than the turns that it copied.
    const updatedAt = new Date(Math.max(Date.parse(at), Date.parse(header.at))).toISOString();
    return { id, title, updatedAt, turns };
  } catch {
    // It stays listed, so that resuming says what is wrong, and does not quietly take an older session.
    const updatedAt = statSync(path, { throwIfNoEntry: false })?.mtime.toISOString();
    return updatedAt === undefined ? undefined : { id, title: "(cannot be read)", updatedAt, turns: 0 };
  }
}

function startOf(path: string): { header?: Header; title?: string } {
  let header: Header | undefined;
  for (const line of linesOf(path, CHUNK_BYTES)) {
    if (isTorn(line) || line.text.trim() === "") continue;
    const entry = header && parseEntry(line.text);
    if (entry?.type === "turn_start") return { header, title: entry.title };
    header ??= parseHeader(line.text);
  }
  return { header };
}

function lastTurnIn(path: string): { turns: number; at: string } | undefined {
  const descriptor = openSync(path, "r");
  try {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES + MARK_BYTES);
    for (let end = fstatSync(descriptor).size; end > 0; end -= CHUNK_BYTES) {
      const length = readSync(descriptor, buffer, 0, buffer.length, Math.max(0, end - CHUNK_BYTES));
      const [, turns, at] = [...buffer.toString("latin1", 0, length).matchAll(TURN_MARK)].at(-1) ?? [];
      if (at) return { turns: Number(turns), at };
    }
    return undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** The id of the session that `wanted` names: `latest`, an id, the start of one, or a name. */
export function findSession(paths: Paths, wanted: string): string {
  const start = wanted.trim().toLowerCase();
  if (start === "") throw new ConfigError("The session id is empty.");
  if (start === "latest") {
    const [latest] = sessionsIn(paths);
    if (!latest) throw new ConfigError(`There is no session in ${paths.workspace} yet. Each folder has its own.`);
    return latest.id;
  }
  const { projectDir } = paths;
  const ids = idsIn(projectDir, "sessions");
  const named = ids.includes(start)
    ? []
    : ids.filter((id) => readDetails(projectDir, id).name?.toLowerCase() === start);
  const [id, ...others] = named.length > 0 ? named : matches(projectDir, start);
  if (id === undefined) {
    const hint = elsewhere(paths, start) ?? '"zencode sessions" lists them.';
    throw new ConfigError(`There is no session "${wanted}" in ${paths.workspace}. ${hint}`);
  }
  if (others.length > 0) {
    throw new ConfigError(
      `"${wanted}" is the ${named[0] ? "name" : "start"} of more than one session: ${[id, ...others].join(", ")}.`,
    );
  }
  return id;
}

function matches(projectDir: string, start: string): string[] {
  return idsIn(projectDir, "sessions").filter((id) => id.startsWith(start));
}

function elsewhere(paths: Paths, start: string): string | undefined {
  const owner = ownerOf(paths, start);
  if (!owner) return undefined;
  const advice = existsSync(owner.workspace)
    ? "go there, or name that folder with -C"
    : `if that has moved here, run zencode -r ${owner.id}`;
  return `Session ${owner.id} belongs to ${owner.workspace}: ${advice}.`;
}

/** Holds the workspace's path, where that is no longer the one in the logs' headers. */
export const MOVED_TO = "workspace";

/** The folder, this one before any other, that has a session whose id starts so. */
export function ownerOf(
  paths: Paths,
  start: string,
): { id: string; projectDir: string; workspace: string } | undefined {
  const projects = dirname(paths.projectDir);
  for (const projectDir of [paths.projectDir, ...entriesOf(projects).map(({ name }) => join(projects, name))]) {
    for (const id of matches(projectDir, start)) {
      const header = orNothing(() => startOf(logPath(projectDir, "sessions", id)).header);
      if (header) return { id, projectDir, workspace: smallText(join(projectDir, MOVED_TO)) || header.workspace };
    }
  }
  return undefined;
}
