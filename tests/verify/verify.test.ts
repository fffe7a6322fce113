import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openSession } from "../../src/kernel/session/session.ts";
import { placeOf, QUIET, sessionsDir } from "../sessions/support.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project, REPO, writeFiles } from "../support/project.ts";
import { session } from "../tui/session.ts";
import { BROKEN, copiesLeft, FIXED, NODE_CHECK, nodeProject, open, pythonProject, settings } from "./support.ts";

const manyPackages = Object.fromEntries(Array.from({ length: 510 }, (_, n) => [`node_modules/p/lib/${n}.js`, ""]));

describe.skipIf(lacksProgram("bwrap"))("the check", () => {
  test("a false claim exits 3, and the receipt says so", async () => {
    const work = project(nodeProject());
    const model = await startModel(() => "All tests pass.");
    const run = await work.run(["-p", "Fix it.", ...model.args, ...NODE_CHECK]);
    expect(run).toMatchObject({ code: 3, stdout: "All tests pass.\n" });
    expect(run.stderr).toMatch(/│ (not ok 1 -|✖) adds/);
    expect(run.stderr).toContain("already failing before this turn");
    expect(run.stderr).toContain("Not verified: node --test has not passed.");
    expect(run.stderr.match(/Running the check/g)).toHaveLength(1);
    expect(model.requests).toHaveLength(2);
  });

  test.skipIf(lacksProgram("python3"))("a failure is fed back and fixed", async () => {
    const work = project(pythonProject);
    const command = "python3 -m unittest";
    const { code, result, model } = await work.turn(
      ["Done.", bash("sed -i 's/a - b/a + b/' calc.py")],
      ["--verify", command],
    );
    expect(model.requests[1].prompts.at(-1)).toContain("AssertionError: -1 != 5");
    expect(result.verification).toEqual({ command, passed: true, rounds: 2, weakenedTests: [], newTests: null });
    expect([code, result.changedFiles]).toEqual([0, ["calc.py"]]);
  });

  test("a check that hangs is ended", async () => {
    const work = project();
    work.writeHome(settings({ timeoutSeconds: 1, rounds: 1 }));
    const { send, checks } = await open(work, [], { verify: "sleep 600" });
    expect((await send()).status).toBe("unverified");
    expect(checks()[0].output).toContain("timed out after 1 s");
  });

  test("a turn that broke it is told apart, in a copy that is removed", async () => {
    const work = project(nodeProject(FIXED));
    const { send, checks } = await open(work, [bash("sed -i 's/+/-/' add.js")], {
      verify: `node ${work.dir}/add.test.js`,
    });
    expect((await send()).status).toBe("unverified");
    expect(checks()).toMatchObject([{ passed: false, failedBefore: false }]);
    expect([work.read("add.js"), copiesLeft(work)]).toEqual([BROKEN, []]);
  });

  test("rounds count runs, and a limit in a later round keeps the failure", async () => {
    const busy = ({ index }) => (index % 2 ? "Done." : bash(`echo ${index} > n`));
    const all = await open(project(), busy, { verify: "false" });
    expect((await all.send()).verification).toMatchObject({ passed: false, rounds: 3 });
    expect(all.checks().map((check) => check.failedBefore)).toEqual([true, true, true]);
    const cut = await open(project(), busy, { verify: "false", maxSteps: 3 });
    expect(await cut.send()).toMatchObject({ status: "limit", verification: { passed: false, rounds: 1 } });
  });

  test("the setting runs it only after changes, and its caches are undone but not listed", async () => {
    const work = project();
    work.writeHome(settings("mkdir -p .cache && date > .cache/x"));
    const { agent, send } = await open(work, ["Hello.", bash("touch a")]);
    expect((await send()).verification).toBeNull();
    expect(await send()).toMatchObject({ changedFiles: ["a"], verification: { passed: true } });
    await agent.undo();
    expect(work.exists(".cache")).toBe(false);
  });

  test("what the check writes is not progress", async () => {
    const { send } = await open(project(), [], { verify: "date +%N >> log; false" });
    expect((await send()).verification).toMatchObject({ passed: false, rounds: 1 });
  });

  test("a change deep among the dependencies is a change, and an unchanged tree is not checked twice", async () => {
    const work = project(manyPackages);
    const file = "node_modules/p/lib/509.js";
    const { send } = await open(work, ["Done.", bash("cd node_modules; echo ok > p/lib/509.js")], {
      verify: `grep -q ok ${file}`,
    });
    expect((await send()).verification).toMatchObject({ passed: true, rounds: 2 });
    expect((await send()).verification).toMatchObject({ passed: true, rounds: 0 });
    work.write({ [file]: "no" });
    expect((await send()).verification).toMatchObject({ passed: false, rounds: 1 });
  });

  test("a pass does not stand if a background job changed a file under it", async () => {
    const work = project({ a: "good" });
    const job = bash("until [ -e /tmp/go ]; do sleep 0.1; done; echo bad > a; touch /tmp/did", { background: true });
    const verify = "grep -q good a && touch /tmp/go && until [ -e /tmp/did ]; do sleep 0.1; done";
    const { send } = await open(work, [job], { verify });
    expect(await send()).toMatchObject({ status: "unverified", verification: { passed: false, rounds: 2 } });
  });

  test("what a job does between calls makes the setting run it, and is searched for weakened tests", async () => {
    const work = project(nodeProject());
    work.writeHome(settings("true"));
    async function later() {
      writeFiles(work.dir, { "node_modules/.cache/go": "" });
      await eventually(() => !work.exists("add.test.js"));
      return "Done.";
    }
    const job = bash("until [ -e node_modules/.cache/go ]; do sleep 0.1; done; rm add.test.js", { background: true });
    const { send } = await open(work, [job, later]);
    expect((await send()).verification).toMatchObject({ rounds: 1, weakenedTests: ["add.test.js"] });
  });

  test("in part of a checkout, a pass does not outlive its turn", async () => {
    const work = project({ ".git/HEAD": "", "app/a": "", "lib/a": "good" });
    const { send } = await open(work, [], { cwd: work.path("app"), verify: "grep -q good ../lib/a" });
    expect((await send()).status).toBe("done");
    work.write({ "lib/a": "bad" });
    expect((await send()).status).toBe("unverified");
  });

  test("a pass ends with a subagent's command, though no file in the workspace changes", async () => {
    const work = project();
    const script = ["Done.", call("task", { prompt: "Break it." }), bash("touch ~/broken")];
    const { send } = await open(work, script, { verify: "test ! -e ~/broken", mode: "yolo" });
    expect((await send()).status).toBe("done");
    expect((await send()).status).toBe("unverified");
  });

  test("a commit may mend it, though no file changes", async () => {
    const work = project({ a: "one" });
    work.sh("git init -q; git add .; git commit -qm one; echo two > a");
    const { send } = await open(work, ["Done.", bash("git commit -qam two")], {
      verify: "git diff --quiet",
      mode: "yolo",
    });
    expect((await send()).verification).toMatchObject({ passed: true, rounds: 2 });
  });

  test("a turn that is stopped before its check still names what it weakened", async () => {
    const notices: string[] = [];
    const onEvent = (event) => event.type === "notice" && notices.push(event.text);
    const { send } = await open(project(nodeProject()), [bash("rm add.test.js")], {
      verify: "true",
      maxSteps: 1,
      onEvent,
    });
    expect(await send()).toMatchObject({ status: "limit", verification: null });
    expect(notices).toEqual(["add.test.js: it was deleted."]);
  });

  test.each(["", " "])("%j is no check", async (verify) => {
    await expect(open(project(), [], { verify })).rejects.toThrow("needs a command");
  });

  test("it is confined as the model's commands are", async () => {
    const work = project();
    const passes = async (mode: string, verify: string) =>
      (await (await open(work, [], { mode, verify })).send()).verification?.passed;
    expect(await passes("plan", "touch a")).toBe(false);
    expect(await passes("auto", `touch ${work.home}/a`)).toBe(false);
    expect(await passes("yolo", `touch ${work.home}/a`)).toBe(true);
  });

  test("with no sandbox it runs all the same, and says so", async () => {
    const work = project({ a: "good" });
    work.writeHome({ "bin/bwrap": "#!/bin/sh\nexit 1\n" });
    work.sh("chmod +x ~/bin/bwrap");
    const env = { ...work.env, PATH: `${work.home}/bin:${work.env.PATH}` };
    const events: unknown[] = [];
    const options = {
      env,
      verify: "grep -q good a",
      permissions: { allow: ["bash"] },
      onEvent: (event) => events.push(event),
    };
    const { send, checks } = await open(work, [bash("echo bad > a")], options);
    await send();
    expect(checks()).toMatchObject([{ passed: false, failedBefore: false }]);
    expect(JSON.stringify(events)).toContain("unconfined");
    const tried = await open(work, [bash(`echo good > ${work.dir}/a`)], { ...options, mode: "yolo", attempts: 1 });
    expect(await tried.send()).toMatchObject({ status: "done", changedFiles: ["a"], attempts: [{ applied: true }] });
  });

  test("an abort stops it, and claims nothing", async () => {
    const work = project();
    const { agent } = await open(work, [], { verify: "touch started; sleep 600" });
    const stop = new AbortController();
    const { result } = agent.send("Do it.", { signal: stop.signal });
    await eventually(() => work.exists("started"));
    stop.abort();
    expect(await result).toMatchObject({ status: "aborted", verification: null });
  });

  test("the terminal offers it, remembers, and has /verify", async () => {
    const work = project({ "package.json": '{"scripts":{"test":"node --test"}}' });
    const ui = await session([bash("touch a"), "Done.", bash("touch b")], { work });
    await ui.turn("Make a.");
    await ui.see("Run npm test after each turn");
    ui.type("\x1b[B");
    await ui.see("Enter confirms");
    ui.type("\r");
    await ui.see("npm test now runs");
    await ui.enter("/verify test -f b");
    await ui.see("already failing before this turn");
    await ui.see("Not verified");
    await ui.turn("Make b.");
    await ui.see("check passed");
    const later = await open(work, [bash("rm b")]);
    expect((await later.send()).verification).toMatchObject({ command: "test -f b", passed: false });
    await ui.enter("/verify off");
    await ui.see("No check runs");
    expect((await (await open(work, [bash("touch c")])).send()).verification).toBeNull();
  });
});

test("stored checks and attempts are read, and what the attempts spent is counted", async () => {
  // A synthetic log. It must never change: logs like it are on users' disks.
  const log = readFileSync(join(REPO, "tests/fixtures/session-checks-1.jsonl"), "utf8");
  const work = project();
  writeFiles(sessionsDir(work), { "0123456789.jsonl": log });
  const stored = await openSession(placeOf(work), { resume: "latest" }, QUIET);
  stored.close();
  expect([...stored.entries()]).toEqual(
    log
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => JSON.parse(line)),
  );
  expect(stored.spent()).toEqual({ usage: { input: 300, cached: 0, cacheWrite: 0, output: 30 }, costUsd: 0.75 });
});
