import { Command } from "./command.ts";
import { unattended } from "./command-env.ts";
import { Job, type Started } from "./job.ts";
import { findProgram } from "./look.ts";
import { outputLimit } from "./output.ts";
import type { Env } from "./paths.ts";
import { type ProcessGroup, ProcessGuard, type SpawnOptions } from "./processes.ts";
import type { Confinement, Sandbox, SandboxNeeds } from "./sandbox/sandbox.ts";
import { within } from "./within.ts";

/** Linux takes no longer argument. */
const MAX_COMMAND_BYTES = 128 * 1024 - 1;
const MAX_RUNNING_JOBS = 64;
/** How long after the shell its children may take to end, before they count as a job. */
const LINGER_MS = 300;

export interface StartOptions {
  /** Without it, the command runs unconfined. With it, and no sandbox on this machine, the call rejects. */
  sandbox?: Confinement;
  /** The real path of the folder that serves as the workspace. */
  cwd?: string;
  /** Added to the environment. */
  env?: Env;
  /** The most characters of output to return. */
  limit?: number;
}

export interface RunOptions extends StartOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
  progress?(text: string): void;
  /** Keeps as a job what the shell leaves running, instead of stopping it. */
  keepChildren?: boolean;
}

export interface ProgramOptions extends SpawnOptions {
  /** Always frozen, since nothing sweeps up after a program. */
  sandbox?: Confinement & { readOnlyWorkspace: true };
}

export interface CommandResult {
  ending: "exited" | "timeout" | "aborted";
  /** Null unless it exited by itself. */
  exitCode: number | null;
  /** Stdout and stderr in order, with keys masked, and cut to the limit. */
  output: string;
  /** What the sandbox took back, a sentence for each path. */
  reverted: readonly string[];
  /** What it left running. */
  job?: Job;
}

export interface RunnerNeeds extends Omit<SandboxNeeds, "guard"> {
  keys(): readonly string[];
  env(): Env;
  warn(text: string): void;
  jobs: Job[];
}

export class Runner {
  readonly guard = new ProcessGuard();
  readonly #needs: RunnerNeeds;
  readonly #bash: string;
  #sandbox: Promise<Sandbox> | undefined;

  constructor(needs: RunnerNeeds) {
    this.#needs = needs;
    this.#bash = findProgram(needs.paths, "bash") ?? "/bin/sh";
  }

  sandbox(): Promise<Sandbox> {
    const needs = { ...this.#needs, guard: this.guard };
    this.#sandbox ??= import("./sandbox/open.ts").then(({ openSandbox }) => openSandbox(needs));
    return this.#sandbox;
  }

  async run(text: string, options: RunOptions): Promise<CommandResult> {
    const { timeoutMs = Number.POSITIVE_INFINITY, signal, progress, keepChildren } = options;
    for (const job of this.#running()) job.sweep();
    const started = await this.#launch(text, options, signal);
    const { command } = started;
    const exited = await command.showing(progress, async () => {
      const inTime = await within(command.exited, timeoutMs, signal);
      const isOver = inTime && (await within(command.ended, LINGER_MS));
      if (!isOver && !(inTime && keepChildren && this.#hasRoom())) await command.stop();
      return inTime;
    });
    // What an unconfined command did was approved, and must not be blamed on a job that ran beside it.
    if (!options.sandbox) for (const job of this.#running()) job.accept();
    return {
      ending: exited ? "exited" : signal?.aborted ? "aborted" : "timeout",
      exitCode: exited ? command.exitCode : null,
      output: command.read(),
      reverted: started.sweep(),
      job: command.running ? this.#track(started) : undefined,
    };
  }

  async start(text: string, options: StartOptions): Promise<Job> {
    if (!this.#hasRoom()) throw new Error(`Not run: ${MAX_RUNNING_JOBS} jobs are running already. Stop one first.`);
    return this.#track(await this.#launch(text, options));
  }

  async spawn(program: string, args: readonly string[], { cwd, env, sandbox }: ProgramOptions): Promise<ProcessGroup> {
    const plain = { argv: [program, ...args], cwd, env };
    const launch = sandbox ? await (await this.sandbox()).confine(plain, sandbox) : plain;
    return this.guard.spawn(launch.argv[0] ?? program, launch.argv.slice(1), launch);
  }

  async close(): Promise<void> {
    await Promise.all(this.#running().map((job) => job.stop()));
    await this.guard.close();
    await (await this.#sandbox)?.close();
  }

  async #launch(text: string, options: StartOptions, signal?: AbortSignal): Promise<Started> {
    if (text.includes("\0")) throw new Error("Not run: a command cannot contain a NUL character.");
    if (Buffer.byteLength(text) > MAX_COMMAND_BYTES) {
      throw new Error("Not run: the command is 128 KB or longer. Write it to a file, and run that.");
    }
    const { paths, outputDir, keys, env, warn } = this.#needs;
    const { sandbox, cwd = paths.workspace, limit = outputLimit(Number.POSITIVE_INFINITY) } = options;
    // Without `--`, a command that starts with a dash would be taken for an option.
    const plain = { argv: [this.#bash, "-c", "--", text], cwd, env: { ...unattended(env(), cwd), ...options.env } };
    const confined = sandbox && (await (await this.sandbox()).confine(plain, sandbox));
    signal?.throwIfAborted();
    const command = new Command(this.guard, { ...(confined ?? plain), keys: keys(), limit, outputDir });
    function sweep(): string[] {
      const sentences = confined?.sweep() ?? [];
      // The user is told too, since the change may have been theirs.
      for (const sentence of sentences) warn(`While a sandboxed command ran: ${sentence}`);
      return sentences;
    }
    return { text, sandbox, command, sweep, accept: () => confined?.accept() };
  }

  #running(): Job[] {
    return this.#needs.jobs.filter((job) => job.running);
  }

  #hasRoom(): boolean {
    return this.#running().length < MAX_RUNNING_JOBS;
  }

  #track(started: Started): Job {
    const job = new Job(this.#needs.jobs.length + 1, started);
    this.#needs.jobs.push(job);
    return job;
  }
}
