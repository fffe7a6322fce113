import { createHash } from "node:crypto";
import fs, { appendFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { bash } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project } from "../support/project.ts";
import { journalIn, pathsOf, settle, snapshot, YOLO } from "./support.ts";

const FILES = { top: "top\n", "d/a": "a\n", "d/deep/b": "b\n", "e/c": "c\n", "e/other": "other\n" };
const MAPPED_WRITE = `python3 -c 'import mmap; f = open("d/a", "r+b"); mmap.mmap(f.fileno(), 0)[0:1] = b"M"'`;

async function scanned(p) {
  const j = await journalIn(p);
  j.begin();
  await settle(j);
  return j;
}

async function expectKept(p, j) {
  const byUser = snapshot(p.dir);
  await j.turn("find . -mindepth 1 -delete");
  expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [] });
  expect(snapshot(p.dir)).toEqual(byUser);
}

describe("what the user saves between two commands survives the second", () => {
  test.each([
    ["in place", "", "echo 1 >> top; echo 1 >> d/deep/b; chmod 700 e/c"],
    ["in a folder that was moved", "mv d f", "echo 1 >> f/deep/b"],
    ["in folders that traded names", "mv d x; mv e d; mv x e", "echo 1 >> d/c; echo 1 >> e/deep/b"],
    ["in a folder that was made again", "rm -r e; mkdir e; echo 0 > e/c", "echo 1 >> e/c"],
    ["in a workspace that was made again", 'w=$PWD; cd ..; mv "$w" was; cp -a was "$w"', "echo 1 >> top"],
    ["through a hard link outside", "ln d/a ../link", "echo 1 >> ../link"],
    ["through a hard link made just before", "", "ln d/a ../link; echo 1 >> ../link"],
    ["in a folder whose name is not UTF-8", String.raw`mv d $'\xff'`, String.raw`echo 1 >> $'\xff'/a`],
  ])("%s", async (_name, earlier, edit) => {
    const p = project(FILES);
    const j = await scanned(p);
    p.sh(earlier);
    await settle(j);
    p.sh(edit);
    await expectKept(p, j);
  });
});

test("the user's write through a new hard link is not taken for the next command's", async () => {
  const p = project(FILES);
  const j = await scanned(p);
  p.sh("ln d/a ../link; echo mine >> ../link; sleep 0.03");
  await j.run("echo 1 >> e/c");
  expect(pathsOf(j.changes(1))).toEqual(["e/c"]);
});

test.skipIf(lacksProgram("git"))("a save during a long wait for the copy of git's objects survives", async () => {
  const p = project(FILES);
  p.sh("git init -q; git add .");
  const { copyFileSync } = fs;
  const spy = vi.spyOn(fs, "copyFileSync").mockImplementationOnce((...args) => {
    p.sh("echo mine >> top; sleep 1.05");
    copyFileSync(...args);
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
  const j = await journalIn(p);
  await j.turn("echo agent > top");
  await j.undo({});
  expect(p.read("top")).toBe("top\nmine\n");
});

describe.skipIf(lacksProgram("python3"))("a write through a memory map", () => {
  test("by a command is undone", async () => {
    const p = project(FILES);
    const j = await scanned(p);
    await j.run(MAPPED_WRITE);
    expect(p.read("d/a")).toBe("M\n");
    await j.undo({});
    expect(p.read("d/a")).toBe("a\n");
  });

  test("by the user survives a command that changes the same file", async () => {
    const p = project(FILES);
    const j = await scanned(p);
    p.sh(MAPPED_WRITE);
    await j.run("echo agent > d/a");
    await j.undo({});
    expect(p.read("d/a")).toBe("M\n");
  });

  test("by the user is not taken for the next command's", async () => {
    const p = project(FILES);
    const j = await scanned(p);
    p.sh(`${MAPPED_WRITE}; sleep 0.03`);
    await j.run("echo 1 >> e/c");
    expect(pathsOf(j.changes(1))).toEqual(["e/c"]);
    await expectKept(p, j);
  });

  test("by the user is not taken for the work of a command that was cut off", async () => {
    const p = project(FILES);
    const j = await scanned(p);
    p.sh(`${MAPPED_WRITE}; sleep 0.03`);
    await j.run(async () => {
      p.sh("echo 1 >> e/c");
      await eventually(() => p.sh("find ../home -path '*/calls/*.json' -cnewer e/c"));
      await j.close();
    });
    await (await journalIn(p, { resume: "latest" })).undo({});
    expect(["d/a", "e/c"].map(p.read)).toEqual(["M\n", "c\n"]);
  });

  test("by the user between turns is saved while the model thinks", async () => {
    const p = project(FILES);
    const j = await scanned(p);
    p.sh(MAPPED_WRITE);
    j.begin();
    j.scanAhead();
    const hash = createHash("sha256").update("M\n").digest("hex");
    await eventually(() => j.readImage(hash));
    await expectKept(p, j);
  });
});

test("through the command, an edit made while the model thinks survives the next command", async () => {
  const p = project(FILES);
  const rest = bash("sleep 0.05");
  const edit = () => {
    appendFileSync(p.path("d/deep/b"), "mine\n");
    return bash("rm -r d");
  };
  await p.turn([rest, rest, edit], YOLO);
  expect(p.exists("d")).toBe(false);
  await p.run(["undo", "--yes"]);
  expect(p.read("d/deep/b")).toBe("b\nmine\n");
});
