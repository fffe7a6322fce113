// A tool of your own, and a callback that decides what may run. It uses the first provider that has a key.
//   npx tsx examples/custom-tool.ts
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { type ApprovalRequest, createAgent, defineTool } from "zencode";

const addTicket = defineTool<{ title: string }>({
  name: "add_ticket",
  description: "Add a ticket to the tracker.",
  parameters: { type: "object", properties: { title: { type: "string" } }, required: ["title"] },
  run({ title }) {
    appendFileSync("tickets.txt", `${title}\n`);
    return "Added.";
  },
});

// ZenCode cannot know what your tool does, so it asks, unless the tool is `readOnly` or a rule allows it.
async function approve({ title }: ApprovalRequest, { signal }: { signal: AbortSignal }): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(`Allow ${title}? [y/N] `, { signal }).finally(() => terminal.close());
  return answer.trim() === "y";
}

const agent = await createAgent({ tools: [addTicket], approve });
for await (const event of agent.send("Add a ticket for the first TODO comment in this project.")) {
  if (event.type === "text_delta") process.stdout.write(event.text);
  if (event.type === "turn_end") console.log(`\n${event.result.error ?? event.result.status}`);
}
await agent.close();
