import { readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { call, together } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { agentWith, expectValid, filler, isSummaryRequest, logOf, refusal } from "./support.ts";

const RULE = "Never touch the 日本語 folder;  ask first.";
const SMALL = { contextWindow: 8192, builtinTools: undefined };
const overflow = (window?: number) =>
  refusal(
    window ? `This model's maximum context length is ${window} tokens.` : "Your input exceeds the context window.",
  );
const tokensIn = (request) => request.raw.length / 4;
const asked = (model) => model.requests.filter((request) => !isSummaryRequest(request));

/** Makes `steps` calls and then answers. `summary` answers the requests for one. */
function working(steps: number, step, summary: (request) => unknown = () => "NOTES") {
  let count = 0;
  return (request) => (isSummaryRequest(request) ? summary(request) : count < steps ? step(count++) : "Finished.");
}
const reading = (index) => call("dump", { tag: index, size: 3000 });
const talking = (index) => ({ text: filler(`thought ${index}`, 1500), ...call("dump", { tag: index }) });

test("old output is masked in one batch, with no summary, and a fork can still read it", async () => {
  const { agent, model, of, open } = await agentWith((request) => {
    const path = /It is in (\S+)\]/.exec(request.results[0] ?? "")?.[1];
    if (request.body.messages.at(-1).content === "Get it back.") return call("read_file", { path });
    return request.index < 9 ? reading(request.index) : "Finished.";
  }, SMALL);
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(of("compaction").map(({ method }) => method)).toEqual(["mask"]);
  const sent = model.requests.map(({ body }) => JSON.stringify(body.messages).slice(0, -1));
  expect(sent.filter((text, index) => index > 0 && !text.startsWith(sent[index - 1]))).toHaveLength(1);
  expect(Math.max(...model.requests.map(tokensIn))).toBeLessThan(7000);

  await (await open({ session: { fork: true } })).send("Get it back.").result;
  expect(model.requests.at(-1).results.at(-1)).toContain("line of 0");
});

test("long arguments of old calls are masked, and stay JSON", async () => {
  const writing = (index) => call("dump", { tag: index, content: filler(index, 3000) });
  const { agent, model, of } = await agentWith(working(9, writing), SMALL);
  await agent.send("Go.").result;
  expect(of("compaction").map(({ method }) => method)).toEqual(["mask"]);
  const [first] = model.requests.at(-1).body.messages.find(({ tool_calls }) => tool_calls).tool_calls;
  const { tag, content } = JSON.parse(first.function.arguments);
  expect(tag).toBe(0);
  expect(JSON.parse(readFileSync(/in (\S+)\]/.exec(content)[1], "utf8")).content).toBe(filler(0, 3000));
});

test("summaries keep the instructions and the user's words, record the work, and are charged but not shown", async () => {
  const { agent, model, of } = await agentWith(working(30, talking), { ...SMALL, instructions: "Use tabs." });
  const result = await agent.send(RULE).result;
  await agent.send("And now?").result;
  expect(result).toMatchObject({ status: "done", usage: { output: 10 * (model.requests.length - 1) } });
  expect(of("compaction").filter(({ method }) => method === "summary").length).toBeGreaterThan(1);
  const last = model.requests.at(-1);
  expect(last.system).toContain("Use tabs.");
  expect(last.prompts).toEqual([RULE, expect.stringMatching(/NOTES.*dump \{"tag":0\}/s), "And now?"]);
  expect(of("text_delta").some(({ text }) => text.includes("NOTES"))).toBe(false);
  expect(Math.max(...model.requests.map(tokensIn))).toBeLessThan(7200);
  expectValid(agent.messages());
});

test.each([
  ["is too long too", () => overflow()],
  ["is refused", () => refusal("No.")],
])("when the request for a summary %s, compaction needs no model", async (_, summary) => {
  const { agent, model, of } = await agentWith(working(16, talking, summary), SMALL);
  expect((await agent.send(RULE).result).status).toBe("done");
  expect(of("compaction")[0].method).toBe("fallback");
  expect(model.requests.at(-1).prompts).toEqual([RULE, expect.stringMatching(/thought 0.*dump \{"tag":0\}/s)]);
});

test("a request for a summary is retried, and carries the focus", async () => {
  const busy = { raw: (response) => response.writeHead(503, { "retry-after": "0" }).end() };
  const { agent, model, of } = await agentWith(["Answer.", busy, "NOTES"]);
  await agent.compact();
  expect(of("notice").at(-1).text).toBe("There is nothing to compact.");
  await agent.send(RULE).result;
  await agent.compact({ focus: "the parser" });
  expect(model.requests[2].prompts[0]).toMatch(/Answer\..*the parser/s);
  expect(of("compaction").map(({ method }) => method)).toEqual(["summary"]);
});

test("a model that always rereads more than fits is stopped", async () => {
  const files = Object.fromEntries([0, 1, 2].map((name) => [name, filler(name, 30_000)]));
  const reread = () => together(...Object.keys(files).map((path) => call("read_file", { path })));
  const { agent, model } = await agentWith(working(99, reread), SMALL, project(files));
  expect(await agent.send("Go.").result).toMatchObject({
    status: "limit",
    error: expect.stringContaining("no progress"),
  });
  expect(Math.max(...model.requests.map(tokensIn))).toBeLessThan(8192);
});

test("rereading in a cycle too long to be seen as repetition is stopped as well", async () => {
  const { agent } = await agentWith(
    working(99, (index) => reading(index % 12)),
    SMALL,
  );
  expect((await agent.send("Go.").result).error).toContain("Compaction is making no progress");
});

test("a step that alone is larger than the window is cut to fit", async () => {
  const many = () => together(...[...Array(12).keys()].map(reading));
  const { agent, model } = await agentWith(working(1, many), SMALL);
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(tokensIn(model.requests[1])).toBeLessThan(7200);
  expect(model.requests[1].results[11]).toMatch(/^line of 11.*was cut to fit/s);
});

test("after an overflow error, headless mode compacts, prints the answer and exits 0", async () => {
  const p = project({ big: filler("big", 20_000) });
  const run = await p.turn([call("read_file", { path: "big" }), overflow(), "The answer."]);
  expect([run.code, run.result.text]).toEqual([0, "The answer."]);
  expect(run.model.requests[2].raw.length).toBeLessThan(run.model.requests[1].raw.length);
});

test.each([4096, undefined])("a window far smaller than believed is found from errors that name %s", async (named) => {
  const work = working(20, (index) => call("dump", { tag: index, size: 25_000 }));
  const { agent, model } = await agentWith((request) => (tokensIn(request) > 4096 ? overflow(named) : work(request)));
  expect(await agent.send(RULE).result).toMatchObject({ status: "done", text: "Finished." });
  expect(model.requests.at(-1).prompts[0]).toBe(RULE);
  if (named) expect(asked(model).length).toBeLessThan(24);
});

test("a server that refuses whatever is sent ends the turn at a limit", async () => {
  const { agent, model } = await agentWith(({ index }) => (index < 3 ? reading(index) : overflow()));
  expect((await agent.send("Go.").result).status).toBe("limit");
  expect(model.requests.length).toBeLessThan(20);
});

test.each([
  ["known", SMALL, undefined, 0],
  ["named by the server", {}, 8192, 1],
  ["not known", {}, undefined, 1],
])("a prompt too long for a window that is %s fails at once, and later turns work", async (_, options, named, sent) => {
  const { agent, model } = await agentWith(
    (request) => (tokensIn(request) > 8192 ? overflow(named) : "Fine."),
    options,
  );
  await agent.send(RULE).result;
  const result = await agent.send("你好".repeat(20_000)).result;
  expect(result).toMatchObject({ status: "failed", error: expect.stringContaining("message is too long") });
  expect(readFileSync(/saved in (\S+)\./.exec(result.error)[1], "utf8")).toHaveLength(40_000);
  expect(model.requests).toHaveLength(1 + sent);
  expect((await agent.send("Shorter.").result).status).toBe("done");
  expect(model.requests.at(-1).prompts[0]).toBe(RULE);
});

test("a window too small for the system prompt and tools says so", async () => {
  const { agent } = await agentWith([], { ...SMALL, contextWindow: 500 });
  expect((await agent.send("Go.").result).error).toMatch(/system prompt and tools take about \d+ tokens/);
});

test("when the user's own words outgrow the window, the first and the newest stay, with a warning", async () => {
  const { agent, model, of } = await agentWith(() => "Fine.", SMALL);
  await agent.send(RULE).result;
  for (let turn = 0; turn < 30; turn++) expect((await agent.send(filler(turn, 1000)).result).status).toBe("done");
  expect(model.requests.at(-1).prompts).toEqual(expect.arrayContaining([RULE, filler(25, 1000), filler(29, 1000)]));
  expect(of("notice").at(-1).text).toContain("outgrown");
});

test.each([
  ["more", 2, 3],
  ["far fewer", 0.1, 8],
])("a server that reports %s tokens than estimated never gets too many", async (_, factor, mostSteps) => {
  const work = working(12, reading);
  const report = (request, reply) => ({ ...reply, usage: { input: Math.round(tokensIn(request) * factor) } });
  const script = (request) => ((reply) => report(request, reply.calls ? reply : { text: reply }))(work(request));
  const { agent, model } = await agentWith(script, SMALL);
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(Math.max(...asked(model).map(tokensIn)) * Math.max(1, factor)).toBeLessThan(8192);
  expect(model.requests.findIndex(({ raw }) => raw.includes("to save space"))).toBeLessThanOrEqual(mostSteps + 1);
});

test("200 compactions grow the log linearly", async () => {
  const { agent, of, p } = await agentWith(() => filler("answer", 500), { contextWindow: 8192 });
  const sizes = [];
  for (let round = 1; round <= 200; round++) {
    await agent.send(filler(round, 200)).result;
    await agent.compact();
    if (round % 50 === 0) sizes.push(statSync(logOf(p, agent.sessionId)).size);
  }
  expect(of("compaction")).toHaveLength(200);
  expect((sizes[3] - sizes[2]) / (sizes[2] - sizes[1])).toBeLessThan(1.05);
});
