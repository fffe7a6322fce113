import { maskRecord } from "../../host/mask.ts";
import type { Shell } from "../../host/shell.ts";
import { runAction } from "../../kernel/act.ts";
import type { ActionCommand, Loop } from "../../kernel/extension.ts";
import type { Feature, FeatureHost } from "../../kernel/feature.ts";
import { type Call, type Reply, type Result, resultOf, textOf } from "../../kernel/message.ts";
import { resultFrom } from "../../kernel/plan.ts";
import type { Ending, Wrapper } from "../../kernel/seam.ts";
import { oneLine } from "../../util/escape.ts";
import { bashTool } from "./bash.ts";
import { jobState, titleOf } from "./command-text.ts";
import { jobTool } from "./job.ts";

/** The user can stop it, so it gets longer than a model's command. */
const USER_TIMEOUT_SECONDS = 3600;

export default {
  open(host) {
    const tools = [bashTool(host), jobTool(host)];
    return {
      tools: () => tools,
      commands: () => [jobsCommand(host.shell)],
      ask: (loop) => reportJobs(host.shell, loop),
      services: { runCommand: (command, signal) => runUserCommand(host, command, signal) },
    };
  },
} satisfies Feature;

/** Tells the model, once, of each job that has ended since it last looked. */
function reportJobs(shell: Shell, loop: Loop): Wrapper<void, Reply> {
  // A subagent shares the shell. It hears only of jobs started in its time, and does not use up the parent's news.
  const told = new Set(shell.jobs());
  return (next) => (_, signal) => {
    const ended = shell.jobs().filter((job) => !job.running && !job.reported && !told.has(job));
    for (const job of ended) told.add(job);
    const lines = ended.map((job) => `Job ${job.id} ${jobState(job)}: ${titleOf(job.command)}`);
    if (lines.length > 0) loop.tell([...lines, "The job tool can read any output that is left."].join("\n"));
    return next(undefined, signal);
  };
}

function jobsCommand(shell: Shell): ActionCommand {
  return {
    name: "jobs",
    summary: "List background commands",
    anytime: true,
    run(_, ui) {
      const lines = shell.jobs().map(({ id, command, running, exitCode }) => {
        const state = running ? "running" : exitCode === null ? "stopped" : `exit ${exitCode}`;
        return `${id}  ${state}  ${oneLine(command, 200)}`;
      });
      ui.say(lines.join("\n") || "There are no background jobs.");
    },
  };
}

/** The user typed it, so no rule or sandbox applies. It is a turn of its own, which makes it one step of undo. */
async function runUserCommand(host: FeatureHost, command: string, signal: AbortSignal): Promise<Result> {
  const { session, tell } = host.main;
  const call: Call = { type: "call", id: `typed_${session.turn() + 1}`, name: "bash", input: "{}" };
  const bash = bashTool({ ...host, mode: () => "yolo" });
  let result: Result | undefined;

  async function work(own: AbortSignal): Promise<Ending> {
    const action = await bash.plan({ command, timeout_s: USER_TIMEOUT_SECONDS }, own);
    session.append({ type: "intent", callId: call.id });
    const output = await host.perform(
      call.id,
      action.effects,
      () => runAction(host, host.main)({ call, action }, own),
      own,
    );
    result = maskRecord(resultFrom({ call, action }, output), host.keys.values());
    tell(`The user ran this command:\n${command}\n\n${textOf(result)}`, { kind: "command" });
    return { status: own.aborted ? "aborted" : "done", text: "" };
  }
  const { error } = await host.runTurn(`!${command}`, work, signal);
  return result ?? resultOf(call, error ? "error" : "aborted", error ?? "Interrupted.");
}
