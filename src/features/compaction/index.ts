import type { ActionCommand } from "../../kernel/extension.ts";
import type { Feature, FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import type { Reply } from "../../kernel/message.ts";
import { fingerprints, lastStep } from "../../kernel/repetition.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { measure } from "../../kernel/tokens.ts";
import { LimitError, ModelError } from "../../util/errors.ts";
import type { Goal } from "./compactor.ts";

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
  open(host) {
    const { main } = host;
    async function compact(focus: string | undefined, signal: AbortSignal): Promise<void> {
      signal.throwIfAborted();
      main.session.closeOpenCalls();
      if (!main.messages().some(({ role }) => role === "assistant")) {
        return main.emit({ type: "notice", level: "info", text: "There is nothing to compact." });
      }
      await shrink(host, main, { window: main.model().contextWindow, asked: { focus } }, signal);
      main.session.sync();
    }
    const command: ActionCommand = {
      name: "compact",
      takes: "[focus]",
      summary: "Summarise the conversation to free context",
      run: (focus, _, signal) => compact(focus || undefined, signal),
    };
    return { ask: (loop) => keepInWindow(host, loop), commands: () => [command], services: { compact } };
  },
} satisfies Feature;

async function shrink(
  { shell, services }: FeatureHost,
  loop: FeatureLoop,
  goal: Pick<Goal, "window" | "asked">,
  signal: AbortSignal,
): Promise<boolean> {
  const whole = { ...goal, folder: shell.outputDir, threshold: thresholdOf(goal.window) };
  const compact = async (): Promise<boolean> => (await import("./compactor.ts")).compact(loop, whole, signal);
  return services.aroundCompaction?.(loop, goal.asked, compact, signal) ?? compact();
}

/** Keeps each request inside the window: ahead of time by the estimate, and again if the server says that it was not. */
function keepInWindow(host: FeatureHost, loop: FeatureLoop): Wrapper<void, Reply> {
  const folder = host.shell.outputDir;
  const { session } = loop;
  // These two notice a model that only fetches again what each compaction has just removed.
  const seen = new Set<string>();
  let idle = 0;

  return (next) => async (_, signal) => {
    const step = lastStep(session.messages());
    const prints = step ? fingerprints(step) : [];
    if (!step) seen.clear();
    if (!step || prints.some((print) => !seen.has(print))) idle = 0;
    for (const print of prints) seen.add(print);

    let compacted = false;
    async function fitInto(window: number): Promise<boolean> {
      if (!(await shrink(host, loop, { window }, signal))) return false;
      if (!compacted && idle++ >= IDLE_COMPACTIONS) {
        const cause = `the model keeps fetching again what had to be removed to fit ${window} tokens`;
        throw new LimitError(`Compaction is making no progress: ${cause}. Split the task, or use a larger window.`);
      }
      compacted = true;
      return true;
    }

    if (measure(session).tokens > thresholdOf(loop.model().contextWindow)) await fitInto(loop.model().contextWindow);
    for (let overflows = 1; ; overflows++) {
      try {
        return await next(undefined, signal);
      } catch (error) {
        if (!(error instanceof ModelError) || error.kind !== "overflow") throw error;
        const { refuseUnsendable } = await import("./compactor.ts");
        if (overflows > 1) refuseUnsendable(session, folder, error, NEARLY_ALL);
        // The window shrinks if the error names one. Either way, a request of this size has just proved too much.
        const window = Math.min(loop.model().contextWindow, measure(session).tokens);
        if (overflows <= OVERFLOWS && (await fitInto(window))) continue;
        refuseUnsendable(session, folder, error, A_GOOD_PART);
        const hasWork = session.messages().some(({ role }) => role === "assistant");
        // Work in hand is worth one more request, since a router may pass it to a host with a larger window.
        if (overflows === 1 && hasWork) continue;
        if (!compacted && !hasWork) throw error;
        throw new LimitError(`Compaction can free no more, and the model still refuses the request: ${error.message}`);
      }
    }
  };
}
