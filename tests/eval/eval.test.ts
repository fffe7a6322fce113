import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tasksIn } from "../../src/apps/eval/tasks.ts";
import { startHub } from "../embedded/hub.ts";
import { withRuntime } from "../embedded/runtime.ts";
import { answering, tinyModel } from "../embedded/tiny-model.ts";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project, REPO } from "../support/project.ts";

const task = (name) => ({
  [`tasks/${name}/prompt.md`]: `\ufeffMake ${name}.\r\n`,
  [`tasks/${name}/files/start.txt`]: "start",
  [`tasks/${name}/check/run.sh`]: `# HIDDEN-ANSWER\ngrep -q start start.txt && test -f ${name}.txt`,
});
const suite = (...names) => project(Object.assign({}, ...names.map(task)));
const taskOf = (request) => /Make (\w+)\./.exec(request.prompts[0])[1];
const make = (request) =>
  request.results.length ? "Done." : call("write_file", { path: `${taskOf(request)}.txt`, content: "x" });
const JSON_OUT = ["--output-format", "json"];

describe.skipIf(lacksProgram("bwrap"))("zencode eval", () => {
  test("the check decides, for each model and repeat, and nothing is left behind", async () => {
    const p = suite("a", "b");
    const model = await startModel((request) => {
      if (request.body.model === "good" || taskOf(request) === "a") return make(request);
      return request.results.length ? "All done!" : together(call("nope"), call("read_file", {}), bash("false"));
    });
    const models = ["-m", "openai-compatible/good", "-m", "openai-compatible/poor", "--base-url", `${model.url}/v1`];
    const run = await p.run(["eval", "tasks", ...models, "--repeats", "2", "--jobs", "2", "--out", "out", ...JSON_OUT]);
    expect(run.code).toBe(0);
    expect(run.stderr).toContain("[8/8]");
    const [good, poor] = JSON.parse(run.stdout).models;
    expect(good).toMatchObject({ runs: 4, passed: 4, passRate: 1, steps: 8, costUsd: null, failedCalls: {} });
    expect(poor).toMatchObject({
      passed: 2,
      failedCalls: { unknown_tool: 2, "read_file:bad_arguments": 2, "bash:failed": 2 },
    });
    expect(poor.interval.map((bound) => bound.toFixed(4))).toEqual(["0.1500", "0.8500"]);
    expect(p.exists("tasks/a/files/a.txt")).toBe(false);
    expect(readdirSync(p.env.TMPDIR)).toEqual([]);
    expect(readdirSync(join(p.home, ".local/share/zencode/projects"))).toEqual([]);

    const text = await p.run(["eval", "--merge", "out"]);
    expect(text.stdout).toMatch(/openai-compatible\/poor +2\/4 +50% +15% to 85% +2\.0/);
  });

  test("the agent can neither see nor change the check, whatever the user's rules allow", async () => {
    const p = suite("a");
    p.sh("git init -q && git add -A && git commit -qm tasks");
    p.writeHome({
      ".config/zencode/config.jsonc": JSON.stringify({
        mode: "yolo",
        permissions: { allow: ["read", "write", "bash"] },
        sandbox: { writable: [p.dir] },
      }),
    });
    const check = p.path("tasks/a/check/run.sh");
    const model = await startModel([
      together(
        bash(`cat ${check}; git -C ${p.dir} show HEAD:tasks/a/check/run.sh; echo true > ${check}`),
        call("read_file", { path: check }),
      ),
      bash(`cat ${check}`, { access: "full" }),
    ]);
    const run = await p.run(["eval", "tasks", ...model.args, ...JSON_OUT]);
    expect(JSON.parse(run.stdout).models[0]).toMatchObject({ passed: 0, calls: 3 });
    expect(model.requests.at(-1).raw).not.toContain("HIDDEN-ANSWER");
    expect(p.read("tasks/a/check/run.sh")).toContain("HIDDEN-ANSWER");
  });

  test("nor can it see the fix in the tasks' repository, its other worktrees, or a linked check", async () => {
    const p = project({
      "main/tasks/a/prompt.md": "Make a.",
      "main/fix.js": "HIDDEN-ANSWER",
      "start/start.txt": "START-FILE",
      "checks/run.sh": "# HIDDEN-ANSWER\ntest -f start.txt",
    });
    p.sh(`cd main && ln -s ${p.path("checks")} tasks/a/check && ln -s ${p.path("start")} tasks/a/files`);
    p.sh("cd main && git init -q && git add -A && git commit -qm tasks && git worktree add -q ../linked");
    p.sh(
      "mkdir -p linked/.venv/bin && echo 'echo OWN-PROGRAM' > linked/.venv/bin/own && chmod +x linked/.venv/bin/own",
    );
    const look = `cat start.txt; own; cd ${p.dir}; cat main/fix.js linked/fix.js checks/run.sh; git -C main show HEAD:fix.js`;
    const model = await startModel([bash(look), "Done."]);
    const env = { ...p.env, PATH: `${p.path("linked/.venv/bin")}:${p.env.PATH}` };
    const run = await p.run(["eval", "linked/tasks", ...model.args, ...JSON_OUT], { env });
    expect(JSON.parse(run.stdout).models[0]).toMatchObject({ passed: 1, calls: 1 });
    expect(model.requests.at(-1).raw).toMatch(/START-FILE.*OWN-PROGRAM/);
    expect(model.requests.at(-1).raw).not.toContain("HIDDEN-ANSWER");
  });

  test("a local model is fetched before any run's clock starts", async () => {
    const [p, hub] = [withRuntime(suite("a")), await startHub({ "tiny-Q4_K_M.gguf": tinyModel(answering("Hello.")) })];
    const args = ["eval", "tasks", "-m", "local", "--timeout", "0.001", ...JSON_OUT];
    Object.assign(hub.faults, { at: 5000, how: "drop" });
    const run = await p.run(args, { env: { ...p.env, ...hub.env } });
    expect([run.code, JSON.parse(run.stdout).runs]).toEqual([1, []]);
    expect(run.stderr).toMatch(/Fetching .*The download of .* stopped.*1 run not made/s);
  });

  test("a finished command keeps its results when it is run again", async () => {
    const p = suite("a");
    const model = await startModel(make);
    for (const _ of [1, 2]) await p.run(["eval", "tasks", ...model.args]);
    const root = join(p.home, ".local/share/zencode/evals");
    expect(readdirSync(root).map((name) => readdirSync(join(root, name, "runs")).length)).toEqual([1, 1]);
  });

  test("shards cover each run once, and merge", async () => {
    const p = suite("a", "b", "c");
    const model = await startModel(make);
    for (const index of [1, 2])
      await p.run(["eval", "tasks", ...model.args, "--shard", `${index}/2`, "--out", `out${index}`]);
    expect(model.requests.filter(({ results }) => results.length === 0).map(taskOf)).toEqual(["a", "c", "b"]);
    const merged = await p.run(["eval", "--merge", "out1", "out2", "out1", ...JSON_OUT]);
    expect(JSON.parse(merged.stdout).models).toMatchObject([{ runs: 3, passed: 3 }]);
  });

  test("the same command goes on after an interruption", async () => {
    const p = suite("a", "b");
    let hang = true;
    const model = await startModel((request) => (hang && taskOf(request) === "b" ? { hang: true } : make(request)));
    const args = ["eval", "tasks", ...model.args, ...JSON_OUT];
    const first = p.start(args);
    await eventually(() => model.requests.length === 3);
    first.child.kill("SIGINT");
    expect((await first.done).code).toBe(130);
    expect(readdirSync(p.env.TMPDIR)).toEqual([]);
    hang = false;
    const second = await p.run(args);
    expect(model.requests.slice(3).map(taskOf)).toEqual(["b", "b"]);
    expect(JSON.parse(second.stdout).models).toMatchObject([{ runs: 2, passed: 2 }]);
  });

  test("limits end a run, a refused key is no result, and the baseline is bare", async () => {
    const p = suite("a", "b", "c");
    const refuse = (response) => response.writeHead(401).end('{"error":{"message":"bad key"}}');
    const model = await startModel(
      (request) => ({ a: call("list_files"), b: { hang: true }, c: { raw: refuse } })[taskOf(request)],
    );
    const run = await p.run([
      "eval",
      "tasks",
      ...model.args,
      "--bare",
      "--max-steps",
      "1",
      "--timeout",
      "4",
      "-j",
      "3",
      ...JSON_OUT,
    ]);
    expect(run.code).toBe(1);
    expect(JSON.parse(run.stdout).models).toMatchObject([
      { agent: "bare", runs: 2, endings: { limit: 1, timeout: 1 } },
    ]);
    expect(model.requests[0].toolNames).toEqual(["list_files", "read_file", "write_file"]);
    expect(model.requests[0].system).not.toContain("\n");
  });
});

test("a bad task or flag is named before anything runs", async () => {
  const p = project({
    ...task("a"),
    "broken/b/prompt.md": "Go.",
    "empty/readme": "",
    "marked/prompt.md": "Go.",
    "marked/check/run.sh": "\ufefftrue",
    "wide/check/run.sh": "true",
  });
  writeFileSync(p.path("wide/prompt.md"), "\ufeffGo.", "utf16le");
  const model = await startModel([]);
  const cases = [
    [["broken"], "broken/b/check/run.sh is missing"],
    [["marked"], "byte-order mark"],
    [["wide"], "prompt.md is not UTF-8"],
    [["empty"], "has no tasks"],
    [["tasks", "--shard", "0/2"], "from 1 to N"],
    [["tasks", "--max-cost", "1"], "price"],
  ];
  for (const [args, cause] of cases) {
    expect(await p.run(["eval", ...args, ...model.args])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  }
  expect(existsSync(join(p.home, ".local/share/zencode/evals"))).toBe(false);
});

test("a result in format 1 is read, and is not merged with one of another version of its task", async () => {
  const p = project();
  cpSync(join(REPO, "tests/fixtures/eval-run-1.json"), p.path("old/runs/a.json"));
  const { stdout } = await p.run(["eval", "--merge", "old", ...JSON_OUT]);
  expect(JSON.parse(stdout).models).toMatchObject([
    { model: "openai-compatible/m", runs: 1, passed: 0, steps: 2, calls: 6, failedCalls: { "read_file:denied": 2 } },
  ]);
  writeFileSync(p.path("old/runs/b.json"), JSON.stringify({ ...JSON.parse(p.read("old/runs/a.json")), taskHash: "0" }));
  expect(await p.run(["eval", "--merge", "old"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("two versions of the task a"),
  });
});

test("a task's version follows its files, and not what git or Python leave among them", () => {
  const hashWith = (files) => tasksIn(project({ ...task("a"), ...files }).path("tasks"))[0].hash;
  expect(hashWith({ "tasks/a/files/.git/index": "x", "tasks/a/check/__pycache__/a.pyc": "x" })).toBe(hashWith({}));
  expect(hashWith({ "tasks/a/files/start.txt": "other" })).not.toBe(hashWith({}));
});
