import { MODES, type Mode } from "../../kernel/approval.ts";
import type { Feature, FeatureHost, FeatureLoop } from "../../kernel/feature.ts";
import { type Message, type Reply, textOf } from "../../kernel/message.ts";
import { isSmall } from "../../kernel/model.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import { remembered } from "../../util/remembered.ts";

const REMINDERS: Record<Mode, string> = {
  plan: "You are now in plan mode. Change nothing: writes are denied, and commands run in a read-only sandbox with no network. Explore, then answer with a plan that the user can approve.",
  ask: "You are now in ask mode. You may make changes; the user is asked before each write and command.",
  auto: "You are now in auto mode. You may edit the workspace and run sandboxed commands without asking.",
  yolo: "You are now in yolo mode. You may make changes; commands have no sandbox and nothing is asked, so take care.",
};
/** By this the terminal tells a plan, which it offers to carry out, from a question. */
const MARK_PLAN = ' Put a finished plan, and no other reply, under the heading "# Plan".';

/** `unsure` is after a summary that speaks of plan mode, which the model may take to be still on. */
type Told = Mode | "unsure" | undefined;

export default {
  open: (host) => ({ ask: (loop) => remindMode(host, loop) }),
} satisfies Feature;

/** Tells the model of the mode in a message, since a change to the system prompt or the tools would spoil the cache. */
function remindMode({ mode, interactive }: FeatureHost, loop: FeatureLoop): Wrapper<void, Reply> {
  let lastMode: Mode | undefined;
  return (next) => async (_, signal) => {
    // The history says what the model knows, also after a rewind or a compaction.
    const told = toldIn(loop.messages());
    const now = mode();
    const known = told ?? (now === "plan" ? undefined : (lastMode ?? now));
    lastMode = now;
    const more = now === "plan" && interactive && !isSmall(loop.model()) ? MARK_PLAN : "";
    if (known !== now) loop.tell(REMINDERS[now] + more, { kind: `mode:${now}` });
    return next(undefined, signal);
  };
}

const readings = remembered((_: readonly Message[]) => ({ count: 0, told: undefined as Told }));

/** A history only grows, so each message is read once. */
function toldIn(messages: readonly Message[]): Told {
  const reading = readings(messages);
  for (const message of messages.slice(reading.count)) reading.told = toldBy(message) ?? reading.told;
  reading.count = messages.length;
  return reading.told;
}

function toldBy(message: Message): Told {
  if (message.role !== "user") return undefined;
  if (message.kind === "summary") return /\bplan mode\b/i.test(textOf(message)) ? "unsure" : undefined;
  return MODES.find((mode) => message.kind === `mode:${mode}`);
}
