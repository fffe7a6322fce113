import { join } from "node:path";
import { shellQuoted } from "../util/escape.ts";
import type { Command, InputKind, JobInfo } from "./command.ts";
import { findProgram, orNothing, realOrSame } from "./files.ts";
import { MIN_KEY_LENGTH, maskAll } from "./mask.ts";
import { outputLimit, shorten } from "./output.ts";
import type { Env, Paths } from "./paths.ts";
import type { ProcessGroup, ProcessGuard, SpawnOptions } from "./processes.ts";
import type { SpareShell } from "./relay.ts";
import type { Confinement, Sandbox, SandboxStatus } from "./sandbox/sandbox.ts";
import { within } from "./within.ts";

export type { JobInfo };
export type Job = Command;

/** Linux takes no longer argument. */
const MAX_COMMAND_BYTES = 128 * 1024 - 1;
const PLAIN_SHELL = "/bin/sh";
const MAX_RUNNING_JOBS = 64;
/** How long after the shell its children may take to end, before they count as a job. */
const LINGER_MS = 300;

/** Nobody is there to page, edit or type a password, so a program that wants one must go on or fail at once. */
const UNATTENDED: Env = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  AWS_PAGER: "",
  EDITOR: "false",
  VISUAL: "false",
  // `git rebase --continue` and `git merge` keep the message that git proposes.
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
  // Python holds back what it prints to a pipe, and loses it when it is stopped.
  PYTHONUNBUFFERED: "1",
};

interface SessionOptions {
  /** Variables that commands must not see. */
  secretVariables: readonly string[];
  /** Provider keys, which no variable may hold. */
  secretValues(): readonly string[];
  /** What is masked in all output. By default the provider keys. */
  maskedValues?(): readonly string[];
  warn(text: string): void;
}

export interface ShellOptions extends SessionOptions {
  paths: Paths;
  /** Paths beside the workspace that sandboxed commands may write. */
  writable: readonly string[];
  /** The session's private folder. */
  sessionDir: string;
}

export interface StartOptions {
  /** Without it, the command runs unconfined. With it, and no sandbox on this machine, the call rejects. */
  sandbox?: Confinement;
  /** The real path of the folder that serves as the workspace. */
  cwd?: string;
  /** Added to the environment. */
  env?: Env;
  /** The most characters of output to return. */
  limit?: number;
  /** For a job that can be typed into. By default its stdin is empty. */
  input?: InputKind;
}

export interface RunOptions extends StartOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
  progress?(text: string): void;
  /** Keeps as a job what the shell leaves running, instead of stopping it. */
  keepChildren?: boolean;
  /** More like it will follow, so `startSpare` may start the next one's shell. */
  expectsMore?: boolean;
  /** For the user's own command, which then runs on their terminal, with no sandbox or time limit. */
  lendTerminal?: LendTerminal;
}

/** Lets another program have the terminal until `use` ends. */
export type LendTerminal = <T>(use: () => Promise<T>) => Promise<T>;

export interface ProgramOptions extends Partial<SpawnOptions> {
  /** Always read-only, since nothing is taken back after a program. */
  sandbox?: Confinement & { readOnlyWorkspace: true };
}

export interface CommandResult {
  ending: "exited" | "timeout" | "aborted" | "backgrounded";
  /** Null unless it exited by itself. */
  exitCode: number | null;
  /** Stdout and stderr in order, with keys masked, and cut to the limit. */
  output: string;
  /** Has all of an output that was cut. */
  outputFile?: string;
  /** What the sandbox took back, a sentence for each path. */
  reverted: readonly string[];
  /** What it left running. */
  job?: Job;
}

/** Runs a session's commands, and ends them all when it closes. */
export interface Shell extends Pick<Sandbox, "secretFiles" | "refresh"> {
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
  spawn(program: string, args: readonly string[], options?: ProgramOptions): Promise<ProcessGroup>;
  /** Whether commands can be sandboxed here. The first call finds out by trying. */
  sandbox(): Promise<SandboxStatus>;
  jobs(): readonly Job[];
  /** Makes a job of each command that is being waited for and may keep its children. */
  sendToBackground(): void;
  /** For a wait after a command that `expectsMore`. The spare lasts until it is used or dropped. */
  startSpare(): void;
  dropSpare(): void;
  /** Makes it serve another session, with the same jobs, sandbox and folders. */
  passTo(session: SessionOptions): void;
  close(): Promise<void>;
}

/** The code that runs processes is loaded with the first of them. */
export function openShell({ paths, writable, ...given }: ShellOptions): Shell {
  let session: SessionOptions = given;
  const sessionDir = realOrSame(given.sessionDir);
  const [tempDir, outputDir] = [join(sessionDir, "tmp"), join(sessionDir, "output")];
  const env = (): Env => withoutKeys(paths.env, session.secretVariables, session.secretValues());
  const masked = (): readonly string[] => (session.maskedValues ?? session.secretValues)();
  function bashPath(): string {
    bash ??= findProgram(paths, "bash") ?? PLAIN_SHELL;
    return bash;
  }
  // Without `--`, a command that starts with a dash would be taken for an option.
  const bashFor = (command: string): string[] => [bashPath(), "-c", "--", command];
  /** Each sends its command to the background. */
  const waiting = new Set<AbortController>();
  const jobs: Job[] = [];
  const running = (): Job[] => jobs.filter((job) => job.running);
  const hasRoom = (): boolean => running().length < MAX_RUNNING_JOBS;
  let openedGuard: Promise<ProcessGuard> | undefined;
  let openedSandbox: Promise<Sandbox> | undefined;
  let bash: string | undefined;
  let spare: SpareShell | undefined;

  function guard(): Promise<ProcessGuard> {
    openedGuard ??= import("./processes.ts").then(({ ProcessGuard }) => new ProcessGuard());
    return openedGuard;
  }

  function sandbox(): Promise<Sandbox> {
    openedSandbox ??= Promise.all([import("./sandbox/sandbox.ts"), guard()]).then(([{ openSandbox }, guard]) =>
      openSandbox({ paths, guard, writable, sessionDir, tempDir, outputDir }),
    );
    return openedSandbox;
  }

  async function launch(command: string, options: RunOptions): Promise<Command> {
    if (command.includes("\0")) throw new Error("Not run: a command cannot contain a NUL character.");
    if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
      throw new Error("Not run: the command is 128 kB or longer. Write it to a file, and run that.");
    }
    const { cwd = paths.workspace, limit = outputLimit(Number.POSITIVE_INFINITY) } = options;
    const [{ Command }, relays, processes] = await Promise.all([import("./command.ts"), import("./relay.ts"), guard()]);
    // A sandbox that may write or connect has state of its own, which begins with the command.
    const isStateless = !options.sandbox || (options.sandbox.readOnlyWorkspace && !options.sandbox.gate);
    const isUsual = cwd === paths.workspace && bashPath() !== PLAIN_SHELL && relays.canAwait(command, paths.env);
    const startsAhead = options.expectsMore && isStateless && isUsual;
    const argv = startsAhead ? [bashPath(), ...relays.AWAIT_COMMAND] : bashFor(command);
    const plain = {
      argv: options.input === "terminal" ? inTerminal(paths, argv, "stty cols 120 rows 40;") : argv,
      cwd,
      env: { ...env(), ...UNATTENDED, PWD: cwd, ...options.env },
    };
    const confined = options.sandbox && (await (await sandbox()).confine(plain, options.sandbox));
    if (options.signal?.aborted) await confined?.release();
    options.signal?.throwIfAborted();
    const ready = confined ?? plain;
    spare ??= new relays.SpareShell(processes);
    const relay = startsAhead
      ? spare.run(ready, command)
      : relays.startRelay(processes, ready, options.input ? "typed" : "none");
    return new Command(relay, {
      ...ready,
      command,
      sandbox: options.sandbox,
      input: options.input,
      keys: masked(),
      limit,
      outputDir,
      warn: (text) => session.warn(text),
    });
  }

  function refresh(): void {
    void openedSandbox?.then((opened) => opened.refresh());
  }

  function keep(command: Command): Job {
    command.id = jobs.push(command);
    return command;
  }

  async function runPiped(text: string, options: RunOptions): Promise<CommandResult> {
    const { signal, progress, keepChildren } = options;
    const command = await launch(text, options);
    const background = new AbortController();
    if (keepChildren) waiting.add(background);
    const ending = await command.showing(progress, async (): Promise<CommandResult["ending"]> => {
      const either = AbortSignal.any([background.signal, ...(signal ? [signal] : [])]);
      const inTime = await exitsInTime(command, { ...options, signal: either });
      waiting.delete(background);
      const goesOn = inTime || background.signal.aborted;
      if (inTime && (await within(command.gone, LINGER_MS))) await command.ended;
      else if (goesOn && keepChildren && hasRoom()) await command.revert();
      else await command.stop();
      return inTime ? "exited" : goesOn ? "backgrounded" : signal?.aborted ? "aborted" : "timeout";
    });
    return {
      ending,
      exitCode: ending === "exited" ? command.shellStatus : null,
      outputFile: command.outputFile,
      output: command.read(),
      reverted: command.reverted.splice(0),
      job: command.running || ending === "backgrounded" ? keep(command) : undefined,
    };
  }

  async function runAttended(text: string, { signal, limit }: RunOptions): Promise<CommandResult> {
    const { runOnTerminal } = await import("./user-programs.ts");
    const place = { cwd: paths.workspace, env: { ...env(), PWD: paths.workspace } };
    const { exitCode, printed } = await runOnTerminal(inTerminal(paths, bashFor(text)), place, signal);
    const output = shorten(maskAll(printed, masked()), limit ?? outputLimit(Number.POSITIVE_INFINITY), outputDir);
    return { ending: exitCode === null ? "aborted" : "exited", exitCode, output, reverted: [] };
  }

  return {
    tempDir,
    outputDir,
    env,
    async run(text, options = {}) {
      for (const job of running()) await job.revert();
      const { lendTerminal } = options;
      const hasTerminal = lendTerminal && findProgram(paths, "script");
      const result = await (hasTerminal ? lendTerminal(() => runAttended(text, options)) : runPiped(text, options));
      if (!options.sandbox) {
        // What an unconfined command did was approved, and must not be blamed on a job that ran beside it.
        for (const job of running()) job.accept();
        refresh();
      }
      return result;
    },
    async start(text, options = {}) {
      if (!hasRoom()) throw new Error(`Not run: ${MAX_RUNNING_JOBS} jobs are running already. Stop one first.`);
      return keep(await launch(text, options));
    },
    async spawn(program, args, options = {}) {
      const plain = { argv: [program, ...args], cwd: options.cwd ?? paths.workspace, env: options.env ?? env() };
      const confined = options.sandbox && (await (await sandbox()).confine(plain, options.sandbox));
      const ready = confined ?? plain;
      const group = (await guard()).spawn(ready.argv[0] ?? program, ready.argv.slice(1), ready);
      group.child.once("close", () => confined?.release());
      return group;
    },
    sandbox: async () => (await sandbox()).status,
    secretFiles: async () => (await sandbox()).secretFiles(),
    refresh,
    jobs: () => jobs,
    sendToBackground() {
      if (hasRoom()) for (const background of waiting) background.abort();
    },
    startSpare: () => orNothing(() => spare?.start()),
    dropSpare: () => spare?.drop(),
    passTo(next) {
      session = next;
    },
    async close() {
      spare?.drop();
      await Promise.all(running().map((job) => job.stop()));
      await (await openedGuard)?.close();
      await (await openedSandbox)?.close();
    },
  };
}

/** `script` makes the terminal, so that it is inside the sandbox, and neither build needs a native module. */
function inTerminal(paths: Paths, argv: readonly string[], setup = ""): string[] {
  const script = findProgram(paths, "script");
  if (!script) throw new Error("Not run: a terminal needs the program `script`, from util-linux. Leave out tty.");
  const line = `${setup} exec ${argv.map(shellQuoted).join(" ")}`;
  return process.platform === "darwin"
    ? [script, "-q", "/dev/null", "/bin/sh", "-c", line]
    : ["/usr/bin/env", `SHELL=${argv[0]}`, script, "-qefc", line, "/dev/null"];
}

/** The time that the user takes over a question is not the command's. */
async function exitsInTime(command: Command, { timeoutMs, signal, sandbox }: RunOptions): Promise<boolean> {
  const waited = (): number => sandbox?.gate?.waitedMs() ?? 0;
  for (let left = timeoutMs ?? Number.POSITIVE_INFINITY; left > 0 && !signal?.aborted; ) {
    const before = waited();
    if (await within(command.exited, left, signal)) return true;
    left = waited() - before;
  }
  return false;
}

/** The user's environment without provider keys, whatever variable they are in. */
export function withoutKeys(env: Env, variables: readonly string[], keys: readonly string[]): Env {
  const holdsKey = (value = ""): boolean => keys.some((key) => key.length >= MIN_KEY_LENGTH && value.includes(key));
  return Object.fromEntries(
    Object.entries(env).filter(([name, value]) => !variables.includes(name) && !holdsKey(value)),
  );
}

/** The same shell, for work in a copy: more is kept from every command that it sandboxes. */
export function restricted(shell: Shell, { hidden = [], readOnly = [] }: Confinement): Shell {
  const tightened = <Given extends Confinement>(sandbox: Given | undefined): Given | undefined =>
    sandbox && {
      ...sandbox,
      apart: true,
      hidden: [...hidden, ...(sandbox.hidden ?? [])],
      readOnly: [...readOnly, ...(sandbox.readOnly ?? [])],
    };
  return {
    ...shell,
    async sandbox() {
      const status = await shell.sandbox();
      return status.available ? { ...status, reaches: () => false } : status;
    },
    run: (command, options) => shell.run(command, { ...options, sandbox: tightened(options?.sandbox) }),
    spawn: (program, args, options) => shell.spawn(program, args, { ...options, sandbox: tightened(options?.sandbox) }),
    start: (command, options) => shell.start(command, { ...options, sandbox: tightened(options?.sandbox) }),
  };
}
