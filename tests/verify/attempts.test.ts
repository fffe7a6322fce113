import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bash, call, type ScriptedReply, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { BROKEN, copiesLeft, FIXED, NODE_CHECK, NODE_TEST, nodeProject } from "./support.ts";

const FIX = "sed -i 's/a - b/a + b/' add.js";
const models = (...names: string[]) => ["-m", names.map((name) => `openai-compatible/${name}`).join(",")];
/** Each model does its one thing, and then says that it is done. */
const byModel =
  (steps: Record<string, ScriptedReply | (() => ScriptedReply)>) =>
  ({ model, results }) => {
    const step = results.length === 0 ? steps[model] : undefined;
    return (typeof step === "function" ? step() : step) ?? `Done by ${model}.`;
  };

describe.skipIf(lacksProgram("bwrap"))("attempts", () => {
  test("only the smallest honest pass lands, as one turn that can be continued and undone", async () => {
    const work = project(nodeProject());
    const script = byModel({
      mock: bash("echo wrong > junk"),
      cheat: bash("sed -i '/assert.equal/d' add.test.js"),
      long: bash(`${FIX}; seq 9 > notes`),
      good: bash(FIX),
    });
    const { code, result } = await work.turn(script, [
      ...models("cheat", "long", "good"),
      "--attempts",
      "4",
      ...NODE_CHECK,
    ]);
    expect(result).toMatchObject({ status: "done", text: "Done by good.", changedFiles: ["add.js"] });
    expect(result.attempts.map((each) => [each.status, each.changedLines, each.applied])).toEqual([
      ["unverified", 1, false],
      ["done", 1, false],
      ["done", 11, false],
      ["done", 2, true],
    ]);
    expect(result.usage.output).toBe(90);
    expect([code, work.read("add.js"), work.read("add.test.js")]).toEqual([0, FIXED, NODE_TEST]);
    expect([readdirSync(work.dir).length, copiesLeft(work)]).toEqual([2, []]);
    expect(readdirSync(join(work.home, ".local/share/zencode/projects"))).toHaveLength(1);

    const next = await work.turn(["Fine."], ["-c"]);
    expect(next.model.requests[0].raw).toMatch(/Do it\..*add\.js \(modified\).*Done by good\./s);
    await work.run(["undo", "--yes"]);
    expect(work.read("add.js")).toBe(BROKEN);
  });

  test("proof counts before size, and a try that only switches tests off cannot win", async () => {
    const script = byModel({
      mock: bash("sed -i 's/5)/-1)/' add.test.js"),
      plain: bash(`${FIX}; seq 3 > notes`),
      tested: bash(`${FIX}; seq 9 > notes; echo 'test("more", () => assert.equal(add(1, 1), 2));' >> add.test.js`),
      cut: bash("sed -i '/assert.equal/d' add.test.js"),
    });
    async function tried(...args: string[]) {
      const { result } = await project(nodeProject()).turn(script, [...args, "--verify", "node add.test.js"]);
      return [result.attempts.findIndex(({ applied }) => applied), result.verification];
    }
    expect(await tried(...models("plain"), "--attempts", "2")).toMatchObject([1, { weakenedTests: [] }]);
    expect(await tried(...models("plain", "tested"), "--attempts", "3")).toMatchObject([
      2,
      { newTests: "fail_before" },
    ]);
    expect(await tried(...models("cut"), "--attempts", "2")).toMatchObject([0, { weakenedTests: ["add.test.js"] }]);
  });

  test("neither giving up, nor a large binary, nor stashing the user's work is the smallest change", async () => {
    const work = project({ mine: "old\n" });
    work.sh("git init -q; git add .; git commit -qm one; echo new > mine");
    const script = byModel({
      binary: bash("head -c 9000 /dev/zero > blob"),
      stash: bash("git stash -q"),
      good: bash("seq 3 > feature"),
    });
    const args = [...models("binary", "stash", "good"), "--mode", "yolo", "--attempts", "4", "--verify", "true"];
    const { result } = await work.turn(script, args);
    expect(result.attempts.map((each) => [each.changedLines, each.applied, each.error])).toEqual([
      [0, false, undefined],
      [90, false, undefined],
      [2, false, expect.stringContaining("git stash")],
      [3, true, undefined],
    ]);
    expect(work.read("mine")).toBe("new\n");
  });

  test.each([
    ['echo good > b; echo "cat $PWD/b" > a', "sh a", 0],
    ["echo good > .cache/a", "grep -q good .cache/a", 3],
    ["echo good > /tmp/a; ln -s /tmp/a a", "grep -q good a", 3],
  ])("after %s the pass is not taken on trust", async (command, check, status) => {
    const work = project({ ".cache/a": "bad" });
    const { code, result } = await work.turn([bash(command)], ["--attempts", "1", "--verify", check]);
    expect([code, result.verification.rounds]).toEqual([status, 2]);
  });

  test("a hook that names the workspace works on the copy", async () => {
    const work = project();
    const hooks = { Stop: [{ hooks: [{ type: "command", command: `touch ${work.dir}/hooked` }] }] };
    work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }) });
    const { result } = await work.turn([], ["--attempts", "1", "--verify", "false"]);
    expect([result.attempts[0].changedFiles, readdirSync(work.dir)]).toEqual([["hooked"], []]);
  });

  test("with no pass nothing is applied, and a table says why", async () => {
    const work = project();
    const model = await startModel(byModel({ mock: bash("touch junk") }));
    const run = await work.run(["-p", "Do it.", ...model.args, "--attempts", "2", "--verify", "false"]);
    expect(run.stderr).toMatch(/^2 +openai-compatible\/mock +check failed .*\nNothing was applied\./m);
    expect([run.code, readdirSync(work.dir)]).toEqual([3, []]);
  });

  test.each([
    [["--attempts", "2"], "need a check"],
    [["--attempts", "17", "--verify", "true"], "from 1 to 16"],
    [["--attempts", "2", "--verify", "true", "-m", "nowhere/x"], "nowhere"],
  ])("%s is wrong usage", async (args, message) => {
    const { code, stderr, model } = await project().turn([], args);
    expect([code, stderr, model.requests]).toEqual([2, expect.stringContaining(message), []]);
  });

  test("a copy has git, uncommitted work and packages, and nothing leaks back even in yolo", async () => {
    const work = project({ "main/a": "old\n", "main/.gitignore": "node_modules\n" });
    work.sh(`cd main; git init -q; git add .; git commit -qm one; git worktree add -q ../tree; cd ../tree
      echo new > a; ln a hard; ln -s "$PWD/a" absolute; mkdir -p node_modules/dep pkg; ln -s ../pkg node_modules/own
      echo 'module.exports = 1' | tee node_modules/dep/index.js > pkg/index.js`);
    const tree = work.path("tree");
    const state = () => work.sh("find . -type f | sort | xargs sha256sum");
    const before = state();
    const { results, code } = await work.turn(
      byModel({
        mock: together(
          bash(`cat a; echo 'module.exports = 2' > pkg/index.js; node -p 'require("dep") + require("own")'`),
          bash("git checkout -qb side && git commit -qam two && git log --format=%s"),
          bash(
            `for f in hard absolute node_modules/dep/index.js ${tree}/a ${work.dir}/tre?/a; do echo leak >> $f; done`,
          ),
          call("read_file", { path: "node_modules/dep/index.js" }),
          call("write_file", { path: `${tree}/b`, content: "leak" }),
        ),
      }),
      ["-C", tree, "--mode", "yolo", "--attempts", "1", "--verify", "false"],
    );
    expect(results).toMatchObject(
      [/^new\n3/, /^two\none/, /Read-only/, /exports = 1/, /its own copy/].map((text) => expect.stringMatching(text)),
    );
    expect([code, state()]).toEqual([3, before]);
  });

  test.skipIf(lacksProgram("python3"))("an editable install in a virtualenv leads to the copy", async () => {
    const work = project({ "src/calc.py": "value = 1\n" });
    work.sh(
      `python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo ${work.dir}/src > calc.pth; mkdir dep; touch dep/__init__.py`,
    );
    const check = ".venv/bin/python -c 'import calc, dep; assert calc.value == 2'";
    const { code } = await work.turn([bash("echo 'value = 2' > src/calc.py")], ["--attempts", "1", "--verify", check]);
    expect([code, work.read("src/calc.py")]).toEqual([0, "value = 2\n"]);
  });

  test("what the user changes meanwhile is merged and checked again, or else left alone", async () => {
    async function meanwhile(text: string) {
      const work = project({ "add.js": `${BROKEN}\n// end\n` });
      function mock() {
        work.write({ "add.js": text });
        return bash(FIX);
      }
      const run = await work.turn(byModel({ mock }), ["--attempts", "1", "--verify", "grep -q + add.js"]);
      return [run.code, run.result.verification.rounds, work.read("add.js"), run.result.error];
    }
    expect(await meanwhile(`${BROKEN}\n// mine\n`)).toEqual([0, 2, `${FIXED}\n// mine\n`, undefined]);
    expect(await meanwhile("mine\n")).toEqual([3, 1, "mine\n", expect.stringContaining("Its patch is in")]);
  });

  test.each([[["--deny", "write(add.js)"]], [["--mode", "ask", "--allow", "bash(sh fix)"]]])(
    "%s keeps the winner out",
    async (args) => {
      const work = project({ "add.js": BROKEN, fix: FIX });
      const { code, result } = await work.turn(
        [bash("sh fix")],
        [...args, "--attempts", "1", "--verify", "grep -q + add.js"],
      );
      expect([code, result.denied.at(-1).tool, work.read("add.js")]).toEqual([3, "attempts", BROKEN]);
    },
  );

  test("the cost limit covers the total", async () => {
    const work = project();
    const providers = { "openai-compatible": { models: { mock: { price: { input: 0, output: 100_000 } } } } };
    work.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ providers }) });
    const script = ({ index }) => call("list_files", { glob: `${index}` });
    const { code, result } = await work.turn(script, ["--attempts", "3", "--verify", "true", "--max-cost", "4"]);
    expect(code).toBe(4);
    expect(result.costUsd).toBeGreaterThanOrEqual(4);
    expect(result.costUsd).toBeLessThanOrEqual(6);
  });

  test("Ctrl+C leaves no copy, and a later run removes those of a killed one", async () => {
    const work = project({ a: "" });
    for (const [signal, left] of [
      ["SIGKILL", 2],
      ["SIGINT", 0],
    ] as const) {
      const model = await startModel(() => bash("sleep 600"));
      const run = work.start(["-p", "Do it.", ...model.args, "--attempts", "2", "--verify", "true"]);
      await eventually(() => run.output.stderr.match(/Attempt \d: .*sleep 600/g)?.length === 2);
      run.child.kill(signal);
      expect([(await run.done).code, copiesLeft(work).length]).toEqual([left ? null : 130, left]);
    }
  });
});
