import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { delimiter, dirname, resolve } from "node:path";
import type { Call } from "./protocols.ts";
import { put, type Stage } from "./stage.ts";

const ROOT = resolve(import.meta.dirname, "../..");
const KEY = "made-up-key";
/** Large enough that 200 reads are not compacted. */
const WINDOW = 1_000_000;

export interface Agent {
  name: string;
  command: readonly string[];
  /** Points it at the model, with its questions, updates and telemetry off. */
  setUp(url: string, stage: Stage): { args: string[]; env?: Record<string, string> };
  /** What comes before the prompt of a headless run. */
  headless: string;
  /** What its input prompt shows. */
  prompt: string;
  read(path: string): Call;
  shell(command: string): Call;
}

type Recipe = Omit<Agent, "name" | "command">;

const zencode: Recipe = {
  setUp: (url) => ({
    args: ["-m", "openai-compatible/scripted", `--base-url=${url}/v1`, `--context-window=${WINDOW}`, "--mode=yolo"],
  }),
  headless: "-p",
  prompt: "›",
  read: (path) => ({ name: "read_file", input: { path } }),
  shell: (command) => ({ name: "bash", input: { command } }),
};

const claude: Recipe = {
  setUp(url, { home, cwd }) {
    const state = {
      hasCompletedOnboarding: true,
      theme: "dark",
      projects: { [cwd]: { hasTrustDialogAccepted: true } },
    };
    put(home, [[".claude.json", JSON.stringify(state)]]);
    return {
      args: ["--permission-mode=acceptEdits", "--allowedTools=Read,Bash"],
      env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    };
  },
  headless: "-p",
  prompt: "❯",
  read: (path) => ({ name: "Read", input: { file_path: path } }),
  shell: (command) => ({ name: "Bash", input: { command } }),
};

const codex: Recipe = {
  setUp(url, { home, cwd }) {
    const settings = {
      model_provider: "bench",
      "model_providers.bench.name": "bench",
      "model_providers.bench.base_url": `${url}/v1`,
      "model_providers.bench.wire_api": "responses",
      "model_providers.bench.env_key": "BENCH_KEY",
      model_context_window: WINDOW,
      sandbox_mode: "danger-full-access",
      approval_policy: "never",
      [`projects."${cwd}".trust_level`]: "trusted",
      check_for_update_on_startup: false,
      "analytics.enabled": false,
      "feedback.enabled": false,
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
    put(home, [[".codex/config.toml", lines.join("")]]);
    return { args: [], env: { BENCH_KEY: KEY } };
  },
  headless: "exec",
  prompt: "›",
  // It has no tool for reading, and its shell is reached through a tool that runs JavaScript.
  read: (path) => codex.shell(`cat ${path}`),
  shell: (cmd) => ({
    name: "exec",
    input: `const { output } = await tools.exec_command(${JSON.stringify({ cmd })}); text(output);`,
  }),
};

const pi: Recipe = {
  setUp(url, { home }) {
    const models = [{ id: "scripted", contextWindow: WINDOW }];
    const bench = { api: "openai-completions", baseUrl: `${url}/v1`, apiKey: KEY, models };
    put(home, [[".pi/agent/models.json", JSON.stringify({ providers: { bench } })]]);
    return { args: ["--provider", "bench", "--model", "scripted"], env: { PI_OFFLINE: "1", PI_TELEMETRY: "0" } };
  },
  headless: "-p",
  prompt: "/1.0M",
  read: (path) => ({ name: "read", input: { path } }),
  shell: (command) => ({ name: "bash", input: { command } }),
};

function installed(program: string): string | undefined {
  const folders = [process.env.BENCH_PATH, process.env.PATH].flatMap((list) => list?.split(delimiter) ?? []);
  return folders.map((folder) => resolve(folder, program)).find(existsSync);
}

/** The Node that other agents run on. */
const NODE = installed("node") ?? process.execPath;

/** The binary, then the npm build on the peers' Node, and on this one too if it is another. */
export function ourBuilds(): Agent[] {
  const onNode = [...new Set([NODE, process.execPath].map((path) => realpathSync(path)))].map((node) => ({
    name: `npm on Node ${execFileSync(node, ["-p", "parseInt(process.versions.node)"], { env: {} })}`.trim(),
    command: [node, resolve(ROOT, "dist/cli.cjs")],
  }));
  const builds = [{ name: "binary", command: [resolve(ROOT, "release/zencode")] }, ...onNode];
  return builds.map((build) => ({ ...build, ...zencode }));
}

/** Those that are installed, and none unless loopback is the only network. */
export function peers(): Agent[] {
  if (process.pid !== 1 || Object.keys(networkInterfaces()).some((name) => name !== "lo")) return [];
  return Object.entries({ claude, codex, pi }).flatMap(([name, recipe]) => {
    const program = installed(name);
    return program ? [{ name, command: [program], ...recipe }] : [];
  });
}

/** Those whose names hold one of the words in `only`, which has commas between them. */
export function among(agents: readonly Agent[], only = ""): Agent[] {
  return agents.filter(({ name }) => only.split(",").some((word) => name.includes(word)));
}

export type Launch = { command: string[]; cwd: string; env: Record<string, string> };

/** `before` and `after` go around the agent's usual arguments. */
export function launchOf(agent: Agent, stage: Stage, url: string, before: string[], after: string[] = []): Launch {
  const { args, env } = agent.setUp(url, stage);
  const PATH = [dirname(NODE), stage.env.PATH].join(delimiter);
  return {
    command: [...agent.command, ...before, ...args, ...after],
    cwd: stage.cwd,
    env: { ...stage.env, PATH, ...env },
  };
}
