// Keeps a user's extension to the published interface, and its faults from ending the session.

import { within } from "../../host/within.ts";
import { fromCustomTool } from "../../kernel/custom-tool.ts";
import type { Command, Loop, Parts, Proposal } from "../../kernel/extension.ts";
import { type FeatureParts, perLoop } from "../../kernel/feature.ts";
import type { Seam, Wrapper } from "../../kernel/seam.ts";
import type { Output, Planned } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject } from "../../util/json.ts";

const PARTS = ["tools", "prompt", "commands", "turn", "answer", "ask", "call", "review", "run", "turnEnd", "close"];
const DECISIONS = ["deny", "ask", "skip-question"];
const CLOSE_MS = 2000;

export interface Loaded {
  /** Such as `The extension guard.ts`. */
  name: string;
  /** Throws if its code may no longer be what was trusted. */
  assertUnchanged(): void;
  warn(text: string): void;
}

export function publicLoop({ messages, model, tell, emit, warn, askAside }: Loop): Loop {
  const facts: Loop["model"] = () => ({ id: model().id, contextWindow: model().contextWindow });
  return { messages, model: facts, tell, emit, warn, askAside };
}

export function confined(parts: Parts, { name, assertUnchanged, warn }: Loaded): FeatureParts {
  const stray = Object.entries(parts).find(([key, part]) => !PARTS.includes(key) || typeof part !== "function");
  if (stray) throw new Error(`"${stray[0]}" is not one of the functions that it may give: ${PARTS.join(", ")}.`);
  let isBroken = false;

  function drop(error: unknown): undefined {
    if (!isBroken) warn(`${name} failed, and the session goes on without it: ${messageOf(error)}`);
    isBroken = true;
  }

  /** Undefined once anything of the extension's has thrown. */
  function safely<T>(work: () => T): T | undefined {
    try {
      return isBroken ? undefined : checked(work)();
    } catch (error) {
      return drop(error);
    }
  }

  const awaited = <T>(work: () => T | Promise<T>): Promise<T | undefined> => Promise.resolve(safely(work)).catch(drop);

  function checked<Args extends unknown[], T>(work: (...args: Args) => T): (...args: Args) => T {
    return (...args) => {
      assertUnchanged();
      return work(...args);
    };
  }

  /** If the wrapper fails, what it wraps is still done, and only once. What that throws is not the wrapper's fault. */
  function around<In, Out>(wrapper: Wrapper<In, Out> | undefined): Wrapper<In, Out> {
    return (next) => async (input, signal) => {
      if (!wrapper || isBroken) return next(input, signal);
      let inner: Promise<Out> | undefined;
      const tracked: Seam<In, Out> = (given, own = signal) => {
        inner = next(given, own);
        return inner;
      };
      try {
        const output = await checked(wrapper)(tracked)(input, signal);
        if (!isObject(output)) throw new Error("a wrapper must return what next gave it, or one like it.");
        return output;
      } catch (error) {
        const output = await inner;
        signal.throwIfAborted();
        drop(error);
        return output ?? next(input, signal);
      }
    };
  }

  const toolsFor = perLoop((loop) =>
    safely(() =>
      parts.tools?.(publicLoop(loop)).map((tool) => fromCustomTool({ ...tool, run: tool.run && checked(tool.run) })),
    ),
  );

  function commandFrom(command: Command): Command {
    if (!/^[\p{L}\p{N}_:.-]+$/u.test(command.name ?? "") || typeof command.summary !== "string") {
      throw new Error("a command needs a name of one word, with no slash, and a summary.");
    }
    return "run" in command
      ? { ...command, run: checked(command.run) }
      : { ...command, expand: checked(command.expand) };
  }

  return {
    tools: (loop) => (!isBroken && toolsFor(loop)) || [],
    prompt: async () => (await awaited(async () => (await parts.prompt?.())?.map(String))) ?? [],
    commands: async () => (await awaited(async () => (await parts.commands?.())?.map(commandFrom))) ?? [],
    judgesPrompts: parts.turn !== undefined,
    turn: around(parts.turn),
    answer: around(parts.answer),
    ask: (loop) => around(safely(() => parts.ask?.(publicLoop(loop)))),
    call: (loop) => around(safely(() => parts.call?.(publicLoop(loop)))),
    // A guard is never dropped for a fault: that would let through whatever it was there to stop.
    async review(planned, loop) {
      try {
        const opinion = parts.review && (await checked(parts.review)(copyOf(planned), publicLoop(loop)));
        if (opinion && !DECISIONS.includes(opinion.decision))
          throw new Error(`the decisions are ${DECISIONS.join(", ")}.`);
        return opinion
          ? { decision: opinion.decision, reason: String(opinion.reason ?? `${name} objects.`) }
          : undefined;
      } catch (error) {
        throw new Error(`${name} failed to review this call: ${messageOf(error)}`);
      }
    },
    run(loop) {
      const run = safely(() => parts.run?.(publicLoop(loop)));
      const wrapper = around<Planned, Output>(
        run && ((next) => (planned, signal) => run(copyOf(planned), () => next(planned, signal), signal)),
      );
      return (planned, proceed, signal) => wrapper(proceed)(planned, signal);
    },
    turnEnd: (result) => awaited(() => parts.turnEnd?.(result)),
    close: async () => void (await within((async () => parts.close?.())(), CLOSE_MS)),
  };
}

/** So that changing it changes nothing of what is judged and run. */
function copyOf({ call, action: { title, effects, preview } }: Planned): Proposal {
  return structuredClone({ call, action: { title, effects, preview } });
}
