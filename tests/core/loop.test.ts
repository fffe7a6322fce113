import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { call, startModel, together } from "../support/model-server.ts";
import { eventually, project, sdk } from "../support/project.ts";

const ANY = { type: "object", properties: { id: { type: "string" } } };

async function agentWith(script, tools, options = {}) {
  const { createAgent, defineTool } = await sdk();
  const { dir, env } = project();
  const model = await startModel(script);
  const defined = tools.map((tool) => defineTool({ description: "A test tool.", parameters: ANY, ...tool }));
  const agent = await createAgent({ ...model.options, cwd: dir, env, mode: "yolo", tools: defined, ...options });
  onTestFinished(() => agent.close());
  const results = () =>
    [...agent.entries()].flatMap((entry) => (entry.message?.role === "tool" ? [entry.message] : []));
  return { agent, model, results };
}

test("reads overlap, writes run alone, and results keep the order of the calls", async () => {
  const log = [];
  const run = async ({ id }) => {
    log.push(`+${id}`);
    // The first read can only end once the second has run beside it.
    if (id === "r1") await eventually(() => log.includes("-r2"));
    else await sleep(5);
    log.push(`-${id}`);
    return id;
  };
  const ids = ["r1", "r2", "w1", "w2", "r3"];
  const calls = ids.map((id) => call(id[0] === "r" ? "look" : "touch", { id }));
  const { agent, model } = await agentWith(
    [together(...calls)],
    [
      { name: "look", readOnly: true, run },
      { name: "touch", run },
    ],
  );
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(log.join(" ")).toBe("+r1 +r2 -r2 -r1 +w1 -w1 +w2 -w2 +r3 -r3");
  expect(model.requests[1].results).toEqual(ids);
});

test("an unknown tool, bad arguments and a failing tool are results", async () => {
  const parameters = {
    type: "object",
    properties: { n: { type: "integer" }, note: { type: "string" } },
    required: ["n"],
  };
  const run = ({ n }) => (n === 0 ? Promise.reject(new Error("It broke.")) : { twice: n * 2 });
  const calls = [
    call("nope"),
    call("double", '{"n":'),
    call("double", "[1]"),
    call("double", { n: "x" }),
    call("double", {}),
    call("double", { n: 0 }),
    call("double", { n: "4", note: null }),
  ];
  const { agent, model, results } = await agentWith([together(...calls)], [{ name: "double", parameters, run }]);
  expect((await agent.send("Go.").result).status).toBe("done");
  expect(model.requests[1].results).toEqual([
    expect.stringMatching(/no tool "nope".*double/),
    expect.stringContaining("cut off or are not valid JSON"),
    expect.stringContaining("must be a JSON object"),
    expect.stringMatching(/n: .*"integer".*double takes \{n: integer, note\?: string\}/s),
    expect.stringContaining('required property "n"'),
    "It broke.",
    '{"twice":8}',
  ]);
  expect(results().map(({ fault }) => fault)).toEqual([
    "unknown_tool",
    ...Array(4).fill("bad_arguments"),
    "failed",
    undefined,
  ]);
});

test("a call in a reply that hit the output limit never runs", async () => {
  let runs = 0;
  const { agent, model } = await agentWith(
    [{ ...call("touch"), finish: "length" }],
    [{ name: "touch", run: () => runs++ }],
  );
  await agent.send("Go.").result;
  expect(runs).toBe(0);
  expect(model.requests[1].results[0]).toContain("cut off");
});

test("on abort every call gets one result, and the next turn goes on", async () => {
  const stop = new AbortController();
  const run = (_, { signal }) => {
    stop.abort();
    return sleep(60_000, undefined, { signal });
  };
  const { agent, model, results } = await agentWith(
    [together(call("wait"), call("wait")), "Back."],
    [{ name: "wait", run }],
  );
  expect((await agent.send("Go.", { signal: stop.signal }).result).status).toBe("aborted");
  expect(results().map(({ status }) => status)).toEqual(["aborted", "skipped"]);
  expect(await agent.send("Again.").result).toMatchObject({ status: "done", text: "Back." });
  expect(model.requests[1].results).toHaveLength(2);
});

test("a tool that ignores the abort is reported as unknown", async () => {
  const stop = new AbortController();
  const run = () => new Promise(() => stop.abort());
  const { agent, results } = await agentWith([call("stuck")], [{ name: "stuck", run }]);
  await agent.send("Go.", { signal: stop.signal }).result;
  expect(results().map(({ status }) => status)).toEqual(["unknown"]);
});

test("steering joins at the next step, and is handed back when no turn runs", async () => {
  let delivered;
  const run = () => {
    delivered = agent.steer("Use tabs.");
  };
  const { agent, model } = await agentWith([call("touch")], [{ name: "touch", run }]);
  await agent.send("Go.").result;
  expect(await delivered).toBe(true);
  expect(model.requests[1].prompts.at(-1)).toBe("Use tabs.");
  expect(await agent.steer("Too late.")).toBe(false);
});

test("turns queue, replies stream, and a throwing listener harms nothing", async () => {
  const long = "word ".repeat(40);
  const deltas = [];
  const onEvent = (event) => {
    if (event.type === "text_delta") deltas.push(event.text);
    throw new Error("listener");
  };
  const { agent } = await agentWith([long, "Second."], [], { onEvent });
  const [first, second] = [agent.send("One."), agent.send("Two.")];
  expect((await second.result).text).toBe("Second.");
  expect(deltas.length).toBeGreaterThan(5);
  const unread = [];
  for await (const event of first) if (event.type === "text_delta") unread.push(event.text);
  expect(unread).toEqual([long]);
});

test("closing stops the running turn and refuses new ones", async () => {
  const { agent, model } = await agentWith([{ text: "Half", hang: true }], []);
  const turn = agent.send("Go.");
  for await (const event of turn) if (event.type === "text_delta") break;
  await agent.close();
  expect(await turn.result).toMatchObject({ status: "aborted", text: "Half" });
  expect(() => agent.send("More.")).toThrow("closed");
  expect(model.requests).toHaveLength(1);
});

test("wrong options and tools are refused with the cause", async () => {
  const { createAgent, defineTool } = await sdk();
  const { dir, env } = project();
  expect(() => defineTool({ name: "two words", description: "", parameters: ANY, run() {} })).toThrow("two words");
  await expect(createAgent({ cwd: dir, env, mode: "fast" })).rejects.toMatchObject({
    code: "ZENCODE_CONFIG",
    message: expect.stringContaining("plan, ask, auto, yolo"),
  });
  await expect(createAgent({ cwd: `${dir}/none`, env })).rejects.toThrow("does not exist");
});
