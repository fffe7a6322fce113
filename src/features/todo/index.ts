import type { Feature } from "../../kernel/feature.ts";
import type { Json, JsonObject, TodoItem } from "../../kernel/message.ts";
import type { Tool } from "../../kernel/tool.ts";
import { isObject, objectOf, parseJson } from "../../util/json.ts";

const MAX_ITEMS = 100;
const MARKS = { pending: "[ ]", active: "[>]", done: "[x]" } as const;
const OTHER_SPELLINGS: Readonly<Record<string, string>> = { in_progress: "active", completed: "done", todo: "pending" };

/** The list lives in the call's own result, so it needs no state: compaction keeps the latest one. */
const todoTool: Tool<{ items: TodoItem[] }> = {
  name: "todo",
  description: "Set the whole plan, which the user sees. Use it for work of 3 or more steps, and update it as you go.",
  parameters: {
    type: "object",
    properties: {
      items: {
        type: "array",
        items: {
          type: "object",
          properties: { text: { type: "string" }, status: { type: "string", enum: Object.keys(MARKS) } },
          required: ["text", "status"],
        },
      },
    },
    required: ["items"],
  },
  readOnly: true,
  spellings: { names: { items: "todos plan" } },
  repair,
  async plan(input) {
    if (input.items.length > MAX_ITEMS) throw new Error(`A plan holds at most ${MAX_ITEMS} items.`);
    const items = input.items.map(({ text, status }) => ({ text, status }));
    const content = items.map(({ text, status }) => `${MARKS[status]} ${text}`).join("\n") || "The plan is empty.";
    return {
      title: `plan: ${items.filter(({ status }) => status === "done").length} of ${items.length} done`,
      effects: [],
      run: async () => ({ content, display: { type: "todo", items } }),
    };
  },
};

function repair(input: JsonObject): JsonObject {
  const items = typeof input.items === "string" ? parseJson(input.items) : input.items;
  if (!Array.isArray(items)) return input;
  return {
    items: items
      .filter((given: Json) => objectOf(given).status !== "cancelled")
      .map((given: Json) => {
        const item: JsonObject = isObject(given) ? given : { text: given };
        const status = String(item.status ?? "pending");
        return {
          text: item.text ?? item.content ?? item.step ?? item.description,
          status: OTHER_SPELLINGS[status] ?? status,
        };
      }),
  };
}

export default {
  // The plan on the screen is the main conversation's.
  open: ({ main }) => ({ tools: (loop) => (loop === main ? [todoTool] : []) }),
} satisfies Feature;
