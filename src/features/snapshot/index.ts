import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { textPart, type UserMessage } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import type { Snapshot } from "./snapshot.ts";

/** How long git is waited for. It leaves some of the promised 30 ms for a timer that fires late. */
const WAIT_MS = 15;

export default { open: openSnapshot } satisfies Feature;

/** Adds to the first prompt what a model would otherwise spend its first steps finding out. */
function openSnapshot(host: FeatureHost): FeatureParts {
  const { main } = host;
  let snapshot: Snapshot | undefined;

  async function isWanted(prompt: UserMessage, signal: AbortSignal): Promise<boolean> {
    const hasBegun = main.messages().some((message) => message.role !== "user" || message.source === "person");
    // A program that keeps the file tools from its model does not want it told of files.
    const mayList = main.tools().some(({ name, custom }) => name === "list_files" && !custom);
    if (hasBegun || !mayList) return false;
    try {
      await main.model().prepare?.(signal); // only then is it known whether an embedded model is small
    } catch (error) {
      main.session.append({ type: "message", message: prompt });
      throw error;
    }
    return !isSmall(main.model());
  }

  return {
    answer: (next) => async (prompt, signal) => {
      if (!(await isWanted(prompt, signal))) return next(prompt, signal);
      const deadline = performance.now() + WAIT_MS;
      const taken = await (await import("./snapshot.ts")).takeSnapshot(host, deadline);
      snapshot = taken;
      // A part of the prompt, since some servers refuse two user messages in a row.
      return next({ ...prompt, content: [...prompt.content, textPart(taken.text)] }, signal).finally(() => {
        snapshot = undefined;
        taken.stop();
      });
    },
    ask: (loop) => (next) => async (_, signal) => {
      if (loop !== main || !snapshot) return next(undefined, signal);
      const late = loop.messages().some(({ role }) => role === "assistant") && snapshot.takeLate();
      if (late) loop.tell(late, { kind: "snapshot" });
      const reply = await next(undefined, signal);
      snapshot?.stop(); // from here on, git could list the model's own changes as the user's
      return reply;
    },
  };
}
