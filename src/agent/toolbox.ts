import { ConfigError } from "../core/errors.ts";
import type { Tool } from "../core/tool.ts";
import { fileTools } from "../tools/files.ts";
import { shellTools } from "../tools/shell.ts";
import type { Runtime } from "../wrappers/runtime.ts";
import type { AgentOptions } from "./api.ts";
import { fromCustomTool } from "./custom-tool.ts";

/** The tools that an agent offers, before any from MCP servers. */
export function toolbox(runtime: Runtime, { tools = [], builtinTools }: AgentOptions): Tool[] {
  const builtin = [...fileTools(runtime), ...shellTools(runtime)];
  const names = builtin.map(({ name }) => name);
  const unknown = builtinTools?.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new ConfigError(`There is no built-in tool "${unknown}". They are: ${names.join(", ")}.`);
  const chosen = builtin.filter(({ name }) => builtinTools?.includes(name) ?? true);
  return [...new Map([...chosen, ...tools.map(fromCustomTool)].map((tool) => [tool.name, tool])).values()];
}
