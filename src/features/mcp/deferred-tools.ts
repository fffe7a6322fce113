import type { Tool } from "../../kernel/tool.ts";
import { oneLine } from "../../util/escape.ts";
import { isObject } from "../../util/json.ts";
import { firstFew } from "../../util/words.ts";

/** Tools whose definitions fit in this are sent with every request. */
const DIRECT_BYTES = 6000;
/** For the names that tell the model what there is to find. */
const INDEX_BYTES = 3000;
const MATCHES_LOADED = 5;
const MATCHES_NAMED = 40;
export const FIND = "mcp_find";

/**
 * Past the budget, tools are left out of requests, and reached through two that never change. A definition then
 * arrives as a result, at the end of the history, where it costs no cached prefix.
 */
export function withinBudget(tools: readonly Tool[]): readonly Tool[] {
  const fits = Buffer.byteLength(tools.map(definitionOf).join()) <= DIRECT_BYTES;
  const marked = fits ? tools : tools.map((tool) => ({ ...tool, foundBy: FIND }));
  const hidden = marked.filter(({ foundBy }) => foundBy);
  return hidden.length > 0 ? [...marked, findTool(hidden), callTool(hidden)] : marked;
}

function definitionOf({ name, description, parameters }: Tool): string {
  return JSON.stringify({ name, description, parameters });
}

function findTool(tools: readonly Tool[]): Tool<{ query: string }> {
  return {
    name: FIND,
    description: `Finds MCP tools by keywords or name, and gives their parameters. Then use mcp_call. There are:\n${listingOf(tools)}`,
    parameters: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
    plan: async ({ query }) => ({
      title: `find tools for ${query}`,
      effects: [],
      run: async () => ({ content: search(tools, query) }),
    }),
  };
}

/** A good call never gets as far as `plan`, since it stands for the tool that it names. */
function callTool(tools: readonly Tool[]): Tool<{ name: string }> {
  return {
    name: "mcp_call",
    description: `Calls an MCP tool by its full name, with the parameters that ${FIND} gave.`,
    parameters: {
      type: "object",
      properties: { name: { type: "string" }, arguments: { type: "object", additionalProperties: true } },
      required: ["name"],
      additionalProperties: false,
    },
    standsFor({ name, arguments: input = {}, ...strays }) {
      const tool = tools.find((known) => known.name === name);
      return tool && isObject(input) && Object.keys(strays).length === 0 ? { name: tool.name, input } : undefined;
    },
    async plan({ name }) {
      throw new Error(`There is no MCP tool "${name}". Get its full name, mcp__SERVER__TOOL, from ${FIND}.`);
    },
  };
}

/** A line for each server, with an equal share of the room for its tools' names. */
function listingOf(tools: readonly Tool[]): string {
  const prefixOf = (name: string): string => name.slice(0, name.indexOf("__", "mcp__".length) + 2);
  const prefixes = new Set(tools.map(({ name }) => prefixOf(name)));
  const lines = [...prefixes].map((prefix) => {
    const names = tools.flatMap(({ name }) => (prefixOf(name) === prefix ? name.slice(prefix.length) : []));
    return `${prefix}* (${names.length}): ${oneLine(names.join(" "), Math.ceil(INDEX_BYTES / prefixes.size))}`;
  });
  return lines.join("\n");
}

function search(tools: readonly Tool[], query: string): string {
  const found = ranked(tools, query);
  if (found.length === 0) return `No tool matches. Try other words, or one of these:\n${listingOf(tools)}`;
  const others = found.slice(MATCHES_LOADED).map(({ name }) => name);
  const more = others.length > 0 ? [`These match too: ${firstFew(others, MATCHES_NAMED)}`] : [];
  return [...found.slice(0, MATCHES_LOADED).map(definitionOf), ...more].join("\n");
}

/** A word counts for more in a name than in a description, and for more the fewer tools have it. */
function ranked(tools: readonly Tool[], query: string): Tool[] {
  const rows = tools.map((tool) => ({ tool, name: wordsOf(tool.name), text: wordsOf(tool.description), score: 0 }));
  for (const word of wordsOf(query)) {
    const hits = rows.filter(({ name, text }) => name.has(word) || text.has(word));
    for (const row of hits) row.score += (row.name.has(word) ? 3 : 1) * Math.log(1 + rows.length / hits.length);
  }
  const matching = rows.filter(({ score }) => score > 0);
  return matching.sort((a, b) => b.score - a.score || a.name.size - b.name.size).map(({ tool }) => tool);
}

function wordsOf(text: string): Set<string> {
  const spaced = text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " ").toLowerCase();
  return new Set(spaced.match(/[\p{L}\p{N}]+/gu)?.map((word) => word.replace(/(?<=..)s$/, "")));
}
