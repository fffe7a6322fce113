import { execFile } from "node:child_process";
import { delimiter, isAbsolute } from "node:path";
import { type Env, isInside, type Paths } from "./paths.ts";

export interface StatusQuery {
  folder: string;
  kinds: readonly ("changed" | "untracked" | "ignored")[];
  /** Git pathspecs. With none, changes are sought in the whole repository and other files under `folder`. */
  paths: readonly string[];
}

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT = 16 * 1024 * 1024;

/**
 * The files whose content no commit holds: none outside a repository, and undefined if git is too slow to say.
 * This runs unsandboxed before anyone has approved anything, so it writes nothing and lets no config name a program.
 */
export async function uncommittedFiles(
  { folder, kinds, paths }: StatusQuery,
  { env, home, workspace }: Paths,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const base: Env = {
    PATH: (env.PATH ?? "/usr/bin:/bin")
      .split(delimiter)
      .filter((entry) => isAbsolute(entry) && !isInside(workspace, entry))
      .join(delimiter),
    HOME: home,
    XDG_CONFIG_HOME: env.XDG_CONFIG_HOME,
    GIT_OPTIONAL_LOCKS: "0",
    GIT_ALLOW_PROTOCOL: "", // a partial clone would fetch what it lacks
  };
  if (!base.PATH) return undefined; // an empty PATH means the current folder

  // Status runs a clean filter on any file whose times have changed.
  const filters = await git(["-C", folder, "config", "-z", "--name-only", "--get-regexp", "^filter\\."], base, signal);
  if (!filters) return undefined;
  const overrides = [["core.fsmonitor", ""], ["core.hooksPath", "/dev/null"], ...filters.map((key) => [key, ""])];
  const settings = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const onlyChanges = kinds.every((kind) => kind === "changed");
  const lines = await git(
    [
      ...["-C", folder, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"],
      `--untracked-files=${onlyChanges ? "no" : "normal"}`,
      ...(kinds.includes("ignored") ? ["--ignored"] : []),
      ...["--", ...(paths.length > 0 || onlyChanges ? paths : ["."])],
    ],
    { ...base, ...Object.fromEntries(settings), GIT_CONFIG_COUNT: String(overrides.length) },
    signal,
  );
  return lines
    ?.filter((line) => kinds.includes(line.startsWith("??") ? "untracked" : line[0] === "!" ? "ignored" : "changed"))
    .map((line) => line.slice(3));
}

function git(args: readonly string[], env: Env, signal: AbortSignal): Promise<string[] | undefined> {
  const options = { env, signal, cwd: "/", timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT };
  return new Promise((resolve, reject) => {
    execFile("git", args, options, (error, output) => {
      if (signal.aborted) reject(signal.reason);
      else resolve(error?.killed ? undefined : output.split("\0").filter(Boolean));
    });
  });
}
