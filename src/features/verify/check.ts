import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { outputLimit } from "../../host/output.ts";
import type { CommandResult, RunOptions } from "../../host/shell.ts";
import type { Journal } from "../../kernel/change.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import type { Verification } from "../../kernel/outcome.ts";
import { excerpt } from "./excerpt.ts";
import type { VerifySettings } from "./settings.ts";
import { CHECK_CALL } from "./turn-work.ts";

const DEFAULT_SECONDS = 600;
/** How much output is searched for failures. */
const OUTPUT_READ = 4_000_000;
/** Room for the words round the output. */
const FRAME_LENGTH = 700;

export interface VerifyState {
  /** `/verify` changes them. */
  settings: VerifySettings;
  /** These two are the current turn's. */
  verification: Verification | null;
  /** Caches that the check wrote. They can be undone, but are not named among the changed files. */
  byproducts: ReadonlySet<string>;
  /** It is never stored: another process has another environment. */
  last?: LastCheck;
}

export interface LastCheck {
  command: string;
  mode: string;
  passed: boolean;
  turn: number;
  /** The rest is as it stood when the check had ended, so that the check's own writes count as no change. */
  fingerprint: string | undefined;
  time: number;
  records: number;
  messages: number;
  jobs: string;
}

export type CheckContext = FeatureHost & FeatureLoop & { journal: Journal; state: VerifyState };

/** `output` is the useful part, and ends by saying how a failed check ended. */
export type CheckRun = { passed: boolean; output: string; ms: number };

export function runOptions({ state }: CheckContext, signal: AbortSignal): RunOptions {
  const timeoutMs = (state.settings.timeoutSeconds ?? DEFAULT_SECONDS) * 1000;
  // Python trusts its bytecode by size and whole seconds, so a quick fix could be judged by the code before it.
  return { signal, timeoutMs, limit: OUTPUT_READ, env: { PYTHONDONTWRITEBYTECODE: "1" } };
}

/** Runs the check in the workspace, confined as the model's commands are. What it writes can be undone. */
export async function runCheck(context: CheckContext, command: string, signal: AbortSignal): Promise<CheckRun> {
  const { shell, perform, mode, emit } = context;
  const confined = mode() !== "yolo" && (await shell.sandbox()).available;
  const options = {
    ...runOptions(context, signal),
    sandbox: confined ? { readOnlyWorkspace: mode() === "plan" } : undefined,
  };
  const note = confined || mode() === "yolo" ? "" : " (unconfined, since there is no sandbox)";
  let ms = 0;
  async function run(): Promise<CommandResult> {
    emit({ type: "activity", text: `Running the check${note}: ${command}` });
    const start = Date.now();
    const result = await shell.run(command, options);
    ms = Date.now() - start;
    return result;
  }
  const effects = [{ type: "exec", target: command, sandboxed: confined }] as const;
  const { exitCode, ending, output } = await perform(CHECK_CALL, effects, run, signal);
  signal.throwIfAborted();

  const limit = outputLimit(context.model().contextWindow) - FRAME_LENGTH;
  const passed = exitCode === 0;
  const timeout = `timed out after ${(options.timeoutMs ?? 0) / 1000} s, and was stopped`;
  const notes = passed ? [] : [ending === "timeout" ? timeout : `exit ${exitCode}`];
  if (!passed && output.length > limit) notes.push(saveWhole(shell.outputDir, output));
  const lines = [excerpt(output, limit), ...notes.map((text) => `[${text}]`)];
  return { passed, ms, output: lines.filter(Boolean).join("\n") };
}

function saveWhole(folder: string, output: string): string {
  const path = join(folder, `check-${randomUUID().slice(0, 8)}.txt`);
  try {
    makePrivateFolder(folder);
    writeAtomic(path, output, PRIVATE_FILE);
    return `The whole output is in ${path}`;
  } catch {
    return "The rest of the output could not be saved";
  }
}
