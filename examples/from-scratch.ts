// A whole coding agent: two loops and three tools. It has no safety net, so run it in a scratch folder:
//   MOONSHOT_API_KEY=... npx tsx from-scratch.ts
// BASE_URL, MODEL and API_KEY point it at any other OpenAI-compatible server.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import OpenAI from "openai";

const { BASE_URL = "https://api.moonshot.ai/v1", MODEL = "kimi-k2.7-code", API_KEY, MOONSHOT_API_KEY } = process.env;
const client = new OpenAI({ baseURL: BASE_URL, apiKey: API_KEY ?? MOONSHOT_API_KEY ?? "none" });

// A tool is a function, and a description that the model reads.
type Tool = { description: string; takes: string[]; run(input: { path: string; content: string }): string };
const tools: Record<string, Tool> = {
  read_file: { description: "Read a file.", takes: ["path"], run: ({ path }) => readFileSync(path, "utf8") },
  list_files: { description: "List a folder.", takes: ["path"], run: ({ path }) => readdirSync(path).join("\n") },
  write_file: {
    description: "Create or replace a file.",
    takes: ["path", "content"],
    run({ path, content }) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
      return `Wrote ${path}`;
    },
  },
};
const specs = Object.entries(tools).map(([name, { description, takes }]): OpenAI.ChatCompletionFunctionTool => {
  const properties = Object.fromEntries(takes.map((field) => [field, { type: "string" }]));
  return { type: "function", function: { name, description, parameters: { type: "object", properties } } };
});

function act({ name, arguments: input }: { name: string; arguments: string }): string {
  try {
    return tools[name]?.run(JSON.parse(input)) ?? `There is no tool ${name}.`;
  } catch (error) {
    return String(error); // the model reads it, and can try something else
  }
}

// The model remembers nothing. This list, sent whole every time, is all of the agent's memory.
const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "system", content: "You are a coding agent." }];

// The outer loop takes the user's next message.
process.stdout.write("› ");
for await (const line of createInterface({ input: process.stdin })) {
  messages.push({ role: "user", content: line });
  // The inner loop asks the model and runs the tools that it calls, until it calls none.
  while (true) {
    const reply = (await client.chat.completions.create({ model: MODEL, messages, tools: specs })).choices[0]?.message;
    if (!reply) break;
    messages.push(reply); // untouched, because Kimi wants its own reasoning back
    if (reply.content) console.log(reply.content);
    const calls = reply.tool_calls?.filter((call) => call.type === "function") ?? [];
    if (calls.length === 0) break;
    for (const call of calls) messages.push({ role: "tool", tool_call_id: call.id, content: act(call.function) });
  }
  process.stdout.write("› ");
}
