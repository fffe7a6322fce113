import { onTestFinished } from "vitest";
import { openAgent } from "../../src/sdk/full.ts";
import { startModel } from "../support/model-server.ts";
import { eventually } from "../support/project.ts";

/** An agent in this process. Unless `wait` is false, its servers have started, however loaded the machine is. */
export async function agentWith(box, mcpServers, script, { wait = true, vendor = "compatible", ...more } = {}) {
  const model = await startModel(script);
  const events = [];
  const options = { cwd: box.dir, env: box.env, mode: "yolo", mcpServers, onEvent: (event) => events.push(event) };
  const agent = await openAgent({ ...options, ...model.as(vendor).options, ...more }, { interactive: !wait });
  onTestFinished(() => agent.close());
  const started = () => eventually(async () => (await agent.mcp()).every(({ state }) => state !== "starting"));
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
