import type { Call, Reply, Result, UserMessage } from "../../kernel/message.ts";
import type { Opinion } from "../../kernel/permit.ts";
import type { Prompt } from "../../kernel/prompt.ts";
import type { Seam, Wrapper } from "../../kernel/seam.ts";
import type { Planned } from "../../kernel/tool.ts";
import type { Ending } from "../../kernel/turn.ts";
import type { Runtime } from "../../wrappers/runtime.ts";

/** The user's hooks, as wrappers. One object serves an agent and its subagents. */
export interface Hooks {
  /** Whether a hook must see each prompt before the model does. */
  readonly judgesPrompts: boolean;
  prompt(runtime: Runtime): Wrapper<Prompt, Ending>;
  stop(runtime: Runtime): Wrapper<UserMessage, Reply>;
  tool(runtime: Runtime): Wrapper<Call, Result>;
  consult(runtime: Runtime): Seam<Planned, Opinion | undefined>;
}

export type HooksNeeds = Pick<Runtime, "paths" | "settings" | "shell" | "session" | "keys" | "mode" | "emit">;

/** Undefined, with nothing loaded, when there are none. */
export async function openHooks(needs: HooksNeeds): Promise<Hooks | undefined> {
  if (Object.values(needs.settings.hooks ?? {}).every((groups) => groups.length === 0)) return undefined;
  return (await import("./turns.ts")).wrappersFor(needs);
}

export function promptHooks(runtime: Runtime): Wrapper<Prompt, Ending> {
  return runtime.hooks?.prompt(runtime) ?? ((next) => next);
}

export function stopHooks(runtime: Runtime): Wrapper<UserMessage, Reply> {
  return runtime.hooks?.stop(runtime) ?? ((next) => next);
}

export function toolHooks(runtime: Runtime): Wrapper<Call, Result> {
  return runtime.hooks?.tool(runtime) ?? ((next) => next);
}
