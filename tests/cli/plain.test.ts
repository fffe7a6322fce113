import { expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";

test("a conversation remembers, and shows each call and result, and all of a command", async () => {
  const p = project({ "a.txt": "one\ntwo\n" });
  const model = await startModel([
    call("read_file", { path: "a.txt" }),
    "First.",
    bash("echo a\necho \x1b[2J"),
    "Second.",
  ]);
  const run = await p.run(["--plain", ...model.args, "--mode", "yolo"], { stdin: "One.\r\n\r\nTwo." });
  expect(run.code).toBe(0);
  expect(run.stdout).toMatch(/^› \n→ read a.txt\n {2}✓ read_file: 2 lines\nFirst\.\n.*Second\.\n/s);
  expect(run.stdout).toContain("→ echo a\n    echo \\u001b[2J\n");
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

test("slash commands work as in the terminal, and none reaches the model or drops an argument", async () => {
  const p = project({ ".claude/commands/greet.md": "Greet $1." });
  const write = (path) => call("write_file", { path, content: "new\n" });
  const model = await startModel([write("a.txt"), "Made a.", write("b.txt"), "Made b."]);
  const script = [
    ["Make a.", "/greet Ada", "/help", "/diff", "/UNDO", "/cost of this", "/udno"],
    ["/mode", "9", "1"],
    ["/rewind", "/context"],
    ["/rewind", "2", "2"],
    ["/tmp is full", "/usr/bin/env is a prompt", "/exit", "Never sent."],
  ];
  const { code, stdout } = await p.run(["--plain", ...model.args], { stdin: script.flat().join("\n") });
  expect([code, p.exists("a.txt"), p.exists("b.txt")]).toEqual([0, true, false]);
  const expected = [
    /\/model \[name\] +Choose.*\/greet.*\/undo/,
    /\+\+\+ b\/b\.txt.*\+new.*Undid turn 2/,
    /Error: \/cost takes nothing after it.*Error: There is no command \/udno/,
    /1\. plan.*from 1 to 4.*In plan mode/,
    /2\. Make a\..*Tool results.*back to before turn 1/,
  ];
  expect(stdout).toMatch(new RegExp(expected.map(({ source }) => source).join(".*"), "s"));
  expect(model.requests).toHaveLength(6);
  expect(model.requests[2].prompts).toEqual(["Make a.", "Greet Ada."]);
  expect(model.requests[5].raw).toMatch(/\/tmp is full.*\/usr\/bin\/env is a prompt/);
  expect(model.requests[4].raw).not.toContain("Make a.");
});
