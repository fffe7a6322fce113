import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { describeOutcome } from "../../src/frontends/describe.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { expectReversible, ignoreCase, journalIn, many, pathsOf, snapshot, YOLO } from "./support.ts";

const undo = { maxFileMb: 0.002 };
const large = () => ({ "dev.db": randomBytes(3000), ".gitignore": "data\n", ...many("data"), "web/a": "a" });
const configure = (p, settings) => p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify(settings) });

describe("what is too large to copy goes back all the same", () => {
  async function check(p, commands: string[]) {
    const before = snapshot(p.dir);
    const j = await journalIn(p, { undo });
    await j.turn(...commands);
    const after = snapshot(p.dir);
    expect([j.notices, j.lost(1)]).toEqual([[], []]);
    await expectReversible(j, p.dir, before, after);
  }

  test.each([
    ["rm dev.db"],
    ["echo gone > dev.db"],
    ["mv dev.db web/moved.db"],
    ["mv web/a dev.db"],
    ["rm -rf data"],
    ["cd data && rm -r p1 p2/f1*"],
    ["mv data/p0/f10 rescued"],
    ["mv data kept"],
    ["mv data kept; mv dev.db data"],
    ["rm -rf data && mkdir data && touch data/new"],
    ["mv data web/data", "mv web frontend", "rm -r frontend"],
    ["find . -mindepth 1 -delete"],
    ["find data -name 'f1*' -delete"],
    ["truncate -s 0 dev.db"],
  ])("%s", (...commands) => check(project(large()), commands));

  test("a moved folder with dependencies in it", () => check(project(many("web/node_modules")), ["mv web frontend"]));

  test("every file that a pattern matches", () =>
    check(project({ ".gitignore": "data\n", ...many("data", 2100) }), ["rm data/*/*"]));

  test("a file tool's writes to a large file", async () => {
    const p = project(large());
    const before = snapshot(p.dir);
    const j = await journalIn(p, { undo });
    j.begin();
    for (const size of [4000, 5000]) {
      await j.track([{ type: "write", target: p.path("dev.db") }], () => p.write({ "dev.db": randomBytes(size) }));
    }
    expect(j.lost(1)).toEqual([]);
    await expectReversible(j, p.dir, before, snapshot(p.dir));
  });

  const elsewhere = statSync("/dev/shm", { throwIfNoEntry: false });
  test.skipIf(!elsewhere)("with the store on another disk", async () => {
    const p = project(large());
    p.env.XDG_DATA_HOME = mkdtempSync("/dev/shm/zencode-test-");
    onTestFinished(() => rmSync(p.env.XDG_DATA_HOME, { recursive: true }));
    await check(p, ["rm dev.db; mv data web"]);
  });

  test("with a file tool's edits in it, before and after", async () => {
    const p = project(large());
    const before = snapshot(p.dir);
    const j = await journalIn(p, { undo });
    const write = (path: string) =>
      j.track([{ type: "write", target: p.path(path) }], () => p.write({ [path]: "new" }));
    j.begin();
    await write("data/p0/f0");
    await j.run("mv data web/data");
    await write("web/data/p1/f1");
    expect((await j.undo({})).conflicts).toEqual([]);
    expect(snapshot(p.dir)).toEqual(before);
  });

  test("but not over the user's later work", async () => {
    const p = project(large());
    const j = await journalIn(p, { undo });
    await j.turn("rm -rf data && mkdir data; mv dev.db moved.db");
    p.write({ "data/mine": "mine", "dev.db": "mine" });
    p.sh("touch -t 203701010000 data/mine");
    const byUser = snapshot(p.dir);
    expect(pathsOf((await j.undo({})).conflicts)).toEqual(["data", "moved.db"]);
    expect(snapshot(p.dir)).toEqual(byUser);
  });

  test("a command that leaves it alone leaves nothing in the trash, and the trash keeps to the cap", async () => {
    const p = project(Object.fromEntries([1, 2, 3, 4, 5, 6].map((number) => [number, randomBytes(30_000)])));
    const j = await journalIn(p, { undo: { ...undo, maxStoreMb: 0.1 } });
    await j.turn("false && rm 1 || true");
    expect([statSync(p.path("1")).nlink, (await j.undo({})).turn]).toEqual([1, null]);
    for (const number of [1, 2, 3, 4, 5, 6]) await j.turn(`rm ${number}; sleep 0.03`);
    const sizes = Object.values(snapshot(join(j.paths.projectDir, "undo-1"))).map(({ length }) => length);
    expect(sizes.reduce((a, b) => a + b)).toBeLessThan(0.1 * 2 ** 20);
    expect(pathsOf((await j.undo({})).files)).toEqual(["6"]);
    expect((await j.undo({ turn: 2 })).conflicts).toMatchObject([{ reason: expect.stringContaining("trash") }]);
  });
});

describe("more than the trash can take", () => {
  const heavy = () => ({ ...many("web/node_modules"), "web/node_modules/big": randomBytes(60_000), "web/a": "a" });
  const small = { undo: { ...undo, maxStoreMb: 0.1 } };
  const review = (j, target: string) => j.review("call", [{ type: "exec", target, sandboxed: true }]);

  test("goes unasked if it is dependencies, and pushes nothing else out", async () => {
    const p = project({ ...heavy(), "dev.db": randomBytes(3000), "data.bin": randomBytes(60_000) });
    const before = snapshot(p.dir);
    const j = await journalIn(p, small);
    for (const command of ["rm -rf web/node_modules dev.db", "rm -rf web/node_modules/*", "rm -rf web"]) {
      expect(await review(j, command)).toBeUndefined();
    }
    expect(await review(j, "rm -rf web data.bin")).toContain("could not bring back");
    await j.turn("rm -rf web dev.db", "true");
    await expectReversible(j, p.dir, before, snapshot(p.dir));

    await j.turn("rm dev.db");
    await j.turn("rm -rf web/node_modules; sleep 0.03");
    await j.turn("true");
    expect(Object.keys(snapshot(join(j.paths.projectDir, "undo-1/trash")))).toHaveLength(1);
    expect(pathsOf((await j.undo({ turn: 2 })).files)).toEqual(["dev.db"]);
  });

  test.skipIf(!statSync("/dev/shm", { throwIfNoEntry: false }))("is asked about if it cannot be linked", async () => {
    const p = project(heavy());
    p.env.XDG_DATA_HOME = mkdtempSync("/dev/shm/zencode-test-");
    onTestFinished(() => rmSync(p.env.XDG_DATA_HOME, { recursive: true }));
    expect(await review(await journalIn(p, small), "rm -rf web/node_modules")).toContain("could not bring back");
  });
});

test("what a script removes deep in a large ignored folder is lost, but not what it adds or builds", async () => {
  const p = project({ ...many("data"), ...many("dist"), ".gitignore": "data\ndist\n" });
  const j = await journalIn(p);
  await j.turn(() => p.sh("touch data/p0/new; rm -r dist/p0"));
  p.sh("rm data/p2/f2");
  await j.turn("rm data/p0/f0; echo data/p1/f1 | xargs rm");
  expect([j.lost(1), j.lost(2)]).toEqual([[], ["data/p1/f1"]]);
});

describe("in auto mode", () => {
  test("a large file, an ignored folder and a folder with dependencies go unasked, and come back", async () => {
    const p = project({ ...large(), "dev.db": Buffer.alloc(30e6, "row"), ...many("web/node_modules") });
    const sums = () => p.sh("find . -type f | sort | xargs cksum");
    const before = sums();
    const { result } = await p.turn([bash("rm dev.db; rm -rf data; mv web frontend")]);
    expect([result.denied, result.lost, p.sh("ls")]).toEqual([[], [], "frontend\n"]);
    expect((await p.run(["undo", "--yes"])).code).toBe(0);
    expect(sums()).toBe(before);
  });

  test("what the trash cannot take is asked about, and what a script destroys is reported", async () => {
    const p = project({ "dev.db": randomBytes(50_000), script: "rm dev.db" });
    configure(p, { undo: { ...undo, maxStoreMb: 0.1 } });
    const asked = await p.turn([bash("echo more >> dev.db; mv dev.db x"), bash("mv x dev.db"), bash("rm dev.db")]);
    expect(asked.result.denied).toMatchObject([{ reason: expect.stringContaining("could not bring back dev.db") }]);
    expect(p.exists("dev.db")).toBe(true);
    const { result, stderr } = await p.turn([bash("sh script")]);
    expect([result.lost, stderr]).toEqual([["dev.db"], expect.stringContaining("cannot bring this back: dev.db")]);
    expect(describeOutcome(result, 0)).toContain("Undo cannot bring back: dev.db");
  });

  test.each([bash("echo data > .gitignore"), call("write_file", { path: ".gitignore", content: "data\n" })])(
    "ignoring a folder does not take its cover away",
    async (ignore) => {
      const p = project({ ...many("data"), script: "rm -r data" });
      const before = snapshot(p.dir);
      expect((await p.turn([ignore, bash("sh script")])).result.lost).toEqual([]);
      await p.run(["undo", "--yes"]);
      expect(snapshot(p.dir)).toEqual(before);
    },
  );

  test("with no room for copies, a command fails first and is then asked about", async () => {
    const p = project(Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`d${index}`, randomBytes(20_000)])));
    const before = snapshot(p.dir);
    const under = ["bash", "-c", 'ulimit -f 100; exec "$@"', "-"];
    const { results, result } = await p.turn([bash("rm d*"), bash("rm d*")], [], { under });
    expect(results[0]).toContain("It was not run");
    expect([result.denied.length, snapshot(p.dir)]).toEqual([1, before]);
  });
});

test("a change that cannot be logged is recovered as after a kill", async () => {
  const p = project({ f: "1\n" });
  const j = await journalIn(p);
  const { append } = j.session;
  await j.turn(async () => {
    p.sh("rm f; touch ../done");
    await eventually(() => p.sh("find ../home -path '*/calls/*.json' -newer ../done"));
    j.session.append = () => {
      throw new Error("The disk is full");
    };
  });
  j.session.append = append;
  expect(j.notices).toEqual([expect.stringContaining("not recorded yet")]);
  await j.undo({});
  expect(p.read("f")).toBe("1\n");
});

test("after an undo has taken a file part of the way, naming it takes it the rest", async () => {
  const p = project({ f: "a\n\nb\n" });
  const j = await journalIn(p);
  await j.turn("sed -i s/a/A/ f");
  await j.run(async () => {
    await j.close();
    p.sh("sleep 0.03; sed -i s/b/B/ f");
  });
  const resumed = await journalIn(p, { resume: "latest" });
  expect((await resumed.undo({})).notCovered).toMatchObject([{ reason: expect.stringContaining("name it") }]);
  expect(p.read("f")).toBe("a\n\nB\n");
  await resumed.undo({ paths: ["f"] });
  expect(p.read("f")).toBe("a\n\nb\n");
});

test("a turn that was found undone already is not tried again after an earlier one", async () => {
  const p = project();
  const j = await journalIn(p);
  await j.turn("echo 1 > f");
  await j.turn("rm f");
  p.write({ f: "1\n" });
  expect([(await j.undo({})).turn, (await j.undo({})).turn, (await j.undo({})).turn]).toEqual([2, 1, null]);
  expect(p.exists("f")).toBe(false);
});

describe("somebody else's work is kept", () => {
  test("what another session writes during a command", async () => {
    const p = project();
    const [one, other] = [await journalIn(p), await journalIn(p)];
    other.begin();
    await one.turn(async () => {
      p.sh("echo > first; sleep 0.05");
      await other.track([{ type: "write", target: p.path("b.txt") }], () => p.write({ "b.txt": "b" }));
      await other.run("echo > c.txt");
    });
    expect([one.changedFiles(1), other.changedFiles(1)]).toEqual([["first"], ["b.txt", "c.txt"]]);
    await one.undo({});
    expect(Object.keys(snapshot(p.dir))).toEqual(["b.txt", "c.txt"]);
  });

  test("what the user saves while the check runs", async () => {
    const p = project({ mine: "1\n" });
    const check = "mkdir -p coverage; touch coverage/x; until grep -q 2 mine; do sleep 0.02; done";
    const model = await startModel([bash("echo > agents"), "Done."]);
    const run = p.start(["-p", "Do it.", "--verify", check, ...YOLO, ...model.args]);
    await eventually(() => p.exists("coverage/x"));
    p.write({ mine: "2\n" });
    await run.done;
    expect((await p.run(["undo", "--yes"])).stdout).toContain("mine: changed while the check ran");
    expect(snapshot(p.dir)).toEqual({ mine: expect.stringContaining("2\n") });
    await p.run(["undo", "mine", "--yes"]);
    expect(p.read("mine")).toBe("1\n");
  });
});

test.each([
  ["utils", "Utils"],
  ["caf\u00e9", "cafe\u0301"],
])("on a disk that takes them for one name, %s comes back from %s", async (name, twin) => {
  const p = project({ [`${name}/a`]: "a", [`${name}.md`]: "b" });
  const before = snapshot(p.dir);
  ignoreCase(p.dir);
  const j = await journalIn(p);
  await j.turn(`mv ${name} ${twin}; mv ${name}.md ${twin}.md`);
  expect(statSync(p.path(`${name}/a`)).size).toBe(1);
  expect((await j.undo({})).conflicts).toEqual([]);
  expect(snapshot(p.dir)).toEqual(before);
});

test("in a subfolder, undo finds the project's session and takes paths from there", async () => {
  const p = project();
  mkdirSync(p.path("src"));
  await p.turn([bash("echo > src/a; echo > a")], YOLO);
  expect((await p.run(["undo", "a", "--yes"], { cwd: p.path("src") })).stderr).toContain(p.dir);
  expect([p.exists("src/a"), p.exists("a")]).toEqual([false, true]);
});

test("/undo, /redo and /diff take paths and --turn, and refuse anything else", async () => {
  const p = project();
  const model = await startModel([bash("echo one > 'a b.txt'"), "Done.", bash("echo > b.txt; echo > c.txt"), "Done."]);
  const typed = [
    "One",
    "Two",
    "/diff --turn 1",
    "/undo 'a b.txt'",
    "/undo --bogus",
    "/undo --turn 2 c.txt",
    "/redo c.txt",
  ];
  const { stdout, stderr } = await p.run(["--plain", ...YOLO, ...model.args], { stdin: `${typed.join("\n")}\n` });
  expect(stdout + stderr).toMatch(/\+one.*Undid turn 1.*Undid turn 2.*Redid turn 2/s);
  expect(stdout + stderr).toContain("--bogus");
  expect(Object.keys(snapshot(p.dir))).toEqual(["b.txt", "c.txt"]);
});
