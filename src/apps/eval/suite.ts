import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { openProject, withoutFeatures } from "../../agent/project.ts";
import { eventDescriber } from "../../frontends/describe.ts";
import { makeWritable, removeTree } from "../../host/files.ts";
import { locate } from "../../host/paths.ts";
import { openShell, restricted, type Shell } from "../../host/shell.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { providerOf } from "../../kernel/model.ts";
import { fetchEmbedded } from "../../models/embedded/provide.ts";
import type { Settings } from "../../settings/schema.ts";
import { ConfigError, messageOf } from "../../util/errors.ts";
import { formatDuration } from "../../util/figures.ts";
import { printError } from "../../util/print.ts";
import { plural } from "../../util/words.ts";
import { labelOf, type RunKey, recordOf, saveRun, type Trial } from "./results.ts";
import type { Task } from "./tasks.ts";

export const CHECK_LIMITS = { timeoutMs: 300_000, limit: 2000 };

/** The baseline: what is left of an agent without ZenCode's prompt, edits, search and shell. */
const BARE: AgentOptions = {
  systemPrompt: "You are a coding agent. Use your tools to do what the user asks.",
  builtinTools: ["read_file", "list_files", "write_file"],
};

export interface Run {
  key: RunKey;
  task: Task;
}

interface SuiteOptions {
  out: string;
  jobs: number;
  timeoutMs: number;
  /** Real paths that the agent must not see. */
  hidden: readonly string[];
  agent: AgentOptions;
}

/** Does the runs, saving each as it ends. Resolves to how many could not be made because the model never answered. */
export async function runSuite(runs: readonly Run[], options: SuiteOptions, signal: AbortSignal): Promise<number> {
  const said = new Set<string>();
  const waiting = [...runs];
  let finished = 0;
  let unanswered = 0;

  const describe = eventDescriber();
  function onEvent(event: AgentEvent): void {
    if (!["notice", "activity", "retry"].includes(event.type)) return;
    const line = describe(event);
    if (line === undefined || said.has(line)) return;
    said.add(line);
    printError(line);
  }

  async function make({ key, task }: Run): Promise<void> {
    const agent = { ...options.agent, model: key.model, onEvent, ...(key.agent === "bare" && BARE) };
    const trial = await runTrial(task, { ...options, agent }, signal);
    const record = recordOf(key, trial);
    const { passed, ending, steps, ms, error } = record;
    const position = `[${++finished}/${runs.length}]`;
    // A bad key or an outage says nothing about the model, so it is not a result.
    if (ending === "failed" && steps === 0) {
      unanswered++;
      return printError(`${position} not run ${task.name} · ${labelOf(key)} · ${error}`);
    }
    saveRun(options.out, record, trial.entries);
    const facts = [task.name, labelOf(key), plural(steps, "step"), formatDuration(ms), ending !== "done" && ending];
    printError(`${position} ${passed ? "pass" : "FAIL"} ${facts.filter(Boolean).join(" · ")}`);
  }

  async function worker(): Promise<void> {
    try {
      for (let run = waiting.shift(); run && !signal.aborted; run = waiting.shift()) await make(run);
    } finally {
      waiting.length = 0; // after a failure, the others finish what they are doing and start nothing new
    }
  }

  // A first download would use up a run's time, and count as the model's failure.
  try {
    for (const model of new Set(runs.map(({ key }) => key.model))) {
      if (providerOf(model) === "local") await fetchEmbedded(await openProject(), model, onEvent, signal);
    }
  } catch (error) {
    if (signal.aborted) return 0;
    printError(messageOf(error));
    return runs.length;
  }

  const ends = await Promise.allSettled(Array.from({ length: Math.min(options.jobs, runs.length) }, worker));
  const failure = ends.find((end) => end.status === "rejected");
  if (failure && !signal.aborted) throw failure.reason;
  return unanswered;
}

/** One turn in a fresh sandboxed copy of a task's files, judged by a check that the agent never saw. Nothing is left. */
async function runTrial(task: Task, options: SuiteOptions, signal: AbortSignal): Promise<Trial> {
  const [files, check] = [join(task.folder, "files"), realpathSync(join(task.folder, "check"))];
  const root = realpathSync(mkdtempSync(join(tmpdir(), "zencode-trial-")));
  mkdirSync(join(root, "work"));
  const paths = locate(join(root, "work"), options.agent.env);
  let shell: Shell | undefined;
  try {
    // The check runs what the model wrote, so it is sandboxed and kept from the keys too.
    const { keys } = await openProject({ cwd: paths.workspace, env: paths.env });
    const secrets = { secretVariables: keys.variables, secretValues: keys.values };
    shell = openShell({ paths, ...secrets, writable: [], sessionDir: join(root, "check"), warn() {} });
    const sandbox = await shell.sandbox();
    if (!sandbox.available) throw new ConfigError(`Tasks run only in a sandbox. ${sandbox.reason} ${sandbox.fix}`);

    if (existsSync(files)) cpSync(realpathSync(files), paths.workspace, { recursive: true, verbatimSymlinks: true });
    makeWritable(paths.workspace);
    const worked = await runTurn(task.prompt, paths.workspace, options, signal);
    signal.throwIfAborted();
    const env = { CHECK_DIR: check, PYTHONDONTWRITEBYTECODE: "1" };
    const confined = { ...CHECK_LIMITS, sandbox: { readOnly: [check] }, env, signal };
    const { exitCode, output } = await shell.run('bash "$CHECK_DIR/run.sh"', confined);
    signal.throwIfAborted();
    return { ...worked, passed: exitCode === 0, checkOutput: output };
  } finally {
    await shell?.close();
    for (const folder of [root, paths.projectDir]) removeTree(folder);
  }
}

async function runTurn(
  prompt: string,
  cwd: string,
  { agent: options, hidden, timeoutMs }: SuiteOptions,
  signal: AbortSignal,
): Promise<Omit<Trial, "passed" | "checkOutput">> {
  const agent = await openAgent(
    { ...options, cwd, mode: "auto", approve: undefined },
    {
      settings: withoutExtras,
      paths: (paths) => ({ ...paths, addedDirs: [] }),
      shell: (shell) => restricted(shell, { hidden }),
    },
  );
  const start = Date.now();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timeoutMs);
  try {
    signal.throwIfAborted();
    const turn = await agent.send(prompt, { signal: AbortSignal.any([signal, deadline.signal]) }).result;
    return { turn, ms: Date.now() - start, entries: [...agent.entries()] };
  } finally {
    clearTimeout(timer);
    await agent.close();
  }
}

/** Whatever could reach past the sandbox, or make one machine's result differ from another's. */
export function withoutExtras(settings: Settings): Settings {
  return withoutFeatures({ ...settings, permissions: {}, sandbox: {}, definitions: {} }, [
    "extensions",
    "setups",
    "hooks",
    "mcp",
    "verify",
  ]);
}
