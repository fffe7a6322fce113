// The kernel's steps in asking the model.

import { maskAll } from "../host/mask.ts";
import { ModelError } from "../util/errors.ts";
import type { Budget } from "./budget.ts";
import type { Kernel } from "./compose.ts";
import type { FeatureHost, FeatureLoop } from "./feature.ts";
import { type Message, type Reply, textOf, userMessage } from "./message.ts";
import type { ModelDelta } from "./model.ts";
import { type Seam, type Wrapper, wrap } from "./seam.ts";
import { builtinPrompt } from "./system-prompt.ts";
import type { Tool, ToolSpec } from "./tool.ts";

const CHANGED = "This has changed since the session began, and replaces its earlier version:\n\n";

/**
 * Logs the model, system prompt and tools whenever they change. The system prompt is written once and then
 * replayed, on resume too, because one changed byte in it would lose the provider's whole cache. Instructions
 * that have changed since then are appended instead.
 */
export function logContext(kernel: Kernel, loop: FeatureLoop, own: readonly string[]): Wrapper<void, Reply> {
  const { session } = loop;
  let checked: readonly unknown[] = [];

  async function log(): Promise<void> {
    const logged = session.context();
    const { id, contextWindow } = loop.model();
    const sections = await sectionsOf(kernel, own);
    const opening = kernel.options.systemPrompt ?? builtinPrompt(kernel.host.workspace, loop.model());
    const system = logged?.system ?? [opening, ...sections].join("\n\n").toWellFormed();
    const tools = specsOf(loop.tools());
    const modelChanged = logged?.model !== id || logged.contextWindow !== contextWindow;
    if (modelChanged || JSON.stringify(logged?.tools) !== JSON.stringify(tools)) {
      session.append({ type: "context", model: id, contextWindow, system, tools });
    }
    const told = session.messages().filter((message) => message.role === "user" && message.kind === "section");
    for (const section of unknownOf(sections, system, told.map(textOf))) {
      loop.tell(CHANGED + section, { keep: true, kind: "section" });
    }
  }

  return (next) => async (_, signal) => {
    kernel.host.budget.check();
    await loop.model().prepare?.(signal);
    // The history is a new array only after a rewind or a compaction, so most steps skip this.
    const inputs = [session.messages(), loop.model().id, loop.model().contextWindow, ...loop.tools()];
    if (inputs.length !== checked.length || inputs.some((input, at) => input !== checked[at])) await log();
    checked = inputs;
    return next(undefined, signal);
  };
}

/** They are masked as the log will mask them, so that the two can be compared. */
async function sectionsOf({ host, parts, options }: Kernel, own: readonly string[]): Promise<string[]> {
  const found: string[] = [];
  if (options.systemPrompt === undefined) for (const part of parts) found.push(...((await part.prompt?.()) ?? []));
  return maskAll([...found, options.instructions ?? "", ...own].filter(Boolean), host.keys.values());
}

/** The sections whose latest version, by their first line, the model has not been given. */
function unknownOf(sections: readonly string[], system: string, told: readonly string[]): string[] {
  const headings = sections.map((text) => text.split("\n", 1)[0]);
  return sections.filter((text, index) => {
    const latest = told.findLast((earlier) => `${earlier}\n`.startsWith(`${CHANGED}${headings[index]}\n`));
    if (latest !== undefined) return latest !== CHANGED + text;
    // Being inside the system prompt is not enough: its last lines may have been deleted.
    const isFollowed = headings.slice(index + 1).some((heading) => system.includes(`${text}\n\n${heading}`));
    return !isFollowed && !system.endsWith(text);
  });
}

export function specsOf(tools: readonly Tool[]): ToolSpec[] {
  const names = new Set<string | undefined>(tools.map(({ name }) => name));
  const specs = tools
    .filter(({ foundBy }) => !names.has(foundBy))
    .map(({ name, description, parameters }) => ({ name, description, parameters }));
  return specs.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A step is counted as it begins, so that subagents side by side cannot pass the limit together. */
export function countStep({ budget }: FeatureHost): Wrapper<void, Reply> {
  return (next) => (_, signal) => {
    budget.check();
    budget.steps++;
    return next(undefined, signal).catch((error: unknown) => {
      budget.steps--;
      throw error;
    });
  };
}

/** One request, built only from what the log holds. */
export function askModel({ budget }: FeatureHost, loop: FeatureLoop): Seam<void, Reply> {
  const { session } = loop;
  return async (_, signal) => {
    signal.throwIfAborted();
    const [model, messages] = [loop.model(), session.messages()];
    const { system = "", tools = [] } = session.context() ?? {};
    const start = Date.now();
    let partial = "";
    const emit = (delta: ModelDelta): void => {
      if (delta.type === "text_delta") partial += delta.text;
      loop.emit(delta);
    };
    loop.emit({ type: "request", model: model.id, messages: messages.length });
    try {
      const request = { system, tools, messages, cacheKey: session.id, readBlob: session.readBlob };
      const reply = await charged(budget, model.reply(request, { signal, emit }));
      return { ...reply, timing: { start, ms: Date.now() - start } };
    } catch (error) {
      if (signal.aborted && partial) session.append({ type: "partial", text: partial.toWellFormed() });
      throw error;
    }
  };
}

export async function askAside(
  { host, parts }: Kernel,
  loop: FeatureLoop,
  system: string,
  text: string,
  signal: AbortSignal,
): Promise<Reply> {
  host.budget.checkCost();
  const messages: Message[] = [];
  const tell = (more: string): void => void messages.push(userMessage("agent", maskAll(more, host.keys.values())));
  tell(text);
  const request = { system, tools: [], messages, cacheKey: loop.session.id, readBlob: loop.session.readBlob };
  const wrappers = parts.map((part) => part.request?.({ tell, emit: loop.emit }));
  const ask = wrap(wrappers, () => charged(host.budget, loop.model().reply(request, { signal, emit() {} })));
  return ask(undefined, signal);
}

/** A reply that was of no use has been paid for too. */
async function charged(budget: Budget, asking: Promise<Reply>): Promise<Reply> {
  try {
    const reply = await asking;
    budget.charge(reply);
    return reply;
  } catch (error) {
    const spent = error instanceof ModelError ? error.details.spent : undefined;
    // A server that gave no counts for an empty reply has not made the whole turn's cost unknown.
    if (spent && spent.usage.input > 0) budget.charge(spent);
    throw error;
  }
}
