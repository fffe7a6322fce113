import { describe, expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project, sdk } from "../support/project.ts";

const job = (command, more = {}) => bash(command, { background: true, ...more });
const type = (id, text, more = {}) => call("job", { action: "write", id, text, ...more });
const wait = (id) => call("job", { action: "wait", id });

describe.skipIf(lacksProgram("bwrap") || lacksProgram("script"))("typing into a job", () => {
  test.each(["auto", "yolo"])("through a pipe or a terminal, in %s mode", async (mode) => {
    const p = project();
    p.writeHome({ ".bashrc": "echo FROM-BASHRC" });
    const secret = `stty size; stty -echo; echo "it's ready"; read -r word </dev/tty; test -t 1 && echo "got \${#word}"; exit 7`;
    const { results, result } = await p.turn(
      [
        ...[
          job("sort | tee sorted"),
          type(1, "pear\n", { timeout_s: 0.1 }),
          type(1, "\x03"),
          type(1, "äpple\nfig\n\x04"),
          wait(1),
        ],
        ...[job(secret, { tty: true }), type(2, "hunter2\n"), wait(2), type(2, "late\n")],
        ...[job("echo on; sleep 600", { tty: true }), call("write_stdin", { session_id: 3, chars: "\x03" }), wait(3)],
        ...[job("echo on; cat", { tty: true }), call("job", { action: "stop", id: 4 })],
        ...[bash("sleep 600 &"), type(5, "x"), job("echo unread"), wait(6)],
      ],
      ["--mode", mode],
    );
    expect(p.read("sorted")).toBe("fig\npear\näpple\n");
    expect(result.changedFiles).toEqual(["sorted"]);
    expect(results[2]).toContain("Ctrl+C needs");
    expect(results[4]).toContain("ended with exit status 0");
    expect(results.slice(5, 8).join("\n")).toMatch(/^40 120\nit's ready\n.*got 7\n.*exit status 7/s);
    expect(results[8]).toContain("nothing was typed");
    expect(results[11]).toContain("exit status 130");
    expect(results[13]).toContain("was stopped");
    expect(results[15]).toContain("takes no input");
    expect(results[17]).toContain("ended with exit status 0");
    expect(results.join()).not.toMatch(/hunter2|FROM-BASHRC|\r/);
  });

  test("a job that may be waiting for input says so", async () => {
    const { results } = await project().turn([job("cat"), call("job", { action: "wait", timeout_s: 0.1 })]);
    expect(results[1]).toContain("If it reads stdin, write to it");
  });

  test("is held to the rules, the sandbox and the mode, as a command is", async () => {
    const p = project();
    const model = await startModel([
      ...[job("sh", { tty: true }), type(1, "touch forbidden\n"), type(1, `touch ${p.home}/out; : >inside; echo $?\n`)],
      ...[job("cat", { access: "full" }), type(2, "outside\n"), job("cat"), type(3, "print('not shell')\n"), "Done."],
      type(1, "mkdir planned\n"),
    ]);
    const asked = [];
    const agent = await (await sdk()).createAgent({
      ...{ ...model.options, cwd: p.dir, env: p.env, permissions: { ask: ["bash(touch forbidden)"] } },
      approve: ({ title }) => asked.push(title) > 0 && !title.startsWith("type"),
    });
    await agent.send("Go.").result;
    await agent.configure({ mode: "plan" });
    await agent.send("Plan.").result;
    await agent.close();
    expect(asked).toEqual([
      "sh",
      'type "touch forbidden\\n" into job 1 (sh)',
      "cat",
      'type "outside\\n" into job 2 (cat)',
    ]);
    expect(["inside", "forbidden", "../home/out", "planned"].filter(p.exists)).toEqual(["inside"]);
    expect(model.requests.at(-1).results.at(-1)).toContain("plan mode changes nothing");
  });
});
