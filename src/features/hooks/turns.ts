import { type Reply, textOf, type UserMessage, userMessage } from "../../kernel/message.ts";
import type { Prompt } from "../../kernel/prompt.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Ending } from "../../kernel/turn.ts";
import { maskAll } from "../../permissions/mask.ts";
import { LimitError } from "../../util/errors.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { callKey, type HookState, hookCalls, runTracked } from "./calls.ts";
import { HookRunner } from "./hooks.ts";
import type { Hooks, HooksNeeds } from "./index.ts";

const STOP_BLOCKS = 8;

export function wrappersFor(needs: HooksNeeds): Hooks {
  const runner = new HookRunner({ ...needs, mask: (value) => maskAll(value, needs.keys.values()) });
  const state: HookState = { runner, sessionId: needs.session.id, opinions: new Map(), turn: new AbortController() };
  return {
    judgesPrompts: runner.matching("UserPromptSubmit").length > 0,
    prompt: (runtime) => hookPrompts(runtime, state),
    stop: (runtime) => hookStops(runtime, state),
    tool: (runtime) => hookCalls(runtime, state),
    consult:
      (runtime) =>
      async ({ call }) =>
        state.opinions.get(callKey(runtime, call)),
  };
}

/** Runs SessionStart before the first prompt and UserPromptSubmit before each, and lets any hook end the turn. */
function hookPrompts({ session, emit }: Runtime, state: HookState): Wrapper<Prompt, Ending> {
  const { runner } = state;
  const source = session.turn() > 0 ? "resume" : "startup";
  let opening: { context?: string; told?: boolean } | undefined;
  const tell = (message: UserMessage): void => session.append({ type: "message", message });

  async function admit({ text }: Prompt, signal: AbortSignal): Promise<void> {
    if (!opening) {
      const { context, block, halt } = await runner.run(runner.matching("SessionStart", [source]), { source }, signal);
      if (block) emit({ type: "notice", level: "warning", text: `A SessionStart hook says: ${block}` });
      opening = { context };
      if (halt) throw new Error(`A hook ended the turn: ${halt}`);
    }
    const { context, block, halt } = await runner.run(runner.matching("UserPromptSubmit"), { prompt: text }, signal);
    if (halt ?? block) throw new Error(`A hook blocked the prompt: ${halt ?? block}`);
    // A rewind to the start takes it out of the history again.
    if (opening.context && (!opening.told || session.messages().length === 0)) {
      tell({ ...userMessage("agent", `From a SessionStart hook:\n${opening.context}`), keep: true });
      opening.told = true;
    }
    if (context) tell(userMessage("agent", `From a UserPromptSubmit hook:\n${context}`));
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
function hookStops(runtime: Runtime, { runner }: HookState): Wrapper<UserMessage, Reply> {
  const hooks = runner.matching("Stop");
  return (next) => async (prompt, signal) => {
    let reply = await next(prompt, signal);
    for (let blocks = 0; hooks.length > 0 && reply.stop === "end"; blocks++) {
      const fields = {
        stop_hook_active: blocks > 0,
        last_assistant_message: runtime.tally.answerStart + textOf(reply),
      };
      const { block, halt } = await runTracked(runtime, runner, "Stop", hooks, fields, signal);
      if (halt) runtime.emit({ type: "notice", level: "info", text: `A hook ended the turn: ${halt}` });
      if (halt || !block) break;
      if (blocks === STOP_BLOCKS) {
        throw new LimitError(`A Stop hook still objects after ${STOP_BLOCKS} more tries: ${block}`);
      }
      runtime.emit({ type: "notice", level: "info", text: `A Stop hook sent the model back: ${block}` });
      reply = await next(userMessage("agent", `A Stop hook says that you are not done:\n${block}`), signal);
    }
    return reply;
  };
}
