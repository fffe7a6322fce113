import { MASK } from "../../host/mask.ts";
import { outputLimit } from "../../host/output.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { CommandResult } from "../../host/shell.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import type { Effect, Live, Output, Spellings, Tool } from "../../kernel/tool.ts";
import { shellQuoted, shellWord } from "../../util/escape.ts";
import { parseJson } from "../../util/json.ts";
import { exitText, NOTES_LENGTH, repairTimeout, secondsOf, TIMEOUT_NAMES, titleOf, withNotes } from "./command-text.ts";
import type { Confiner } from "./confinement.ts";
import { jobOutput } from "./job.ts";

const DEFAULT_SECONDS = 120;
/** Long enough to see a job fail at once, as with a typing mistake or a port in use. */
const FIRST_OUTPUT_MS = 300;
/** A program that wants a terminal is waited for until it shows its first prompt. */
const FIRST_PROMPT_MS = 5000;

const REFUSED_WRITE = /read-only file system|EROFS/i;
/** Git's status for a fatal error, whatever the language of its message. */
const FATAL = 128;

type Input = { command: string; timeout_s?: number; background?: boolean; tty?: boolean; access?: "network" | "full" };

const WORDING = {
  usual: {
    tool: "Run a command in a new shell in the workspace. Only a job has stdin.",
    access: "Only if the sandbox refused; asks the user. network: all of it. full: no sandbox",
  },
  // A small model's system prompt says nothing of the sandbox, so it gets the simplest way that works.
  small: {
    tool: "Run a command in a new shell in the workspace, with no stdin. It may be sandboxed: no network, writes only to the workspace and /tmp.",
    access: "Only if needed; asks the user. network: installs, downloads. full: no sandbox",
  },
};

export function bashTool(
  { shell, keys, main, paths, mode, perform }: FeatureHost,
  confiner: Confiner,
  size: keyof typeof WORDING = "usual",
): Tool<Input> {
  const limit = (): number => outputLimit(main.model().contextWindow) - NOTES_LENGTH;

  async function inBackground({ command, tty }: Input, sandbox: Confinement | undefined, live: Live): Promise<Output> {
    // A small model has no tool to type with.
    const input = size === "small" ? undefined : tty ? "terminal" : "pipe";
    const job = await shell.start(command, { sandbox, limit: limit(), input });
    if (tty) await job.waitForPause(FIRST_PROMPT_MS, live.signal, live.progress);
    else await job.wait(FIRST_OUTPUT_MS, live.signal, live.progress);
    const content = await jobOutput(job, confiner);
    const display = { type: "command", command, ...(!job.running && { exitCode: job.exitCode }) } as const;
    return { content, status: job.exitCode ? "error" : "ok", display };
  }

  /** With `asRead`, its effects for the case that it turns out to write. */
  async function inForeground(
    input: Input,
    sandbox: Confinement | undefined,
    live: Live,
    asRead?: readonly Effect[],
  ): Promise<Output> {
    const { command } = input;
    const seconds = secondsOf(input.timeout_s, DEFAULT_SECONDS);
    const { signal, progress } = live;
    // Only in yolo mode may a shell start outside the sandbox before anyone has allowed its command.
    const expectsMore = sandbox !== undefined || mode() === "yolo";
    const options = {
      sandbox,
      signal,
      progress,
      limit: limit(),
      timeoutMs: seconds * 1000,
      keepChildren: true,
      expectsMore,
    };
    const piped =
      size === "usual" && command.includes("|") && (await import("../../permissions/commands/test-runs.ts"));
    const source = piped ? piped.withPipeFailures(command, paths) : command;
    async function run(): Promise<CommandResult> {
      if (!asRead || !sandbox || sandbox.readOnlyWorkspace) return shell.run(source, options);
      const tried = await shell.run(source, { ...options, sandbox: { ...sandbox, readOnlyWorkspace: true } });
      if (!wasRefused(command, tried)) return tried;
      // It has changed nothing, so it can run again, as any other command does.
      main.session.sync();
      return perform(live.callId, asRead, () => shell.run(source, options), signal);
    }
    const { ending, exitCode, output, outputFile, reverted, job } = await run();
    const isBackgrounded = ending === "backgrounded";
    const failed = (exitCode !== 0 && !isBackgrounded) || reverted.length > 0;
    const endings = {
      exited: exitText(exitCode),
      timeout: `timed out after ${seconds} s and was stopped. Raise timeout_s, or use background: true`,
      aborted: "interrupted",
      backgrounded: `The user sent it to the background, where it goes on as job ${job?.id}.`,
    };
    const content = withNotes(output, [
      endings[ending],
      ...reverted,
      job && !isBackgrounded && `What it left running is job ${job.id}.`,
      ...(await confiner.notes(command, sandbox, output, failed)),
    ]);
    const status = ending === "aborted" ? "aborted" : failed ? "error" : "ok";
    return { content, status, display: { type: "command", command, exitCode, outputFile } };
  }

  return {
    name: "bash",
    description: WORDING[size].tool,
    parameters: {
      type: "object",
      properties: {
        command: { type: "string" },
        timeout_s: { type: "number", description: `Default ${DEFAULT_SECONDS}` },
        background: { type: "boolean", description: "Run as a job, for servers and watchers" },
        ...(size === "usual" && { tty: { type: "boolean", description: "With background: give it a terminal" } }),
        access: {
          type: "string",
          enum: ["network", "full"],
          description: WORDING[size].access,
        },
      },
      required: ["command"],
    },
    essential: true,
    // In ask mode each command is a question, and a no must stop those that follow.
    readOnly: (input) => mode() !== "ask" && confiner.onlyReads(input, mode() !== "yolo"),
    spellings: SPELLINGS,
    repair,
    async plan(input, signal) {
      const { command } = input;
      if (!command.trim()) throw new Error("Not run: the command is empty.");
      if (command.includes(MASK) && command.includes(">") && keys.values().length > 0) {
        throw new Error(
          `Not run: ${MASK} only stands for a key, and writing it could destroy the real one. Use edit_file.`,
        );
      }
      const { effects, start } = await confiner.plan(input, signal);
      const isSandboxed = effects.some((effect) => effect.type === "exec" && effect.sandboxed);
      const onlyReads = confiner.onlyReads(input, isSandboxed);
      return {
        title: titleOf(command),
        effects,
        onlyReads,
        preview: { type: "command", command },
        async run(live) {
          const sandbox = await start(live.callId);
          if (input.background) return inBackground(input, sandbox, live);
          return inForeground(input, sandbox, live, onlyReads ? effects : undefined);
        },
      };
    },
  };
}

/** Whether a read may have tried to write. Only git, which runs what its config names, can do so and still succeed. */
function wasRefused(command: string, { ending, exitCode, output }: CommandResult): boolean {
  if (ending !== "exited") return false;
  const saysSo = REFUSED_WRITE.test(output);
  return /\bgit\b/.test(command) ? saysSo || exitCode === FATAL : saysSo && exitCode !== 0;
}

const SPELLINGS: Spellings = {
  names: {
    ...TIMEOUT_NAMES,
    command: "cmd script",
    background: "run_in_background is_background",
    folder: "cwd workdir working_directory directory dir_path",
    escalate: "sandbox_permissions with_escalated_permissions dangerously_disable_sandbox",
  },
  harmless: "yield_time_ms max_output_tokens login tty shell prefix_rule",
  strict: true,
};

function repair(given: JsonObject): JsonObject {
  const { folder, escalate, access, ...input } = repairTimeout(given);
  // Models that fill in every field have no other way to say "nothing more".
  const isDefault = [undefined, "", "none", "default", "sandbox"].some((nothing) => nothing === access);
  const escalated = /^(true|require_escalated)$/.test(String(escalate)) ? "full" : undefined;
  const command = commandLine(input.command);
  const elsewhere = typeof command === "string" && folder && folder !== ".";
  return {
    ...input,
    command: elsewhere ? `cd -- ${shellQuoted(String(folder))} || exit; ${command}` : command,
    access: isDefault ? escalated : access,
  };
}

/** Codex's tool takes a program and its arguments, which are mostly a shell and a script for it. */
function commandLine(given: Json | undefined): Json | undefined {
  const argv = typeof given === "string" && /^\s*\[\s*"/.test(given) ? parseJson(given) : given;
  if (!Array.isArray(argv) || argv.length < 2) return argv ?? given;
  const [program, flag, script] = argv.map(String);
  const isScript =
    argv.length === 3 && /^(\/(usr\/)?bin\/)?(ba|z)?sh$/.test(program ?? "") && /^-l?c$/.test(flag ?? "");
  return isScript ? script : argv.map((word) => shellWord(String(word))).join(" ");
}
