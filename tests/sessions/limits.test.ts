import { expect, test } from "vitest";
import { bash, call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { agentWith, dump, expectValid, isSummaryRequest } from "./support.ts";

const nudges = (model) => model.requests.at(-1).prompts.filter((text) => text.includes("repeating")).length;

function priced() {
  const p = project();
  const providers = { "openai-compatible": { models: { mock: { price: { input: 0, output: 1000 } } } } };
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ providers }) });
  return p;
}

test("the same failing call gets one nudge, and then a stop with exit 4", async () => {
  const run = await project().turn(() => call("read_file", { path: "missing" }));
  expect([run.code, run.result.status, run.model.requests.length, nudges(run.model)]).toEqual([4, "limit", 6, 1]);
  expect(run.stderr).toContain("repeated the same read_file call 6 times");
});

test("a short cycle is repetition too, whatever its durations, and the next turn starts afresh", async () => {
  let runs = 0;
  const timed = { ...dump, run: ({ tag }) => `${tag} failed in ${runs++}.5s` };
  const { agent, model } = await agentWith(({ index }) => call("dump", { tag: index % 3 }), { tools: [timed] });
  expect((await agent.send("Go.").result).error).toContain("the same 3 steps 6 times");
  expect([model.requests.length, nudges(model)]).toEqual([18, 1]);
  await agent.send("Again.").result;
  expect([model.requests.length, nudges(model)]).toEqual([36, 2]);
});

test.each([
  ["the same check between different edits", (index) => call("dump", { tag: index % 2 ? "check" : index })],
  ["the same call with new results", () => call("count")],
  [
    "polling a job that runs",
    (index) => (index ? call("job", { action: "read" }) : bash("sleep 30", { background: true })),
  ],
])("%s is not repetition", async (_, step) => {
  let count = 0;
  const tools = [dump, { ...dump, name: "count", run: () => count++ }];
  const options = { tools, builtinTools: ["bash", "job"], mode: "yolo" };
  const { agent, model } = await agentWith(({ index }) => (index < 16 ? step(index) : "Done."), options);
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(nudges(model)).toBe(0);
});

test("the step limit holds for each turn, and leaves a valid history", async () => {
  const { agent, model } = await agentWith(({ index }) => call("dump", { tag: index }), { maxSteps: 3 });
  for (const requests of [3, 6]) {
    expect(await agent.send("Go.").result).toMatchObject({
      status: "limit",
      error: expect.stringContaining("3 steps"),
    });
    expect(model.requests).toHaveLength(requests);
    expectValid(agent.messages());
  }
});

test("the cost limit counts every turn and summary since the agent was opened", async () => {
  const script = (request) => ({ text: isSummaryRequest(request) ? "Notes." : "Done.", usage: { output: 250 } });
  const { agent, model, open } = await agentWith(script, { maxCost: 0.7 }, priced());
  await agent.send("One.").result;
  await agent.compact();
  expect((await agent.send("Two.").result).costUsd).toBe(0.25);
  expect((await agent.send("Three.").result).error).toContain("$0.75 has been spent");
  expect(model.requests).toHaveLength(3);
  await agent.close();

  const resumed = await open({ session: { resume: "latest" } });
  expect((await resumed.send("Four.").result).status).toBe("done");
  expect(resumed.status()).toMatchObject({ costUsd: 1, usage: { output: 1000 } });
});

test("an answer that is cut off goes on, and the result holds all of it", async () => {
  const { agent } = await agentWith([
    { text: "One, ", finish: "length" },
    { text: "two, ", finish: "length" },
    "three.",
  ]);
  expect(await agent.send("Count.").result).toMatchObject({ status: "done", text: "One, two, three." });
  expect((await agent.send("Next.").result).text).toBe("Done.");
});

test.each([
  ["answers", () => ({ text: "More" }), "failed"],
  ["calls", (index) => call("dump", `{"tag":"${index}`), "limit"],
])("%s that are always cut off end the turn after four", async (_, reply, status) => {
  const { agent, model } = await agentWith(({ index }) => ({ ...reply(index), finish: "length" }));
  expect(await agent.send("Go.").result).toMatchObject({ status, error: expect.stringContaining("cut off") });
  expect(model.requests).toHaveLength(4);
});

test("a cost limit stops the turn when the server reports no usage", async () => {
  const script = ({ index }) => ({ ...call("dump", { tag: index }), usage: { input: 0, output: 0 } });
  const { agent, model } = await agentWith(script, { maxCost: 5, maxSteps: 4 }, priced());
  const result = await agent.send("Go.").result;
  expect(result).toMatchObject({ status: "limit", error: expect.stringContaining("cannot be kept") });
  expect(model.requests).toHaveLength(1);
});

test("an empty reply is paid for too", async () => {
  const usage = { output: 250 };
  const { agent } = await agentWith([{ usage }, { text: "Done.", usage }], {}, priced());
  expect(await agent.send("Go.").result).toMatchObject({ status: "done", costUsd: 0.5, usage: { output: 500 } });
});
