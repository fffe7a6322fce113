import type { Approver } from "../../core/approval.ts";
import type { FileChange, FileDiff } from "../../core/change.ts";
import type { AgentEvent } from "../../core/event.ts";
import type { Message } from "../../core/message.ts";
import type { TurnResult } from "../../core/outcome.ts";
import { isDependency } from "../../host/generated.ts";
import type { WorkspaceCopy } from "../../host/workspace-copy.ts";
import { workOf } from "../../verify/turn-work.ts";
import type { Prompt } from "../../wrappers/prepare-prompt.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { checkMemory } from "../../wrappers/verify-memory.ts";
import type { AgentOptions } from "../api.ts";
import { composeTurn } from "../compose.ts";
import { openRuntime } from "../open-runtime.ts";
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
export interface Attempt {
  number: number;
  model: string;
  result: TurnResult;
  ms: number;
  /** Whether the prompt got as far as the model. */
  asked: boolean;
  copy: WorkspaceCopy;
  /** The model's own, without what the check wrote. */
  changes: readonly FileChange[];
  /** Both sides of each change, if it passed. */
  images: ReadonlyMap<string, Uint8Array>;
  /** Whether it also changed things that cannot be carried over, such as installed packages. */
  partial: boolean;
  diffs: readonly FileDiff[];
}

/** One whole turn, check included, in a copy. */
export async function runAttempt(real: Runtime, room: Room, brief: Brief, signal: AbortSignal): Promise<Attempt> {
  const { number, model, prompt } = brief;
  const options = { ...brief.options, session: undefined, mode: real.mode(), approve: approverFor(real, number) };
  let listening = false; // the warnings of opening are the real workspace's, and have been shown
  const { runtime, mcp, configure, close } = await openRuntime(options, isolated(real, room), (event) => {
    if (listening) brief.onEvent(event);
  });
  try {
    if (runtime.model().id !== model) await configure({ model });
    // One purse for all, so that the cost limit covers the total.
    Object.defineProperty(runtime.tally, "totalUsd", {
      get: () => real.tally.totalUsd,
      set(total: number) {
        real.tally.totalUsd = total;
      },
    });
    checkMemory(runtime).isCopy = true;
    for (const message of brief.history) retell(real, runtime, message);
    listening = true;
    const start = Date.now();
    const result = await composeTurn(runtime, mcp, () => [])(prompt, signal);
    const ms = Date.now() - start;

    const work = workOf(runtime);
    const changes = work.changes.filter(({ path, after }) => !isDependency(path) && after?.kind !== "unsaved");
    const paths = new Set(changes.map(({ path }) => path));
    const { files } = paths.size > 0 ? await runtime.journal.diff({}) : { files: [] };
    const images = new Map<string, Uint8Array>();
    for (const state of result.status === "done" ? changes.flatMap(({ before, after }) => [before, after]) : []) {
      const bytes = state?.kind === "file" && (await runtime.journal.readImage(state.hash));
      if (bytes) images.set(state.hash, bytes);
    }
    const partial = work.gaps.length > 0 || changes.length < work.changes.length;
    const diffs = files.filter(({ path }) => paths.has(path));
    return {
      number,
      model,
      result,
      ms,
      asked: runtime.tally.steps > 0,
      copy: room.copy,
      changes,
      images,
      partial,
      diffs,
    };
  } finally {
    await close();
  }
}

/** A rule could not be saved from here, so "always" is not offered. */
function approverFor({ approve }: Runtime, number: number): Approver | undefined {
  if (!approve) return undefined;
  return (request, options) =>
    approve({ ...request, always: undefined, reason: `Attempt ${number}: ${request.reason}` }, options);
}

function retell(real: Runtime, { session }: Runtime, message: Message): void {
  for (const part of message.role === "assistant" ? [] : message.content) {
    if (part.type === "media") session.putBlob(real.session.readBlob(part.blob));
  }
  // Signed reasoning is bound to the system prompt, which names another folder here.
  session.append({ type: "message", message: message.role === "assistant" ? { ...message, origin: "" } : message });
}
