import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { planCompaction } from "../../src/features/compaction/plan.ts";
import { NO_USAGE, resultOf, textOf, userMessage } from "../../src/kernel/message.ts";
import { compacted } from "../../src/kernel/session/history.ts";
import { tokensIn } from "../../src/kernel/tokens.ts";
import { call } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { agentWith, expectValid, filler, isSummaryRequest } from "./support.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

test.each(["google", "moonshot", "anthropic", "openai", "deepseek"])(
  "%s accepts a history that has been masked, summarised and resumed",
  async (vendor) => {
    let step = 0;
    const script = (request) => {
      if (isSummaryRequest(request)) return "NOTES";
      if (++step > 24) return { reasoning: "So.", text: "Finished." };
      const args = { tag: step, size: 3000, content: filler(step, 800) };
      return { reasoning: `Step ${step}.`, text: filler(step, step < 10 ? 10 : 1500), ...call("dump", args) };
    };
    const { model, open, of } = await agentWith(script, { contextWindow: 8192 });
    const agent = await open(model.as(vendor).options);
    expect(await agent.send("Go.").result).toMatchObject({ status: "done" });
    await agent.close();
    const resumed = await open({ ...model.as(vendor).options, session: { resume: "latest" } });
    expect(await resumed.send("More.").result).toMatchObject({ status: "done" });
    expect(model.refused).toEqual([]);
    expect(new Set(of("compaction").map(({ method }) => method))).toEqual(new Set(["mask", "summary"]));
  },
);

test("a subfolder's instructions survive a summary word for word", async () => {
  const p = project({ "sub/AGENTS.md": "Sort the imports, always.", "sub/a.txt": "a" });
  const script = [call("read_file", { path: "sub/a.txt" }), "Read.", "NOTES"];
  const { agent, model } = await agentWith(script, { builtinTools: ["read_file"] }, p);
  await agent.send("Go.").result;
  await agent.compact();
  await agent.send("Next.").result;
  expect(model.requests.at(-1).prompts[1]).toContain("Sort the imports, always.");
  expect(model.requests.at(-1).results).toEqual([]);
});

test("an old image leaves the request, and stays in a file", async () => {
  const steps = [
    call("read_file", { path: "a.png" }),
    ...[1, 2, 3, 4, 5, 6, 7, 8].map((tag) => call("dump", { tag, size: 3500 })),
  ];
  const { model, open } = await agentWith(steps, { builtinTools: ["read_file"] }, project({ "a.png": PNG }));
  await (await open({ ...model.as("anthropic").options, contextWindow: 8192 })).send("Look.").result;
  const [first, last] = [model.requests[1].raw, model.requests.at(-1).raw];
  expect([first, last].map((raw) => raw.includes(PNG.toString("base64")))).toEqual([true, false]);
  expect(readFileSync(/Image removed.*? in (\S+\.png)/.exec(last)[1])).toEqual(PNG);
});

test("the latest todo list survives summaries with its call, and without the signature that was made for it", () => {
  const step = (id, display?) => {
    const [mine, other] = [id, `${id}+`].map((name) => ({
      type: "call",
      id: name,
      name: "todo",
      input: "{}",
      state: "x",
    }));
    const reply = { role: "assistant", origin: "anthropic:a/b", parts: [mine, other], stop: "end", usage: NO_USAGE };
    return [reply, { ...resultOf(mine, "ok", filler(id, 900)), display }, resultOf(other, "ok", "Other.")];
  };
  const todo = { type: "todo", items: [] };
  let messages = [userMessage("person", "Go."), ...step("old", todo), ...step("new", todo), ...step("later")];
  for (const summary of ["First.", "Second."]) {
    const plan = planCompaction({ messages, pinned: [], free: 4000, folder: "/saved", everything: true });
    messages = compacted(messages, { ...plan.summary, masks: plan.masks, summary });
    expectValid(messages);
    expect(messages.map(textOf)).toEqual(["Go.", "", filler("new", 900), summary]);
    expect(messages[1].parts).toEqual([{ type: "call", id: "new", name: "todo", input: "{}" }]);
  }
});

test("a CJK character counts as a token, and four ASCII ones do", () => {
  expect([tokensIn("你好世界"), tokensIn("abcdefgh"), tokensIn("abcd你好")]).toEqual([4, 2, 3]);
});

test("a file attached to an earlier prompt is masked, and the words beside it stay", async () => {
  const p = project({ "a.txt": filler("attached", 3500) });
  const { agent, model } = await agentWith(["Seen.", "NOTES"], { builtinTools: ["read_file"] }, p);
  await agent.send("Look at this.", { attachments: ["a.txt"] }).result;
  await agent.compact();
  await agent.send("Next.").result;
  expect(model.requests[0].raw).toContain("line of attached");
  expect(model.requests.at(-1).prompts[0]).toMatch(/^Look at this\.\s*\[Output removed/);
});

test("no request after a summary is without the reminder of plan mode", async () => {
  const talk = (request) => ({ text: filler(request.index, 3000), ...call("dump", { tag: request.index }) });
  const script = (request) => (isSummaryRequest(request) ? "NOTES" : request.index < 14 ? talk(request) : "Done.");
  const { agent, model } = await agentWith(script, { contextWindow: 8192, mode: "plan" });
  await agent.send("Go.").result;
  expect(model.requests.some(isSummaryRequest)).toBe(true);
  expect(model.requests.filter((request) => !isSummaryRequest(request) && !request.raw.includes("plan mode"))).toEqual(
    [],
  );
});
