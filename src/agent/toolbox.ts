import { ConfigError } from "../core/errors.ts";
import type { Tool } from "../core/tool.ts";
import { fileTools } from "../tools/files.ts";
import { shellTools } from "../tools/shell.ts";
import { taskTool } from "../tools/task.ts";
import { todoTool } from "../tools/todo.ts";
import { webFetchTool } from "../tools/web-fetch.ts";
import type { AgentOptions } from "./api.ts";
import { fromCustomTool } from "./custom-tool.ts";
import type { Parent } from "./subagent.ts";

/** The tools that an agent offers, before any from MCP servers. */
export function toolbox(parent: Parent, { tools = [], builtinTools }: AgentOptions): Tool[] {
  const { runtime } = parent;
  const task = taskTool(async (input, live) => (await import("./subagent.ts")).runSubagent(parent, input, live));
  const builtin = [...fileTools(runtime), ...shellTools(runtime), task, todoTool, webFetchTool(runtime)];
  const names = builtin.map(({ name }) => name);
  const unknown = builtinTools?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new ConfigError(`There is no built-in tool "${unknown}". They are: ${names.join(", ")}.`);
  }
  const chosen = builtin.filter(({ name }) => builtinTools?.includes(name) ?? true);
  return [...new Map([...chosen, ...tools.map(fromCustomTool)].map((tool) => [tool.name, tool])).values()];
}
