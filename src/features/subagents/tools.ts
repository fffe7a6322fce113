import type { Tool } from "../../kernel/tool.ts";
import { CLAUDE_TOOL_NAMES } from "../../kernel/tool-names.ts";
import type { Definition } from "../../settings/definitions.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import { fileTools } from "../files/index.ts";

/** Depth is one, and the plan on the screen is the parent's. */
const PARENT_ONLY = ["task", "todo"];

/** Those of the parent's tools that a subagent gets. */
export function toolsFor(
  parent: Runtime,
  child: Runtime,
  definition: Definition | undefined,
  readOnly: boolean,
): Tool[] {
  // Its own file tools, since what the parent has read it has not.
  const own = new Map(fileTools(child).map((tool) => [tool.name, tool]));
  const listed = entriesIn(definition?.fields.tools ?? "*");
  // A tool cannot be given in part, so `Bash(git *)` does not give it, and `Bash(rm *)` bars all of it.
  const barred = entriesIn(definition?.fields.disallowedtools ?? "").map((entry) => entry.replace(/\(.*/s, ""));
  const partial = listed.filter((entry) => entry.includes("("));
  if (partial.length > 0) {
    const text = `The agent "${definition?.name}" goes without ${partial.join(", ")}. List the whole tool, and limit it with permission rules.`;
    parent.emit({ type: "notice", level: "warning", text });
  }
  return parent
    .tools()
    .filter((tool) => !PARENT_ONLY.includes(tool.name) && (!readOnly || tool.readOnly === true))
    .filter((tool) => isIn(listed, tool) && !isIn(barred, tool))
    .map((tool) => (tool.custom ? tool : (own.get(tool.name) ?? tool)));
}

/** A list, or entries with commas or spaces between. */
function entriesIn(field: unknown): string[] {
  return String(field).match(/[^\s,()]+(\([^()]*\))?/g) ?? [];
}

/** By our name, Claude Code's or its MCP server's. An entry may end in `*`. */
function isIn(entries: readonly string[], { name }: Tool): boolean {
  const spellings = [name, ...(CLAUDE_TOOL_NAMES[name] ?? []), name.split("__", 2).join("__")];
  return entries.some((entry) => spellings.some((spelling) => covers(entry.toLowerCase(), spelling.toLowerCase())));
}

function covers(entry: string, name: string): boolean {
  return entry.endsWith("*") ? name.startsWith(entry.slice(0, -1)) : name === entry;
}
