import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs, { appendFileSync, readFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { bash } from "../support/model-server.ts";
import { lacks, lacksProgram } from "../support/needs.ts";
import { eventually, project, REPO } from "../support/project.ts";
import { journalIn, pathsOf, settle, snapshot, YOLO } from "./support.ts";

const FILES = { top: "top\n", "d/a": "a\n", "d/deep/b": "b\n", "e/c": "c\n", "e/other": "other\n" };
const ALLOWANCE = "/proc/sys/user/max_inotify_watches";
const MAPPED_WRITE = `python3 -c 'import mmap; f = open("d/a", "r+b"); mmap.mmap(f.fileno(), 0)[0:1] = b"M"'`;

async function listening(p) {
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
    ["in a folder whose name is not UTF-8", String.raw`mv d $'\xff'`, String.raw`echo 1 >> $'\xff'/a`],
  ])("%s", async (_name, earlier, edit) => {
    const p = project(FILES);
    const j = await listening(p);
    p.sh(earlier);
    await settle(j);
    p.sh(edit);
    await expectKept(p, j);
  });

  test.skipIf(process.platform !== "linux").each(["its own", "another"])(
    "after a flood in %s session",
    async (which) => {
      const p = project(FILES);
      const j = await listening(p);
      const flooded = which === "another" ? project(FILES) : p;
      if (flooded !== p) await listening(flooded);
      const queue = Number(readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8"));
      // By turns, since the kernel joins equal events.
      for (let count = 0; count <= queue; count++) appendFileSync(flooded.path(count % 2 ? "e/c" : "e/other"), ".");
      appendFileSync(join(p.dir, "d/a"), "unheard\n");
      await pause(50); // the queue empties, so nothing is left to show that it was full
      await expectKept(p, j);
    },
  );
});

test("the user's write through a new hard link is not taken for the next command's", async () => {
  const p = project(FILES);
  const j = await listening(p);
  p.sh("ln d/a ../link; echo mine >> ../link; sleep 0.03");
  await j.run("echo 1 >> e/c");
  expect(pathsOf(j.changes(1))).toEqual(["e/c"]);
});

describe.skipIf(lacksProgram("python3"))("a write through a memory map", () => {
  test("by a command is undone", async () => {
    const p = project(FILES);
    const j = await listening(p);
    await j.run(MAPPED_WRITE);
    expect(p.read("d/a")).toBe("M\n");
    await j.undo({});
    expect(p.read("d/a")).toBe("a\n");
  });

  test("by the user is not taken for the next command's", async () => {
    const p = project(FILES);
    const j = await listening(p);
    p.sh(`${MAPPED_WRITE}; sleep 0.03`);
    await j.run("echo 1 >> e/c");
    expect(pathsOf(j.changes(1))).toEqual(["e/c"]);
    await expectKept(p, j);
  });

  test("by the user is not taken for the work of a command that was cut off", async () => {
    const p = project(FILES);
    const j = await listening(p);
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
    const j = await listening(p);
    p.sh(MAPPED_WRITE);
    j.begin();
    j.scanAhead();
    const hash = createHash("sha256").update("M\n").digest("hex");
    await eventually(() => j.readImage(hash));
    await expectKept(p, j);
  });
});

describe("through the command, an edit made while the model thinks survives the next command", () => {
  async function check(under = []) {
    const p = project(FILES);
    const rest = bash("sleep 0.05");
    const edit = () => {
      appendFileSync(p.path("d/deep/b"), "mine\n");
      return bash("rm -r d");
    };
    await p.turn([rest, rest, edit], YOLO, { under });
    expect([p.exists("d"), p.sh("find ../home -name bell")]).toEqual([false, ""]);
    await p.run(["undo", "--yes"]);
    expect(p.read("d/deep/b")).toBe("b\nmine\n");
  }
  const allowing = (watches) => ["unshare", "-Ur", "sh", "-ec", `echo ${watches} > ${ALLOWANCE}; exec "$@"`, "-"];
  const [program, ...args] = allowing(0);
  const cannotLimit = lacks("user namespaces", spawnSync(program, [...args, "true"]).status === 0);

  test("with watches to spare", () => check());
  test.skipIf(cannotLimit).each([0, 4])("with only %i watches to be had", (watches) => check(allowing(watches)));
});

test.skipIf(lacks("inotify", process.platform === "linux"))(
  "a file is looked at once for a command, unless its folder has been written in",
  async () => {
    const p = project(FILES);
    const j = await listening(p);
    const looks = vi.spyOn(fs, "lstatSync");
    syncBuiltinESMExports();
    onTestFinished(() => {
      looks.mockRestore();
      syncBuiltinESMExports();
    });
    appendFileSync(join(p.dir, "e/c"), "1\n");
    await j.run(() => {});
    const count = (name) => looks.mock.calls.filter(([path]) => path === join(p.dir, name)).length;
    expect(["top", "d/a", "d/deep/b", "e/other"].map(count)).toEqual([1, 1, 1, 2]);

    const watches = () => p.sh(`cat /proc/${process.pid}/fdinfo/* 2>/dev/null | grep -c '^inotify' || true`).trim();
    expect(watches()).toBe("5"); // four folders and the bell
    await j.close();
    await eventually(() => watches() === "0");
  },
);

// On one core, the thread that reads Bun's events falls behind and gets them in batches.
test.skipIf(lacksProgram("taskset"))("on the binary's runtime, catching up hears every earlier write", () => {
  const [bun, script] = ["node_modules/.bin/bun", "tests/undo/count-unheard.ts"].map((path) => join(REPO, path));
  const core = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1];
  expect(JSON.parse(project().sh(`taskset -c ${core} '${bun}' '${script}'`))).toEqual({ quiet: 20, unheard: 0 });
});
