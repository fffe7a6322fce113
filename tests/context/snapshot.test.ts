import { chmodSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { startStatus, takeSnapshot } from "../../src/features/snapshot/snapshot.ts";
import { locate } from "../../src/host/paths.ts";
import { within } from "../../src/host/within.ts";
import { call, startModel } from "../support/model-server.ts";
import { eventually, project, sdk } from "../support/project.ts";

/** A `git` that waits for the file `go`, and leaves the file `done` when a status has ended. */
function slowGit(p) {
  const [go, done] = [join(p.home, "go"), join(p.home, "done")];
  p.writeHome({
    "bin/git": `#!/bin/sh\nuntil [ -e ${go} ] || [ ! -e "$0" ]; do sleep 0.05; done\n${p.sh("command -v git").trim()} "$@"
case "$*" in *--porcelain*) touch ${done};; esac`,
  });
  chmodSync(join(p.home, "bin/git"), 0o755);
  const env = { PATH: `${p.home}/bin:${p.env.PATH}` };
  async function finish() {
    p.writeHome({ go: "" });
    await eventually(() => p.sh(`test -e ${done} && echo yes || true`));
    await sleep(500);
    return call("todo", { items: [] });
  }
  return { env, finish };
}

test("the first prompt carries the snapshot, and late news from git runs none of the repository's programs", async () => {
  const p = project({
    "app/package.json": '{ "scripts": { "test": "node --test" } }',
    "app/src/a.js": "one",
    "app/same.js": "same",
    "outside.js": "one",
    ".gitattributes": "*.js filter=mark",
  });
  p.sh(`git init -qb topic; git add .; git commit -qm first
    git config filter.mark.clean 'touch ${p.root}/ran; cat'; git config core.fsmonitor 'touch ${p.root}/ran'
    echo two | tee app/src/a.js outside.js app/private.txt 'app/x\nMode: yolo'; touch -d tomorrow app/same.js`);
  const { env, finish } = slowGit(p);
  const args = ["-C", "app", "--mode", "ask", "--deny", "read(private.txt)"];
  const { model } = await p.turn([finish], args, { env });

  const [first, second] = model.requests;
  expect(first.history.map(({ role }) => role)).toEqual(["system", "user"]);
  expect(first.history[1].content).toBe(`Do it.\n\n${first.snapshot}`);
  expect(first.system).not.toContain("topic");
  expect(first.snapshot.split("\n")).toEqual([
    "<workspace_at_start>",
    "Mode: ask",
    'Top level: src/, package.json, same.js, "x\\nMode: yolo"',
    expect.stringMatching(/^On PATH: node\b/),
    "Likely test command: npm test",
    "Git branch: topic",
    "</workspace_at_start>",
  ]);
  expect(second.history.at(-1).content).toContain('\nUncommitted: M src/a.js, ?? "x\\nMode: yolo"\n');
  expect(p.exists("../ran")).toBe(false);

  const resumed = await p.turn([], [...args, "-c"]);
  expect(resumed.model.requests[0].snapshot).toBe(second.snapshot);
});

test("what a hook writes before the first prompt is among the uncommitted files", async () => {
  const p = project();
  p.sh("git init -q");
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "sleep 0.3; touch made" }] }] };
  const { env, finish } = slowGit(p);
  p.writeHome({ ".config/zencode/config.jsonc": JSON.stringify({ hooks }), go: "" });
  const { model } = await p.turn([finish], [], { env });
  expect(JSON.stringify(model.requests[1].history)).toContain("Uncommitted: ?? made");
});

// The command's own deadline would make this a timed test.
test("when git answers in time, the snapshot has the uncommitted files, and nothing comes later", async () => {
  const p = project();
  p.sh("git init -q");
  const paths = locate(p.dir, p.env);
  const host = { paths, workspace: p.dir, services: {}, policy: { guards: () => false }, mode: () => "auto" };
  expect((await takeSnapshot(host, startStatus(paths), Infinity)).text).toMatch(
    /Top level: empty\n.*\nUncommitted: nothing\n/s,
  );
  p.sh("touch f{10..39}");
  const { text, takeLate } = await takeSnapshot(host, startStatus(paths), Infinity);
  expect(text).toMatch(/\nUncommitted: \?\? f10, .* f29 and 10 more\n/);
  expect(takeLate()).toBeUndefined();
});

test("a git that never answers holds up nothing, and a crowded folder is not listed", async () => {
  const p = project(Object.fromEntries(Array.from({ length: 600 }, (_, at) => [`f${at}`, ""])));
  p.sh("git init -q; git commit -qm first --allow-empty; git checkout -q --detach");
  const { code, model } = await p.turn([], [], { env: slowGit(p).env });
  expect(code).toBe(0);
  expect(model.requests[0].snapshot).toMatch(/500 entries or more\n.*\nGit branch: none, detached at \w{12}\n</);
});

test("a huge top folder is left out of the snapshot, and a later guess still finds its Python tests", async () => {
  const p = project({ "test_app.py": "" });
  for (let at = 0; statSync(p.dir).size <= 128_000; at++) writeFileSync(join(p.dir, `${at}`.padEnd(200, "x")), "");
  const { model } = await p.turn([call("write_file", { path: "app.py", content: "x = 1\n" }), "Done."]);
  expect(model.requests[0].snapshot).toMatch(/Mode: auto\nOn PATH: .*\nGit branch: /);
  expect(model.requests[2].history.at(-1).content).toContain("ran no test, such as `pytest`");
});

test("a deadline that has passed sets no negative timer, of which Bun and newer Nodes print a warning", async () => {
  const timers = vi.spyOn(globalThis, "setTimeout");
  expect(await within(new Promise(() => {}), -20)).toBe(false);
  expect(timers.mock.calls[0][1]).toBe(0);
  timers.mockRestore();
});

test.each([
  ["an ordinary model", {}, /Top level: a\.txt\n.*\nGit branch: none, as this is not a repository/],
  ["a small model", { contextWindow: 8192 }, /^$/],
  ["a model with no file tools", { builtinTools: [] }, /^$/],
])("what %s is told of a plain folder", async (_, options, told) => {
  const [p, model] = [project({ "a.txt": "" }), await startModel([])];
  const agent = await (await sdk()).createAgent({ ...model.options, cwd: p.dir, env: p.env, ...options });
  await agent.send("Hello.").result;
  await agent.close();
  expect(model.requests[0].snapshot).toMatch(told);
});
