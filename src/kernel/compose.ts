// All the wiring: where the kernel's own steps stand, and where the features' parts go between them.

import type { Denial } from "./approval.ts";
import { askAside, askModel, countStep, logContext } from "./ask.ts";
import type { Environment, FeatureHost, FeatureLoop, FeatureParts, LoopSpec } from "./feature.ts";
import { type Steps, toolLoop } from "./loop.ts";
import { type Call, resultOf, userMessage } from "./message.ts";
import { SMALL_WINDOW } from "./model.ts";
import type { TurnResult } from "./outcome.ts";
import { authorize, permit } from "./permit.ts";
import { plan, resolveCall } from "./plan.ts";
import { expandPrompt } from "./prompt.ts";
import { logIntent, runAction, truncate } from "./run.ts";
import { schedule } from "./schedule.ts";
import { type Prompt, type Seam, type Wrapper, wrap } from "./seam.ts";
import type { Output, Planned, Tool } from "./tool.ts";
import { endingOf, finishTurn } from "./turn.ts";

/** What the kernel's own steps share. Features never see it. */
export interface Kernel {
  readonly host: FeatureHost;
  /** Outermost first. They are all here before the first turn. */
  readonly parts: FeatureParts[];
  /** The calls that were refused in the current turn. */
  readonly denied: Denial[];
  /** Calls that ignored an abort and are still running. */
  readonly stragglers: Set<Promise<unknown>>;
  readonly options: KernelOptions;
}

/** The SDK's options of these names. */
export interface KernelOptions {
  systemPrompt?: string;
  instructions?: string;
  builtinTools?: readonly string[];
}

export function openKernel(environment: Environment, main: LoopSpec, options: KernelOptions): Kernel {
  const shared = { parts: [] as FeatureParts[], denied: [], stragglers: new Set<Promise<unknown>>(), options };
  const host: FeatureHost = {
    ...environment,
    workspace: environment.paths.workspace,
    main: openLoop(() => kernel, main),
    get services() {
      return Object.assign({}, ...shared.parts.map(({ services }) => services));
    },
    openLoop: (spec) => openLoop(() => kernel, spec),
    runTurn: (title, work, signal) => finishTurn(kernel, title, work, signal),
    expand: (prompt, signal) => expandPrompt(kernel, prompt, signal),
    async perform(id, effects, work, signal) {
      const done: Awaited<ReturnType<typeof work>>[] = [];
      async function run(): Promise<Output> {
        done.push(await work());
        return { content: "" };
      }
      const call: Call = { type: "call", id, name: "", input: "{}" };
      await wrap(runWrappers(kernel, host.main), run)(
        { call, action: { title: id, effects, run }, internal: true },
        signal,
      );
      if (done.length === 0) throw new Error(`An extension kept ${id} from running.`);
      return done[0] as Awaited<ReturnType<typeof work>>;
    },
  };
  const kernel: Kernel = { ...shared, host };
  return kernel;
}

export function composeTurn(kernel: Kernel): Seam<Prompt, TurnResult> {
  const { host, parts } = kernel;
  const answer = wrap(
    parts.map((part) => part.answer),
    host.main.answer,
  );
  const turn = wrap(
    parts.map((part) => part.turn),
    async (prompt, signal) => {
      const reply = await answer({ ...(await host.expand(prompt, signal)), kind: "prompt" }, signal);
      return endingOf(reply, host.main.session.answer());
    },
  );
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

/** The kernel comes as a function, because the main loop is a part of it. */
function openLoop(kernel: () => Kernel, spec: LoopSpec): FeatureLoop {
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
    tools: () => withTheirParts(toolsOf(kernel(), loop).filter(spec.offers ?? Boolean)),
    askAside: (system, text, signal) => askAside(kernel(), loop, system, text, signal),
    authorize: (call, action, signal) => authorize(kernel(), loop, call, action, signal),
    deny(call, title, reason) {
      kernel().denied.push({ tool: call.name, title, reason, allow: null });
      return { ...resultOf(call, "denied", `Denied. ${reason}`), title };
    },
    answer(prompt, signal) {
      steps ??= composeSteps(kernel(), loop, spec);
      return toolLoop(steps, prompt, signal);
    },
  };
  return loop;
}

function toolsOf({ parts, options: { builtinTools } }: Kernel, loop: FeatureLoop): Tool[] {
  // In a small window, the other built-in tools cost more room, and more wrong choices, than they are worth.
  const isRoomy = loop.model().contextWindow > SMALL_WINDOW;
  const byName = new Map<string, Tool>();
  for (const tool of parts.flatMap((part) => part.tools?.(loop) ?? [])) {
    const isWanted = tool.custom || (builtinTools?.includes(tool.name) ?? (isRoomy || tool.essential));
    if (isWanted && !byName.has(tool.name)) byName.set(tool.name, tool);
  }
  return [...byName.values()];
}

/** A tool that does the work of others must not bring back one that was left out, or stand in for a user's own. */
function withTheirParts(tools: readonly Tool[]): Tool[] {
  const isThere = (name: string): boolean => tools.some((tool) => tool.name === name && !tool.custom);
  return tools.filter(({ madeOf }) => madeOf?.tools.every(isThere) ?? true);
}
