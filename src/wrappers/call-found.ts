import { parseArguments } from "../kernel/arguments.ts";
import type { Call, Result } from "../kernel/message.ts";
import type { Wrapper } from "../kernel/seam.ts";
import { isObject } from "../util/json.ts";
import type { Runtime } from "./runtime.ts";

/** Turns an `mcp_call` into a call of the tool that it names, so that checks, rules and hooks see the real one. */
export function callFound(runtime: Runtime): Wrapper<Call, Result> {
  return (next) => (call, signal) => next((call.name === "mcp_call" && named(runtime, call)) || call, signal);
}

/** Undefined for a faulty call, which planning then explains. */
function named(runtime: Runtime, call: Call): Call | undefined {
  const tools = runtime.tools();
  const proxy = tools.find(({ name }) => name === call.name);
  try {
    const { name, arguments: input = {}, ...strays } = parseArguments(call.input, proxy?.parameters ?? {});
    const tool = tools.find((known) => known.name === name && known.name.startsWith("mcp__"));
    if (!tool || !isObject(input) || Object.keys(strays).length > 0) return undefined;
    return { ...call, name: tool.name, input: JSON.stringify(input) };
  } catch {
    return undefined;
  }
}
