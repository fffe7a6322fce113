import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { GIT_STATE, journalIn, pathsOf, snapshot } from "./support.ts";

const undo = { maxFileMb: 0.002 };

test.skipIf(lacksProgram("git")).each(["apps/lib", "apps", ""])(
  "with %j added, its files, large files and git go back in a session that has not added it",
  async (folder) => {
    const p = project({ "apps/web/a": "a", "apps/lib/b": "b", "apps/lib/c": "c", "apps/lib/big": randomBytes(3000) });
    p.sh("cd apps/lib; git init -q; git add b; git commit -qm one");
    const state = () => [p.sh(`cd apps/lib; ${GIT_STATE}`), snapshot(p.dir)];
    const before = state();
    const dir = p.path("apps/web");
    const first = await journalIn(p, { dir, undo, added: [p.path(folder)] });
    const command = "echo 2 > a; rm ../lib/big; cd ../lib; echo 2 > b; git commit -qam two";
    first.begin();
    await first.track([{ type: "exec", target: command, sandboxed: false }], () => p.sh(`cd ${dir}; ${command}`));
    await first.track([{ type: "write", target: p.path("apps/lib/c") }], () => p.write({ "apps/lib/c": "2" }));
    expect([first.changedFiles(1).length, first.lost(1)]).toEqual([4, []]);
    await first.close();

    const later = await journalIn(p, { dir, undo, resume: "latest" });
    await later.turn("true");
    expect(await later.undo({})).toMatchObject({ turn: 1, conflicts: [], notCovered: [] });
    expect(state()).toEqual(before);
  },
);

test("a folder that is added between turns is no change, and its paths can be named", async () => {
  const p = project({ "web/a": "a", "lib/b": "b", "lib/c": "c" });
  const j = await journalIn(p, { dir: p.path("web") });
  await j.turn("echo 2 > web/a");
  j.paths.addedDirs.push(p.path("lib"));
  await j.turn("rm lib/b lib/c");
  expect(j.changedFiles(2)).toEqual(["../lib/b", "../lib/c"]);
  expect(pathsOf((await j.undo({ paths: ["../lib/b"] })).files)).toEqual(["../lib/b"]);
  expect([p.read("lib/b"), p.exists("lib/c")]).toEqual(["b", false]);
});
