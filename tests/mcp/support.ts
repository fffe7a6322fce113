import { onTestFinished } from "vitest";
import { openAgent } from "../../src/agent/agent.ts";
import { startModel } from "../support/model-server.ts";
import { eventually } from "../support/project.ts";

/** An agent in this process. Unless `wait` is false, its servers have started, however loaded the machine is. */
export async function agentWith(box, mcpServers, script, { wait = true, vendor = "compatible", ...more } = {}) {
  const model = await startModel(script);
  const events = [];
  const options = { cwd: box.dir, env: box.env, mode: "yolo", mcpServers, onEvent: (event) => events.push(event) };
  const agent = await openAgent({ ...options, ...model.as(vendor).options, ...more }, { interactive: !wait });
  onTestFinished(() => agent.close());
  const started = () => eventually(async () => !/starting/.test(await slashMcp(agent)));
  if (wait) await started();
  return {
    agent,
    model,
    events,
    started,
    notices: () => events.flatMap((event) => (event.type === "notice" ? [event.text] : [])).join("\n"),
    async turn(prompt = "Do it.", signal = undefined) {
      const result = await agent.send(prompt, { signal }).result;
      return { ...result, results: model.requests.at(-1)?.results ?? [] };
    },
  };
}

/** What `/mcp ARGUMENT` shows. An address that it asks the user to visit is visited. */
export async function slashMcp(agent, argument = "") {
  const shown = [];
  const ui = {
    pick: async (_title, choices) => void shown.push(...choices.map(({ detail }) => detail)),
    say(text) {
      shown.push(text);
      const url = /go to:\n(.*)/.exec(text)?.[1];
      if (url) void fetch(url);
    },
  };
  const command = (await agent.commands()).find(({ name }) => name === "mcp");
  await command.run(argument, ui, new AbortController().signal);
  return shown.join("\n");
}
