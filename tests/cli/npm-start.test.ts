import { execFile } from "node:child_process";
import { readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bash, startModel } from "../support/model-server.ts";
import { CLI, eventually, project, REPO } from "../support/project.ts";
import { KEY, openTerminal } from "../support/terminal.ts";

const NPM = { npm_config_offline: "true", npm_config_update_notifier: "false" };

/** A clone with the real launcher. Its one dependency is a folder, and its build only points at the built command. */
function clone() {
  const own = (name) => readFileSync(join(REPO, name), "utf8");
  const named = { name: "zencode", version: "1.0.0", devDependencies: { part: "file:part" } };
  const scripts = { start: JSON.parse(own("package.json")).scripts.start, build: "sh build.sh" };
  const packages = { "": named, "node_modules/part": { resolved: "part", link: true }, part: { version: "1.0.0" } };
  const p = project({
    "clone/scripts/start.mjs": own("scripts/start.mjs"),
    "clone/scripts/install.mjs": own("scripts/install.mjs"),
    "clone/package.json": JSON.stringify({ ...named, type: "module", scripts }),
    "clone/package-lock.json": JSON.stringify({ lockfileVersion: 3, packages }),
    "clone/part/package.json": '{"version": "1.0.0"}',
    "clone/src/cli.ts": "",
    "clone/build.sh": `echo built && mkdir -p dist && echo 'import "${CLI}";' > dist/cli.js`,
  });
  const run = (from, args) =>
    new Promise((resolve) => {
      const options = { cwd: p.path(from), env: { ...p.env, ...NPM } };
      execFile("npm", ["start", "--silent", "--", ...args], options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      ).stdin.end();
    });
  return { p, run };
}

test("npm start sets up once, and runs where it was typed with none of npm's environment", async () => {
  const { p, run } = clone();
  const model = await startModel([bash('echo "$PATH $npm_config_local_prefix$npm_config_loglevel." > seen.txt')]);
  const first = await run("clone/src", ["-C", "../../new one", "-p", "Go.", "--output-format", "json", ...model.args]);
  expect(first.stderr).toMatch(/^Installing.*Building.*built.*Made the folder .*work\/new one\n/s);
  expect(JSON.parse(first.stdout)).toMatchObject({ status: "done", changedFiles: ["seen.txt"] });
  expect(p.read("new one/seen.txt")).toBe(`${p.env.PATH} .\n`);

  const second = await run("clone", ["--nonsense"]);
  expect([second.code, second.stderr]).toEqual([2, expect.stringMatching(/^zencode: .*--nonsense/)]);

  // A source that is newer than the build, and a build that fails.
  p.write({ "clone/build.sh": "echo broken; exit 1" });
  const later = Date.now() / 1000 + 60;
  utimesSync(p.path("clone/src/cli.ts"), later, later);
  expect(await run("clone", ["--version"])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^Building.*broken.*"npm run build" failed/s),
  });
});

test("under npm start, one Ctrl+C is a clean stop", async () => {
  const { p } = clone();
  const model = await startModel([bash("touch begun; sleep 600")]);
  const command = ["npm", "start", "--silent", "--", "-C", "../job", "-p", "Go.", "--output-format", "json"];
  const terminal = openTerminal([...command, ...model.args], { cwd: p.path("clone"), env: { ...p.env, ...NPM } });
  onTestFinished(async () => void (await terminal.kill("SIGHUP")));
  await eventually(() => p.exists("job/begun"));
  terminal.type(KEY.ctrl("c"));
  await terminal.see(/"status":"aborted"/);
});
