import { maskAll } from "../../host/mask.ts";
import type { FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { type Reply, type UserMessage, userMessage } from "../../kernel/message.ts";
import type { Ending, Prompt, Wrapper } from "../../kernel/seam.ts";
import { LimitError } from "../../util/errors.ts";
import { type HookState, hookCalls, runTracked } from "./calls.ts";
import { HookRunner } from "./runner.ts";

const STOP_BLOCKS = 8;

export function openHooks(host: FeatureHost): FeatureParts {
  const { session, emit } = host.main;
  const runner = new HookRunner({ ...host, session, emit, mask: (value) => maskAll(value, host.keys.values()) });
  const state: HookState = { host, runner, opinions: new WeakMap(), turn: new AbortController() };
  return {
    judgesPrompts: runner.matching("UserPromptSubmit").length > 0,
    turn: hookPrompts(state),
    answer: hookStops(state),
    call: (loop) => hookCalls(state, loop),
    review: ({ call }, loop) => state.opinions.get(loop)?.get(call.id),
  };
}

/** Runs SessionStart before the first prompt and UserPromptSubmit before each, and lets any hook end the turn. */
function hookPrompts(state: HookState): Wrapper<Prompt, Ending> {
  const { runner } = state;
  const { session, warn, tell } = state.host.main;
  const source = session.turn() > 0 ? "resume" : "startup";
  let opening: { context?: string; told?: boolean } | undefined;

  async function admit({ text }: Prompt, signal: AbortSignal): Promise<void> {
    if (!opening) {
      const { context, block, halt } = await runner.run(runner.matching("SessionStart", [source]), { source }, signal);
      if (block) warn(`A SessionStart hook says: ${block}`);
      opening = { context };
      if (halt) throw new Error(`A hook ended the turn: ${halt}`);
    }
    const { context, block, halt } = await runner.run(runner.matching("UserPromptSubmit"), { prompt: text }, signal);
    if (halt ?? block) throw new Error(`A hook blocked the prompt: ${halt ?? block}`);
    // A rewind to the start takes it out of the history again.
    if (opening.context && (!opening.told || session.messages().length === 0)) {
      tell(`From a SessionStart hook:\n${opening.context}`, { keep: true });
      opening.told = true;
    }
    if (context) tell(`From a UserPromptSubmit hook:\n${context}`);
  }

  return (next) => async (prompt, signal) => {
    await admit(prompt, signal);
    signal.throwIfAborted();
    const turn = new AbortController();
    state.turn = turn;
    signal.addEventListener("abort", () => turn.abort(signal.reason), { once: true });
    try {
      return await next(prompt, turn.signal);
    } catch (error) {
      throw turn.signal.aborted ? turn.signal.reason : error;
    }
  };
}

/** A Stop hook that objects sends the model back to work. */
function hookStops(state: HookState): Wrapper<UserMessage, Reply> {
  const { session, emit } = state.host.main;
  const hooks = state.runner.matching("Stop");
  return (next) => async (prompt, signal) => {
    let reply = await next(prompt, signal);
    for (let blocks = 0; hooks.length > 0 && reply.stop === "end"; blocks++) {
      const fields = { stop_hook_active: blocks > 0, last_assistant_message: session.answer() };
      const { block, halt } = await runTracked(state, "Stop", hooks, fields, signal);
      if (halt) emit({ type: "notice", level: "info", text: `A hook ended the turn: ${halt}` });
      if (halt || !block) break;
      if (blocks === STOP_BLOCKS) {
        throw new LimitError(`A Stop hook still objects after ${STOP_BLOCKS} more tries: ${block}`);
      }
      emit({ type: "notice", level: "info", text: `A Stop hook sent the model back: ${block}` });
      reply = await next(userMessage("agent", `A Stop hook says that you are not done:\n${block}`), signal);
    }
    return reply;
  };
}
