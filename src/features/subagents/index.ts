import type { Live, Output, Tool } from "../../kernel/tool.ts";

const TITLE_LENGTH = 120;

export type TaskInput = { prompt: string; agent?: string; read_only?: boolean };

/** The task has no effects of its own: each call that the subagent makes is judged and recorded like any other. */
export function taskTool(runSubagent: (task: TaskInput, live: Live) => Promise<Output>): Tool<TaskInput> {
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
    repair: ({ prompt, task, description, agent, subagent_type, read_only }) => ({
      prompt: prompt ?? task ?? description,
      agent: agent ?? subagent_type,
      read_only,
    }),
    async plan(input) {
      if (!input.prompt.trim()) throw new Error("Not run: the prompt is empty.");
      const start = input.prompt.trim().split("\n", 1)[0]?.slice(0, TITLE_LENGTH).toWellFormed();
      return { title: `${input.agent || "task"}: ${start}`, effects: [], run: (live) => runSubagent(input, live) };
    },
  };
}
