// Keeps a user's extension to the published interface, and its faults from ending the session.

import { AsyncLocalStorage } from "node:async_hooks";
import { within } from "../../host/within.ts";
import { type CustomTool, checkCustomTool, fromCustomTool } from "../../kernel/custom-tool.ts";
import type { Command, Loop, Parts, Proposal } from "../../kernel/extension.ts";
import { type FeatureParts, perLoop } from "../../kernel/feature.ts";
import type { Seam, Wrapper } from "../../kernel/seam.ts";
import type { Output, Planned, Tool } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject } from "../../util/json.ts";

const PARTS = ["tools", "prompt", "commands", "turn", "answer", "ask", "call", "review", "run", "turnEnd", "close"];
const DECISIONS = ["deny", "ask", "skip-question"];
const CLOSE_MS = 2000;
export const WAIT_SECONDS = 10;

/** Whose code is running. Timers and promises keep it, so an error that nobody catches can still be traced. */
const running = new AsyncLocalStorage<Supervisor | undefined>();

for (const event of ["uncaughtException", "unhandledRejection"] as const) {
  process.on(event, function trace(error: unknown): void {
    const owner = running.getStore();
    owner?.drop(error);
    if (owner || process.listenerCount(event) > 1) return;
    // It is not an extension's, and ends the process as it would have without this listener.
    process.off(event, trace);
    process.nextTick(() => {
      throw error;
    });
  });
}

/** Runs one extension's code, and remembers whether it has failed. */
export class Supervisor {
  /** Such as `The extension guard.ts`. */
  readonly name: string;
  isBroken = false;
  /** Throws if its code may no longer be what was trusted. */
  assertUnchanged = (): void => {};
  readonly #warn: Loop["warn"];

  constructor(name: string, warn: Loop["warn"]) {
    this.name = name;
    this.#warn = warn;
  }

  drop(error: unknown): undefined {
    const cause = messageOf(error).replace(/\s+/g, " ").trim();
    if (!this.isBroken) this.#warn(`${this.name} failed, and the session goes on without it: ${cause}`);
    this.isBroken = true;
  }

  run<T>(work: () => T): T {
    this.assertUnchanged();
    return running.run(this, work);
  }

  /** Undefined once anything of the extension's has thrown. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return this.isBroken ? undefined : this.run(work);
    } catch (error) {
      return this.drop(error);
    }
  }

  /** For work that gets no signal, so that nothing but a time limit could end the wait for it. */
  async attemptAsync<T>(what: string, work: () => T | Promise<T>): Promise<T | undefined> {
    const working = Promise.resolve(this.attempt(work)).catch((error: unknown) => this.drop(error));
    return (await within(working, WAIT_SECONDS * 1000)) ? working : this.drop(tooSlow(what));
  }

  /** If the wrapper fails, what it wraps is still done, and only once. What that throws is not the wrapper's fault. */
  around<In, Out>(wrapper: Wrapper<In, Out> | undefined): Wrapper<In, Out> {
    return (next) => async (input, signal) => {
      if (!wrapper || this.isBroken) return next(input, signal);
      let inner: Promise<Out> | undefined;
      const tracked: Seam<In, Out> = (given, own = signal) => {
        inner = running.run(undefined, next, given, own);
        return inner;
      };
      try {
        const output = await this.run(() => wrapper(tracked)(input, signal));
        if (!isObject(output)) throw new Error("a wrapper must return what next gave it, or one like it.");
        return output;
      } catch (error) {
        const output = await inner;
        signal.throwIfAborted();
        this.drop(error);
        return output ?? next(input, signal);
      }
    };
  }
}

export function tooSlow(what: string): Error {
  return new Error(`it did not ${what} within ${WAIT_SECONDS} s.`);
}

export function publicLoop({ messages, model, tell, emit, warn, askAside }: Loop): Loop {
  const facts: Loop["model"] = () => ({ id: model().id, contextWindow: model().contextWindow });
  return { messages, model: facts, tell, emit, warn, askAside };
}

export function confined(parts: Parts, code: Supervisor): FeatureParts {
  const stray = Object.entries(parts).find(([key, part]) => !PARTS.includes(key) || typeof part !== "function");
  if (stray) throw new Error(`"${stray[0]}" is not one of the functions that it may give: ${PARTS.join(", ")}.`);

  function toolFrom(tool: CustomTool): Tool {
    checkCustomTool(tool);
    return fromCustomTool({ ...tool, run: (...args) => code.run(() => tool.run(...args)) });
  }
  const toolsOf = perLoop((loop) => code.attempt(() => parts.tools?.(publicLoop(loop)).map(toolFrom)));

  function commandFrom(command: Command): Command {
    if (!/^[\p{L}\p{N}_:.-]+$/u.test(command.name ?? "") || typeof command.summary !== "string") {
      throw new Error("a command needs a name of one word, with no slash, and a summary.");
    }
    if ("run" in command) return { ...command, run: (...args) => code.run(() => command.run(...args)) };
    if (!command.expand) throw new Error(`/${command.name} needs a run or an expand function.`);
    return { ...command, expand: (...args) => code.run(() => command.expand(...args)) };
  }

  const listed = async <T>(part: string, list: () => Promise<T[] | undefined>): Promise<T[]> =>
    (await code.attemptAsync(`finish ${part}()`, list)) ?? [];

  return {
    tools: (loop) => (!code.isBroken && toolsOf(loop)) || [],
    prompt: () => listed("prompt", async () => (await parts.prompt?.())?.map(String)),
    commands: () => listed("commands", async () => (await parts.commands?.())?.map(commandFrom)),
    judgesPrompts: parts.turn !== undefined,
    turn: code.around(parts.turn),
    answer: code.around(parts.answer),
    ask: (loop) => code.around(code.attempt(() => parts.ask?.(publicLoop(loop)))),
    call: (loop) => code.around(code.attempt(() => parts.call?.(publicLoop(loop)))),
    // A guard is never dropped for a fault: that would let through whatever it was there to stop.
    async review(planned, loop) {
      try {
        const opinion = parts.review && (await code.run(() => parts.review?.(copyOf(planned), publicLoop(loop))));
        if (!opinion) return undefined;
        if (!DECISIONS.includes(opinion.decision)) throw new Error(`the decisions are ${DECISIONS.join(", ")}.`);
        return { decision: opinion.decision, reason: String(opinion.reason ?? `${code.name} objects.`) };
      } catch (error) {
        throw new Error(`${code.name} failed to review this call: ${messageOf(error)}`);
      }
    },
    run(loop) {
      const run = code.attempt(() => parts.run?.(publicLoop(loop)));
      const wrapper = code.around<Planned, Output>(
        run && ((next) => (planned, signal) => run(copyOf(planned), () => next(planned, signal), signal)),
      );
      return (planned, proceed, signal) => wrapper(proceed)(planned, signal);
    },
    turnEnd: (result) => code.attemptAsync("finish turnEnd()", () => parts.turnEnd?.(result)),
    close: async () => void (await within((async () => parts.close?.())(), CLOSE_MS)),
  };
}

/** So that changing it changes nothing of what is judged and run. */
function copyOf({ call, action: { title, effects, preview } }: Planned): Proposal {
  return structuredClone({ call, action: { title, effects, preview } });
}
