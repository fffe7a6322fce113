import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { lstatSync, mkdirSync, readdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { bash } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { expectReversible, journalIn, many, pathsOf, snapshot, YOLO } from "./support.ts";

const lines = (...items: (string | number)[]) => items.map((item) => `${item}\n`).join("");

describe("a command is undone and redone exactly", () => {
  test.each([
    ["modes", "chmod 755 a; chmod 700 d; chmod 400 d/b"],
    ["a read-only folder with changes in it", "echo x > d/new; rm d/b; chmod 555 d"],
    ["links", "ln -sfn d/b link; ln -s /nowhere dangling"],
    ["empty folders", "rmdir empty; mkdir -p x/y/z"],
    [
      "file to folder, folder to link, link to file",
      "rm a; mkdir a; echo 1 > a/b; rm -r d; ln -s a d; rm link; : > link",
    ],
    ["folder to file", "rm -r d; echo now > d"],
    ["renames", "mv d e; mv a e/a; echo more >> e/a"],
    [
      "odd names",
      String.raw`echo 1 > $'new\nline'; echo 2 > $'caf\xe9'; ln -s $'\xff' l; mv $'old\xfe' ./-; mkdir ... `,
    ],
    ["the same size and mtime", "cp -p a ../was; echo A > a; touch -r ../was a"],
    ["an ignored file and a small ignored folder", "echo KEY=2 > .env.local; rm -r dist"],
    ["everything removed", "find . -mindepth 1 -delete"],
    ["the workspace removed", 'rm -rf "$PWD"'],
  ])("%s", async (name, command) => {
    const p = project({
      a: "a\n",
      "d/b": "b\r\n",
      ".gitignore": ".env.local\ndist/\n",
      ".env.local": "KEY=1",
      "dist/o": "o",
    });
    p.sh(String.raw`mkdir empty; ln -s a link; echo 0 > $'old\xfe'`);
    const before = snapshot(p.dir);
    const j = await journalIn(p);
    await j.turn(command);
    const after = name === "the workspace removed" ? {} : snapshot(p.dir);
    expect(after).not.toEqual(before);
    await expectReversible(j, p.dir, before, after);
    expect(j.notices).toEqual([]);
  });
});

describe("the user's later work", () => {
  test.each([
    ["far apart", lines(1, 2, 3), lines("A", 2, 3), lines("A", 2, "U"), lines(1, 2, "U")],
    ["the next line", lines(1, 2), lines("A", 2), lines("A", "U"), lines(1, "U")],
    ["appended after an appended line", lines(1), lines(1, "A"), lines(1, "A", "U"), lines(1, "U")],
    ["CRLF and Latin-1", "\xe9\r\n2\r\n3", "A\r\n2\r\n3", "A\r\n2\r\n\xfc", "\xe9\r\n2\r\n\xfc"],
    ["the same line", lines(1), lines("A"), lines("U"), undefined],
    ["lines that would run together", "1", lines("A"), lines("A", "U"), undefined],
    ["binary", "\0\n1\n2\n", "\0\nA\n2\n", "\0\nA\n2\nU\n", undefined],
    [
      "long and repetitive",
      `1\n${"x\n".repeat(9000)}1\n`,
      `A\n${"x\n".repeat(9000)}A\n`,
      `U\nA\n${"x\n".repeat(9000)}A\n`,
      `U\n1\n${"x\n".repeat(9000)}1\n`,
    ],
  ])("%s", async (_name, original, agents, users, merged) => {
    const p = project({ f: Buffer.from(original, "latin1") });
    const j = await journalIn(p);
    await j.turn(() => p.write({ f: Buffer.from(agents, "latin1") }));
    p.write({ f: Buffer.from(users, "latin1") });
    const report = await j.undo({});
    expect(p.bytes("f").toString("latin1")).toBe(merged ?? users);
    expect([report.merged, pathsOf(report.conflicts)]).toEqual(merged ? [["f"], []] : [[], ["f"]]);
    await j.redo({});
    expect(p.bytes("f").toString("latin1")).toBe(users);
  });

  test("an edit between two commands is no part of the turn", async () => {
    const p = project({ f: lines(1, 2, 3), g: "g" });
    const j = await journalIn(p);
    await j.turn("sed -i s/1/A/ f; echo > brief");
    p.write({ f: lines("A", "U", 3), g: "mine", h: "mine" });
    await j.run("sed -i s/3/B/ f; rm brief");
    expect(j.changedFiles(1)).toEqual(["f"]);
    expect((await j.diff({})).files[0].patch).toContain("\n U\n");
    await j.undo({});
    expect([p.read("f"), p.read("g"), p.read("h")]).toEqual([lines(1, "U", 3), "mine", "mine"]);
  });

  test("a folder that the agent made stays while it holds the user's file", async () => {
    const p = project();
    const j = await journalIn(p);
    await j.turn("mkdir -p new/deep; echo 1 > new/deep/agents");
    p.write({ "new/deep/mine": "mine" });
    expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [{ path: "new/deep" }] });
    expect(Object.keys(snapshot(p.dir))).toEqual(["new", "new/deep", "new/deep/mine"]);
    expect((await j.undo({})).turn).toBe(null);
  });

  test("a link put in a folder's place is not followed", async () => {
    const p = project({ "d/gone": "1", "d/kept": "1" });
    const j = await journalIn(p);
    await j.turn("rm d/gone; echo 2 > d/kept; echo 3 > d/made");
    p.sh("mv d ../outside; ln -s ../outside d");
    const outside = snapshot(join(p.root, "outside"));
    expect(pathsOf((await j.undo({})).conflicts)).toEqual(["d/gone", "d/kept"]);
    expect(snapshot(join(p.root, "outside"))).toEqual(outside);
  });
});

describe("stepping", () => {
  test("by path, past a conflict, back to it once it is cleared, and forward again", async () => {
    const p = project({ a: "0", b: "0" });
    const j = await journalIn(p);
    await j.turn("printf 1 > a");
    await j.turn("true");
    await j.turn("printf 3 > b; mkdir n; printf 3 > n/c");
    expect(pathsOf((await j.undo({ paths: [p.path("n/c")] })).files)).toEqual(["n/c"]);
    expect([p.exists("n"), p.read("b")]).toEqual([false, "3"]);
    p.write({ b: "mine" });
    expect(await j.undo({})).toMatchObject({ turn: 3, conflicts: [{ path: "b" }] });
    expect(await j.undo({})).toMatchObject({ turn: 1, conflicts: [] });
    expect((await j.undo({})).turn).toBe(null);
    p.write({ b: "3" });
    expect((await j.undo({})).turn).toBe(3);
    await j.turn("printf 4 > d");
    expect([(await j.redo({})).turn, (await j.redo({})).turn, (await j.redo({})).turn]).toEqual([3, 1, null]);
    expect(["a", "b", "n/c", "d"].map(p.read)).toEqual(["1", "3", "3", "4"]);
    await expect(j.undo({ turn: 9 })).rejects.toThrow("no turn 9");
    await expect(j.undo({ paths: ["../x"] })).rejects.toThrow("not a path in the workspace");
  });

  test("caches go with the turn that made them, unlisted, and are no step of their own", async () => {
    const p = project();
    const j = await journalIn(p);
    await j.turn("mkdir pkg __pycache__; echo > pkg/m.py", "echo > __pycache__/a.pyc");
    await j.turn("mkdir -p pkg/.pytest_cache/v; echo > pkg/.pytest_cache/v/x");
    const after = snapshot(p.dir);
    expect([j.changedFiles(1), j.changedFiles(2)]).toEqual([["pkg/m.py"], []]);
    expect(await j.undo({})).toMatchObject({ turn: 1, files: [{ path: "pkg/m.py" }], notCovered: [] });
    expect(snapshot(p.dir)).toEqual({});
    await j.redo({});
    expect(snapshot(p.dir)).toEqual(after);
    expect((await j.undo({})).conflicts).toEqual([]);
    expect(snapshot(p.dir)).toEqual({});
  });

  test("several turns at once, as the dry run said", async () => {
    const p = project({ a: "0" });
    const j = await journalIn(p);
    await j.turn("printf 1 > a");
    const before = snapshot(p.dir);
    await j.turn("mkdir d; printf 2 > d/f; printf 2 > a");
    await j.turn("printf 3 > d/g; printf 3 > a");
    const preview = await j.undoSince(2, { dryRun: true });
    expect(p.read("a")).toBe("3");
    expect(await j.undoSince(2, {})).toEqual(preview);
    expect(snapshot(p.dir)).toEqual(before);
  });
});

describe("what is not covered is said", () => {
  test("large dependency and ignored folders, and only when they are touched", async () => {
    const p = project({ ...many("node_modules"), ...many("data"), ".gitignore": "data\n", a: "a" });
    await eventually(() => Date.now() > lstatSync(p.path("a")).ctimeMs + 30);
    const j = await journalIn(p);
    await j.turn("echo > a");
    expect((await j.undo({})).notCovered).toEqual([]);
    await j.turn("echo > node_modules/new; echo > a");
    expect(j.notices).toEqual([]);
    expect(pathsOf((await j.undo({})).notCovered)).toEqual(["node_modules"]);
    await j.turn("echo > a");
    await eventually(() => Date.now() > lstatSync(p.path("data/p0/f10")).ctimeMs + 1500);
    await j.turn(() => p.sh("mv data/p0/f10 rescued; echo new >> rescued; rm -r data"));
    expect(j.notices).toEqual([expect.stringMatching(/cannot bring this back: data removed/)]);
    if (process.platform !== "linux") return;
    expect(await j.undo({})).toMatchObject({ turn: 4, files: [], notCovered: [{ path: "data" }, { path: "rescued" }] });
    expect((await j.undo({})).turn).toBe(3);
    expect(p.exists("rescued")).toBe(true);
  });

  test("making a large ignored folder is no loss, but the next command's change to it may be", async () => {
    const j = await journalIn(project({ ".gitignore": "out/\n" }));
    await j.turn("mkdir out; cd out; touch $(seq 600)");
    expect(j.notices).toEqual([]);
    expect((await j.diff({ turn: 1 })).notCovered).toMatchObject([{ reason: expect.stringMatching(/^created/) }]);
    await j.run("echo out/3 | xargs rm");
    expect(j.notices).toEqual([expect.stringMatching(/cannot bring this back: out changed/)]);
  });

  test("editing .gitignore neither creates nor deletes files", async () => {
    const p = project({ ...many("data"), ...many("src"), ".gitignore": "data\n" });
    const before = snapshot(p.dir);
    const j = await journalIn(p);
    await j.turn("echo src > .gitignore", "echo > data/p1/f1");
    expect(j.changedFiles(1)).toEqual([".gitignore", "data/p1/f1"]);
    await j.undo({});
    expect(snapshot(p.dir)).toEqual(before);
  });

  test("a file that is too big is never removed, and a pipe is never read", async () => {
    const p = project({ big: randomBytes(3000), grows: "small" });
    p.sh("mkfifo pipe");
    const j = await journalIn(p, { undo: { maxFileMb: 0.002 } });
    await j.turn(() => p.sh("cp big moved; rm big; cat moved >> grows; mkfifo other; cp moved brief"), "rm brief");
    expect(j.notices).toEqual([expect.stringMatching(/back: big removed[^;]*maxFileMb\)\.$/)]);
    const report = await j.undo({});
    expect([pathsOf(report.notCovered), pathsOf(report.conflicts)]).toEqual([["big", "moved", "other"], ["grows"]]);
    expect(p.bytes("moved").length).toBe(3000);
    rmSync(p.path("grows"));
    await j.undo({});
    expect(p.read("grows")).toBe("small");
  });

  test("a home folder is not scanned, but a named file in it is covered", async () => {
    const p = project();
    const j = await journalIn(p, { dir: p.home });
    await j.turn(() => p.writeHome({ scanned: "1" }));
    await j.track([{ type: "write", target: join(p.home, "a/named") }], () => p.writeHome({ "a/named": "1" }));
    const report = await j.undo({});
    expect(pathsOf(report.files)).toEqual(["a/named"]);
    expect(report.notCovered[0].reason).toContain("home folder");
    expect(await j.fingerprint()).toBeUndefined();
  });

  test.skipIf(lacksProgram("git"))("a new repository and a write outside", async () => {
    const p = project({ a: "1" });
    const j = await journalIn(p);
    await j.turn("echo 2 > a");
    await j.turn("git init -q");
    await j.track([{ type: "write", target: join(p.home, "out") }], () => p.writeHome({ out: "1" }));
    const report = await j.undo({});
    expect(report).toMatchObject({ turn: 1, files: [{ path: "a" }] });
    expect(pathsOf(report.notCovered)).toEqual([".git", join(p.home, "out")]);
  });
});

describe("the store", () => {
  const packs = (j) => join(j.paths.projectDir, "undo-1/packs");
  const sizeOf = (j) => readdirSync(packs(j)).reduce((sum, name) => sum + lstatSync(join(packs(j), name)).size, 0);
  const undo = { maxStoreMb: 0.1 };

  test("is private, holds equal files once, and is not filled again by a later session", async () => {
    const bytes = randomBytes(10_000);
    const p = project({ a: bytes, b: bytes });
    const first = await journalIn(p);
    await first.turn("cp a c");
    await first.close();
    const second = await journalIn(p);
    await second.turn("rm a b c");
    expect(sizeOf(second)).toBeLessThan(10_100);
    const modes = Object.values(snapshot(join(second.paths.projectDir, "undo-1"))).map((entry) => entry.split(" ")[1]);
    expect(new Set(modes)).toEqual(new Set(["600", "700"]));
    await second.undo({});
    expect(p.bytes("b")).toEqual(bytes);
  });

  test("stays under its cap, keeps the latest turns, and reports what it pruned", async () => {
    const p = project({ f: randomBytes(15_000) });
    const j = await journalIn(p, { undo });
    for (let turn = 0; turn < 12; turn++) await j.turn(() => p.write({ f: randomBytes(15_000) }));
    expect(sizeOf(j)).toBeLessThan(0.1 * 2 ** 20);
    let report = await j.undo({});
    while (report.files.length > 0) report = await j.undo({});
    expect(report.turn).toBeLessThan(10);
    expect(report.conflicts).toEqual([{ path: "f", reason: expect.stringContaining("pruned") }]);
    expect((await j.diff({ turn: 1 })).notCovered[0].reason).toContain("pruned");
  });

  test("is not pruned under another session's command, and that session outlives a later pruning", async () => {
    const original = randomBytes(15_000);
    const p = project({ mine: original });
    const [one, other] = [await journalIn(p, { undo }), await journalIn(p, { undo })];
    const churn = async () => {
      for (let turn = 0; turn < 9; turn++) await other.turn(() => p.write({ f: randomBytes(15_000) }));
    };
    await one
      .turn(async () => {
        rmSync(p.path("mine"));
        await churn();
        rmSync(p.path("f"));
        expect(sizeOf(one)).toBeGreaterThan(0.1 * 2 ** 20);
        p.write({ f: "" });
      })
      .then(() => one.undo({ paths: ["mine"] }));
    expect(p.bytes("mine")).toEqual(original);
    await churn();
    await one.turn("rm mine");
    await one.undo({});
    expect(p.bytes("mine")).toEqual(original);
  });

  test.each([
    ["share", true],
    ["idle", false],
  ])("beside the first release's marker of the kind %s, pruning waits: %s", async (kind, waits) => {
    const p = project({ f: "" });
    const j = await journalIn(p, { undo });
    await j.turn("echo > f");
    writeFileSync(join(packs(j), `../busy/${process.pid}-01234567.${kind}`), "");
    for (let turn = 0; turn < 9; turn++) await j.turn(() => p.write({ f: randomBytes(15_000) }));
    expect(sizeOf(j) > 0.1 * 2 ** 20).toBe(waits);
  });

  test("a prune lock that the first release left long ago holds nothing up", async () => {
    const p = project({ f: "" });
    const j = await journalIn(p);
    await j.turn("echo 1 > f");
    writeFileSync(join(packs(j), `../busy/${process.pid}-01234567.alone`), "");
    const now = Date.now;
    const later = vi.spyOn(Date, "now").mockImplementation(() => now() + 6 * 60_000);
    onTestFinished(() => later.mockRestore());
    await j.turn("echo 2 > f");
    expect(p.read("f")).toBe("2\n");
  });

  test("a damaged image is reported and never written, and a damaged file list is rebuilt", async () => {
    const p = project({ f: "original" });
    const first = await journalIn(p);
    await first.turn("rm f");
    await first.close();
    const [pack] = readdirSync(packs(first)).filter((name) => name.endsWith(".pack"));
    writeFileSync(join(packs(first), pack), "0riginal");
    const trees = join(packs(first), "../trees");
    for (const name of readdirSync(trees)) truncateSync(join(trees, name), 20);
    const second = await journalIn(p, { resume: "latest" });
    expect((await second.undo({})).conflicts[0].reason).toContain("damaged");
    p.write({ g: "original" });
    await second.turn("rm g");
    await second.undo({ paths: ["g"] });
    expect(snapshot(p.dir)).toEqual({ g: expect.stringMatching(/ original$/) });
  });

  test("a store that cannot be written does not stop a command that was not promised cover, and the user is told", async () => {
    const p = project();
    const j = await journalIn(p);
    mkdirSync(j.paths.projectDir, { recursive: true });
    symlinkSync("/dev/null", join(j.paths.projectDir, "undo-1"));
    await j.turn("echo > ran");
    expect([p.exists("ran"), j.notices]).toEqual([true, [expect.stringContaining("could not be recorded")]]);
  });
});

test("the fingerprint follows the content, and a turn's images can be read", async () => {
  const p = project({ a: "one" });
  const j = await journalIn(p);
  const first = await j.fingerprint();
  await j.turn("printf two > a");
  expect(await j.fingerprint()).not.toBe(first);
  p.write({ a: "one", "__pycache__/x.pyc": "" });
  expect(await j.fingerprint()).toBe(first);
  expect(String(await j.readImage(j.changes(1)[0].after.hash))).toBe("two");
});

test("what a call writes while other calls begin is all recorded", async () => {
  const p = project(Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`f${index}`, "old\n"])));
  const before = snapshot(p.dir);
  const j = await journalIn(p);
  j.begin();
  const loop = "for i in $(seq 0 299); do echo new > f$i; sleep .001; done";
  let done = false;
  const long = j.run(async () => {
    await once(spawn("bash", ["-c", loop], { cwd: p.dir, env: p.env }), "close");
    done = true;
  });
  while (!done) await j.run(() => pause(10));
  await long;
  await j.undo({});
  expect(snapshot(p.dir)).toEqual(before);
});

test.skipIf(process.getuid() === 0 && lacksProgram("setpriv"))(
  "a change behind an unreadable folder is recorded once it can be read",
  async () => {
    const p = project({ "d/a": "1\n" });
    const under = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];
    const script = ["sleep 0.05", "echo 2 > d/a; chmod 000 d; sleep 0.05", "chmod 755 d"].map((line) => bash(line));
    await p.turn(script, YOLO, { under });
    expect((await p.run(["undo", "--yes"])).stdout).toContain("could not be read");
    expect(p.read("d/a")).toBe("1\n");
  },
);

test("a call that has ended is never recovered, and closing leaves no note or marker", async () => {
  const p = project({ a: "1\n" });
  const j = await journalIn(p);
  await j.turn("echo 2 > a", "echo 3 > a");
  p.sh("cp -a ../home ../crashed");
  await j.close();
  expect(p.sh("find ../home -path '*/calls/*' -o -path '*/busy/*'")).toBe("");
  p.sh(
    "rm -r ../home; mv ../crashed ../home; rm -r ../home/.local/share/zencode/projects/*/sessions/*.lock; echo mine > b",
  );
  const resumed = await journalIn(p, { resume: "latest" });
  expect(await resumed.undo({})).toMatchObject({ files: [{ path: "a" }], conflicts: [], notCovered: [] });
  expect([p.read("a"), p.read("b")]).toEqual(["1\n", "mine\n"]);
});

test("a call that is aborted during the scan never runs, and one inside another does not wait for it", async () => {
  const p = project(many("src"));
  const j = await journalIn(p);
  const stop = new AbortController();
  const effects = [{ type: "mcp", target: "server/tool", readOnly: false }] as const;
  const call = j.journal.track("call", effects, async () => p.write({ ran: "" }), stop.signal);
  setImmediate(() => stop.abort(new Error("stopped")));
  await expect(call).rejects.toThrow("stopped");
  await j.turn(async () => {
    p.write({ outer: "" });
    await j.run("echo > inner");
  });
  expect([p.exists("ran"), j.changedFiles(1)]).toEqual([false, ["inner", "outer"]]);
});
