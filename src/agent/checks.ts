import { detectCheck } from "../features/verify/detect.ts";
import { type Json, userMessage } from "../kernel/message.ts";
import type { TurnResult } from "../kernel/outcome.ts";
import { settle } from "../kernel/turn.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import type { Inbox } from "./inbox.ts";

/** The project's check, for a front end to run and to set. */
export interface Checks {
  command(): string | undefined;
  /** Whether the user has said that they want none. */
  isOff(): boolean;
  detect(): string | undefined;
  /** Holds from now on, and is saved with the user's own settings for this folder. */
  set(command: string | false): Promise<void>;
  /** Runs it as a turn of its own, and shows the model what it said. */
  run(command: string, signal: AbortSignal): Promise<TurnResult>;
}

export function checksOf(runtime: Runtime, inbox: Inbox): Checks {
  const { settings, paths, session } = runtime;
  return {
    command: () => settings.verify?.command,
    isOff: () => !settings.verify?.command && settings.verify?.off === true,
    detect: () => detectCheck(paths.workspace),
    async set(command) {
      const { saveSetting } = await import("../settings/save.ts");
      const update = (saved: Json | undefined): Json =>
        command && typeof saved === "object" ? { ...saved, command } : command;
      await saveSetting(paths, "folder", ["verify"], update);
      settings.verify = { ...settings.verify, command: command || undefined, off: !command };
    },
    run(command, signal) {
      const turn = settle(runtime, async (_, own) => {
        const { checkOnce, describeCheck } = await import("../features/verify/rounds.ts");
        const check = await checkOnce(runtime, command, own, async () => true); // the turn has changed nothing
        session.append({ type: "message", message: userMessage("agent", describeCheck(check)) });
        return { status: check.passed ? "done" : "unverified", text: "" };
      });
      return inbox.queue((own) => turn({ text: "/verify", attachments: [] }, own), signal);
    },
  };
}
