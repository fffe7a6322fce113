import { onTestFinished } from "vitest";
import { startModel } from "../support/model-server.ts";
import { sdk } from "../support/project.ts";

/** An agent in this process, which costs far less than a run of the command. */
export async function open(p, script, { vendor = "compatible", ...more } = {}) {
  const model = await startModel(script);
  const notices = [];
  const onEvent = (event) => event.type === "notice" && notices.push(event.text);
  const options = { ...model.as(vendor).options, cwd: p.dir, env: p.env, onEvent, ...more };
  const agent = await (await sdk()).createAgent(options);
  onTestFinished(() => agent.close());
  return { agent, model, notices, send: (prompt, how) => agent.send(prompt, how).result };
}
