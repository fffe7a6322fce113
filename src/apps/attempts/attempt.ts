import { join } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { openWithFeatures } from "../../agent/open.ts";
import { smallText } from "../../host/files.ts";
import { checkoutOf } from "../../host/git-layout.ts";
import type { WorkspaceCopy } from "../../host/workspace-copy.ts";
import type { Approver } from "../../kernel/approval.ts";
import { composeTurn } from "../../kernel/compose.ts";
import type { AgentEvent } from "../../kernel/event.ts";
import type { FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import type { Message } from "../../kernel/message.ts";
import type { TurnResult } from "../../kernel/outcome.ts";
import type { Prompt } from "../../kernel/seam.ts";
import { type Harvest, harvestOf } from "./harvest.ts";
import { isolated, type Room } from "./isolate.ts";

export interface Brief {
  number: number;
  model: string;
  prompt: Prompt;
  /** The conversation before the prompt. */
  history: readonly Message[];
  options: AgentOptions;
  onEvent(event: AgentEvent): void;
}

/** All that is needed of an attempt once its copy has gone. */
export interface Attempt extends Harvest {
  number: number;
  model: string;
  result: TurnResult;
  ms: number;
  /** Whether the prompt got as far as the model. */
  asked: boolean;
  copy: WorkspaceCopy;
}

/** One whole turn, check included, in a copy. */
export async function runAttempt(real: FeatureHost, room: Room, brief: Brief, signal: AbortSignal): Promise<Attempt> {
  const { number, model, prompt } = brief;
  const options = { ...brief.options, session: undefined, mode: real.mode(), approve: approverFor(real, number) };
  let asked = false;
  let listening = false; // the warnings of opening are the real workspace's, and have been shown
  const { kernel, configure, close } = await openWithFeatures(options, isolated(real, room), (event) => {
    asked ||= event.type === "request";
    if (listening) brief.onEvent(event);
  });
  const { host } = kernel;
  try {
    if (host.main.model().id !== model) await configure({ model });
    for (const message of brief.history) retell(real.main, host.main, message);
    const stash = stashOf(room.copy);
    listening = true;
    const start = Date.now();
    let result = await composeTurn(kernel)(prompt, signal);
    const ms = Date.now() - start;
    // Applying it would take the stashed work out of the user's files, and the stash goes with the copy.
    if (result.status === "done" && stashOf(room.copy) !== stash) {
      result = { ...result, status: "unverified", error: "It left uncommitted work in a git stash." };
    }
    const { copy } = room;
    const harvest = await harvestOf(host, copy, result.status === "done");
    return { number, model, result, ms, asked, copy, ...harvest };
  } finally {
    await close();
  }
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

function retell(real: FeatureLoop, { session }: FeatureLoop, message: Message): void {
  for (const part of message.role === "assistant" ? [] : message.content) {
    if (part.type === "media") session.putBlob(real.session.readBlob(part.blob));
  }
  // Signed reasoning is bound to the system prompt, which names another folder here.
  session.append({ type: "message", message: message.role === "assistant" ? { ...message, origin: "" } : message });
}
