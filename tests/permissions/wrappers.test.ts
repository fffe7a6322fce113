import { expect, onTestFinished, test } from "vitest";
import { openAgent } from "../../src/agent/agent.ts";
import { openWithFeatures } from "../../src/agent/open.ts";
import { composeTurn } from "../../src/kernel/compose.ts";
import { call, startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";

test("a vote can skip or add a question, but lifts no deny or ask rule", async () => {
  const p = project();
  const permissions = { deny: ["write(denied)"], ask: ["write(asked)"] };
  const model = await startModel([
    ...["../outside", "denied", "asked", "plain"].map((path) => call("write_file", { path, content: "x" })),
    "Done.",
  ]);
  const { kernel, close } = await openWithFeatures(
    { ...model.options, cwd: p.dir, env: p.env, permissions },
    {},
    () => {},
  );
  onTestFinished(close);
  kernel.parts.push({
    review: ({ action }) => ({ decision: /plain/.test(action.title) ? "ask" : "skip-question", reason: "" }),
  });
  const { denied } = await composeTurn(kernel)({ text: "Go.", attachments: [] }, new AbortController().signal);
  expect(["../outside", "denied", "asked", "plain"].filter(p.exists)).toEqual(["../outside"]);
  expect(denied).toHaveLength(3);
  expect(denied.at(-1)).toMatchObject({ title: expect.stringContaining("plain"), allow: null });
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
