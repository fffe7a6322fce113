import type { Job } from "../../host/shell.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Live, Output, Tool } from "../../kernel/tool.ts";
import { jobState, repairTimeout, secondsOf, TIMEOUT_NAMES, titleOf, withNotes } from "./command-text.ts";
import type { Confiner } from "./confinement.ts";

const DEFAULT_SECONDS = 30;
const SYNONYMS: ReadonlyMap<unknown, string> = new Map(
  Object.entries({ kill: "stop", cancel: "stop", output: "read", logs: "read", status: "read" }),
);

type Input = { action: "read" | "wait" | "stop" | "list"; id?: number; timeout_s?: number };

export function jobTool({ shell }: FeatureHost, confiner: Confiner): Tool<Input> {
  function list(): string {
    const lines = shell.jobs().map((job) => `Job ${job.id} ${jobState(job)}: ${titleOf(job.command)}`);
    return lines.join("\n") || "There are no jobs. They end with the ZenCode process that started them.";
  }

  function find(id: number | undefined): Job {
    const jobs = shell.jobs();
    const job = id === undefined && jobs.length === 1 ? jobs[0] : jobs.find((candidate) => candidate.id === id);
    if (!job) throw new Error(`${id === undefined ? "Give the job's id." : `There is no job ${id}.`}\n${list()}`);
    return job;
  }

  async function act(job: Job, { action, timeout_s }: Input, { signal, progress }: Live): Promise<Output> {
    if (action === "wait") await job.wait(secondsOf(timeout_s, DEFAULT_SECONDS) * 1000, signal, progress);
    const stops = action === "stop" && job.running;
    if (stops) await job.stop();
    const state = stops ? "was stopped" : jobState(job);
    const display = { type: "summary", text: `Job ${job.id} ${state}` } as const;
    return { content: await jobOutput(job, confiner, state), status: signal.aborted ? "aborted" : "ok", display };
  }

  return {
    name: "job",
    description: "Background commands: read new output, wait for the end, stop one, or list them.",
    parameters: {
      type: "object",
      properties: {
        action: { type: "string", enum: ["read", "wait", "stop", "list"] },
        id: { type: "integer" },
        timeout_s: { type: "number", description: `For wait. Default ${DEFAULT_SECONDS}` },
      },
      required: ["action"],
    },
    readOnly: ({ action }) => action === "read" || action === "list",
    spellings: { names: { ...TIMEOUT_NAMES, id: "job job_id bash_id shell_id task_id", block: "" } },
    repair(given, calledAs): JsonObject {
      const { block, ...input } = repairTimeout(given);
      const implied = /kill|stop/i.test(calledAs) ? "stop" : block === true ? "wait" : input.id ? "read" : "list";
      return { ...input, action: SYNONYMS.get(input.action) ?? input.action ?? implied };
    },
    async plan(input) {
      if (input.action === "list") return { title: "list jobs", effects: [], run: async () => ({ content: list() }) };
      const job = find(input.id);
      const title = `${input.action === "wait" ? "wait for" : input.action} job ${job.id} (${titleOf(job.command)})`;
      const awaits = input.action !== "read" && job.running ? job.command : undefined;
      return { title, effects: [], awaits, run: (live) => act(job, input, live) };
    },
  };
}

/** A job's new output and its state, after which its end needs no report. */
export async function jobOutput(job: Job, confiner: Confiner, state = jobState(job)): Promise<string> {
  job.reported = !job.running;
  const output = job.read();
  return withNotes(output, [
    ...job.reverted.splice(0),
    `Job ${job.id} ${state}`,
    ...(await confiner.notes(job.command, job.sandbox, output, Boolean(job.exitCode))),
  ]);
}
