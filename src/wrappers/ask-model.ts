import type { Message, Reply } from "../kernel/message.ts";
import type { ModelDelta } from "../kernel/model.ts";
import type { Seam } from "../kernel/seam.ts";
import { charge, type Runtime } from "./runtime.ts";

/** The innermost `ask`: one request, built only from what the log holds. */
export function askModel(runtime: Runtime): Seam<readonly Message[], Reply> {
  const { session, tally } = runtime;
  return async (messages, signal) => {
    signal.throwIfAborted();
    const model = runtime.model();
    const { system = "", tools = [] } = session.context() ?? {};
    const start = Date.now();
    let partial = "";
    const emit = (delta: ModelDelta): void => {
      if (delta.type === "text_delta") partial += delta.text;
      runtime.emit(delta);
    };
    runtime.emit({ type: "request", model: model.id, messages: messages.length });
    try {
      const request = { system, tools, messages, cacheKey: session.id, readBlob: session.readBlob.bind(session) };
      const reply = await model.reply(request, { signal, emit });
      charge(tally, reply);
      return { ...reply, timing: { start, ms: Date.now() - start } };
    } catch (error) {
      if (signal.aborted && partial) session.append({ type: "partial", text: partial.toWellFormed() });
      throw error;
    }
  };
}
