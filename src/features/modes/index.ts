import { MODES, type Mode } from "../../kernel/approval.ts";
import type { Host, Loop } from "../../kernel/extension.ts";
import type { Feature } from "../../kernel/feature.ts";
import { type Message, type Reply, textOf } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";

const REMINDERS: Record<Mode, string> = {
  plan: "You are now in plan mode. Change nothing: writes are denied, and commands run in a read-only sandbox with no network. Explore, then answer with a plan that the user can approve.",
  ask: "You are now in ask mode. You may make changes; the user is asked before each write and command.",
  auto: "You are now in auto mode. You may edit the workspace and run sandboxed commands without asking.",
  yolo: "You are now in yolo mode. You may make changes; commands have no sandbox and nothing is asked, so take care.",
};

/** `unsure` is after a summary that speaks of plan mode, which the model may take to be still on. */
type Told = Mode | "unsure" | undefined;

export default {
  open: (host) => ({ ask: (loop) => remindMode(host, loop) }),
} satisfies Feature;

/** Tells the model of the mode in a message, since a change to the system prompt or the tools would spoil the cache. */
function remindMode({ mode }: Host, loop: Loop): Wrapper<void, Reply> {
  let told: Told;
  let lastMode: Mode | undefined;
  let read = 0;
  let ends: readonly (Message | undefined)[] = [];

  return (next) => async (_, signal) => {
    const messages = loop.messages();
    // The history says what the model knows. It is read again only after a rewind or a compaction has replaced it.
    if (messages[0] !== ends[0] || messages[read - 1] !== ends[1]) [told, read] = [undefined, 0];
    for (const message of messages.slice(read)) told = toldBy(message) ?? told;
    read = messages.length;
    ends = [messages[0], messages.at(-1)];

    const now = mode();
    const known = told ?? (now === "plan" ? undefined : (lastMode ?? now));
    lastMode = now;
    if (known !== now) loop.tell(REMINDERS[now], { kind: `mode:${now}` });
    return next(undefined, signal);
  };
}

function toldBy(message: Message): Told {
  if (message.role !== "user") return undefined;
  if (message.kind === "summary") return /\bplan mode\b/i.test(textOf(message)) ? "unsure" : undefined;
  return MODES.find((mode) => message.kind === `mode:${mode}`);
}
