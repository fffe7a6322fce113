import { constants, setPriority } from "node:os";
import { ConfigError } from "../util/errors.ts";
import { findProgram, orNothing } from "./files.ts";
import { checkoutOf } from "./git-layout.ts";
import type { Env, Paths } from "./paths.ts";
import { runProgram } from "./run-program.ts";

const QUICK = { timeout: 10_000, maxBuffer: 16 * 1024 * 1024 };
const PATIENT = { timeout: 120_000, maxBuffer: 256 * 1024 * 1024 };

/** Runs `$0 -C FOLDER …` with every filter of that folder's config emptied. A config key cannot hold a line break. */
const WITHOUT_FILTERS = `
set -f; IFS='
'
for key in $("$0" "$1" "$2" config --name-only --get-regexp '^filter[.]'); do
  export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$key" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT="
  GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))
done
exec "$0" "$@"`;

export interface GitQuery {
  folder: string;
  args: readonly string[];
  /** It looks into the checkout's files, so it would run a clean filter on any whose times have changed. */
  readsFiles?: boolean;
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
export async function queryGit(paths: Paths, query: GitQuery): Promise<Buffer | "failed" | "slow"> {
  const { folder, args, input, signal } = query;
  const git = findProgram(paths, "git");
  if (!git) return "failed";
  const env = {
    GIT_CONFIG_COUNT: "2",
    ...{ GIT_CONFIG_KEY_0: "core.fsmonitor", GIT_CONFIG_VALUE_0: "" },
    ...{ GIT_CONFIG_KEY_1: "core.hooksPath", GIT_CONFIG_VALUE_1: "/dev/null" },
    PATH: "/usr/bin:/bin",
    HOME: paths.home,
    XDG_CONFIG_HOME: paths.env.XDG_CONFIG_HOME,
    GIT_OPTIONAL_LOCKS: "0",
    GIT_ALLOW_PROTOCOL: "", // a partial clone would fetch what it lacks
  };
  const argv = [...(query.readsFiles ? ["/bin/sh", "-c", WITHOUT_FILTERS] : []), git, "-C", folder, ...args];
  const onStart = query.background ? lowerPriority : undefined;
  const limits = query.patient ? PATIENT : QUICK;
  const { ending, output } = await runProgram(argv, { ...limits, cwd: "/", env, input, signal, onStart });
  return ending === "done" ? output : ending;
}

function lowerPriority(pid: number): void {
  orNothing(() => setPriority(pid, constants.priority.PRIORITY_LOW));
}

/** The top of the workspace's checkout, for a command that cannot do without one. */
export function checkoutFor(command: string, paths: Paths): string {
  if (!findProgram(paths, "git")) throw new ConfigError(`${command} needs git. Install it, and try again.`);
  const checkout = checkoutOf(paths.workspace);
  if (checkout) return checkout;
  throw new ConfigError(
    `${command} needs a git repository, and ${paths.workspace} is not in one. Go to one, or start one here with git init.`,
  );
}

export type Git = (args: readonly string[], options?: { input?: Uint8Array | string; env?: Env }) => Promise<Buffer>;

/** Git as the user would run it, with their hooks and filters, so only for what they ask. It rejects with git's words. */
export function usersGit(paths: Paths, folder: string, signal?: AbortSignal): Git {
  const { execFile } = process.getBuiltinModule("node:child_process"); // see `runProgram`
  return (args, { input, env } = {}) =>
    new Promise((resolve, reject) => {
      const options = { cwd: folder, env: { ...paths.env, ...env }, signal, encoding: "buffer" } as const;
      const git = findProgram(paths, "git") ?? "git";
      const child = execFile(git, args, { ...options, maxBuffer: PATIENT.maxBuffer }, (error, output, errors) => {
        if (error) reject(new Error(`git ${args[0]} failed. ${`${output}${errors}`.trim() || error.message}`));
        else resolve(output);
      });
      child.stdin?.on("error", () => {}).end(input);
    });
}

/** The entries of what git prints with `-z`. */
export function entriesIn(output: Buffer): string[] {
  return String(output).split("\0").filter(Boolean);
}
