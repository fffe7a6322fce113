import type { ActionCommand } from "../../kernel/extension.ts";
import type { Feature, FeatureLoop } from "../../kernel/feature.ts";
import type { Message, Reply } from "../../kernel/message.ts";
import { fingerprints, lastStep } from "../../kernel/repetition.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { measure } from "../../kernel/tokens.ts";
import { LimitError, ModelError } from "../../util/errors.ts";
import type { Compactor } from "./compactor.ts";

/** Each try removes a large part of what can be compacted, so this covers a window far smaller than believed. */
const OVERFLOWS = 10;
const IDLE_COMPACTIONS = 3;
// The prompt's share of a refused request at which it is taken to be the cause: while the rest could still be
// compacted, and once it cannot.
const NEARLY_ALL = 0.8;
const A_GOOD_PART = 0.3;
const REPLY_SHARE = 0.2;
const REPLY_TOKENS = 32_000;

/** The size at which a request is compacted, which leaves room for the reply. */
function thresholdOf(window: number): number {
  return window - Math.min(window * REPLY_SHARE, REPLY_TOKENS);
}

export default {
  open({ main, shell }) {
    async function compact(focus: string | undefined, signal: AbortSignal): Promise<void> {
      const compactor = await compactorOf(main, shell.outputDir);
      await compactor.summariseAll(focus, thresholdOf(main.model().contextWindow), signal);
    }
    const command: ActionCommand = {
      name: "compact",
      takes: "[focus]",
      summary: "Summarise the conversation to free context",
      run: (focus, _, signal) => compact(focus || undefined, signal),
    };
    return { ask: (loop) => keepInWindow(loop, shell.outputDir), commands: () => [command], services: { compact } };
  },
} satisfies Feature;

async function compactorOf(loop: FeatureLoop, folder: string): Promise<Compactor> {
  return new (await import("./compactor.ts")).Compactor(loop, folder);
}

/** Keeps each request inside the window: ahead of time by the estimate, and again if the server says that it was not. */
function keepInWindow(loop: FeatureLoop, folder: string): Wrapper<void, Reply> {
  const { session } = loop;
  const progress = new ProgressWatch();
  /** It shrinks when the server names a smaller one in an error. */
  const knownWindow = (): number => loop.model().contextWindow;

  async function shrink(window: number, signal: AbortSignal): Promise<boolean> {
    return (await compactorOf(loop, folder)).shrink(window, thresholdOf(window), signal);
  }

  return (next) => async (_, signal) => {
    progress.note(session.messages());
    let compacted = measure(session).tokens > thresholdOf(knownWindow()) && (await shrink(knownWindow(), signal));
    if (compacted) progress.noteCompaction(knownWindow());
    for (let overflows = 1; ; overflows++) {
      try {
        return await next(undefined, signal);
      } catch (error) {
        if (!(error instanceof ModelError) || error.kind !== "overflow") throw error;
        const compactor = await compactorOf(loop, folder);
        if (overflows > 1) compactor.refuseUnsendable(error, NEARLY_ALL);
        // Whatever the server names, it has just shown that a request of this size is too much.
        const window = Math.min(knownWindow(), measure(session).tokens);
        const changed = overflows <= OVERFLOWS && (await shrink(window, signal));
        if (changed && !compacted) progress.noteCompaction(window);
        compacted ||= changed;
        if (changed) continue;
        compactor.refuseUnsendable(error, A_GOOD_PART);
        const hasWork = session.messages().some(({ role }) => role === "assistant");
        // Work in hand is worth one more request, since a router may pass it to a host with a larger window.
        if (overflows === 1 && hasWork) continue;
        if (!compacted && !hasWork) throw error;
        throw new LimitError(`Compaction can free no more, and the model still refuses the request: ${error.message}`);
      }
    }
  };
}

/** Notices a model that only fetches again what each compaction has just removed. */
class ProgressWatch {
  readonly #seen = new Set<string>();
  #idle = 0;

  note(messages: readonly Message[]): void {
    const step = lastStep(messages);
    const prints = step ? fingerprints(step) : [];
    if (!step) this.#seen.clear();
    if (!step || prints.some((print) => !this.#seen.has(print))) this.#idle = 0;
    for (const print of prints) this.#seen.add(print);
  }

  noteCompaction(window: number): void {
    if (this.#idle++ < IDLE_COMPACTIONS) return;
    throw new LimitError(
      `Compaction is making no progress: the model keeps fetching again what had to be removed to fit ${window} tokens. Split the task, or use a model with a larger window.`,
    );
  }
}
