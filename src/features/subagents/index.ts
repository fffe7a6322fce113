import type { Feature, FeatureHost } from "../../kernel/feature.ts";
import type { Tool } from "../../kernel/tool.ts";
import { placesOf } from "../../settings/prompt-files.ts";
import type { TaskInput } from "./subagent.ts";

const TITLE_LENGTH = 120;

export default {
  open(host) {
    const task = taskTool(host);
    return {
      tools: (loop) => (loop === host.main ? [task] : []), // a subagent starts no others
      prompt: async () => (placesOf("agents", host).length > 0 ? (await import("./subagent.ts")).listAgents(host) : []),
    };
  },
  doctor: {
    Agents: async (project) => (await import("../../settings/definitions.ts")).checkDefinitions("agents", project),
  },
} satisfies Feature;

/** The task has no effects of its own: each call that the subagent makes is judged and recorded like any other. */
function taskTool(host: FeatureHost): Tool<TaskInput> {
  return {
    name: "task",
    description:
      "Give a self-contained job to a subagent with a fresh context, and get only its report. Good for broad searches.",
    parameters: {
      type: "object",
      properties: {
        prompt: { type: "string", description: "All that it needs to know" },
        agent: { type: "string", description: "A listed agent's name" },
        read_only: { type: "boolean", description: "It can only read; several run side by side" },
      },
      required: ["prompt"],
    },
    readOnly: (input) => input.read_only === true,
    spellings: { names: { prompt: "task", agent: "subagent_type agent_type", description: "" } },
    repair: ({ description, ...input }) => ({ prompt: description, ...input }),
    async plan(input) {
      if (!input.prompt.trim()) throw new Error("Not run: the prompt is empty.");
      const start = input.prompt.trim().split("\n", 1)[0]?.slice(0, TITLE_LENGTH).toWellFormed();
      const { runSubagent } = await import("./subagent.ts");
      return {
        title: `${input.agent || "task"}: ${start}`,
        effects: [],
        run: (live) => runSubagent(host, input, live),
      };
    },
  };
}
