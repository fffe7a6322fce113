import { readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { ConfigError, codeOf } from "../util/errors.ts";
import { sha256 } from "./hash.ts";
import { refuseWindows } from "./platform.ts";

const MAX_LINKS = 40;
const UNREACHABLE: readonly unknown[] = ["ENOENT", "ENOTDIR", "EACCES"];

/** Where a path really leads, also when its end does not exist yet or is a dangling link. */
export function realPath(base: string, path: string): string {
  let links = 0;

  function follow(folder: string, name: string): string {
    // Not `resolve`: it would drop `link/..` as text, where the kernel follows the link first.
    const absolute = isAbsolute(name) ? name : `${folder}${sep}${name}`;
    try {
      return realpathSync.native(absolute);
    } catch (error) {
      if (!UNREACHABLE.includes(codeOf(error))) throw error;
    }
    const parent = follow(folder, dirname(absolute));
    const leaf = join(parent, basename(absolute));
    const target = linkTarget(leaf);
    if (target === undefined) return leaf;
    if (++links > MAX_LINKS) throw Object.assign(new Error(`${path} is a loop of links.`), { code: "ELOOP" });
    return follow(parent, target);
  }

  return follow(base, path);
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** True for the folder itself too. Both paths must be real. */
export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** A path as the user and the model see it: relative inside the workspace, absolute outside. */
export function shownPath(workspace: string, path: string): string {
  return isInside(workspace, path) ? relative(workspace, path) || "." : path;
}

export type Env = Readonly<Record<string, string | undefined>>;

/** Where an agent works and keeps its things. Nothing below the SDK reads `process.env` or the current folder. */
export interface Paths {
  /** A real path. */
  readonly workspace: string;
  /** Further folders that tools and commands may write, as real paths. The list can grow between turns. */
  readonly addedDirs: string[];
  /** Where the command was started. */
  readonly startDir: string;
  readonly env: Env;
  readonly home: string;
  readonly configDir: string;
  readonly dataDir: string;
  /** The part of `dataDir` that belongs to this workspace. */
  readonly projectDir: string;
  /** Holds its trust and the user's settings for it. A worktree of ZenCode's has those of the project that it came from. */
  readonly grantsDir: string;
}

export function locate(cwd = ".", env: Env = process.env): Paths {
  refuseWindows();
  const folder = resolve(cwd);
  checkFolder(folder, `The workspace ${folder}`);
  const workspace = realpathSync(folder);
  const home = env.HOME || homedir();
  // The XDG specification says to ignore a relative path.
  const xdg = (value: string | undefined, fallback: string): string =>
    join(value && isAbsolute(value) ? value : join(home, fallback), "zencode");
  const dataDir = xdg(env.XDG_DATA_HOME, ".local/share");
  const worktrees = realPath(sep, worktreesDir(dataDir));
  const [origin] = isInside(worktrees, workspace) ? relative(worktrees, workspace).split(sep) : [];
  return {
    workspace,
    addedDirs: [],
    startDir: process.cwd(),
    env,
    home,
    configDir: xdg(env.XDG_CONFIG_HOME, ".config"),
    dataDir,
    projectDir: join(dataDir, "projects", projectName(workspace)),
    grantsDir: join(dataDir, "projects", origin || projectName(workspace)),
  };
}

function checkFolder(path: string, subject: string): void {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory()) throw new ConfigError(`${subject} ${found ? "is not a folder" : "does not exist"}.`);
}

/** Beside ZenCode's data and not in it, since no command may read that. It has a folder for each project. */
export function worktreesDir(dataDir: string): string {
  return `${dataDir}-worktrees`;
}

function projectName(workspace: string): string {
  const readable = basename(workspace)
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 40);
  return `${readable}-${sha256(workspace).slice(0, 12)}`;
}

/** Expands a leading `~`, as a shell would. */
export function withHome(home: string, path: string): string {
  return path === "~" || path.startsWith("~/") ? join(home, path.slice(1)) : path;
}

/** A path from a rule or a setting, which starts at the workspace unless it is absolute or has a `~`. */
export function absolutePath({ workspace, home }: Paths, path: string): string {
  return resolve(workspace, withHome(home, path));
}

/** Whether this real path is in the workspace or an added folder. */
export function isInProject({ workspace, addedDirs }: Paths, path: string): boolean {
  return [workspace, ...addedDirs].some((folder) => isInside(folder, path));
}

/** Opens a further folder, and returns its real path. */
export function addFolder(paths: Paths, given: string): string {
  const folder = realPath(paths.workspace, withHome(paths.home, given));
  checkFolder(folder, `Cannot add ${given}: it`);
  if (!isInProject(paths, folder)) paths.addedDirs.push(folder);
  return folder;
}
