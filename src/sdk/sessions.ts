// For front ends that read sessions without opening an agent.
import type { AgentOptions } from "../agent/api.ts";
import { locate } from "../host/paths.ts";
import { sessionsIn } from "../kernel/session/list.ts";
import type { SessionInfo } from "../kernel/session-info.ts";

/** Newest first. */
export function sessionsOf({ cwd, env }: Pick<AgentOptions, "cwd" | "env">): SessionInfo[] {
  return sessionsIn(locate(cwd, env));
}
