import type { AgentOptions } from "../../sdk/full.ts";
import { runPlain } from "../plain/plain.ts";

export function runTui(options: AgentOptions, firstPrompt: string): Promise<number> {
  return runPlain(options, firstPrompt);
}
