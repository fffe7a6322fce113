import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bash, startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";

test("the npm build keeps its compiled code, and starts whatever has become of it", () => {
  const p = project();
  cpSync(join(REPO, "dist/cli.cjs"), p.path("cli.cjs"));
  cpSync(join(REPO, "dist/command"), p.path("command"), {
    recursive: true,
    filter: (path) => !path.includes(".cache"),
  });
  const start = () => p.sh("./cli.cjs --version");
  const version = start();
  expect(version).toMatch(/^\d+\.\d+/);
  const kept = readdirSync(p.path("command")).filter((name) => !name.endsWith(".js"));
  expect(kept).toHaveLength(1);
  const cache = p.path(`command/${kept[0]}`);
  const [whole, { ino }] = [readFileSync(cache), statSync(cache)];
  expect([start(), statSync(cache).ino]).toEqual([version, ino]);

  const blank = Buffer.from(whole).fill(0, whole.indexOf("\n") + 1);
  for (const damaged of [whole.subarray(0, whole.length >> 1), blank]) {
    writeFileSync(cache, damaged);
    expect(start()).toBe(version);
    expect(readFileSync(cache).equals(damaged)).toBe(false);
  }
});

test("undo covers commands on a Node that lacks process.getBuiltinModule, in the command and the SDK", async () => {
  const [p, model] = [project({ a: "1", b: "1" }), await startModel([bash("rm b")])];
  p.writeHome({
    "old.cjs": "delete process.getBuiltinModule;",
    "own.mjs": `const { createAgent } = await import(${JSON.stringify(join(REPO, "dist/index.js"))});
      const agent = await createAgent(${JSON.stringify({ ...model.options, mode: "yolo" })});
      console.log(JSON.stringify((await agent.send("Do it.").result).changedFiles));
      await agent.close();`,
  });
  const env = { ...p.env, NODE_OPTIONS: `--require=${p.home}/old.cjs` };
  expect((await p.turn([bash("rm a")], ["--mode=yolo"], { env })).result.changedFiles).toEqual(["a"]);
  const { stdout } = await promisify(execFile)(process.execPath, [join(p.home, "own.mjs")], { cwd: p.dir, env });
  expect(JSON.parse(stdout)).toEqual(["b"]);
});
