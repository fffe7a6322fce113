import { join } from "node:path";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { agentOptionsFrom, MODEL_FLAGS } from "../../frontends/cli/flags.ts";
import { sha256 } from "../../host/hash.ts";
import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { amount, type Parsed, wholeNumber } from "../../util/flags.ts";
import { print, printError, stdout } from "../../util/print.ts";
import { plural } from "../../util/words.ts";
import { writeHarborTasks } from "./harbor.ts";
import { makeResultFolders, nameOf, type RunKey, type RunRecord, reportText, runsIn, summarise } from "./results.ts";
import { CHECK_LIMITS, type Run, runSuite, withoutExtras } from "./suite.ts";
import { answerPaths, type Task, tasksIn } from "./tasks.ts";

const DEFAULTS = { maxSteps: 40, seconds: 600 };
const MAX = { repeats: 1000, seconds: 86_400 };

const FLAGS = {
  ...MODEL_FLAGS,
  model: { ...MODEL_FLAGS.model, help: "repeatable; the next three flags apply to all" },
  repeats: { value: "N", parse: wholeNumber, help: "runs of each task (1)" },
  jobs: { short: "j", value: "N", parse: wholeNumber, help: "runs at once (1)" },
  shard: { value: "I/N", help: "do only the Ith of N parts, from 1" },
  timeout: { value: "SECONDS", parse: amount, help: `for one run (${DEFAULTS.seconds})` },
  "max-steps": { value: "N", parse: wholeNumber, help: `for one run (${DEFAULTS.maxSteps})` },
  "max-cost": { value: "USD", parse: amount, help: "for one run" },
  bare: { help: "the baseline: a one-line prompt, and only read, list and write" },
  out: { value: "DIR", help: "where results and transcripts go; runs already there are not repeated" },
  harbor: { value: "DIR", help: "run nothing, and write the tasks there in Harbor's form" },
  merge: { help: "report on the results in these folders" },
  "output-format": { value: "FORMAT", choices: ["text", "json"], help: "how to report" },
} as const;

type Values = Parsed<typeof FLAGS>["values"];

export const evaluate: Subcommand<typeof FLAGS> = {
  takes: ["DIR [-m MODEL]...", "DIR --harbor OUT", "--merge OUT..."],
  about: `Runs each task in DIR in a fresh sandboxed copy, and reports how many pass.
A task is a folder with prompt.md, files/ and check/run.sh.`,
  flags: FLAGS,
  async run({ values, positionals }) {
    const json = values["output-format"] === "json";
    if (values.merge) return merge(positionals, json);
    const [dir] = positionals;
    if (dir === undefined || positionals.length > 1)
      throw new ConfigError("Give one folder of tasks. See zencode eval --help.");
    return evaluateFolder(dir, values, json);
  },
};

async function evaluateFolder(dir: string, values: Values, json: boolean): Promise<number> {
  const tasks = tasksIn(dir);
  const given = agentOptionsFrom({ ...values, model: undefined });
  const agent = { ...given, maxSteps: given.maxSteps ?? DEFAULTS.maxSteps };
  const { repeats = 1, timeout: seconds = DEFAULTS.seconds, jobs = 1 } = values;
  if (repeats > MAX.repeats) throw new ConfigError(`--repeats is limited to ${MAX.repeats}.`);
  if (seconds > MAX.seconds) throw new ConfigError(`--timeout is limited to ${MAX.seconds}.`);
  if (values.harbor !== undefined) {
    writeHarborTasks(tasks, values.harbor, { agent: seconds, check: CHECK_LIMITS.timeoutMs / 1000 });
    printError(`Wrote ${plural(tasks.length, "task")} to ${values.harbor}. Give that folder to Harbor with --path.`);
    return EXIT.done;
  }
  const models = await checkedModels(values.model, agent);
  const runs = shardOf(runsOf(tasks, models, values.bare ? "bare" : "zencode", repeats), values.shard);

  const names = runs.map(({ key }) => nameOf(key));
  const out = values.out ?? defaultFolder(names, [agent, seconds]);
  const hidden = [...answerPaths(dir, tasks), ...makeResultFolders(out)];
  const earlier = runsIn([out]);
  const left = runs.filter(({ key }) => !earlier.has(nameOf(key)));
  const resumed = left.length < runs.length ? `, ${runs.length - left.length} of them done before` : "";
  printError(`${plural(runs.length, "run")}${resumed}. Results and transcripts: ${out}`);

  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const unanswered = await runSuite(left, { out, jobs, timeoutMs: seconds * 1000, hidden, agent }, stop.signal);
  const saved = runsIn([out]);
  const records = names.flatMap((name) => saved.get(name) ?? []);
  report(records, json);
  const missing = runs.length - records.length;
  if (missing > 0) printError(`${plural(missing, "run")} not made. The same command goes on from here.`);
  return stop.exitStatus() ?? (unanswered > 0 ? EXIT.failed : EXIT.done);
}

/** Opens each model once, so that a wrong name or a missing key is found before any task runs. */
async function checkedModels(given: readonly string[] | undefined, options: AgentOptions): Promise<string[]> {
  const ids = new Set<string>();
  for (const model of given ?? [undefined]) {
    const agent = await openAgent({ ...options, model }, { settings: withoutExtras });
    ids.add(agent.status().model);
    await agent.close();
  }
  return [...ids];
}

/** Every run, in an order that is the same on every machine, so that shards agree on who does what. */
function runsOf(tasks: readonly Task[], models: readonly string[], agent: RunKey["agent"], repeats: number): Run[] {
  return models.flatMap((model) =>
    Array.from({ length: repeats }, (_, index) =>
      tasks.map((task) => ({ task, key: { task: task.name, taskHash: task.hash, model, agent, repeat: index + 1 } })),
    ).flat(),
  );
}

function shardOf(runs: readonly Run[], shard: string | undefined): readonly Run[] {
  if (shard === undefined) return runs;
  const [index = 0, count = 0] = (/^(\d+)\/(\d+)$/.exec(shard) ?? []).slice(1).map(Number);
  if (index < 1 || index > count)
    throw new ConfigError(`--shard must be I/N with I from 1 to N, such as 1/4, not "${shard}".`);
  return runs.filter((_, position) => position % count === index - 1);
}

/** The same command gets the same folder, so it resumes. Once it has finished, it gets the next one. */
function defaultFolder(names: readonly string[], limits: unknown): string {
  const hash = sha256(JSON.stringify([names, limits]));
  for (let number = 1; ; number++) {
    const folder = join(locate().dataDir, "evals", `${hash.slice(0, 12)}-${number}`);
    const done = runsIn([folder]).size;
    if (done === 0 || done < names.length) return folder;
  }
}

function merge(folders: readonly string[], json: boolean): number {
  const empty = folders.find((folder) => runsIn([folder]).size === 0);
  if (empty !== undefined || folders.length === 0) {
    throw new ConfigError(`${empty ? `${empty} has no results. ` : ""}Give --merge the folders that --out named.`);
  }
  const runs = [...runsIn(folders).values()];
  const versions = new Map(runs.map(({ task, taskHash }) => [task, taskHash]));
  const changed = runs.find(({ task, taskHash }) => versions.get(task) !== taskHash);
  if (changed) {
    throw new ConfigError(
      `These results are from two versions of the task ${changed.task}. Delete the older one's files from runs/; taskHash in each tells them apart.`,
    );
  }
  report(runs, json);
  return EXIT.done;
}

function report(runs: readonly RunRecord[], json: boolean): void {
  const models = summarise(runs);
  if (json) stdout().write(`${JSON.stringify({ type: "eval", models, runs })}\n`);
  else if (runs.length > 0) print(reportText(models));
}
