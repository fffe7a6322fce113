import { type Message, type Reply, userMessage } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import { jobState, titleOf } from "../tools/command-text.ts";
import type { Runtime } from "./runtime.ts";

/** Tells the model, once, of each job that has ended since it last looked. */
export function reportJobs({ shell, session }: Runtime): Wrapper<readonly Message[], Reply> {
  // A subagent shares the shell. It hears only of jobs started in its time, and does not use up the parent's news.
  const told = new Set(shell.jobs());
  return (next) => (messages, signal) => {
    const ended = shell.jobs().filter((job) => !job.running && !job.reported && !told.has(job));
    if (ended.length === 0) return next(messages, signal);
    for (const job of ended) told.add(job);
    const lines = ended.map((job) => `Job ${job.id} ${jobState(job)}: ${titleOf(job.command)}`);
    const text = [...lines, "The job tool can read any output that is left."].join("\n");
    session.append({ type: "message", message: userMessage("agent", text) });
    return next(session.messages(), signal);
  };
}
