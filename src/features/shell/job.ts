import type { Job } from "../../host/shell.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Action, Effect, Live, Output, Tool } from "../../kernel/tool.ts";
import { shellQuoted } from "../../util/escape.ts";
import { jobState, repairTimeout, secondsOf, TIMEOUT_NAMES, titleOf, withNotes } from "./command-text.ts";
import type { Confiner } from "./confinement.ts";

const DEFAULT_SECONDS = 30;
/** For the answer to what was typed. */
const ANSWER_SECONDS = 5;
const MAY_READ = "It has printed nothing. If it reads stdin, write to it; \\u0004 ends the input";
const SYNONYMS: ReadonlyMap<unknown, string> = new Map(
  Object.entries({ kill: "stop", cancel: "stop", output: "read", logs: "read", status: "read", send: "write" }),
);

type Input = { action: "read" | "wait" | "write" | "stop" | "list"; id?: number; text?: string; timeout_s?: number };

export function jobTool({ shell, mode }: FeatureHost, confiner: Confiner): Tool<Input> {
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

  /** It is judged as the job's command with this input, in which the rules see what a shell would run. */
  function planWrite(job: Job, input: Input): Action {
    const { text } = input;
    if (!text) throw new Error('Give the text to type, such as "y\\n".');
    if (!job.running) throw new Error(`Job ${job.id} ${jobState(job)}, so nothing was typed.`);
    if (mode() === "plan" && !job.sandbox?.readOnlyWorkspace) {
      throw new Error(`Not typed: job ${job.id} can change files, and plan mode changes nothing.`);
    }
    const command = `${job.command.trimEnd()} <<< ${shellQuoted(text)}`;
    const network: Effect[] = job.sandbox?.network ? [{ type: "network", target: "*" }] : [];
    return {
      title: `type ${titleOf(JSON.stringify(text))} into job ${job.id} (${titleOf(job.command)})`,
      effects: [{ type: "exec", target: command, sandboxed: job.sandbox !== undefined }, ...network],
      preview: { type: "command", command },
      awaits: job.command,
      run: (live) => act(job, input, live),
    };
  }

  async function act(job: Job, { action, text = "", timeout_s }: Input, { signal, progress }: Live): Promise<Output> {
    if (action === "write") {
      job.type(text);
      await job.waitForPause(secondsOf(timeout_s, ANSWER_SECONDS) * 1000, signal, progress);
    }
    if (action === "wait") await job.wait(secondsOf(timeout_s, DEFAULT_SECONDS) * 1000, signal, progress);
    const stops = action === "stop" && job.running;
    if (stops) await job.stop();
    const state = stops ? "was stopped" : jobState(job);
    const display = { type: "summary", text: `Job ${job.id} ${state}` } as const;
    const hint = action === "wait" && job.isSilentWithInput ? `. ${MAY_READ}` : "";
    return {
      content: await jobOutput(job, confiner, state + hint),
      status: signal.aborted ? "aborted" : "ok",
      display,
    };
  }

  return {
    name: "job",
    description: "Background commands: read new output, wait for the end, write to stdin, stop one, or list them.",
    parameters: {
      type: "object",
      properties: {
        action: { type: "string", enum: ["read", "wait", "write", "stop", "list"] },
        id: { type: "integer" },
        text: { type: "string", description: "For write. \\n is Enter, \\u0004 ends the input" },
        timeout_s: { type: "number", description: `For wait. Default ${DEFAULT_SECONDS}` },
      },
      required: ["action"],
    },
    readOnly: ({ action }) => action === "read" || action === "list",
    spellings: {
      names: { ...TIMEOUT_NAMES, id: "job job_id bash_id shell_id task_id session_id", text: "chars input", block: "" },
      harmless: "yield_time_ms max_output_tokens",
    },
    repair(given, calledAs): JsonObject {
      const { block, ...input } = repairTimeout(given);
      const implied = /kill|stop/i.test(calledAs) ? "stop" : block === true ? "wait" : input.id ? "read" : "list";
      return { ...input, action: SYNONYMS.get(input.action) ?? input.action ?? (input.text ? "write" : implied) };
    },
    async plan(input) {
      if (input.action === "list") return { title: "list jobs", effects: [], run: async () => ({ content: list() }) };
      const job = find(input.id);
      if (input.action === "write") return planWrite(job, input);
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
