import { createHash } from "node:crypto";
import { join } from "node:path";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { agentOptionsFrom, MODEL_FLAGS } from "../../frontends/cli/flags.ts";
import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { amount, type Parsed, wholeNumber } from "../../util/flags.ts";
import { plural } from "../../util/words.ts";
import { placesOfAnswers } from "./answers.ts";
import { makeResultFolders, nameOf, type RunRecord, runsIn } from "./records.ts";
import { reportText, summarise } from "./report.ts";
import { namesOf, type Run, runSuite, runsOf } from "./suite.ts";
import { tasksIn } from "./tasks.ts";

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
  merge: { help: "report on the results in these folders" },
  "output-format": { value: "FORMAT", choices: ["text", "json"], help: "how to report" },
} as const;

type Values = Parsed<typeof FLAGS>["values"];

export const evaluate: Subcommand<typeof FLAGS> = {
  takes: ["DIR [-m MODEL]...", "--merge OUT..."],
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
  const models = await checkedModels(values.model, agent);
  const runs = shardOf(runsOf(tasks, models, values.bare ? "bare" : "zencode", repeats), values.shard);

  const out = values.out ?? defaultFolder(runs, [agent, seconds]);
  const results = makeResultFolders(out);
  const earlier = runsIn([out]);
  const left = runs.filter(({ key }) => !earlier.has(nameOf(key)));
  const resumed = left.length < runs.length ? `, ${runs.length - left.length} of them done before` : "";
  process.stderr.write(escapeControls(`${plural(runs.length, "run")}${resumed}. Results and transcripts: ${out}\n`));

  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const folders = tasks.flatMap(({ folder }) => [folder, join(folder, "check")]);
  const hidden = [...placesOfAnswers([dir, ...folders]), ...results];
  const unanswered = await runSuite(left, { out, jobs, timeoutMs: seconds * 1000, hidden, agent }, stop.signal);
  const saved = runsIn([out]);
  const records = namesOf(runs).flatMap((name) => saved.get(name) ?? []);
  report(records, json);
  if (records.length < runs.length) {
    process.stderr.write(
      `${plural(runs.length - records.length, "run")} not made. The same command goes on from here.\n`,
    );
  }
  return stop.exitStatus() ?? (unanswered > 0 ? EXIT.failed : EXIT.done);
}

/** Opens each model once, so that a wrong name or a missing key is found before any task runs. */
async function checkedModels(given: readonly string[] | undefined, options: AgentOptions): Promise<string[]> {
  const ids = new Set<string>();
  for (const model of given ?? [undefined]) {
    const agent = await openAgent(
      { ...options, model },
      { settings: (settings) => ({ ...settings, mcpServers: {}, hooks: {} }) },
    );
    ids.add(agent.status().model);
    await agent.close();
  }
  return [...ids];
}

function shardOf(runs: readonly Run[], shard: string | undefined): readonly Run[] {
  if (shard === undefined) return runs;
  const [index = 0, count = 0] = (/^(\d+)\/(\d+)$/.exec(shard) ?? []).slice(1).map(Number);
  if (index < 1 || index > count)
    throw new ConfigError(`--shard must be I/N with I from 1 to N, such as 1/4, not "${shard}".`);
  return runs.filter((_, position) => position % count === index - 1);
}

/** The same command gets the same folder, so it resumes. Once it has finished, it gets the next one. */
function defaultFolder(runs: readonly Run[], limits: unknown): string {
  const hash = createHash("sha256")
    .update(JSON.stringify([namesOf(runs), limits]))
    .digest("hex");
  for (let number = 1; ; number++) {
    const folder = join(join(locate().dataDir, "evals"), `${hash.slice(0, 12)}-${number}`);
    const done = runsIn([folder]).size;
    if (done === 0 || done < runs.length) return folder;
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
  if (json) process.stdout.write(`${JSON.stringify({ type: "eval", models, runs })}\n`);
  else if (runs.length > 0) process.stdout.write(`${reportText(models)}\n`);
}
