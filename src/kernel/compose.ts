// All the wiring: where the kernel's own steps stand, and where the features' parts go between them.

import { logIntent, runAction, schedule, truncate } from "./act.ts";
import type { Denial } from "./approval.ts";
import { askAside, askModel, countStep, logContext } from "./ask.ts";
import type { Environment, FeatureHost, FeatureLoop, FeatureParts, LoopSpec } from "./feature.ts";
import { type Steps, toolLoop } from "./loop.ts";
import { type Call, resultOf, userMessage } from "./message.ts";
import { isSmall } from "./model.ts";
import type { TurnResult } from "./outcome.ts";
import { authorize, permit } from "./permit.ts";
import { plan, resolveCall } from "./plan.ts";
import { type Prompt, type Seam, type Wrapper, wrap } from "./seam.ts";
import type { Effect, Output, Planned, Tool } from "./tool.ts";
import { endingOf, expandPrompt, finishTurn } from "./turn.ts";

/** The SDK's options of these names. */
type KernelOptions = { systemPrompt?: string; instructions?: string; builtinTools?: readonly string[] };

/** What the kernel's own steps share. Features see only its `host`. */
export class Kernel {
  readonly host: FeatureHost;
  /** Outermost first. They are all here before the first turn. */
  readonly parts: FeatureParts[] = [];
  /** The calls that were refused in the current turn. */
  readonly denied: Denial[] = [];
  /** Calls that ignored an abort and are still running. */
  readonly stragglers = new Set<Promise<unknown>>();
  readonly options: KernelOptions;

  constructor(environment: Environment, main: LoopSpec, options: KernelOptions) {
    this.options = options;
    this.host = {
      ...environment,
      workspace: environment.paths.workspace,
      main: openLoop(this, main),
      services: {},
      openLoop: (spec) => openLoop(this, spec),
      runTurn: (title, work, signal) => finishTurn(this, title, work, signal),
      expand: (prompt, signal) => expandPrompt(this, prompt, signal),
      perform: (id, effects, work, signal) => this.#perform(id, effects, work, signal),
    };
  }

  add(...parts: readonly FeatureParts[]): void {
    this.parts.push(...parts);
    Object.assign(this.host.services, ...parts.map(({ services }) => services));
  }

  async #perform<T>(id: string, effects: readonly Effect[], work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    let done: { value: T } | undefined;
    async function run(): Promise<Output> {
      done = { value: await work() };
      return { content: "" };
    }
    const call: Call = { type: "call", id, name: "", input: "{}" };
    const planned: Planned = { call, action: { title: id, effects, run }, internal: true };
    await wrap(runWrappers(this, this.host.main), run)(planned, signal);
    if (!done) throw new Error(`An extension kept ${id} from running.`);
    return done.value;
  }
}

export function composeTurn(kernel: Kernel): Seam<Prompt, TurnResult> {
  const { host, parts } = kernel;
  const [turning, answering] = [parts.map((part) => part.turn), parts.map((part) => part.answer)];
  const answer = wrap(answering, host.main.answer);
  const turn = wrap(turning, async (prompt, signal) => {
    const message = { ...(await host.expand(prompt, signal)), kind: "prompt" };
    // The wrappers go by what the model is like, which for an embedded one is known only once it is loaded.
    await host.main
      .model()
      .prepare?.(signal)
      .catch((error: unknown) => {
        host.main.session.append({ type: "message", message });
        throw error;
      });
    return endingOf(await answer(message, signal), host.main.session.answer());
  });
  return (prompt, signal) => host.runTurn(prompt.text, (own) => turn(prompt, own), signal);
}

function composeSteps(kernel: Kernel, loop: FeatureLoop, spec: LoopSpec): Steps {
  const { host, parts } = kernel;
  const asking = [
    logContext(kernel, loop, spec.sections ?? []),
    ...parts.map((part) => part.ask?.(loop)),
    countStep(host),
    ...parts.map((part) => part.request?.(loop)),
  ];
  const calling = [
    resolveCall(loop),
    schedule(kernel, loop),
    truncate(host, loop),
    ...parts.map((part) => part.call?.(loop)),
  ];
  const running = [permit(kernel, loop), logIntent(loop), ...runWrappers(kernel, loop)];
  return {
    log: (message) => loop.session.append({ type: "message", message }),
    ask: wrap(asking, askModel(host, loop)),
    act: wrap(calling, plan(loop, wrap(running, runAction(host, loop)))),
    steering: spec.steering ?? (() => []),
  };
}

function runWrappers({ parts }: Kernel, loop: FeatureLoop): Wrapper<Planned, Output>[] {
  return parts
    .flatMap((part) => part.run?.(loop) ?? [])
    .map((run) => (next) => (planned, signal) => run(planned, () => next(planned, signal), signal));
}

function openLoop(kernel: Kernel, spec: LoopSpec): FeatureLoop {
  const { session, emit, model } = spec;
  let steps: Steps | undefined;
  const loop: FeatureLoop = {
    session,
    emit,
    model,
    messages: session.messages,
    tell: (text, options) =>
      session.append({ type: "message", message: { ...userMessage("agent", text), ...options } }),
    warn: (text) => emit({ type: "notice", level: "warning", text }),
    tools: () => withTheirParts(toolsOf(kernel, loop).filter(spec.offers ?? Boolean)),
    askAside: (system, text, signal) => askAside(kernel, loop, system, text, signal),
    authorize: (call, action, signal) => authorize(kernel, loop, call, action, signal),
    deny(call, title, reason) {
      kernel.denied.push({ tool: call.name, title, reason, allow: null });
      return { ...resultOf(call, "denied", `Denied. ${reason}`), title };
    },
    answer(prompt, signal) {
      steps ??= composeSteps(kernel, loop, spec);
      return toolLoop(steps, prompt, signal);
    },
  };
  return loop;
}

function toolsOf({ parts, options: { builtinTools } }: Kernel, loop: FeatureLoop): Tool[] {
  // For a small model, the other built-in tools cost more room, and more wrong choices, than they are worth.
  const isRoomy = !isSmall(loop.model());
  const byName = new Map<string, Tool>();
  for (const part of parts) {
    for (const tool of part.tools?.(loop) ?? []) {
      const isWanted = tool.custom || (builtinTools?.includes(tool.name) ?? (isRoomy || tool.essential));
      if (isWanted && !byName.has(tool.name)) byName.set(tool.name, tool);
    }
  }
  return [...byName.values()];
}

/** A tool that does the work of others must not bring back one that was left out, or stand in for a user's own. */
function withTheirParts(tools: readonly Tool[]): Tool[] {
  const isThere = (name: string): boolean => tools.some((tool) => tool.name === name && !tool.custom);
  return tools.filter(({ madeOf }) => madeOf?.tools.every(isThere) ?? true);
}
