import { spawn as spawnAsync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { CLI, COMMAND, eventually, project, REPO, sdk } from "../support/project.ts";
import { journalIn, type Project, pathsOf, snapshot, YOLO } from "./support.ts";

const manyFiles = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`d${index % 20}/f${index}`, `${index}\n`]));
const undoFolder = (p: Project) => join(locate(p.dir, p.env).projectDir, "undo-1");

test.skipIf(lacksProgram("git"))("reset --hard, clean and rm -rf go back, and no .git is written", async () => {
  const p = project({ ".gitattributes": "* text=auto\n", ".gitignore": ".env.local\n", crlf: "a\r\nb\r\n", f: "a\n" });
  p.write({ "nested/file": "nested\n", "tree/deep/leaf": "leaf\n" });
  p.sh("git -C nested init -q; git init -q; git add .git?* crlf f tree; git commit -qm one");
  p.write({ f: "dirty\n", untracked: "new\n", ".env.local": "KEY=1\n" });
  const before = snapshot(p.dir);
  const { result } = await p.turn(
    [
      together(
        bash("git reset --hard && git clean -fdx && git gc -q"),
        bash("rm -rf tree crlf; sed -i s/n/N/ nested/file"),
      ),
    ],
    YOLO,
  );
  expect(result.changedFiles).toEqual([".env.local", "crlf", "f", "nested/file", "tree/deep/leaf", "untracked"]);
  const after = snapshot(p.dir);
  const gits = () => p.sh("find .git nested/.git -printf '%p %C@\\n' 2>/dev/null || ls -lR .git nested/.git");
  const gitsBefore = gits();
  expect(await p.run(["undo", "--yes"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Undid turn 1") });
  expect(snapshot(p.dir)).toEqual(before);
  expect((await p.run(["redo", "-y", "-C", p.dir], { cwd: p.home })).code).toBe(0);
  expect([snapshot(p.dir), gits()]).toEqual([after, gitsBefore]);
});

test("file tools are covered in a large dependency folder, the user's file stays, and the model is told", async () => {
  const p = project({
    a: "one\n",
    ...Object.fromEntries(Object.keys(manyFiles(520)).map((f) => [`node_modules/${f}`, "x"])),
  });
  await p.turn([
    together(
      call("read_file", { path: "f" }),
      call("read_file", { path: "a" }),
      call("edit_file", { path: "a", edits: [{ old_text: "one", new_text: "two" }] }),
      call("write_file", { path: "node_modules/new/deep/x.js", content: "x" }),
    ),
  ]);
  p.write({ f: "mine" });
  const refused = await p.run(["undo"]);
  expect([refused.code, p.read("a")]).toEqual([2, "two\n"]);
  expect(refused.stdout).toBe('Would undo turn 1 ("Do it."):\n  change   a\n  remove   node_modules/new/deep/x.js\n');
  expect(refused.stderr).toContain("--yes");
  await p.run(["undo", "--yes"]);
  expect([p.read("a"), p.read("f"), p.exists("node_modules/new")]).toEqual(["one\n", "mine", false]);
  expect(await p.run(["undo"])).toMatchObject({ code: 0, stdout: "Nothing to undo.\n" });
  const { model } = await p.turn(["Fine."], ["--continue"]);
  expect(JSON.stringify(model.requests[0].prompts)).toMatch(/user undid.*Reverted: \\"a\\"/);
});

test("losses are told during the turn; conflicts, jobs and odd names are listed inertly", async () => {
  const p = project({ big: "x".repeat(3000), f: "1\n" });
  p.writeHome({ ".config/zencode/config.jsonc": '{ "undo": { "maxFileMb": 0.002 } }' });
  const { stderr } = await p.turn(
    [together(bash("echo big | xargs rm; echo 2 > f; echo > $'a\\e[2J\\nb'"), bash("sleep 60", { background: true }))],
    YOLO,
  );
  expect(stderr).toContain("Undo cannot bring this back: big removed");
  p.write({ f: "mine\n" });
  const { code, stdout } = await p.run(["undo", "--yes"]);
  expect([code, p.read("f")]).toEqual([1, "mine\n"]);
  expect(stdout).toMatch(
    /remove +a\\u001b\[2J\\nb\n1 conflict.*\n {2}f: changed since.*\nNot covered.*\n.*job.*sleep 60\n {2}big: removed/,
  );
});

test.skipIf(lacksProgram("git"))("a piped diff is a patch that git applies", async () => {
  const p = project({
    crlf: "a\r\nb\r\n",
    "no end": "x",
    gone: "bye\n",
    'é\tq"': "1\n",
    run: "#!\n",
    bom: "\ufeffa\n",
    swap: "s\n",
  });
  p.sh(": > empty; cp -a . ../copy");
  const j = await journalIn(p);
  await j.turn(
    "sed -i s/b/c/ crlf; printf y > 'no end'; rm gone empty swap; echo 2 >> é*; chmod +x run; echo b >> bom",
    "mkdir d; printf new > d/new; : > d/void; ln -s crlf swap; printf '\\0' > binary",
  );
  const { stdout, stderr } = await p.run(["diff"]);
  expect(stderr).toBe("binary: created, with no diff: it is binary, or not UTF-8\n");
  writeFileSync(join(p.root, "patch"), stdout);
  p.sh("rm binary; cd ../copy; git apply ../patch");
  expect(snapshot(join(p.root, "copy"))).toEqual(snapshot(p.dir));
});

test("on a terminal it previews in colour and asks", async () => {
  const p = project({ f: "1\n" });
  const j = await journalIn(p);
  await j.turn("echo 2 > f");
  await j.close();
  async function answer(text: string, env = {}) {
    const terminal = spawn(COMMAND[0], [...COMMAND.slice(1), "undo"], {
      cwd: p.dir,
      env: { ...p.env, TERM: "xterm", ...env },
    });
    onTestFinished(() => terminal.kill());
    let screen = "";
    terminal.onData((data) => {
      screen += data;
    });
    const ended = new Promise((resolve) => terminal.onExit(resolve));
    await eventually(() => screen.includes("[y/N]"));
    terminal.write(`${text}\r`);
    expect(await ended).toMatchObject({ exitCode: 0 });
    return screen;
  }
  expect(await answer("", { NO_COLOR: "1" })).not.toContain("\x1b");
  expect(p.read("f")).toBe("2\n");
  expect(await answer("y")).toContain("\x1b[36m");
  expect(p.read("f")).toBe("1\n");
});

test("killed during a command: its work goes back, and later edits only when they are named", async () => {
  const p = project({ "agent/f": "1\n", "agent/gone": "1\n", mine: "1\n", other: "1\n" });
  const model = await startModel([
    bash("touch earlier"),
    bash("echo 2 > agent/f; rm agent/gone; echo > ../ready; sleep 60"),
  ]);
  const run = p.start(["-p", "Do it.", ...YOLO, ...model.args]);
  await eventually(() => existsSync(join(p.root, "ready")));
  await eventually(() => p.sh("find ../home -path '*/calls/*.json' -cnewer ../ready"));
  run.child.kill("SIGKILL");
  await run.done;
  p.write({ mine: "later\n", other: "later\n" });
  expect((await p.run(["diff"])).stdout).toContain("+++ b/agent/f");
  const { stdout } = await p.run(["undo", "--yes"]);
  expect(["agent/f", "agent/gone", "mine"].map(p.read)).toEqual(["1\n", "1\n", "later\n"]);
  expect(stdout).toMatch(/mine: .*may be your own/);
  await p.run(["undo", "other", "--yes"]);
  expect(["other", "mine"].map(p.read)).toEqual(["1\n", "later\n"]);
});

test("killed during the snapshot, and twice during undo, it loses nothing", async () => {
  const p = project(manyFiles(200));
  const before = snapshot(p.dir);
  /** The process kills itself as it makes the given call, so that no load on the machine can move the moment. */
  async function killAt(args: string[], name: string, count: number) {
    const script = join(p.root, "kill.cjs");
    writeFileSync(
      script,
      `const fs = require("node:fs"), real = fs.${name};
      let left = ${count};
      fs.${name} = (...args) => (--left === 0 && process.kill(process.pid, "SIGKILL"), real(...args));
      require("node:module").syncBuiltinESMExports();`,
    );
    const run = spawnAsync(process.execPath, ["-r", script, CLI, ...args], { cwd: p.dir, env: p.env, stdio: "ignore" });
    expect(await once(run, "close")).toEqual([null, "SIGKILL"]);
  }
  async function killUndo() {
    await killAt(["undo", "--yes"], "renameSync", 100);
    expect([p.exists("d0/f0"), p.exists("d9/f189")]).toEqual([true, false]);
  }
  const model = await startModel([bash("sleep 60")]);
  await killAt(["-p", "Do it.", ...YOLO, ...model.args], "appendFileSync", 1);
  expect(readdirSync(join(undoFolder(p), "packs"))).toHaveLength(2);
  expect(snapshot(p.dir)).toEqual(before);

  await p.turn([bash("echo > earlier")], YOLO);
  const kept = snapshot(p.dir);
  await p.turn([bash("rm -r d*; echo swapped > d9")], [...YOLO, "--continue"]);
  const after = snapshot(p.dir);
  await killUndo();
  expect((await p.run(["redo", "--yes"])).code).toBe(0);
  expect(snapshot(p.dir)).toEqual(after);
  await killUndo();
  expect((await p.run(["undo", "--yes"])).stdout).toContain("Undid turn 2");
  expect(snapshot(p.dir)).toEqual(kept);
  await p.run(["redo", "--yes"]);
  expect(snapshot(p.dir)).toEqual(after);
});

test("the SDK scans while the model thinks, and an edit made then is the user's", async () => {
  const p = project({ f: "1\n", mine: "1\n" });
  const model = await startModel([
    async () => {
      await eventually(() => existsSync(join(undoFolder(p), "trees")));
      p.write({ mine: "2\n" });
      return bash("sed -i.bak s/1/2/ f");
    },
  ]);
  const agent = await (await sdk()).createAgent({
    ...model.options,
    cwd: p.dir,
    env: p.env,
    mode: "ask",
    approve: async () => ({ decision: "once" }),
  });
  onTestFinished(() => agent.close());
  await agent.send("Do it.").result;
  expect(pathsOf((await agent.diff()).files)).toEqual(["f", "f.bak"]);
  await agent.undo();
  expect([p.read("f"), p.read("mine"), p.exists("f.bak")]).toEqual(["1\n", "2\n", false]);
});

test("with no session there is nothing to undo", async () => {
  expect(await project().run(["undo"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to undo") });
});

test("the first stored format can be undone, with the call that a crash left open", async () => {
  const p = project({ kept: "agent\n" });
  p.sh("chmod 644 kept");
  const { projectDir } = locate(p.dir, p.env);
  mkdirSync(projectDir, { recursive: true });
  cpSync(join(REPO, "tests/fixtures/undo-1"), projectDir, { recursive: true });
  const j = await journalIn(p, { resume: "latest" });
  await j.undo({ paths: ["."] });
  expect(p.read("lost")).toBe("removed by the killed call\n");
  await j.undo({});
  expect([p.read("kept"), p.read("folder/gone")]).toEqual(["original\n", "gone\n"]);
});
