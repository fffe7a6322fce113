import { statSync } from "node:fs";
import { join } from "node:path";
import type { Paths } from "../host/paths.ts";
import { ConfigError, codeOf, messageOf } from "../util/errors.ts";

const MAX_BYTES = 2 ** 20;

/** `folder` is the user's own settings for this workspace. They are kept outside it, where a clone cannot plant them. */
export type Scope = "user" | "project" | "folder";

export function settingsPath(paths: Paths, scope: Scope): string {
  const folders = { user: paths.configDir, project: join(paths.workspace, ".zencode"), folder: paths.projectDir };
  return join(folders[scope], "config.jsonc");
}

export function mcpFilePath(paths: Paths): string {
  return join(paths.workspace, ".mcp.json");
}

/** A file that ZenCode saves to. `mcp` is the project's `.mcp.json`. */
export type SavedFile = Scope | "mcp";

export function savedPath(paths: Paths, file: SavedFile): string {
  return file === "mcp" ? mcpFilePath(paths) : settingsPath(paths, file);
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
