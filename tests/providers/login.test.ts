import { createHash } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { editor } from "../acp/editor.ts";
import { startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { KEY } from "../support/terminal.ts";
import { launch } from "../tui/session.ts";
import { failWith, listen } from "./support.ts";

const [LOGIN, KEYS] = ["chatgpt.json", "keys.json"].map((name) => `.local/share/zencode/${name}`);
const CONFIG = ".config/zencode/config.jsonc";
const RESOURCE = "https://api.openai.com/v1";
const SCOPE = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
const sha = (text) => createHash("sha256").update(text).digest("base64url");

/** Both vendors' servers. A code and a refresh token each work once, and a refresh token used twice ends the login. */
async function authServer() {
  const state = { scope: SCOPE, deny: false, issued: 0, grants: [], asked: undefined, revoked: false };
  const { url } = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://server");
    const query = Object.fromEntries(searchParams);
    const json = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const redirect = (to, fields) => {
      state.asked = query;
      const answer = state.deny ? { error: "access_denied" } : { code: "the-code" };
      response.writeHead(302, { location: `${to}?${new URLSearchParams({ ...answer, ...fields })}` }).end();
    };
    if (request.method === "GET" && query.code_challenge_method !== "S256") return json(400, {});
    if (pathname === "/auth") return redirect(query.callback_url, {});
    if (pathname === "/api/accounts/authorize") {
      return redirect(query.redirect_uri, { state: query.state, client_id: "issued-client" });
    }
    const text = Buffer.concat(await request.toArray()).toString();
    const form = pathname === "/api/v1/auth/keys" ? JSON.parse(text) : Object.fromEntries(new URLSearchParams(text));
    const { asked } = state;
    state.asked = undefined;
    const proven = form.code === "the-code" && sha(form.code_verifier) === asked?.code_challenge;
    if (pathname === "/api/v1/auth/keys") return proven ? json(200, { key: "made-up-router-key" }) : json(403, {});

    state.grants.push(form.grant_type);
    const isRefresh = form.grant_type === "refresh_token";
    state.revoked ||= isRefresh && form.refresh_token !== `made-up-refresh-${state.issued}`;
    const granted = isRefresh ? !state.revoked : proven && form.redirect_uri === asked.redirect_uri;
    const isOurs = pathname === "/api/accounts/oauth/token" && form.client_id === "issued-client";
    if (!granted || !isOurs || form.resource !== RESOURCE) return json(400, { error: "invalid_grant" });
    const serial = ++state.issued;
    // Long enough for another process to want a token too.
    if (isRefresh) await sleep(1500);
    json(200, {
      ...{ access_token: `made-up-access-${serial}`, refresh_token: `made-up-refresh-${serial}` },
      ...{ token_type: "Bearer", expires_in: 3600, scope: state.scope, id_token: "a.b.c" },
    });
  });
  return Object.assign(state, { url, env: { ZENCODE_LOGIN_URL: url, BROWSER: "true" } });
}

const addressIn = (output) => eventually(() => /http:\S+code_challenge_method=S256/.exec(output())?.[0]);

async function startLogin(work, auth, provider) {
  const run = work.start(["login", provider], { env: auth.env, stdin: "open" });
  return { ...run, address: await addressIn(() => run.output.stdout) };
}

test("ChatGPT: sign in, use, expire in two processes at once, be refused, and sign out", async () => {
  const [work, auth] = [project(), await authServer()];
  const login = await startLogin(work, auth, "ChatGPT");
  const query = Object.fromEntries(new URL(login.address).searchParams);
  expect(query).toMatchObject({
    ...{ client_id: "dynamic_agent_client", agent_name_hint: "ZenCode", response_type: "code" },
    ...{
      redirect_uri: expect.stringMatching(/^http:..127.0.0.1:\d+.auth.callback$/),
      resource: RESOURCE,
      scope: SCOPE,
    },
    ext_agent_host_id: expect.stringMatching(/^urn:uuid:[\da-f-]{36}$/),
  });
  expect((await fetch(`${query.redirect_uri}?code=stray&state=other`)).status).toBe(400);
  expect(await (await fetch(login.address)).text()).toContain("close this tab");
  expect(await login.done).toMatchObject({ code: 0, stdout: expect.stringContaining("now the default") });
  const path = join(work.home, LOGIN);
  expect(statSync(path).mode & 0o777).toBe(0o600);

  let accepts = 1;
  const model = await startModel(({ headers }) =>
    headers.authorization === `Bearer made-up-access-${accepts}`
      ? `It is made-up-access-${accepts} made-up-refresh-${accepts}.`
      : failWith(401, { message: "Expired" }),
  );
  const ask = () => work.run(["-p", "Hello", "--base-url", `${model.url}/v1`]);
  const masked = { code: 0, stdout: "It is [key hidden] [key hidden].\n" };
  expect(await ask()).toMatchObject(masked);
  expect(model.requests[0]).toMatchObject({ path: "/v1/responses", headers: { "user-agent": "zencode" } });

  writeFileSync(path, readFileSync(path, "utf8").replace(/"expiresAt": \d+/, '"expiresAt": 1'));
  accepts = 2;
  expect(await Promise.all([ask(), ask()])).toMatchObject([masked, masked]);
  expect([auth.grants, model.requests.length]).toEqual([["authorization_code", "refresh_token"], 3]);

  // The server turns down a token that has not expired, and then the login itself.
  accepts = 3;
  expect(await ask()).toMatchObject(masked);
  [accepts, auth.revoked] = [4, true];
  expect(await ask()).toMatchObject({ code: 1, stderr: expect.stringContaining("zencode login chatgpt") });

  expect((await work.run(["logout", "chatgpt"])).stdout).toBe("Logged out of chatgpt.\n");
  expect(work.sh('grep -rl made-up- "$HOME" || true')).toBe("");
  expect(readFileSync(path, "utf8")).toContain(query.ext_agent_host_id.slice(9));
}, 240_000);

test.each([
  [{ scope: "openid offline_access" }, "did not let ZenCode use your plan"],
  [{ deny: true }, "access_denied"],
])("with %j, nothing is stored", async (change, message) => {
  const [work, auth] = [project(), Object.assign(await authServer(), change)];
  const login = await startLogin(work, auth, "chatgpt");
  await fetch(login.address);
  expect(await login.done).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(work.sh('grep -rlE "made-up-|chatgpt/" "$HOME" || true')).toBe("");
});

test("OpenAI's own server needs port 1455, and a busy one is named", async () => {
  const holder = createServer();
  // It is just as busy if another program has it.
  await new Promise((resolve) => holder.once("error", resolve).listen(1455, "127.0.0.1", resolve));
  onTestFinished(() => void holder.close());
  const run = await project().run(["login", "chatgpt", "--no-browser"]);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("Port 1455 is in use") });
});

test("OpenRouter, from another machine's browser, and a key from stdin", async () => {
  const [work, auth] = [project(), await authServer()];
  const login = await startLogin(work, auth, "openrouter");
  login.child.stdin.write(`\n ${(await fetch(login.address, { redirect: "manual" })).headers.get("location")}\r\n`);
  expect((await login.done).code).toBe(0);

  const vendor = await listen(({ headers }, response) =>
    response.writeHead(headers["x-api-key"] === "made-up-key" ? 200 : 401).end(),
  );
  const store = (stdin) => work.run(["login", "anthropic"], { stdin, env: { ANTHROPIC_BASE_URL: vendor.url } });
  expect(await store("wrong")).toMatchObject({ code: 2, stderr: expect.stringContaining("refused the key") });
  expect((await store("\ufeffmade-up-key\r\n")).stdout).toContain("give --model anthropic");
  const stored = () => JSON.parse(readFileSync(join(work.home, KEYS), "utf8")).keys;
  expect(stored()).toEqual({ openrouter: "made-up-router-key", anthropic: "made-up-key" });
  await work.run(["logout", "openrouter"]);
  expect(stored()).toEqual({ anthropic: "made-up-key" });
});

test("an editor signs in, and then has a model", async () => {
  const [work, auth] = [project(), await authServer()];
  const zed = await editor(work, [], { env: auth.env });
  expect(zed.hello.authMethods.map(({ id }) => id)).toEqual(["api-key", "chatgpt", "openrouter"]);
  const signingIn = zed.request("authenticate", { methodId: "chatgpt" });
  await fetch(await addressIn(() => zed.output.stderr));
  await signingIn;
  expect((await zed.open()).configOptions).toContainEqual(
    expect.objectContaining({ currentValue: "chatgpt/gpt-6.1-terra" }),
  );
});

test("the first run signs in for a typed id; /model finds a model by a word, and /thinking sets the level", async () => {
  const [work, auth, model] = [project(), await authServer(), await startModel([])];
  work.writeHome({ [CONFIG]: JSON.stringify({ providers: { openrouter: { baseUrl: `${model.url}/v1` } } }) });
  const ui = launch(work, { env: auth.env, columns: 400 });
  await ui.see("needs a model");
  ui.type("sign in", KEY.enter);
  await ui.see("Waiting for the browser");
  ui.type(KEY.escape);
  await ui.see(/You did not sign in[\s\S]*needs a model/);
  ui.type("openrouter/qwen/qwen3-coder", KEY.enter);
  await fetch(await addressIn(() => ui.text().split("Sign in to OpenRouter")[1] ?? ""));
  await ui.see("Using openrouter/qwen/qwen3-coder");
  await ui.enter("/model sonnet");
  await ui.see("Using openrouter/anthropic/claude-sonnet-5.6,");
  await ui.enter("/model nonesuch");
  await ui.see('No model that you have a key for matches "nonesuch"');
  await ui.enter("/thinking off");
  await ui.see("Thinking: off (on this model, low)");
  await ui.enter("hello");
  await ui.see("Done.");
  expect(model.requests[0]).toMatchObject({
    headers: { authorization: "Bearer made-up-router-key" },
    body: { model: "anthropic/claude-sonnet-5.6", reasoning: { effort: "low" } },
  });
});
