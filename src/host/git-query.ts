import { execFile } from "node:child_process";
import { constants, setPriority } from "node:os";
import { findProgram, orNothing } from "./files.ts";
import type { Paths } from "./paths.ts";

const QUICK = { timeout: 10_000, maxBuffer: 16 * 1024 * 1024 };
const PATIENT = { timeout: 120_000, maxBuffer: 256 * 1024 * 1024 };

export interface GitQuery {
  folder: string;
  args: readonly string[];
  /** More config keys to empty, beside those that are known to name a program. */
  disabled?: readonly string[];
  input?: Uint8Array;
  /** For work that grows with the repository, and cannot be done without. */
  patient?: boolean;
  /** It gets only the processor time that the agent leaves. */
  background?: boolean;
  signal?: AbortSignal;
}

/**
 * What git prints, or `failed`, or `slow`. This runs unsandboxed before anyone has approved anything, so git
 * writes only what `args` ask for, and it lets no config name a program.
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
  const options = { env, signal, cwd: "/", ...(query.patient ? PATIENT : QUICK), encoding: "buffer" } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(git, ["-C", folder, ...args], options, (error, output) => {
      if (signal?.aborted) reject(signal.reason);
      else if (error?.killed || output.length >= options.maxBuffer) resolve("slow");
      else resolve(error ? "failed" : output);
    });
    const { pid } = child;
    if (query.background && pid) orNothing(() => setPriority(pid, constants.priority.PRIORITY_LOW));
    child.stdin?.on("error", () => {}).end(query.input);
  });
}

/** The config keys to disable for a command that reads files, since it runs a clean filter on any whose times have changed. */
export async function filtersOf(paths: Paths, folder: string, signal?: AbortSignal): Promise<string[] | undefined> {
  const output = await queryGit(paths, {
    folder,
    args: ["config", "-z", "--name-only", "--get-regexp", "^filter\\."],
    signal,
  });
  return output === "slow" ? undefined : output === "failed" ? [] : String(output).split("\0").filter(Boolean);
}
