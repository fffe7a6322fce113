import type { ContextRecord } from "../core/event.ts";
import type { Message, Reply } from "../core/message.ts";
import type { Wrapper } from "../core/seam.ts";
import type { Runtime } from "./runtime.ts";

/**
 * Logs the model, system prompt and tools whenever they change. The system prompt is written once and then
 * replayed, on resume too, because one changed byte in it would lose the provider's whole cache.
 */
export function fixContext(runtime: Runtime): Wrapper<readonly Message[], Reply> {
  const { session } = runtime;
  return (next) => async (messages, signal) => {
    const logged = session.context();
    const { id, contextWindow } = runtime.model();
    const tools = runtime
      .tools()
      .map(({ name, description, parameters }) => ({ name, description, parameters }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const same =
      logged?.model === id &&
      logged.contextWindow === contextWindow &&
      JSON.stringify(logged.tools) === JSON.stringify(tools);
    if (!same) {
      const system = logged?.system ?? (await runtime.systemPrompt());
      session.append({ type: "context", model: id, contextWindow, system, tools } satisfies ContextRecord);
    }
    return next(messages, signal);
  };
}
