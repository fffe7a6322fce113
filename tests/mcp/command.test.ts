import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openProject } from "../../src/agent/project.ts";
import { checkServers } from "../../src/features/mcp/status.ts";
import { call, startModel } from "../support/model-server.ts";
import { COMMAND, eventually, project } from "../support/project.ts";
import { KEY, openTerminal } from "../support/terminal.ts";
import { httpServer, mcpJson, small } from "./servers.ts";

const USER = ".config/zencode/config.jsonc";

function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).startsWith("Z");
  } catch {
    return false;
  }
}

test("add and remove change one key, and keep comments and variables", async () => {
  const box = project();
  const before = `{\n  // mine\n  "mcpServers": {\n    "old": { "url": "\${WHERE}" } // keep\n  }\n}\n`;
  box.writeHome({ [USER]: before });
  const saved = () => readFileSync(join(box.home, USER), "utf8");
  const add = ["mcp", "add", "-s", "user", "db", "-e", "A=b=c", "D=e", "--", "npx", "-y", "db", "--help"];
  expect((await box.run(add)).code).toBe(0);
  expect(saved()).toContain(`"command": "npx", "args": [ "-y", "db", "--help" ], "env": { "A": "b=c", "D": "e" }`);
  expect(await box.run(add)).toMatchObject({ code: 2, stderr: expect.stringContaining("already") });
  expect((await box.run(["mcp", "remove", "db"])).code).toBe(0);
  expect(saved()).toBe(before);
});

test("a project's server is saved in .mcp.json, and list starts it only once the folder is trusted", async () => {
  const [box, server] = [project(), await httpServer()];
  const add = ["mcp", "add", "--scope", "project", "--transport", "http", "web", server.url, "-H", "X-Team: a: b"];
  expect((await box.run(add)).stdout).toContain("zencode trust");
  const web = { type: "http", url: server.url, headers: { "X-Team": "a: b" } };
  expect(JSON.parse(box.read(".mcp.json"))).toEqual({ mcpServers: { web } });
  expect((await box.run(["mcp", "list"])).stdout).toContain("web: untrusted");
  expect(server.seen).toEqual([]);
  expect((await box.run(["mcp", "list", "--trust"])).stdout).toContain("web: ready, 1 tool");
});

test("a bad entry disables only itself, in a file with a BOM, CRLF and trailing commas", async () => {
  const [box, server] = [project(), await httpServer()];
  const entries = {
    good: [{ type: "Streamable-HTTP", url: server.url }, undefined],
    off: [{ command: "nonesuch", disabled: true }, undefined],
    text: ["npx db", "must be an object"],
    empty: [{}, 'needs a "command" or a "url"'],
    args: [{ command: "db", args: "-y" }, '"args" must be a list'],
    lenient: [{ serverUrl: server.url, oauth: false, headers: { "X-Team": 7 }, note: "mine" }, undefined],
    both: [{ command: "db", url: server.url }, "not both"],
    seconds: [{ command: "db", timeout: 30 }, '"timeout" must be at least 1000'],
    header: [{ url: server.url, headers: { "X-Team": {} } }, '"headers.X-Team" must be a string'],
    nulls: [{ url: server.url, timeout: null, oauth: { callbackPort: null }, disabled: null, args: "" }, undefined],
    local: [small({}, { timeout: null, url: null, headers: null, disabled: "no", oauth: { scope: [] } }), undefined],
    type: [{ type: "ws", url: server.url }, '"type" must be'],
    unset: [{ command: "db", env: { A: `\${NOT_SET}` } }, "variable NOT_SET is not set"],
    absent: [{ command: "npx -y db" }, 'not found. Put its arguments under "args"'],
    dies: [{ command: "sh", args: ["-c", "echo no database >&2; exit 3"] }, "status 3. Its last words:\nno database"],
  };
  const lines = Object.entries(entries).map(([name, [entry]]) => `"${name}": ${JSON.stringify(entry)},`);
  box.writeHome({ [USER]: ['\ufeff{"mcpServers": {', ...lines, "},}"].join("\r\n") });
  const servers = await checkServers(await openProject({ cwd: box.dir, env: box.env }));
  expect(servers.slice(0, 2).map(({ state }) => state)).toEqual(["ready", "disabled"]);
  expect(servers.map(({ error }) => error)).toEqual(
    Object.values(entries).map(([, words]) => words && expect.stringContaining(words)),
  );
});

test("a headless run goes on without dead and slow servers, names them, and shows no server's stderr", async () => {
  const { url } = await httpServer();
  const box = project(mcpJson({ good: { url }, slow: small({ waitFor: "never" }), dead: { command: "false" } }));
  const { code, stderr, results } = await box.turn([call("mcp__good__who")], ["--trust", "--allow", "mcp(good)"]);
  expect([code, results]).toEqual([0, ["You sent nothing."]]);
  expect(stderr).toMatch(/dead failed.*slow is still starting/s);
  expect(stderr).not.toContain("chatter");
});

test.each(["exit", "SIGHUP", "SIGKILL"])("a server and its grandchildren end on %s", async (ending) => {
  const box = project(mcpJson({ s: small({ pids: "pids" }) }));
  let pids = [];
  const model = await startModel(async () => {
    pids = JSON.parse(await eventually(() => box.exists("pids") && box.read("pids")));
    return { text: "Done.", hang: ending !== "exit" };
  });
  const run = box.start(["-p", "Do it.", "--trust", ...model.args]);
  await eventually(() => pids.length === 3);
  if (ending !== "exit") {
    expect(pids.filter(isRunning)).toEqual(pids);
    run.child.kill(ending);
  }
  await run.done;
  // Only Linux can find a process that has left its group.
  await eventually(() => !pids.slice(0, process.platform === "linux" ? 3 : 2).some(isRunning));
});

test("/mcp shows the servers and logs in, after which the tools and prompts are offered", async () => {
  const server = await httpServer({ oauth: true });
  const box = project(mcpJson({ web: { url: server.url } }));
  const model = await startModel(["All set.", "Greeted."]);
  const env = { ...box.env, BROWSER: "true" };
  const terminal = openTerminal([...COMMAND, "--trust", ...model.args], { cwd: box.dir, env, columns: 500 });
  await terminal.see("web needs a login");
  await terminal.enter("/mcp web");
  await terminal.see("Leave it");
  terminal.type(KEY.enter);
  await terminal.see("/authorize?");
  await fetch(/http\S+authorize\S+/.exec(terminal.text())[0]);
  await terminal.see("Tools: who");
  await terminal.enter("Hello");
  await terminal.see("All set.");
  expect(model.requests[0].toolNames).toContain("mcp__web__who");
  await terminal.enter("/mcp__web__greet Ada L");
  await terminal.see("Greeted.");
  expect(model.requests[1].prompts.at(-1)).toBe("Greet Ada L.");
});
