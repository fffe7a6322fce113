import { expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";

test("a conversation remembers, and shows each call and result in a line", async () => {
  const p = project({ "a.txt": "one\ntwo\n" });
  const model = await startModel([call("read_file", { path: "a.txt" }), "First.", "Second."]);
  const run = await p.run(["--plain", ...model.args], { stdin: "One.\r\n\r\nTwo." });
  expect(run.code).toBe(0);
  expect(run.stdout).toMatch(/^› \n→ read a.txt\n {2}✓ read_file: 2 lines\nFirst\.\n.*Second\.\n/s);
  expect(run.stdout).not.toContain("\u001b");
  expect(model.requests[2].prompts).toEqual(["One.", "Two."]);
});

test("a question takes only a yes or a no, and any other line stays the next prompt", async () => {
  const p = project();
  const model = await startModel([bash("touch a"), bash("touch b"), bash("touch c"), "Over."]);
  await p.run(["--plain", "--mode", "ask", ...model.args], { stdin: "Go.\ny\nn use make\nyes, and more\n" });
  expect(["a", "b", "c"].map(p.exists)).toEqual([true, false, false]);
  expect(model.requests.at(-1).results[1]).toContain("use make");
  expect(model.requests.at(-1).prompts.at(-1)).toBe("yes, and more");
});

test("Ctrl+C stops the turn and not the conversation; at the prompt it exits", async () => {
  const model = await startModel([bash("echo begun; touch started; sleep 600"), "Back."]);
  const p = project();
  const run = p.start(["--plain", "--mode", "yolo", ...model.args, "Go."], { stdin: "open" });
  await eventually(() => p.exists("started"));
  run.child.kill("SIGINT");
  await eventually(() => /Interrupted.*› /s.test(run.output.stdout));
  run.child.stdin.write("Again.\n");
  await eventually(() => /Back\..*› /s.test(run.output.stdout));
  expect(model.requests[1].results[0]).toContain("begun");
  run.child.kill("SIGINT");
  expect((await run.done).code).toBe(130);
});
