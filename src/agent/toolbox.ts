import { ConfigError } from "../core/errors.ts";
import { SMALL_WINDOW } from "../core/model.ts";
import type { Tool } from "../core/tool.ts";
import { fileTools } from "../tools/files.ts";
import { shellTools } from "../tools/shell.ts";
import { taskTool } from "../tools/task.ts";
import { todoTool } from "../tools/todo.ts";
import { webFetchTool } from "../tools/web-fetch.ts";
import type { AgentOptions } from "./api.ts";
import { fromCustomTool } from "./custom-tool.ts";
import type { Parent } from "./subagent.ts";

/** In a small window, the other built-in tools cost more room, and more wrong choices, than they are worth. */
const ESSENTIAL = ["read_file", "list_files", "search", "write_file", "edit_file", "bash"];

/** The tools that an agent offers, before any from MCP servers. It gives the same array until they change. */
export function toolbox(parent: Parent, { tools = [], builtinTools }: AgentOptions): () => readonly Tool[] {
  const { runtime } = parent;
  const task = taskTool(async (input, live) => (await import("./subagent.ts")).runSubagent(parent, input, live));
  const builtin = [...fileTools(runtime), ...shellTools(runtime), task, todoTool, webFetchTool(runtime)];
  const names = builtin.map(({ name }) => name);
  const unknown = builtinTools?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new ConfigError(`There is no built-in tool "${unknown}". They are: ${names.join(", ")}.`);
  }
  const custom = tools.map(fromCustomTool);
  function withCustom(wanted: readonly string[]): Tool[] {
    const chosen = builtin.filter(({ name }) => wanted.includes(name));
    return [...new Map([...chosen, ...custom].map((tool) => [tool.name, tool])).values()];
  }
  const [all, few] = [withCustom(builtinTools ?? names), withCustom(ESSENTIAL)];
  return () => (!builtinTools && runtime.model().contextWindow <= SMALL_WINDOW ? few : all);
}
