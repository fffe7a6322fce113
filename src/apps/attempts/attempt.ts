import { join } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { openWithFeatures } from "../../agent/open.ts";
import { smallText } from "../../host/files.ts";
import { checkoutOf } from "../../host/git-layout.ts";
import { openScratch } from "../../host/scratch.ts";
import { copyWorkspace, type WorkspaceCopy } from "../../host/workspace-copy.ts";
import type { Approver } from "../../kernel/approval.ts";
import { composeTurn } from "../../kernel/compose.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import { type FeatureHost, type FeatureLoop, serviceOf } from "../../kernel/feature.ts";
import type { Message } from "../../kernel/message.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { Prompt } from "../../kernel/seam.ts";
import { type AttemptChanges, collectChanges } from "./changes.ts";
import { type AttemptDir, isolated } from "./isolate.ts";

interface AttemptSpec {
  number: number;
  model: string;
  prompt: Prompt;
  /** The conversation before the prompt. */
  history: readonly Message[];
  options: AgentOptions;
}

/** All that is needed of an attempt once its copy has gone. */
export interface Attempt extends AttemptChanges {
  number: number;
  model: string;
  result: TurnResult;
  ms: number;
  /** Whether the prompt got as far as the model. */
  asked: boolean;
  cutsTests: boolean;
}

/** Runs the attempts side by side. However it ends, they have all stopped, been paid for and been removed. */
export async function runAttempts(real: FeatureHost, specs: AttemptSpec[], given: AbortSignal): Promise<Attempt[]> {
  const { emit, warn } = real.main;
  const hasSandbox = (await real.shell.sandbox()).available;
  if (!hasSandbox)
    warn("There is no sandbox, so only their working folder keeps the attempts' commands from your files.");
  emit({ type: "activity", text: "Copying the workspace for each attempt" });
  given.throwIfAborted();
  const failure = new AbortController();
  const signal = AbortSignal.any([given, failure.signal]);
  const runs = specs.map(async (spec) => {
    const scratch = openScratch(real.paths);
    try {
      const copy = await copyWorkspace(real.paths, scratch.path, hasSandbox, signal);
      return await runAttempt(real, { folder: scratch.path, copy, hasSandbox }, spec, signal);
    } catch (error) {
      failure.abort(error);
      throw error;
    } finally {
      scratch.close();
    }
  });
  await Promise.allSettled(runs);
  return Promise.all(runs);
}

/** One whole turn, check included, in a copy. */
async function runAttempt(
  real: FeatureHost,
  dir: AttemptDir,
  spec: AttemptSpec,
  signal: AbortSignal,
): Promise<Attempt> {
  const { number, model, prompt } = spec;
  const options = { ...spec.options, session: undefined, mode: real.mode(), approve: approverFor(real, number) };
  let asked = false;
  let listening = false; // the warnings of opening are the real workspace's, and have been shown
  const { kernel, configure, close } = await openWithFeatures(options, isolated(real, dir), (event) => {
    asked ||= event.type === "request";
    const line = listening && lineFor(event);
    if (line) real.main.emit({ type: "activity", text: `Attempt ${number}: ${line}`, attempt: number });
  });
  const { host } = kernel;
  try {
    if (host.main.model().id !== model) await configure({ model });
    for (const message of spec.history) copyMessage(real.main, host.main, message);
    const stash = stashOf(dir.copy);
    listening = true;
    const start = Date.now();
    let result = await composeTurn(kernel)(prompt, signal);
    const ms = Date.now() - start;
    real.budget.addToTurn(result);
    // Applying it would take the stashed work out of the user's files, and the stash goes with the copy.
    if (result.status === "done" && stashOf(dir.copy) !== stash) {
      result = { ...result, status: "unverified", error: "It left uncommitted work in a git stash." };
    }
    const cutsTests = serviceOf(host, "checker").cutsTests();
    return { number, model, result, ms, asked, cutsTests, ...(await collectChanges(host, dir.copy)) };
  } finally {
    await close();
  }
}

function lineFor(event: AgentEvent): string | undefined {
  if (event.type === "call_start") return event.title;
  if (event.type === "check") return `check ${event.passed ? "passed" : "failed"}`;
  if (event.type === "retry") return event.reason;
  return event.type === "notice" || event.type === "activity" ? event.text : undefined;
}

function stashOf({ workspace }: WorkspaceCopy): string {
  return smallText(join(checkoutOf(workspace) ?? workspace, ".git/logs/refs/stash"));
}

/** A rule could not be saved from here, so "always" is not offered. */
function approverFor({ approve }: FeatureHost, number: number): Approver | undefined {
  if (!approve) return undefined;
  return (request, options) =>
    approve({ ...request, always: undefined, reason: `Attempt ${number}: ${request.reason}` }, options);
}

function copyMessage(real: FeatureLoop, { session }: FeatureLoop, message: Message): void {
  for (const part of message.role === "assistant" ? [] : message.content) {
    if (part.type === "media") session.putBlob(real.session.readBlob(part.blob));
  }
  // Signed reasoning is bound to the system prompt, which names another folder here.
  session.append({ type: "message", message: message.role === "assistant" ? { ...message, origin: "" } : message });
}
