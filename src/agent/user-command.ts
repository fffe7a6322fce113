import type { Result } from "../core/message.ts";
import type { Runtime } from "../wrappers/runtime.ts";

export async function runUserCommand(_runtime: Runtime, _command: string, _signal: AbortSignal): Promise<Result> {
  throw new Error("Commands are not built yet.");
}
