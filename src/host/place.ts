import { createHash } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute, join, resolve } from "node:path";
import { ConfigError } from "../util/errors.ts";

export type Env = Readonly<Record<string, string | undefined>>;

/** Where an agent works and keeps its things. Nothing below the SDK reads `process.env` or the current folder. */
export interface Place {
  /** A real path. */
  readonly workspace: string;
  /** Where the command was started. */
  readonly startDir: string;
  readonly env: Env;
  readonly home: string;
  readonly configDir: string;
  readonly dataDir: string;
  /** The part of `dataDir` that belongs to this workspace. */
  readonly projectDir: string;
}

export function locate(cwd = ".", env: Env = process.env): Place {
  const folder = resolve(cwd);
  const found = statSync(folder, { throwIfNoEntry: false });
  if (!found?.isDirectory()) {
    throw new ConfigError(`The workspace ${folder} ${found ? "is not a folder" : "does not exist"}.`);
  }
  const workspace = realpathSync(folder);
  const home = env.HOME || homedir();
  // The XDG specification says to ignore a relative path.
  const xdg = (value: string | undefined, fallback: string): string =>
    join(value && isAbsolute(value) ? value : join(home, fallback), "zencode");
  const dataDir = xdg(env.XDG_DATA_HOME, ".local/share");
  return {
    workspace,
    startDir: process.cwd(),
    env,
    home,
    configDir: xdg(env.XDG_CONFIG_HOME, ".config"),
    dataDir,
    projectDir: join(dataDir, "projects", projectName(workspace)),
  };
}

function projectName(workspace: string): string {
  const readable = basename(workspace)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40);
  return `${readable}-${createHash("sha256").update(workspace).digest("hex").slice(0, 12)}`;
}
