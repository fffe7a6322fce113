import { fileTools } from "../features/files/index.ts";
import { shellTools } from "../features/shell/index.ts";
import { taskTool } from "../features/subagents/index.ts";
import type { Parent } from "../features/subagents/subagent.ts";
import { todoTool } from "../features/todo/index.ts";
import { webFetchTool } from "../features/web/index.ts";
import { SMALL_WINDOW } from "../kernel/model.ts";
import type { Tool } from "../kernel/tool.ts";
import { ConfigError } from "../util/errors.ts";
import type { AgentOptions } from "./api.ts";
import { fromCustomTool } from "./custom-tool.ts";

/** In a small window, the other built-in tools cost more room, and more wrong choices, than they are worth. */
const ESSENTIAL = ["read_file", "list_files", "search", "write_file", "edit_file", "bash"];

/** The tools that an agent offers, before any from MCP servers. It gives the same array until they change. */
export function toolbox(parent: Parent, { tools = [], builtinTools }: AgentOptions): () => readonly Tool[] {
  const { runtime } = parent;
  const task = taskTool(async (input, live) =>
    (await import("../features/subagents/subagent.ts")).runSubagent(parent, input, live),
  );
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
