import { statSync } from "node:fs";
import { join } from "node:path";
import { readTypedFile } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { ConfigError, codeOf, messageOf } from "../util/errors.ts";

const MAX_BYTES = 2 ** 20;

/** `folder` is the user's own settings for this workspace. They are kept outside it, where a clone cannot plant them. */
export type Scope = "user" | "project" | "folder";

export function settingsPath(paths: Paths, scope: Scope): string {
  const folders = { user: paths.configDir, project: join(paths.workspace, ".zencode"), folder: paths.projectDir };
  return join(folders[scope], "config.jsonc");
}

/** False if there is nothing there. What is there must be a file of a sane size: a repository can link it to anything. */
export function isSettingsFile(path: string): boolean {
  let problem: string | undefined;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return false;
    if (!found.isFile()) problem = "it is not a file";
    else if (found.size > MAX_BYTES) problem = "a settings file is limited to 1 MB";
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return false;
    problem = messageOf(error);
  }
  if (problem) throw new ConfigError(`Cannot read ${path}: ${problem}.`);
  return true;
}

/** Undefined if there is no such file. */
export function readSettingsText(path: string): string | undefined {
  if (!isSettingsFile(path)) return undefined;
  try {
    return readTypedFile(path) ?? "";
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}
