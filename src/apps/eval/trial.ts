import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { openProject, withoutFeatures } from "../../agent/project.ts";
import { makeWritable, removeTree } from "../../host/files.ts";
import { locate, type Paths } from "../../host/paths.ts";
import { openShell, restricted, type Shell } from "../../host/shell.ts";
import type { Entry } from "../../kernel/event.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { Settings } from "../../settings/schema.ts";
import { ConfigError } from "../../util/errors.ts";

const CHECK_SECONDS = 300;
const CHECK_OUTPUT = 2000;

export interface Trial {
  prompt: string;
  /** The folder of starting files. It need not exist. */
  files: string;
  /** The folder that holds `run.sh`. */
  check: string;
  /** Real paths that the agent must not see. */
  hidden: readonly string[];
  timeoutMs: number;
  agent: AgentOptions;
}

export interface TrialResult {
  passed: boolean;
  checkOutput: string;
  /** The agent's time, without the check's. */
  ms: number;
  turn: TurnResult;
  entries: Entry[];
}

/** One turn in a fresh sandboxed copy of some files, judged by a check that the agent never saw. Nothing is left behind. */
export async function runTrial(trial: Trial, signal: AbortSignal): Promise<TrialResult> {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "zencode-trial-")));
  mkdirSync(join(root, "work"));
  const paths = locate(join(root, "work"), trial.agent.env);
  let shell: Shell | undefined;
  try {
    shell = await checkShell(paths, root);
    if (existsSync(trial.files))
      cpSync(realpathSync(trial.files), paths.workspace, { recursive: true, verbatimSymlinks: true });
    makeWritable(paths.workspace);
    const worked = await work(trial, paths, signal);
    signal.throwIfAborted();
    const env = { CHECK_DIR: trial.check, PYTHONDONTWRITEBYTECODE: "1" };
    const options = {
      sandbox: { readOnly: [trial.check] },
      env,
      signal,
      timeoutMs: CHECK_SECONDS * 1000,
      limit: CHECK_OUTPUT,
    };
    const { exitCode, output } = await shell.run('bash "$CHECK_DIR/run.sh"', options);
    signal.throwIfAborted();
    return { ...worked, passed: exitCode === 0, checkOutput: output };
  } finally {
    await shell?.close();
    for (const folder of [root, paths.projectDir]) removeTree(folder);
  }
}

async function work(
  trial: Trial,
  paths: Paths,
  signal: AbortSignal,
): Promise<Omit<TrialResult, "passed" | "checkOutput">> {
  const options: AgentOptions = { ...trial.agent, cwd: paths.workspace, mode: "auto", approve: undefined };
  const agent = await openAgent(options, {
    settings: withoutExtras,
    shell: (shell) => restricted(shell, { hidden: trial.hidden }),
  });
  const start = Date.now();
  const deadline = new AbortController();
  const stop = (): void => deadline.abort();
  const timer = setTimeout(stop, trial.timeoutMs);
  signal.addEventListener("abort", stop);
  try {
    signal.throwIfAborted();
    const turn = await agent.send(trial.prompt, { signal: deadline.signal }).result;
    return { turn, ms: Date.now() - start, entries: [...agent.entries()] };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    await agent.close();
  }
}

/** Whatever could reach past the sandbox, or make one machine's result differ from another's. */
function withoutExtras(settings: Settings): Settings {
  return withoutFeatures({ ...settings, permissions: {}, sandbox: {} }, ["extensions", "hooks", "mcp", "verify"]);
}

/** The check runs what the model wrote, so it is sandboxed and kept from the keys too. */
async function checkShell(paths: Paths, root: string): Promise<Shell> {
  const warn = (): void => {};
  const { keys } = await openProject({ cwd: paths.workspace, env: paths.env });
  const shell = openShell({
    paths,
    secretVariables: keys.variables,
    secretValues: keys.values,
    writable: [],
    sessionDir: join(root, "check"),
    warn,
  });
  const sandbox = await shell.sandbox();
  if (sandbox.available) return shell;
  await shell.close();
  throw new ConfigError(`Tasks run only in a sandbox. ${sandbox.reason} ${sandbox.fix}`);
}
