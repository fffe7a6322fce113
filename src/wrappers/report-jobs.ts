import { jobState, titleOf } from "../features/shell/command-text.ts";
import { type Message, type Reply, userMessage } from "../kernel/message.ts";
import type { Wrapper } from "../kernel/seam.ts";
import type { Runtime } from "./runtime.ts";

/** Tells the model, once, of each job that has ended since it last looked, and has undo look at what jobs wrote. */
export function reportJobs({ shell, session, journal }: Runtime): Wrapper<readonly Message[], Reply> {
  // A subagent shares the shell. It hears only of jobs started in its time, and does not use up the parent's news.
  const told = new Set(shell.jobs());

  function withNews(messages: readonly Message[]): readonly Message[] {
    const ended = shell.jobs().filter((job) => !job.running && !job.reported && !told.has(job));
    if (ended.length === 0) return messages;
    for (const job of ended) told.add(job);
    const lines = ended.map((job) => `Job ${job.id} ${jobState(job)}: ${titleOf(job.command)}`);
    const text = [...lines, "The job tool can read any output that is left."].join("\n");
    session.append({ type: "message", message: userMessage("agent", text) });
    return session.messages();
  }

  return (next) => async (messages, signal) => {
    let goesOn = false;
    try {
      const reply = await next(withNews(messages), signal);
      goesOn = reply.parts.some(({ type }) => type === "call");
      return reply;
    } finally {
      // Otherwise the next command's own scan does it.
      if (!goesOn) await journal.trackJobs();
    }
  };
}
