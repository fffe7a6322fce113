import { describe, expect, test } from "vitest";
import { testRunIn, withPipeFailures } from "../../src/permissions/commands/test-runs.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { session } from "../tui/session.ts";
import { open, pythonProject, settings } from "./support.ts";

const CHECK = "python3 -B -m unittest";
const FIX = "sed -i 's/a - b/a + b/' calc.py";
const FAKE = "sed -i 's/5)/-1)/' test_calc.py";
const CLAIM = () => "All tests pass.";
const lacking = lacksProgram("bwrap") || lacksProgram("python3");

function checked() {
  const work = project(pythonProject);
  work.writeHome(settings({ command: CHECK, rounds: 1 }));
  return work;
}

describe.skipIf(lacking)("proof carries over", () => {
  test("a failure, until it is mended or undone", async () => {
    const work = checked();
    expect((await work.turn([bash("echo >> calc.py")])).code).toBe(3);
    expect((await work.turn(CLAIM, ["-c"])).code).toBe(3);
    const { agent, send } = await open(work, ["Hello.", bash(FIX)], { session: { resume: "latest" } });
    await agent.undo();
    expect((await send()).verification).toBeNull();
    expect((await send()).verification).toMatchObject({ passed: true });
    expect((await send()).verification).toBeNull();
  });

  test("a check from --verify that failed, though the flag is not repeated", async () => {
    const work = project(pythonProject);
    await work.turn(CLAIM, ["--verify", CHECK]);
    expect((await work.turn(CLAIM, ["-c"])).code).toBe(3);
  });

  test.each(["limit", "kill"])("work that a %s left unchecked", async (ending) => {
    const work = checked();
    if (ending === "limit") await work.turn([bash(FAKE)], ["--max-steps", "1"]);
    else {
      const model = await startModel([bash(`${FAKE}; sleep 600`)]);
      const run = work.start(["-p", "Fix it.", ...model.args]);
      await eventually(() => work.read("test_calc.py").includes("-1"));
      run.child.kill("SIGKILL");
      await run.done;
    }
    const { result } = await work.turn(CLAIM, ["-c"]);
    expect(result.verification).toMatchObject({ passed: true, weakenedTests: ["test_calc.py"] });
  });

  test("a named test, until it is put back or committed", async () => {
    const work = checked();
    const restore = `${FIX}; sed -i 's/-1)/5)/' test_calc.py`;
    const breakBoth = `sed -i 's/+/-/' calc.py; ${FAKE}`;
    const steps = [FAKE, "true", "echo '# x' >> test_calc.py", restore, breakBoth];
    const { send } = await open(
      work,
      steps.flatMap((step) => [bash(step), "Done."]),
    );
    const named: unknown[] = [];
    for (const _ of steps) named.push((await send()).verification?.weakenedTests.join());
    expect(named).toEqual(["test_calc.py", "test_calc.py", "test_calc.py", "", "test_calc.py"]);
    work.sh('git init -q; git add .; GIT_COMMITTER_DATE="$(($(date +%s) + 5)) +0000" git commit -qm one');
    expect((await send()).verification).toBeNull();
  });

  test("a named test, into a turn of attempts", async () => {
    const work = checked();
    await work.turn([bash(FAKE)]);
    const { result } = await work.turn([bash("touch a")], ["-c", "--attempts", "1"]);
    expect(result.verification).toMatchObject({ passed: true, weakenedTests: ["test_calc.py"] });
  });

  test("the user's own command is not the model's work", async () => {
    const ui = await session(CLAIM, { work: checked() });
    await ui.enter(`!${FAKE}`);
    await ui.see("✓");
    await ui.turn("What is this?");
    expect(ui.work.read("test_calc.py")).toContain("-1");
    expect(ui.text()).not.toMatch(/check|to review/i);
  });

  test("another branch or worktree is no edit", async () => {
    const work = checked();
    work.sh(`git init -qb main; git add .; git commit -qm one; git switch -qc other
      git rm -q test_calc.py; echo > Makefile; git add .; git commit -qm two; git switch -q main`);
    const { send } = await open(work, [bash("git worktree add -q .worktrees/x"), "Done.", bash("git switch other")]);
    for (const _ of [1, 2]) expect(await send()).toMatchObject({ changedFiles: [], verification: null });
    expect([work.exists(".worktrees/x/calc.py"), work.exists("Makefile")]).toEqual([true, true]);
  });
});

describe.skipIf(lacking)("with no check", () => {
  test("the result says what the model last ran, and what has changed since, across processes", async () => {
    const work = project(pythonProject);
    const first = await work.turn([bash(`${FIX} && ${CHECK} 2>&1 | head -1`), bash("touch a.md")]);
    expect(first.result.evidence).toMatchObject({ passed: true, changedSince: ["a.md"] });
    expect(first.model.requests).toHaveLength(3);

    const model = await startModel([bash("echo >> calc.py")]);
    const { stderr } = await work.run(["-p", "More.", "-c", ...model.args]);
    expect(stderr).toContain("` passed in an earlier turn; 2 files have changed since");
    const question = await startModel(["It adds."]);
    expect((await work.run(["-p", "What does it do?", "-c", ...question.args])).stderr).not.toContain("passed");
    expect(model.requests.map(({ prompts }) => prompts.at(-1).includes("since you last ran"))).toEqual([
      false,
      false,
      true,
    ]);
  });

  test("the receipt names the step, counts source in a folder called build, and does not repeat a clean pass", async () => {
    const edit = call("write_file", { path: "src/build/plan.py", content: "" });
    const first = [bash(FIX), bash(CHECK), bash("mkdir dist; touch dist/a.py"), edit, "Done.", "Still done."];
    const work = project(pythonProject);
    const ui = await session([...first, bash(CHECK), "Done.", "It adds."], { work, columns: 200 });
    for (const prompt of ["Fix.", "Test.", "Why?"]) await ui.turn(prompt);
    const receipts = ["` passed at step 2; 1 file has changed since ", "` passed at step 1 "];
    expect(ui.text().match(/` passed[^·]*/g)).toEqual(receipts);
    expect(ui.text()).toContain("Reminded the model");
    await ui.kill();
    const resumed = await session([], { work, columns: 200, args: ["-c"] });
    await resumed.see("It adds.");
    expect(resumed.text().match(/` passed[^·]*/g)).toEqual(receipts);
  });

  test("tests that ran as a job count, and a run that hides its result does not", async () => {
    const inJob = [bash(`sleep 1; ${CHECK}`, { background: true }), call("job", { action: "wait" })];
    const { send } = await open(project(pythonProject), [bash(`${CHECK} 2>/dev/null; echo $?`), "Done.", ...inJob]);
    expect((await send()).evidence).toBeNull();
    expect((await send()).evidence).toMatchObject({ passed: false });
  });

  test("a pass is not spoilt by a pipe, or by what the tests print", async () => {
    const work = project({ ...pythonProject, "calc.py": 'print("ValueError: logged")\nfrom operator import add\n' });
    const commands = ["| grep FAILED", "| grep FAILED | tail", "| tail"].map((pipe) => `${CHECK} 2>&1 ${pipe}`);
    const { send } = await open(
      work,
      commands.flatMap((command) => [bash(command), "Done."]),
    );
    for (const command of commands) expect((await send()).evidence).toMatchObject({ command, passed: true });
  });

  test("a model that ran no test is told once, unless it is small or checks are off", async () => {
    async function told(config: object) {
      const work = project(pythonProject);
      work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify(config) });
      const { send, model } = await open(work, [bash(FIX)]);
      expect((await send()).evidence).toBeNull();
      return model.requests.slice(2).map(({ prompts }) => prompts.at(-1));
    }
    expect(await told({})).toEqual([expect.stringContaining("ran no test, such as `pytest`")]);
    expect(await told({ verify: false })).toEqual([]);
    expect(await told({ providers: { "openai-compatible": { models: { mock: { contextWindow: 8192 } } } } })).toEqual(
      [],
    );
  });

  test("a failure is not hidden by a pipe, or by what follows it", async () => {
    const hiding = [`${CHECK} 2>&1 | tail -1`, `cd . && ${CHECK} |& head -1 | cat`, `${CHECK}; echo $?`];
    const { send, model } = await open(
      project(pythonProject),
      hiding.flatMap((command) => [bash(command), "Done."]),
    );
    for (const command of hiding) expect((await send()).evidence).toEqual({ command, passed: false, changedSince: [] });
    expect(model.requests.at(-1).results.map((text) => /exit status (\d)/.exec(text)?.[1])).toEqual(["1", "1", "0"]);
  });
});

test.skipIf(lacking).each([
  [`${CHECK} | tail`, false],
  [`${CHECK} 2>&1 | grep FAILED && exit 1 || exit 0`, false],
  ["false | tee log", false],
  ["echo ok | grep FAILED | tail", true],
  ["seq 999999 | head -1", true],
  ["(echo refused; false) | grep refused", true],
])("the check %s passes: %s", async (verify, passed) => {
  const { send } = await open(project(pythonProject), [], { verify });
  expect((await send()).verification?.passed).toBe(passed);
});

const paths = { workspace: "/work", home: "/home" };

test.each([
  ["CI=1 timeout 60 npm run test:unit", true],
  ["cd api && uv run pytest -k x", true],
  [".venv/bin/python -m pytest", true],
  ["npx vitest run", true],
  ["pnpm --filter web test", true],
  ["python3 tests/test_a.py", true],
  ["go test ./...", true],
  ["./scripts/run_tests.sh", true],
  ["pip install pytest", false],
  ["npm install jest", false],
  ["pytest --version", false],
  ["git commit -m 'npm test passes'", false],
  ["cat > notes <<END\npytest\nEND", false],
  ["python3 latest.py", false],
])("%j runs tests: %s", (command, runs) => {
  expect(testRunIn(command, paths) !== undefined).toBe(runs);
});

test.each([
  "git log | head",
  "grep x a | wc -l",
  "pytest | grep -q failed",
  "pytest | grep FAILED && echo bad",
  "! pytest | tail",
  "echo 'pytest | tail'",
  "pytest | (",
])("%s is run as it is", (command) => expect(withPipeFailures(command, paths)).toBe(command));
