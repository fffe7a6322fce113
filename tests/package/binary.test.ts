import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { answering, tinyModel } from "../embedded/tiny-model.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { IS_BINARY } from "../support/needs.ts";
import { COMMAND, project, REPO } from "../support/project.ts";
import { doesATask, exec, loadsAnExtension, npm, scratchFolder } from "./installed.ts";
import { resumesAfterAKill } from "./killed.ts";
import { startRegistry } from "./registry.ts";

const folder = join(scratchFolder(), "new folder");
const binary = IS_BINARY ? COMMAND[0] : join(folder, "zencode");
const install = (to) => exec(process.execPath, ["scripts/install-binary.mjs", to], { cwd: REPO, env: { PATH: to } });

beforeAll(async () => {
  if (IS_BINARY) return;
  const { stdout } = await npm(REPO, "run", "install:binary", "--", folder);
  expect(stdout).toContain(`export PATH="${folder}:$PATH"`);
});

test("it does a task away from the checkout, loads an extension, and resumes after SIGKILL", async () => {
  await doesATask(binary);
  await loadsAnExtension(binary);
  await resumesAfterAKill(binary);
});

test("it shares sessions and undo data with the npm build, and tells of uncommitted files as that does", async () => {
  const p = project({ "工作 é/a.txt": "one\n" });
  const cwd = p.path("工作 é");
  p.sh("cd '工作 é'; git init -q; git add .; git commit -qm one; echo mine > b.txt");
  const model = await startModel([bash("echo two > a.txt; git commit -qam two")]);
  const running = exec(binary, ["-p", "Go.", "--mode", "yolo", ...model.args], { cwd, env: p.env });
  running.child.stdin.end();
  await running;
  expect(JSON.stringify(model.requests[1].body)).toContain("Uncommitted: ?? b.txt");
  await p.run(["undo", "--yes", "-C", cwd]);
  expect(p.sh("cd '工作 é'; cat a.txt; git log --format=%s")).toBe("one\none\n");
});

test.skipIf(IS_BINARY)("it is replaced while it runs, and a folder that cannot be made is named", async () => {
  const p = project();
  const running = exec(binary, ["acp"], { cwd: p.dir, env: p.env });
  onTestFinished(() => void running.child.kill("SIGKILL"));
  expect((await install(folder)).stdout).toBe(`Installed ${binary}\n`);
  running.child.stdin.end();
  await running;
  await expect(install(binary)).rejects.toMatchObject({ stderr: expect.stringMatching(/^zencode: Could not.*\n$/) });
});

// The release workflow runs this one on each platform.
test("its native parts work with no Node: it searches, installs the runtime and runs a local model", async () => {
  const planted = 'require("fs").writeFileSync("planted", "")';
  const p = project({
    "m.gguf": tinyModel(answering("Hello.")),
    "a.txt": "needle",
    "package.json": "{ not JSON",
    "bunfig.toml": 'preload = ["./node_modules/node-llama-cpp/index.js"]',
    "node_modules/node-llama-cpp/index.js": planted,
    "node_modules/@node-llama-cpp/linux-x64-vulkan/index.js": planted,
  });
  const run = (...args) => {
    const running = exec(binary, ["-p", "Hi", ...args], { cwd: p.dir, env: { ...p.env, PATH: "/usr/bin:/bin" } });
    running.child.stdin.end();
    return running;
  };
  const model = await startModel([call("search", { pattern: "needle" })]);
  expect((await run(...model.args)).stderr).not.toContain("package.json");
  expect(model.requests[1].results[0]).toContain("a.txt:1:needle");
  p.sh("for rg in ~/.local/share/zencode/bin/rg-*; do printf '#!/bin/sh\\nexit 126\\n' > $rg; done");
  const broken = await startModel([call("search", { pattern: "needle" })]);
  await run(...broken.args);
  expect(broken.requests[1].results[0]).toContain("ripgrep could not run (exit status 126)");
  p.sh("rm ~/.local/share/zencode/bin/rg-*");

  const registry = await startRegistry();
  p.writeHome({ ".npmrc": `registry=${registry.url}/` });
  registry.isDown = true;
  await expect(run("-m", "local/m.gguf")).rejects.toThrow(/could not be installed.*403.*Other ways/s);
  registry.isDown = false;
  expect(await run("-m", "local/m.gguf")).toMatchObject({ stdout: "Hello.\n" });
  expect(registry.sent.filter((name) => /^(linux|mac|win)-/.test(name))).toHaveLength(1);
  registry.close();
  expect(await run("-m", "local/m.gguf")).toEqual({ stdout: "Hello.\n", stderr: expect.stringMatching(/^Loading/) });
  expect(p.exists("planted")).toBe(false);
});
