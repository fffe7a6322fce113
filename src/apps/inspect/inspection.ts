// For the front end that shows a session's inside. It opens no agent, so it needs no model or key.

import { realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { loadFeatures, openProject } from "../../agent/project.ts";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { maskAll } from "../../host/mask.ts";
import { locate, type Paths } from "../../host/paths.ts";
import type { FileChange, FileDiff } from "../../kernel/change.ts";
import { readLog, type WholeLog } from "../../kernel/session/session.ts";
import { findSession, idsIn, readBlob } from "../../kernel/session/store.ts";
import { ConfigError, codeOf, messageOf } from "../../util/errors.ts";

export { History } from "../../kernel/session/history.ts";
export { tokensIn, tokensOf } from "../../kernel/tokens.ts";

export interface InspectOptions extends Pick<AgentOptions, "cwd" | "env" | "apiKey"> {
  /** A session's id or the start of one. By default the workspace's latest. */
  session?: string;
  warn(text: string): void;
}

export interface Inspection {
  id: string;
  workspace: string;
  log: WholeLog;
  /** Undefined for a log or an image that has been deleted. */
  subagentLog(id: string): WholeLog | undefined;
  blob(hash: string): Uint8Array | undefined;
  diffsOf(changes: readonly FileChange[]): Promise<FileDiff[]>;
  /** Hides every key that is known now. */
  mask(text: string): string;
  /** Writes a private file, by default beside the sessions, and returns its path. */
  save(page: string, out: string | undefined): string;
}

export async function openInspection(options: InspectOptions): Promise<Inspection> {
  const { apiKey } = options;
  const paths = locate(options.cwd, options.env);
  const id = findSession(paths, options.session ?? "latest");
  const log = readLog(paths, "sessions", id);
  if (log.damage && log.entries.length === 0) throw new Error(log.damage);
  // Nothing is run or sent, so the folder's settings can safely name more keys to hide.
  const keys = (await openProject({ cwd: options.cwd, env: options.env, apiKey, trust: true })).keys.values();
  const subagents = new Set(idsIn(paths.projectDir, "subagents"));
  return {
    id,
    workspace: paths.workspace,
    log,
    subagentLog: (child) => (subagents.has(child) ? readLog(paths, "subagents", child) : undefined),
    blob(hash) {
      try {
        return readBlob(paths, hash);
      } catch {
        return undefined;
      }
    },
    diffsOf: await differ(paths),
    mask: (text) => maskAll(text, keys),
    save: (page, out) => save(out === undefined ? defaultPath(paths, id) : resolve(out), page),
  };
}

async function differ(paths: Paths): Promise<Inspection["diffsOf"]> {
  const feature = Object.values(await loadFeatures()).find(({ patches }) => patches);
  return (await feature?.patches?.(paths)) ?? (async () => []);
}

function defaultPath({ projectDir }: Paths, id: string): string {
  const path = join(projectDir, "pages", `${id}.html`);
  makePrivateFolder(dirname(path));
  return path;
}

function save(path: string, page: string): string {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found && !found.isFile()) throw new Error("it is not a regular file.");
    if (found?.size && !/\.html?$/i.test(path)) throw new Error("that would replace a file that is not a web page.");
    writeAtomic(found ? realpathSync(path) : path, page, PRIVATE_FILE);
    return path;
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "its folder does not exist." : messageOf(error);
    const Failure = codeOf(error) === "ENOSPC" ? Error : ConfigError;
    throw new Failure(`The page cannot be written to ${path}: ${cause}`);
  }
}
