import { realpathSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../../agent/project.ts";
import { describeEvent, progressShower } from "../../frontends/describe.ts";
import type { AgentOptions } from "../../index.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { fetchEmbedded } from "../../models/embedded/offer.ts";
import { messageOf } from "../../util/errors.ts";
import { escapeControls } from "../../util/escape.ts";
import { formatDuration } from "../../util/figures.ts";
import { plural } from "../../util/words.ts";
import { nameOf, type RunKey, recordOf, saveRun } from "./records.ts";
import { labelOf } from "./report.ts";
import type { Task } from "./tasks.ts";
import { runTrial } from "./trial.ts";

/** The baseline: what is left of an agent without ZenCode's prompt, edits, search and shell. */
const BARE: AgentOptions = {
  systemPrompt: "You are a coding agent. Use your tools to do what the user asks.",
  builtinTools: ["read_file", "list_files", "write_file"],
};

export interface Run {
  key: RunKey;
  task: Task;
}

export interface SuiteOptions {
  out: string;
  jobs: number;
  timeoutMs: number;
  hidden: readonly string[];
  agent: AgentOptions;
}

/** Every run, in an order that is the same on every machine, so that shards agree on who does what. */
export function runsOf(
  tasks: readonly Task[],
  models: readonly string[],
  agent: RunKey["agent"],
  repeats: number,
): Run[] {
  return models.flatMap((model) =>
    Array.from({ length: repeats }, (_, index) =>
      tasks.map((task) => ({ task, key: { task: task.name, taskHash: task.hash, model, agent, repeat: index + 1 } })),
    ).flat(),
  );
}

/** Does the runs, saving each as it ends. Resolves to how many could not be made because the model never answered. */
export async function runSuite(runs: readonly Run[], options: SuiteOptions, signal: AbortSignal): Promise<number> {
  const { out, hidden, timeoutMs } = options;
  const say = (line: string): boolean => process.stderr.write(`${escapeControls(line)}\n`);
  const said = new Set<string>();
  const waiting = [...runs];
  let finished = 0;
  let unanswered = 0;

  const showsProgress = progressShower((text) => process.stderr.write(text));
  function onEvent(event: AgentEvent): void {
    if (showsProgress(event)) return;
    const line = ["notice", "activity", "retry"].includes(event.type) ? describeEvent(event) : undefined;
    if (line !== undefined && !said.has(line)) say(line);
    if (line !== undefined) said.add(line);
  }

  async function make({ key, task }: Run): Promise<void> {
    const agent = { ...options.agent, model: key.model, onEvent, ...(key.agent === "bare" && BARE) };
    const [files, check] = [join(task.folder, "files"), realpathSync(join(task.folder, "check"))];
    const trial = await runTrial({ prompt: task.prompt, files, check, hidden, timeoutMs, agent }, signal);
    const record = recordOf(key, trial);
    const position = `[${++finished}/${runs.length}]`;
    // A bad key or an outage says nothing about the model, so it is not a result.
    if (record.ending === "failed" && record.steps === 0) {
      unanswered++;
      say(`${position} not run ${task.name} · ${labelOf(key)} · ${record.error}`);
      return;
    }
    saveRun(out, record, trial.entries);
    const how = [
      task.name,
      labelOf(key),
      plural(record.steps, "step"),
      formatDuration(record.ms),
      record.ending !== "done" && record.ending,
    ];
    say(`${position} ${record.passed ? "pass" : "FAIL"} ${how.filter(Boolean).join(" · ")}`);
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
      if (model.split("/")[0] === "local") await fetchEmbedded(await openProject(), model, onEvent, signal);
    }
  } catch (error) {
    if (signal.aborted) return 0;
    say(messageOf(error));
    return runs.length;
  }

  const ends = await Promise.allSettled(Array.from({ length: Math.min(options.jobs, runs.length) }, worker));
  const failure = ends.find((end) => end.status === "rejected");
  if (failure && !signal.aborted) throw failure.reason;
  return unanswered;
}

export function namesOf(runs: readonly Run[]): string[] {
  return runs.map(({ key }) => nameOf(key));
}
