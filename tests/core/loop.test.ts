import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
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

test.each(["stop", "length"])(
  "a call that is cut off never runs, and is not retried for ever, with finish %s",
  async (finish) => {
    const work = project();
    const cutOff = ({ index }) => call("write_file", `{"path":"a","content":"abc${index}`);
    const run = await work.turn((request) => (request.index < 9 ? { ...cutOff(request), finish } : "Done."));
    expect([run.code, run.model.requests.length, work.exists("a")]).toEqual([4, 4, false]);
    expect(run.results).toEqual(Array(3).fill(expect.stringContaining("cut off")));
  },
);

test("an edit that changes nothing gets a clear error, and its repeats end the turn", async () => {
  const noOp = call("edit_file", { path: "f", edits: [{ old_text: "a", new_text: "a" }] });
  const run = await project({ f: "a" }).turn(Array(10).fill(noOp));
  expect([run.code, run.result.status]).toEqual([4, "limit"]);
  expect(run.results).toEqual(Array(5).fill(expect.stringContaining("would change nothing")));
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
  // Undo waits for such a call, but close does not.
  const undone = expect(agent.undo()).rejects.toThrow("still running");
  await agent.close();
  await undone;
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

test("a second reader of a turn's events is refused, and the first gets them all", async () => {
  const { agent } = await agentWith([], []);
  const turn = agent.send("Go.");
  const lastOf = async () => {
    let last;
    for await (const event of turn) last = event.type;
    return last;
  };
  const first = lastOf();
  await expect(lastOf()).rejects.toThrow("one reader");
  expect(await first).toBe("turn_end");
});

test("a tool that throws a plain object is quoted by its message", async () => {
  const run = () => Promise.reject({ code: 7, message: "No such row." });
  const { agent, model } = await agentWith([call("query")], [{ name: "query", run }]);
  await agent.send("Go.").result;
  expect(model.requests[1].results).toEqual(["No such row."]);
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

test("a tool that a compiler would have refused is refused", async () => {
  const { defineTool } = await sdk();
  const good = { name: "look", description: "Looks.", parameters: ANY, run() {} };
  expect(() => defineTool(undefined)).toThrow("must be an object");
  expect(() => defineTool({ ...good, description: undefined })).toThrow("needs a description");
  expect(() => defineTool({ ...good, readOnly: () => false })).toThrow("true or false");
  expect(() => defineTool({ ...good, parameters: z.object({}) })).toThrow("z.toJSONSchema");
  expect(defineTool({ ...good, parameters: z.toJSONSchema(z.object({ id: z.string() })) }).name).toBe("look");
});

test("so is an option", async () => {
  for (const [options, message] of [
    [{ trust: "false" }, "trust must be a boolean."],
    [{ permissions: ["bash"] }, "permissions must be an object."],
    [{ permissions: { deny: "bash" } }, "permissions.deny must be an array."],
    [{ session: "latest" }, "session must be an object."],
    [{ permissions: { denied: ["bash"] } }, "There is no option permissions.denied. There are: allow, ask, deny."],
    [{ baseURL: "http://127.0.0.1" }, "There is no option baseURL. Write baseUrl."],
  ]) {
    await expect(agentWith([], [], options)).rejects.toMatchObject({ code: "ZENCODE_CONFIG", message });
  }
  const { agent } = await agentWith([], []);
  expect(() => agent.send("Go.", { attachments: "a.png" })).toThrow("attachments must be an array");
  expect(() => agent.send("Go.", { signal: new AbortController() })).toThrow("controller.signal");
});

test("an agent has no method beyond the published ones", async () => {
  const { agent } = await agentWith([], []);
  expect(Object.keys(agent).sort().join(" ")).toBe(
    "close compact configure diff entries redo send sessionId steer undo",
  );
});
