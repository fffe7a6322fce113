import { expect, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { open } from "./support.ts";

const task = (prompt, more = {}) => call("task", { prompt, ...more });
const write = (path) => call("write_file", { path, content: "x" });
/** A script for each agent, by its first prompt. */
const agents = (scripts) => (request) => {
  const step =
    scripts[request.prompts[0]][request.body.messages.filter(({ role }) => role === "assistant").length] ?? "Done.";
  return typeof step === "function" ? step(request) : step;
};
const of = (model, prompt) => model.requests.filter(({ prompts }) => prompts[0] === prompt);

test("read-only subagents run side by side in fresh contexts, and return only their reports", async () => {
  const p = project({ "a.txt": "RAW-CONTENT" });
  const arrived = new Set();
  const meet = async ({ prompts }) => {
    arrived.add(prompts[0]);
    await eventually(() => arrived.size === 2);
    return together(call("read_file", { path: "a.txt" }), write("b.txt"));
  };
  const model = await startModel(
    agents({
      Parent: [together(task("A", { read_only: true }), task("B", { read_only: true }))],
      A: [meet, "Report A"],
      B: [meet, "Report B"],
    }),
  );
  const { stdout } = await p.run(["-p", "Parent", "--output-format", "stream-json", ...model.args]);
  expect(of(model, "Parent")[1].results).toEqual(["Report A", "Report B"]);
  expect(of(model, "Parent")[1].raw).not.toContain("RAW-CONTENT");
  expect(of(model, "A")[0].toolNames.filter((name) => /write|edit|bash|task/.test(name))).toEqual([]);
  expect(p.exists("b.txt")).toBe(false);
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.filter(({ type, agent }) => type === "call_start" && agent)).toHaveLength(2);
  expect(events.at(-1)).toMatchObject({ text: "Done.", usage: { output: 60 } });
  expect(JSON.parse((await p.run(["sessions", "--output-format", "json"])).stdout)).toHaveLength(1);
});

test("a subagent shares the permissions and the undo journal", async () => {
  const p = project();
  const script = agents({ "Do it.": [task("Child")], Child: [write("a.txt"), bash("touch b.txt"), write("no.txt")] });
  const { result } = await p.turn(script, ["--mode", "yolo", "--deny", "write(no.txt)"]);
  expect(result).toMatchObject({ changedFiles: ["a.txt", "b.txt"], denied: [{ tool: "write_file" }] });
  await p.run(["undo", "--yes"]);
  expect(["a.txt", "b.txt", "no.txt"].map(p.exists)).toEqual([false, false, false]);
});

test("a subagent spends the same budget", async () => {
  const script = agents({ "Do it.": [task("Child")], Child: [1, 2, 3, 4, 5].map((n) => write(`${n}.txt`)) });
  const { code, model } = await project().turn(script, ["--max-steps", "3"]);
  expect([code, model.requests.length]).toEqual([4, 3]);
});

test("an agent file gives its own prompt, tools and model", async () => {
  const p = project({
    ".claude/agents/critic.md":
      "---\nname: critic\ndescription: Finds faults\ntools: Read, Grep\nmodel: openai-compatible/small\n---\nBe harsh.",
  });
  const script = agents({
    "Do it.": [together(task("Child", { agent: "Critic" }), task("Other", { agent: "nobody" }))],
    Child: ["Faulty."],
  });
  const { model, results } = await p.turn(script);
  expect(model.requests[0].system).toContain("- critic: Finds faults");
  expect(model.requests[0].system).not.toContain("Be harsh.");
  expect(of(model, "Child")[0]).toMatchObject({
    toolNames: ["read_file", "search"],
    body: { model: "small" },
    system: expect.stringContaining("Be harsh."),
  });
  expect(results).toEqual(["Faulty.", 'There is no agent "nobody". The agents are: critic.']);
});

test("tools may be patterns, and part of a tool gives none of it and bars all of it", async () => {
  const agent = (fields) => `---\ndescription: x\n${fields}\n---\n`;
  const p = project({
    ".claude/agents/a.md": agent('tools: ["*"]\ndisallowedTools: Bash(rm *), Web*, job'),
    ".claude/agents/b.md": agent("tools: Read, Bash(git diff, Write )"),
  });
  const both = together(task("A", { agent: "a" }), task("B", { agent: "b" }));
  const { send, model, notices } = await open(p, agents({ Go: [both], A: [], B: [] }));
  await send("Go");
  expect(of(model, "A")[0].toolNames).toEqual(["edit_file", "list_files", "read_file", "search", "write_file"]);
  expect(of(model, "B")[0].toolNames).toEqual(["read_file"]);
  expect(notices).toEqual([expect.stringContaining('"b" goes without Bash(git diff, Write )')]);
});

test("side by side, each report that was cut off is whole, and a failure is only that subagent's", async () => {
  const cut = (text) => ({ text, finish: "length" });
  const all = together(...["A", "B", "C"].map((name) => task(name, { read_only: true })));
  const refuse = { raw: (response) => response.writeHead(400).end('{"error":{"message":"No way."}}') };
  const script = agents({
    Go: [all],
    A: [cut("a1 "), "a2"],
    B: [cut("Hm."), call("list_files"), cut("b1 "), "b2"],
    C: [refuse],
  });
  const { send, model } = await open(project(), script);
  expect(await send("Go")).toMatchObject({ status: "done", text: "Done." });
  expect(of(model, "Go")[1].results).toEqual(["a1 a2", "b1 b2", expect.stringContaining("No way.")]);
});

test("a subagent's question reaches the user, and an interruption withdraws it and leaves the session usable", async () => {
  const [p, stop] = [project(), new AbortController()];
  const approve = ({ title }) => title.includes("yes") || new Promise(() => stop.abort());
  const script = agents({ Go: [task("Child")], Child: [write("yes.txt"), write("no.txt")] });
  const { send, model, agent } = await open(p, script, { mode: "ask", approve });
  expect(await send("Go", { signal: stop.signal })).toMatchObject({ status: "aborted", changedFiles: ["yes.txt"] });
  await agent.undo();
  expect([(await send("Again")).status, model.refused]).toEqual(["done", []]);
  expect(["yes.txt", "no.txt"].map(p.exists)).toEqual([false, false]);
});

test("a subagent's spending counts against the cost limit", async () => {
  const dear = { ...call("list_files"), usage: { output: 1_000_000 } };
  const script = agents({ Go: [task("Child")], Child: [dear] });
  const { send, model } = await open(project(), script, { vendor: "moonshot", maxCost: 0.5 });
  const { status, costUsd } = await send("Go");
  expect([status, costUsd > 0.5, model.requests.length]).toEqual(["limit", true, 2]);
});

test("a subagent that outgrows the window is compacted, and its report is still only its last reply", async () => {
  const files = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => [`${n}.txt`, `line ${n} of some text\n`.repeat(900)]);
  const reads = files.map(([path]) => call("read_file", { path }));
  const script = ({ system, prompts }) =>
    system.includes("You are a subagent") ? (reads.shift() ?? "Report.") : prompts.length && parent.shift();
  const parent = [task("Child"), "Done."];
  const options = { contextWindow: 20_000, builtinTools: ["task", "read_file"] };
  const { send, model } = await open(project(Object.fromEntries(files)), script, options);
  expect((await send("Go")).status).toBe("done");
  expect(model.requests.at(-2).raw).not.toContain("line 0 of some text\\n".repeat(3));
  expect(model.requests.at(-1).results).toEqual(["Report."]);
});

test("after a crash in a subagent, the session goes on and its writes can be undone", async () => {
  const p = project();
  const model = await startModel(agents({ Go: [task("Child")], Child: [write("a.txt"), { text: "…", hang: true }] }));
  const run = p.start(["-p", "Go", ...model.args]);
  await eventually(() => model.requests.length === 3);
  run.child.kill("SIGKILL");
  await run.done;
  const again = await open(p, [], { session: { resume: "latest" } });
  expect(p.exists("a.txt")).toBe(true);
  await again.agent.undo();
  expect([p.exists("a.txt"), (await again.send("On")).status]).toEqual([false, "done"]);
  expect(again.model.requests[0].results).toEqual([expect.stringMatching(/unknown/)]);
});

test("the plan is shown, in our spelling or Claude Code's, and survives compaction", async () => {
  const p = project(
    Object.fromEntries([0, 1, 2, 3, 4, 5].map((n) => [`${n}.txt`, `line ${n} of some text\n`.repeat(250)])),
  );
  const plan = call("todo", { todos: [{ content: "Find the leak", status: "in_progress" }] });
  const { model, code } = await p.turn(
    [plan, ...[0, 1, 2, 3, 4, 5].map((n) => call("read_file", { path: `${n}.txt` }))],
    ["--context-window", "9000"],
  );
  expect(code).toBe(0);
  expect(model.requests.at(-1).raw).not.toContain("line 0 of some text\\nline 0 of some text\\n".repeat(20));
  expect(model.requests.at(-1).results).toContain("[>] Find the leak");
});
