import { createHash } from "node:crypto";
import { chmodSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openProject } from "../../src/agent/project.ts";
import { checkServers, withServers } from "../../src/features/mcp/status.ts";
import { call } from "../support/model-server.ts";
import { eventually, project, REPO } from "../support/project.ts";
import { httpServer, mcpJson } from "./servers.ts";
import { agentWith, slashMcp } from "./support.ts";

const who = ({ prompts, results }) => (results.length < prompts.length ? call("mcp__web__who") : "Done.");
const loginFile = (url) => `.local/share/zencode/mcp-logins/${createHash("sha256").update(url).digest("hex")}.json`;
const FIXTURE = readFileSync(join(REPO, "tests/fixtures/mcp-login-1.json"), "utf8");

test("headers are sent and hidden, a redirect is followed, and a forgotten session is opened again", async () => {
  const [box, server] = [project(), await httpServer()];
  box.env.MY_TOKEN = "made-up-token";
  const web = { url: `${server.origin}/moved?to=/mcp`, headers: { Authorization: `Bearer \${MY_TOKEN}` } };
  const { turn } = await agentWith(box, { web }, who);
  await turn();
  server.session++;
  expect((await turn()).results).toEqual(Array(2).fill(`You sent Bearer \${MY_TOKEN}.`));
  expect(server.seen.at(-1).headers.authorization).toBe("Bearer made-up-token");
});

test.each(["server", "proxy"])("a %s that closes its kept connections fails no call", async (kind) => {
  const [server, behind] = [await httpServer(), await httpServer()];
  const url = kind === "proxy" ? behind.url.replace("127.0.0.1", "localhost") : server.url;
  const env = { HTTP_PROXY: server.origin, NO_PROXY: "127.0.0.1" };
  server.dropsKept = true;
  const box = project(mcpJson({ web: { url, headers: { Authorization: "none" } } }));
  const { results } = await box.turn([call("mcp__web__who"), call("mcp__web__who")], ["--trust", "--mode", "yolo"], {
    env,
  });
  expect(results).toEqual(Array(2).fill("You sent none."));
});

test("errors hold no expanded value, and headers do not follow a redirect to another origin", async () => {
  const [box, server, other] = [project(), await httpServer(), await httpServer()];
  const headers = { "X-Api-Key": `\${ONE}` };
  const mcpServers = {
    tattle: { url: `${server.origin}/tattle?k=\${TWO}`, headers },
    away: { url: `${server.origin}/moved?to=${other.url}`, headers },
    broken: { url: server.url, headers: { "X-Api-Key": `\${THREE}` } },
  };
  const env = { ...box.env, ONE: "hush-one", TWO: "hush two", THREE: "hush\nthree" };
  const servers = await checkServers(await openProject({ cwd: box.dir, env, mcpServers }));
  expect(servers.map(({ state }) => state)).toEqual(["failed", "failed", "failed"]);
  expect(servers[0].error).toMatch(/HTTP 500.*\$\{TWO\}.*\$\{ONE\}/);
  expect(JSON.stringify(servers)).not.toContain("hush");
  expect(other.seen).toEqual([]);
});

test("the proxy variables are honoured", async () => {
  const [box, proxy, server] = [project(), await httpServer(), await httpServer()];
  const env = { ...box.env, HTTP_PROXY: proxy.origin };
  const servers = await checkServers(
    await openProject({ cwd: box.dir, env, mcpServers: { web: { url: server.url } } }),
  );
  expect([servers[0].tools, proxy.seen[0].url, server.seen]).toEqual([["who"], server.url, []]);
});

test("a headless run says what to run, and zencode mcp login does the rest", async () => {
  const server = await httpServer({ oauth: true });
  const box = project({ ...mcpJson({ web: { url: server.url } }), browser: '#!/bin/sh\necho "$1" > "$0.url"\n' });
  chmodSync(box.path("browser"), 0o755);
  box.env.BROWSER = box.path("browser");
  const before = await box.turn([], ["--trust"]);
  expect(before.stderr).toContain("Run zencode mcp login web");
  expect([box.exists("browser.url"), server.seen.map(({ path }) => path)]).toEqual([false, ["/mcp"]]);

  const login = box.start(["mcp", "login", "web", "--trust"]);
  const page = new URL(await eventually(() => box.exists("browser.url") && box.read("browser.url").trim()));
  const stray = await fetch(`${page.searchParams.get("redirect_uri")}?code=other&state=wrong`);
  expect([stray.status, server.issued]).toEqual([400, 0]);
  expect(await (await fetch(page)).text()).toContain("go back to ZenCode");
  expect(await login.done).toMatchObject({ code: 0, stdout: expect.stringContaining("web: ready, 1 tool") });
  const file = join(box.home, loginFile(server.url));
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await box.run(["mcp", "logout", "web", "--trust"])).stdout).toBe("Logged out of web.\n");
  expect(statSync(file, { throwIfNoEntry: false })).toBeUndefined();
});

test("an older server's issuer may have a path, but not another origin", async () => {
  const [server, other] = [await httpServer({ oauth: true }), await httpServer()];
  const { agent } = await agentWith(project(), { web: { url: server.url } }, who);
  server.oldIssuer = `${other.origin}/oauth`;
  await expect(slashMcp(agent, "login web")).rejects.toThrow(/issuer/i);
  server.oldIssuer = `${server.origin}/oauth`;
  expect(await slashMcp(agent, "login web")).toContain("web: ready");
});

test("a stored login is refreshed once by two agents, and a revoked or narrow one asks for a new login", async () => {
  const [box, server] = [project(), await httpServer({ oauth: true })];
  Object.assign(server, { access: "not-the-stored-one", refresh: "refresh-token-0", scope: "read" });
  box.writeHome({ [loginFile(server.url)]: FIXTURE.replaceAll("ISSUER", server.origin) });
  const mcpServers = { web: { url: server.url } };
  const [{ agent, turn }, second] = await Promise.all([1, 2].map(() => agentWith(box, mcpServers, who)));
  expect([(await second.turn()).results, server.issued]).toEqual([["You sent Bearer [key hidden]."], 1]);

  for (const change of [{ access: "gone", refresh: "gone" }, { needs: "write" }]) {
    Object.assign(server, change);
    expect((await turn()).results.at(-1)).toContain("Run zencode mcp login web");
    await slashMcp(agent, "login web");
    expect((await turn()).results.at(-1)).toContain("You sent Bearer");
  }
  expect(server.scope).toBe("read write");
});

test("a stored login outlasts an outage of the authorization server", async () => {
  const [box, server] = [project(), await httpServer({ oauth: true })];
  Object.assign(server, { access: "not-the-stored-one", refresh: "refresh-token-0", scope: "read", down: true });
  box.writeHome({ [loginFile(server.url)]: FIXTURE.replaceAll("ISSUER", server.origin) });
  const options = { cwd: box.dir, env: box.env, mcpServers: { web: { url: server.url } } };
  expect((await checkServers(await openProject(options)))[0].state).toBe("needs_login");
  server.down = false;
  expect((await checkServers(await openProject(options)))[0].state).toBe("ready");
});

test("a refused login says so", async () => {
  const [box, server] = [project(), await httpServer({ oauth: true })];
  function visit(url) {
    const query = new URL(url).searchParams;
    void fetch(`${query.get("redirect_uri")}?error=access_denied&state=${query.get("state")}`).catch(() => {});
  }
  const options = { cwd: box.dir, env: box.env, mcpServers: { web: { url: server.url } } };
  const loggingIn = withServers(await openProject(options), ([web]) => web.logIn(visit));
  await expect(loggingIn).rejects.toThrow("The login was refused: access_denied");
});
