import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { call, startModel, together } from "../support/model-server.ts";
import { eventually, project, REPO } from "../support/project.ts";
import { doesATask, exec, loadsAnExtension, npm, scratchFolder } from "./installed.ts";

const folder = scratchFolder();
const tool = (name) => join(REPO, "node_modules/.bin", name);
const example = (runner, name, p, env) =>
  exec(tool(runner), [join(folder, "examples", name)], { cwd: p.dir, env: { ...p.env, ...env } });
const geminiAt = ({ url }) => ({ GEMINI_API_KEY: "made-up-key", GOOGLE_GEMINI_BASE_URL: url });

beforeAll(async () => {
  await npm(REPO, "pack", "--pack-destination", folder);
  const [tarball] = readdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  await npm(folder, "install", `./${tarball}`);
  cpSync(join(REPO, "examples"), join(folder, "examples"), { recursive: true });
  // Beside the examples, where the package under test cannot lean on them.
  mkdirSync(join(folder, "examples/node_modules"));
  for (const name of ["openai", "@types"])
    symlinkSync(join(REPO, "node_modules", name), join(folder, "examples/node_modules", name));
});

test("the tarball installs in under 25 MB, does a task and loads an extension", async () => {
  const { stdout } = await exec("du", ["-sk", join(folder, "node_modules")]);
  expect(Number.parseInt(stdout, 10) * 1024).toBeLessThan(25e6);
  await doesATask(join(folder, "node_modules/.bin/zencode"));
  await loadsAnExtension(join(folder, "node_modules/.bin/zencode"));
});

test("the declarations check the examples, and nothing but the entry point can be imported", async () => {
  await exec(tool("tsc"), ["-p", join(folder, "examples")]);
  writeFileSync(
    join(folder, "examples/wrong.ts"),
    'import { createAgent } from "zencode";\ncreateAgent({ mode: "fast" });',
  );
  await expect(exec(tool("tsc"), ["-p", join(folder, "examples")])).rejects.toMatchObject({
    stdout: expect.stringContaining('"fast"'),
  });
  const evaluate = (code) => exec(process.execPath, ["--input-type=module", "-e", code], { cwd: folder });
  expect((await evaluate('console.log(Object.keys(await import("zencode")).join())')).stdout).toBe(
    "createAgent,defineTool,listSessions\n",
  );
  await expect(evaluate('await import("zencode/dist/cli.js")')).rejects.toThrow("ERR_PACKAGE_PATH_NOT_EXPORTED");
});

test.each(["tsx", "bun"])("data-folder.ts stays in its folder, run with %s", async (runner) => {
  const p = project();
  const write = (path) => call("write_file", { path, content: "pass\n" });
  const model = await startModel([together(write("a.py"), write("b.py"), write("c.py"), write("../out.py"))]);
  const { stdout } = await example(runner, "data-folder.ts", p, geminiAt(model));
  expect(stdout).toBe("Done.\nChanged: a.py, b.py, c.py\n");
  expect([model.requests[0].protocol, readdirSync(p.dir)]).toEqual(["gemini", ["data"]]);
});

test.each([
  ["y", true],
  ["n", false],
])("custom-tool.ts asks, and the answer %s decides", async (answer, added) => {
  const p = project();
  const model = await startModel([call("add_ticket", { title: "Mend it" })]);
  const running = example("tsx", "custom-tool.ts", p, geminiAt(model));
  running.child.stdout.once("data", () => running.child.stdin.end(`${answer}\n`));
  expect((await running).stdout).toMatch(/^Allow add_ticket .*Mend it.*Done\.\ndone\n$/s);
  expect(p.exists("tickets.txt")).toBe(added);
});

test("from-scratch.ts holds a conversation with its three tools, and returns Kimi's reasoning", async () => {
  const p = project({ "a.txt": "alpha" });
  // The example does not stream.
  const whole = (message) => ({
    raw: (response) =>
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ choices: [{ message: { role: "assistant", reasoning_content: "Hm.", ...message } }] })),
  });
  const calls = [
    ["list_files", { path: "." }],
    ["read_file", { path: "a.txt" }],
    ["read_file", { path: "none" }],
    ["write_file", { path: "x/b.txt", content: "beta" }],
  ];
  const tool_calls = calls.map(([name, input], at) => ({
    id: `c${at}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  const model = await startModel([
    whole({ content: null, tool_calls }),
    whole({ content: "First." }),
    whole({ content: "Second." }),
  ]);
  const running = example("tsx", "from-scratch.ts", p, {
    BASE_URL: `${model.url}/v1`,
    MOONSHOT_API_KEY: "made-up-key",
  });
  running.child.stdin.write("One.\n");
  await eventually(() => model.requests.length === 2);
  running.child.stdin.end("Two.\n");
  expect((await running).stdout).toBe("› First.\n› Second.\n› ");
  expect(model.requests[2]).toMatchObject({
    model: "kimi-k2.7-code",
    prompts: ["One.", "Two."],
    results: ["a.txt", "alpha", expect.stringContaining("ENOENT"), "Wrote x/b.txt"],
  });
  expect([p.read("x/b.txt"), model.requests[2].body.messages[2].reasoning_content]).toEqual(["beta", "Hm."]);
});
