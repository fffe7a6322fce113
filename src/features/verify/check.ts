import { outputLimit, SpillFile } from "../../host/output.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { CommandResult, RunOptions } from "../../host/shell.ts";
import { CHECK_CALL } from "../../kernel/change.ts";
import { withPipeFailures } from "../../permissions/commands/test-runs.ts";
import { excerpt } from "./excerpt.ts";
import type { CheckContext } from "./index.ts";

const DEFAULT_SECONDS = 600;
/** How much output is searched for failures. */
const OUTPUT_READ = 4_000_000;
/** Room for the words round the output. */
const FRAME_LENGTH = 700;

/** `output` is the useful part of `whole`, and ends by saying how a failed check ended. */
export type CheckRun = { passed: boolean; output: string; whole: string; ms: number };

export function runOptions({ state }: CheckContext, signal: AbortSignal): RunOptions {
  const timeoutMs = (state.settings.timeoutSeconds ?? DEFAULT_SECONDS) * 1000;
  // Python trusts its bytecode by size and whole seconds, so a quick fix could be judged by the code before it.
  return { signal, timeoutMs, limit: OUTPUT_READ, env: { PYTHONDONTWRITEBYTECODE: "1" } };
}

export async function confinementOf(
  context: CheckContext,
  command: string,
  signal: AbortSignal,
): Promise<Confinement | undefined> {
  const { services, shell, mode } = context;
  if (services.commandAccess) return services.commandAccess.confine(command, signal);
  return mode() !== "yolo" && (await shell.sandbox()).available ? { readOnlyWorkspace: mode() === "plan" } : undefined;
}

/** Runs the check in the workspace, confined as the model's commands are. What it writes can be undone. */
export async function runCheck(context: CheckContext, command: string, signal: AbortSignal): Promise<CheckRun> {
  const { shell, perform, mode, emit } = context;
  const sandbox = await confinementOf(context, command, signal);
  const options = { ...runOptions(context, signal), sandbox };
  const note = mode() === "yolo" || (await shell.sandbox()).available ? "" : " (unconfined, since there is no sandbox)";
  let ms = 0;
  async function run(): Promise<CommandResult> {
    emit({ type: "activity", text: `Running the check${note}: ${command}` });
    const start = Date.now();
    const result = await shell.run(withPipeFailures(command, context.paths, true), options);
    ms = Date.now() - start;
    return result;
  }
  const effects = [{ type: "exec", target: command, sandboxed: sandbox !== undefined }] as const;
  const { exitCode, ending, output } = await perform(CHECK_CALL, effects, run, signal);
  signal.throwIfAborted();

  const limit = outputLimit(context.model().contextWindow) - FRAME_LENGTH;
  const passed = exitCode === 0;
  const timeout = `timed out after ${(options.timeoutMs ?? 0) / 1000} s, and was stopped`;
  const notes = passed ? [] : [ending === "timeout" ? timeout : `exit ${exitCode}`];
  if (!passed && output.length > limit) {
    const file = new SpillFile(shell.outputDir, "check-");
    file.append(output);
    notes.push(file.describe());
  }
  const refusals = (await context.services.commandAccess?.notes(command, sandbox, output, !passed)) ?? [];
  const room = Math.max(limit / 2, limit - refusals.join().length);
  const lines = [excerpt(output, room), ...[...refusals, ...notes].map((text) => `[${text}]`)];
  return { passed, ms, whole: output, output: lines.filter(Boolean).join("\n") };
}
