import { expect, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";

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
