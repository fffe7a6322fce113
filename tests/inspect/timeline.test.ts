import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { openAgent } from "../../src/agent/agent.ts";
import { totalOf, withoutOverlaps } from "../../src/apps/inspect/page/model.ts";
import { dump, isSummaryRequest, logOf, refusal } from "../sessions/support.ts";
import { call, type Script, startModel, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { inspect } from "./support.ts";

async function fullAgent(script: Script, options = {}) {
  const [work, model] = [project(), await startModel(script)];
  const open = async (more = {}) => {
    const agent = await openAgent({
      ...model.options,
      cwd: work.dir,
      env: work.env,
      tools: [dump],
      ...options,
      ...more,
    });
    onTestFinished(() => agent.close());
    return agent;
  };
  return { work, model, open, agent: await open() };
}

function nextMillisecond() {
  const now = Date.now();
  return eventually(() => Date.now() > now);
}

function promptsOf({ histories, messages }, { history, length }) {
  const sent = histories[history].slice(0, length).map((id) => messages[id]);
  return sent.filter(({ from }) => from === "person").map(({ parts }) => parts[0].text);
}

test("a cache miss is explained by what changed, and a rewind is taken out of later requests", async () => {
  let cached = 0;
  const { work, model, open, agent } = await fullAgent((request) =>
    isSummaryRequest(request) ? "Notes." : { text: "Long. ".repeat(2000), usage: { input: 9000, cached } },
  );
  const send = (to, prompt, hit = 0) => {
    cached = hit;
    return to.send(prompt).result;
  };
  await send(agent, "first");
  await send(agent, "hit", 8900);
  await send(agent, "unlucky");
  await agent.rewind({ turn: 2, restore: "conversation" });
  await send(agent, "rewound");
  const afterRewind = model.requests.at(-1).prompts;
  await agent.compact();
  await send(agent, "compacted");
  await agent.configure({ model: "openai-compatible/other" });
  await send(agent, "model");
  await agent.close();
  const resumed = await open({ session: { resume: "latest" }, model: "openai-compatible/other", tools: [] });
  await send(resumed, "tools");
  await send(resumed, "idle");
  await resumed.configure(model.as("deepseek").options);
  await send(resumed, "this provider never reports caching");
  await resumed.close();
  const log = logOf(work, agent.sessionId);
  const later = (line) => line.replace(/"start":(\d+)/, (_, at) => `"start":${Number(at) + 20.5 * 60_000}`);
  writeFileSync(log, readFileSync(log, "utf8").replace(/^\{"type":"message","turn":8,.*/gm, later));

  const { timeline, steps } = await inspect(work);
  expect(steps.map(({ miss }) => miss)).toEqual([
    undefined,
    undefined,
    expect.stringMatching(/^Nothing changed, and only .* had passed/),
    "A rewind took the history back.",
    "A compaction rewrote the history.",
    "The model changed from openai-compatible/mock to openai-compatible/other.",
    "The tools changed: dump removed.",
    expect.stringMatching(/idle for 2\dm/),
    undefined,
  ]);
  expect(afterRewind).toEqual(["first", "rewound"]);
  expect(promptsOf(timeline, steps[3].request)).toEqual(afterRewind);
  expect(timeline.rows.filter((row) => row.kind === "turn" && row.rewound).map(({ number }) => number)).toEqual([2, 3]);
  expect(timeline.messages.filter(({ parts }) => parts[0].text.startsWith("Long. "))).toHaveLength(1);
});

test("waiting is not tool time, parallel calls overlap, and subagents, undos and failures are in place", async () => {
  // Neither ends until both have begun and the clock has moved, so they overlap however slow the machine is.
  let begun = 0;
  async function meet() {
    begun++;
    await eventually(() => begun === 2);
    await nextMillisecond();
    return "Met.";
  }
  const tool = { ...dump, name: "meet", run: meet };
  const asked = [];
  const stop = new AbortController();
  async function approve({ title }) {
    const start = Date.now();
    await nextMillisecond();
    asked.push({ start, end: Date.now() });
    if (title.includes("c.txt")) stop.abort();
    return title.includes("a.txt") || { decision: "deny", reason: "Not that." };
  }
  const write = (path) => call("write_file", { path, content: "new\n" });
  const script = [together(call("meet"), call("meet")), call("task", { prompt: "Write." }), write("a.txt"), "Report."];
  const { work, agent } = await fullAgent(
    [...script, write("b.txt"), "Done.", write("c.txt"), refusal("No such luck.")],
    {
      mode: "ask",
      tools: [tool],
      approve,
    },
  );
  await agent.send("Work.").result;
  await agent.undo();
  await agent.send("Interrupted.", { signal: stop.signal }).result;
  await agent.send("Fails.").result;

  // The agent is still open, and holds the session's lock.
  const { timeline } = await inspect(work);
  const { rows } = timeline;
  const [first, second, task, approved, denied, unanswered] = rows.filter((row) => row.kind === "call");
  expect(second.spans[0].start).toBeLessThan(first.spans[0].end);
  expect(task.spans.map(({ kind }) => kind)).toEqual(["other"]);
  expect(rows[rows[approved.parent].parent]).toBe(task);
  expect(approved.changes.files[0].patch).toContain("+new");
  expect([approved, denied, unanswered].map(({ spans }) => spans.map(({ kind }) => kind))).toEqual([
    ["wait", "tool"],
    ["wait"],
    ["wait"],
  ]);
  expect(approved.spans[0].start).toBeLessThanOrEqual(asked[0].start);
  expect(approved.spans[1].start).toBeGreaterThanOrEqual(asked[0].end);
  expect(denied.approvals).toMatchObject([{ decision: "deny", reason: "Not that." }]);
  expect(rows.filter(({ kind }) => kind === "undo")).toMatchObject([
    { changes: { files: [{ path: "a.txt", change: "deleted" }] } },
  ]);
  const failed = rows.findLast((row) => row.kind === "turn");
  expect(failed.ending.error).toContain("No such luck.");
  expect(promptsOf(timeline, failed.last).at(-1)).toBe("Fails.");
});

test("calls that ZenCode made for a weak model are under a row of their own, and are no step", async () => {
  const pages = { "/api/ps": { models: [] }, "/api/show": { capabilities: ["completion"] } };
  const [work, model] = [project({ "colour.txt": "teal\n" }), await startModel(["Answer: Teal."], { pages })];
  await work.run(["-p", "Which colour is in colour.txt?", ...model.args]);
  const { timeline, steps } = await inspect(work);
  const read = timeline.rows.find((row) => row.kind === "call" && row.name === "read_file");
  expect([timeline.rows[read.parent].kind, read.status, steps.length]).toEqual(["ownCalls", "ok", 1]);
});

test("time is counted once, and waiting wins over the model, which wins over tools and the rest", () => {
  const kinds = ["wait", "model", "tool", "other"];
  const span = fc.tuple(fc.constantFrom(...kinds), fc.nat(30), fc.nat(10));
  const property = fc.property(fc.array(span), (drawn) => {
    const spans = drawn.map(([kind, start, ms]) => ({ kind, start, end: start + ms }));
    const owners = Array.from({ length: 40 }, (_, at) =>
      kinds.find((kind) => spans.some((one) => one.kind === kind && one.start <= at && at < one.end)),
    );
    for (const kind of kinds)
      expect(totalOf(withoutOverlaps(spans), kind)).toBe(owners.filter((one) => one === kind).length);
  });
  fc.assert(property, { seed: 1 });
});
