import { join } from "node:path";
import { withoutKeys } from "./command-env.ts";
import type { Job, JobInfo } from "./job.ts";
import { realOrSame } from "./look.ts";
import type { Env, Paths } from "./paths.ts";
import type { ProcessGroup } from "./processes.ts";
import type { CommandResult, ProgramOptions, Runner, RunOptions, StartOptions } from "./runner.ts";
import type { SandboxStatus } from "./sandbox/sandbox.ts";

export type { CommandResult, Job, JobInfo, RunOptions };

export interface ShellOptions {
  paths: Paths;
  /** Variables that commands must not see. */
  secretVariables: readonly string[];
  /** Provider keys, which are masked in all output. */
  secretValues(): readonly string[];
  /** Paths beside the workspace that sandboxed commands may write. */
  writable: readonly string[];
  /** The session's private folder. */
  sessionDir: string;
  warn(text: string): void;
}

/** Runs a session's commands, and ends them all when it closes. */
export interface Shell {
  /** What sandboxed commands see as `/tmp`. Like `outputDir`, it is a real path that may not exist yet. */
  readonly tempDir: string;
  /** Where output that was too long is kept. */
  readonly outputDir: string;
  /** The user's environment without provider keys. */
  env(): Env;
  /** Runs a command until its shell exits. */
  run(command: string, options?: RunOptions): Promise<CommandResult>;
  /** Starts a command as a job. */
  start(command: string, options?: StartOptions): Promise<Job>;
  /** Starts a program with pipes, by default unconfined, in the workspace and with `env()`. */
  spawn(program: string, args: readonly string[], options?: Partial<ProgramOptions>): Promise<ProcessGroup>;
  /** Whether commands can be sandboxed here. The first call finds out by trying. */
  sandbox(): Promise<SandboxStatus>;
  jobs(): readonly Job[];
  close(): Promise<void>;
}

/** The code that runs processes is loaded with the first of them. */
export function openShell(options: ShellOptions): Shell {
  const { paths, secretVariables, secretValues: keys, writable, warn } = options;
  const sessionDir = realOrSame(options.sessionDir);
  const [tempDir, outputDir] = [join(sessionDir, "tmp"), join(sessionDir, "output")];
  const env = (): Env => withoutKeys(paths.env, secretVariables, keys());
  const jobs: Job[] = [];
  let loading: Promise<Runner> | undefined;
  function runner(): Promise<Runner> {
    const needs = { paths, writable, sessionDir, tempDir, outputDir, keys, env, warn, jobs };
    loading ??= import("./runner.ts").then(({ Runner }) => new Runner(needs));
    return loading;
  }

  return {
    tempDir,
    outputDir,
    env,
    run: async (command, runOptions = {}) => (await runner()).run(command, runOptions),
    start: async (command, startOptions = {}) => (await runner()).start(command, startOptions),
    spawn: async (program, args, given = {}) =>
      (await runner()).spawn(program, args, { ...given, cwd: given.cwd ?? paths.workspace, env: given.env ?? env() }),
    sandbox: async () => (await (await runner()).sandbox()).status,
    jobs: () => jobs,
    close: async () => (await loading)?.close(),
  };
}
