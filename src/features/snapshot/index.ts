import type { Paths } from "../../host/paths.ts";
import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { isFromPerson, textPart } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import { type Snapshot, type Status, startStatus, takeSnapshot } from "./snapshot.ts";

/** How long git is waited for. It leaves some of the promised 30 ms for a timer that fires late. */
const WAIT_MS = 15;

const prefetched = new WeakMap<Paths, Status>();

export default {
  prefetch({ paths, settings }) {
    // A hook may change files before the prompt is sent.
    if (Object.keys(settings.hooks ?? {}).length === 0) prefetched.set(paths, startStatus(paths));
  },
  open: openSnapshot,
} satisfies Feature;

/** Adds to the first prompt what a model would otherwise spend its first steps finding out. */
function openSnapshot(host: FeatureHost): FeatureParts {
  const { main } = host;
  let snapshot: Snapshot | undefined;
  let status = prefetched.get(host.paths);

  function isWanted(): boolean {
    const hasBegun = main.messages().some((message) => message.role !== "user" || isFromPerson(message));
    // A program that keeps the file tools from its model does not want it told of files.
    const mayList = main.tools().some(({ name, custom }) => name === "list_files" && !custom);
    return !hasBegun && mayList && !isSmall(main.model());
  }

  return {
    answer: (next) => async (prompt, signal) => {
      try {
        if (!isWanted()) return await next(prompt, signal);
        status ??= startStatus(host.paths);
        snapshot = await takeSnapshot(host, status, performance.now() + WAIT_MS);
        // A part of the prompt, since some servers refuse two user messages in a row.
        return await next({ ...prompt, content: [...prompt.content, textPart(snapshot.text)] }, signal);
      } finally {
        status?.stop();
        [snapshot, status] = [undefined, undefined];
      }
    },
    ask: (loop) => (next) => async (_, signal) => {
      if (loop !== main || !snapshot) return next(undefined, signal);
      const late = loop.messages().some(({ role }) => role === "assistant") && snapshot.takeLate();
      if (late) loop.tell(late, { kind: "snapshot" });
      const reply = await next(undefined, signal);
      status?.stop(); // from here on, git could list the model's own changes as the user's
      return reply;
    },
    close: async () => status?.stop(),
  };
}
