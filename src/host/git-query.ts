import { execFile } from "node:child_process";
import { findProgram } from "./files.ts";
import type { Paths } from "./paths.ts";

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT = 16 * 1024 * 1024;

export interface GitQuery {
  folder: string;
  args: readonly string[];
  /** More config keys to empty, beside those that are known to name a program. */
  disabled?: readonly string[];
  signal?: AbortSignal;
}

/**
 * What git prints, or `failed`, or `slow`. This runs unsandboxed before anyone has approved anything, so it writes
 * nothing and lets no config name a program.
 */
export function queryGit(paths: Paths, query: GitQuery): Promise<Buffer | "failed" | "slow"> {
  const { folder, args, disabled = [], signal } = query;
  const git = findProgram(paths, "git");
  if (!git) return Promise.resolve("failed");
  const overrides = [["core.fsmonitor", ""], ["core.hooksPath", "/dev/null"], ...disabled.map((key) => [key, ""])];
  const settings = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const env = {
    ...Object.fromEntries(settings),
    GIT_CONFIG_COUNT: String(overrides.length),
    PATH: "/usr/bin:/bin",
    HOME: paths.home,
    XDG_CONFIG_HOME: paths.env.XDG_CONFIG_HOME,
    GIT_OPTIONAL_LOCKS: "0",
    GIT_ALLOW_PROTOCOL: "", // a partial clone would fetch what it lacks
  };
  const options = { env, signal, cwd: "/", timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT, encoding: "buffer" } as const;
  return new Promise((resolve, reject) => {
    execFile(git, ["-C", folder, ...args], options, (error, output) => {
      if (signal?.aborted) reject(signal.reason);
      else if (error?.killed || output.length >= MAX_OUTPUT) resolve("slow");
      else resolve(error ? "failed" : output);
    });
  });
}
