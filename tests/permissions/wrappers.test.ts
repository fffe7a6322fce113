import { expect, onTestFinished, test } from "vitest";
import { openAgent } from "../../src/agent/agent.ts";
import { openRuntime } from "../../src/agent/open-runtime.ts";
import { permit } from "../../src/kernel/permit.ts";
import { startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";

test("a hook can skip or add a question, but lifts no deny or ask rule", async () => {
  const p = project();
  const permissions = { deny: ["write(denied)"], ask: ["write(asked)"] };
  const options = { ...(await startModel([])).options, cwd: p.dir, env: p.env, permissions };
  const { runtime, close } = await openRuntime(options, {}, () => {});
  onTestFinished(close);
  async function status(decision, name) {
    const call = { type: "call", id: name, name: "write_file", input: "{}" };
    const action = { title: name, effects: [{ type: "write", target: p.path(name) }] };
    const act = permit(runtime, async () => ({ decision }))(async () => ({ status: "ok" }));
    return (await act({ call, action }, new AbortController().signal)).status;
  }
  expect(await status("allow", "../outside")).toBe("ok");
  expect([await status("allow", "denied"), await status("allow", "asked")]).toEqual(["denied", "denied"]);
  expect(await status("ask", "plain")).toBe("denied");
  expect(runtime.tally.denied.at(-1)).toMatchObject({ title: "plain", allow: null });
});

test("a rewind past the word on plan mode brings it again", async () => {
  const p = project();
  const model = await startModel([]);
  const agent = await openAgent({ ...model.options, cwd: p.dir, env: p.env });
  onTestFinished(() => agent.close());
  await agent.send("One.").result;
  await agent.configure({ mode: "plan" });
  await agent.send("Two.").result;
  await agent.rewind({ turn: 2, restore: "conversation" });
  await agent.send("Three.").result;
  expect(model.requests.at(-1).raw).not.toContain("Two.");
  expect(model.requests.at(-1).raw.match(/You are now in \w+/g)).toEqual(["You are now in plan"]);
});
