import { Command, within } from "./command.ts";
import { unattended } from "./command-env.ts";
import { findProgram } from "./look.ts";
import { outputLimit } from "./output.ts";
import type { Env } from "./place.ts";
import { ProcessGuard } from "./processes.ts";
import type { Confined, Confinement, Sandbox, SandboxNeeds } from "./sandbox/sandbox.ts";
import { throttling } from "./text-stream.ts";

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

export type JobInfo = { id: number; command: string; running: boolean; exitCode: number | null };

export interface Job extends Readonly<JobInfo> {
  readonly sandbox: Confinement | undefined;
  /** Whether the model knows that it has ended. */
  reported: boolean;
  /** The output since the last read. */
  read(): string;
  /** Returns when the job has ended, the time is up or the signal fires. */
  wait(ms: number, signal: AbortSignal, progress?: (text: string) => void): Promise<void>;
  stop(): Promise<void>;
}

export interface RunnerNeeds extends Omit<SandboxNeeds, "guard"> {
  keys(): readonly string[];
  env(): Env;
  warn(text: string): void;
  jobs: Job[];
}

type Started = { text: string; command: Command; sandbox: Confinement | undefined; sweep: Confined["sweep"] };

export class Runner {
  readonly guard = new ProcessGuard();
  readonly #needs: RunnerNeeds;
  readonly #bash: string;
  #sandbox: Promise<Sandbox> | undefined;

  constructor(needs: RunnerNeeds) {
    this.#needs = needs;
    this.#bash = findProgram(needs.place, "bash") ?? "/bin/sh";
  }

  sandbox(): Promise<Sandbox> {
    const needs = { ...this.#needs, guard: this.guard };
    this.#sandbox ??= import("./sandbox/open.ts").then(({ openSandbox }) => openSandbox(needs));
    return this.#sandbox;
  }

  async run(text: string, options: RunOptions): Promise<CommandResult> {
    const { timeoutMs = Number.POSITIVE_INFINITY, signal, progress, keepChildren } = options;
    const started = await this.#launch(text, options, signal);
    const { command } = started;
    const exited = await watching(command, progress, async () => {
      const inTime = await within(command.exited, timeoutMs, signal);
      const isOver = inTime && (await within(command.ended, LINGER_MS));
      if (!isOver && !(inTime && keepChildren && this.#hasRoom())) await command.stop();
      return inTime;
    });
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

  async close(): Promise<void> {
    await Promise.all(this.#needs.jobs.filter((job) => job.running).map((job) => job.stop()));
    await this.guard.close();
    await (await this.#sandbox)?.close();
  }

  async #launch(text: string, options: StartOptions, signal?: AbortSignal): Promise<Started> {
    if (text.includes("\0")) throw new Error("Not run: a command cannot contain a NUL character.");
    if (Buffer.byteLength(text) > MAX_COMMAND_BYTES) {
      throw new Error("Not run: the command is 128 KB or longer. Write it to a file, and run that.");
    }
    const { place, outputDir, keys, env } = this.#needs;
    const { sandbox, cwd = place.workspace, limit = outputLimit(Number.POSITIVE_INFINITY) } = options;
    // Without `--`, a command that starts with a dash would be taken for an option.
    const plain = { argv: [this.#bash, "-c", "--", text], cwd, env: { ...unattended(env(), cwd), ...options.env } };
    const { sweep, ...launch } = sandbox
      ? await (await this.sandbox()).confine(plain, sandbox)
      : { ...plain, sweep: (): string[] => [] };
    signal?.throwIfAborted();
    const command = new Command(this.guard, { ...launch, keys: keys(), limit, outputDir });
    // The user is told too, since the change may have been theirs.
    const sweepAloud = (): string[] => {
      const sentences = sweep();
      for (const sentence of sentences) this.#needs.warn(`While a sandboxed command ran: ${sentence}`);
      return sentences;
    };
    return { text, sandbox, command, sweep: sweepAloud };
  }

  #hasRoom(): boolean {
    return this.#needs.jobs.filter((job) => job.running).length < MAX_RUNNING_JOBS;
  }

  #track({ text, command, sandbox, sweep }: Started): Job {
    const reverted: string[] = [];
    const finish = (): void => void reverted.push(...sweep());
    const ended = command.ended.then(finish);
    const job: Job = {
      id: this.#needs.jobs.length + 1,
      command: text,
      sandbox,
      reported: false,
      get running() {
        return command.running;
      },
      get exitCode() {
        return command.running ? null : command.exitCode;
      },
      read: () => [command.read(), ...reverted.splice(0).map((sentence) => `\n[${sentence}]`)].join(""),
      wait: async (ms, signal, progress) => void (await watching(command, progress, () => within(ended, ms, signal))),
      stop: () => command.stop().then(finish),
    };
    this.#needs.jobs.push(job);
    return job;
  }
}

/** Shows a command's output for as long as `work` takes. */
async function watching<T>(command: Command, progress: RunOptions["progress"], work: () => Promise<T>): Promise<T> {
  const listener = progress && throttling(progress);
  command.listener = listener;
  try {
    return await work();
  } finally {
    command.listener = undefined;
    listener?.flush();
  }
}
