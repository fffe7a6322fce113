import type { AgentOptions } from "../../agent/api.ts";
import { copyWorkspace, openScratch } from "../../host/workspace-copy.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Message } from "../../kernel/message.ts";
import type { Prompt } from "../../kernel/seam.ts";
import { type Attempt, runAttempt } from "./attempt.ts";

export interface Race {
  /** One for each attempt. */
  models: readonly string[];
  prompt: Prompt;
  history: readonly Message[];
  options: AgentOptions;
}

/** Runs the attempts side by side. However it ends, they have all stopped, been paid for and been removed. */
export async function runAll(real: FeatureHost, { models, ...shared }: Race, signal: AbortSignal): Promise<Attempt[]> {
  const { paths, budget } = real;
  const { emit } = real.main;
  const hasSandbox = (await real.shell.sandbox()).available;
  if (!hasSandbox) {
    const text = "There is no sandbox, so only their working folder keeps the attempts' commands from your files.";
    emit({ type: "notice", level: "warning", text });
  }
  emit({ type: "activity", text: "Copying the workspace for each attempt" });
  const broken = new AbortController();
  const stop = (): void => broken.abort(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);

  const runs = models.map(async (model, index) => {
    const number = index + 1;
    const scratch = openScratch(paths);
    function onEvent(event: AgentEvent): void {
      const text = lineFor(event);
      if (text) emit({ type: "activity", text: `Attempt ${number}: ${text}` });
    }
    try {
      const copy = await copyWorkspace(paths, scratch.path, hasSandbox, broken.signal);
      const room = { folder: scratch.path, copy, hasSandbox };
      const attempt = await runAttempt(real, room, { ...shared, number, model, onEvent }, broken.signal);
      budget.addToTurn(attempt.result);
      return attempt;
    } catch (error) {
      broken.abort(error);
      throw error;
    } finally {
      scratch.close();
    }
  });
  await Promise.allSettled(runs);
  signal.removeEventListener("abort", stop);
  return Promise.all(runs);
}

function lineFor(event: AgentEvent): string | undefined {
  if (event.type === "call_start") return event.title;
  if (event.type === "check") return `check ${event.passed ? "passed" : "failed"}`;
  if (event.type === "retry") return event.reason;
  return event.type === "notice" || event.type === "activity" ? event.text : undefined;
}
