import type { Reply, UserMessage } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Runtime } from "../../wrappers/runtime.ts";

/** When the model stops, runs the project's check, and sends a failure back to it. With no check, it loads nothing. */
export function verify(runtime: Runtime): Wrapper<UserMessage, Reply> {
  return (next) => async (prompt, signal) => {
    const command = runtime.settings.verify?.command;
    if (!command) return next(prompt, signal);
    const { inRounds } = await import("./rounds.ts");
    return inRounds(runtime, command, next)(prompt, signal);
  };
}
