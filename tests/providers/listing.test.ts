import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openModels } from "../../src/frontends/models.ts";
import { usualAddresses } from "../../src/models/local-servers.ts";
import { providersOf } from "../../src/models/providers.ts";
import { startModel } from "../support/model-server.ts";
import { project } from "../support/project.ts";
import { listen, pages } from "./support.ts";

const CONFIG = ".config/zencode/config.jsonc";
const open = (folder, env = {}) => openModels({ cwd: folder.dir, env: { ...folder.env, ...env } });

test("zencode models works with no key, shows which have one, and filters", async () => {
  const folder = project();
  const bare = await folder.run(["models"]);
  expect(bare).toMatchObject({ code: 0, stderr: "" });
  expect(bare.stdout).toMatch(
    /google: no key \(set GEMINI_API_KEY\)\n\* google\/gemini-3.1-flash-lite +1.05M +\$0.25 \/ \$1.50/,
  );
  expect(bare.stdout).not.toContain("✓");

  const filtered = await folder.run(["models", "KIMI", "k3"], { env: { MOONSHOT_API_KEY: "made-up" } });
  expect(filtered.stdout).toMatch(/^moonshot: ✓ key from MOONSHOT_API_KEY\n {2}moonshot\/kimi-k3 /);
  expect(filtered.stdout).toContain("openrouter/moonshotai/kimi-k3 ");
  expect(filtered.stdout).not.toMatch(/made-up|k2|google/);
});

test.each([
  ["google", "/v1beta/models?pageSize=1", "x-goog-api-key", 400],
  ["anthropic", "/v1/models?limit=1", "x-api-key", 401],
  ["moonshot", "/models", "authorization", 401],
  ["openrouter", "/key", "authorization", 401],
])("a key for %s is accepted, refused or not judged", async (name, path, header, refusedWith) => {
  const server = await listen((request, response) => {
    const key = String(request.headers[header]).replace("Bearer ", "");
    const status = request.url !== path ? 404 : ({ good: 200, bad: refusedWith, blocked: 403 }[key] ?? 503);
    response.writeHead(status).end(key === "bad" ? "API key not valid" : "{}");
  });
  const folder = project();
  folder.writeHome({ [CONFIG]: JSON.stringify({ providers: { [name]: { baseUrl: server.url } } }) });
  const models = await open(folder);
  const statusOf = async (key) => (await models.checkKey(name, key)).status;
  expect(
    await Promise.all([' export A_API_KEY="good"\n', "bad", "two words", "", "blocked", "busy"].map(statusOf)),
  ).toEqual([...["accepted", "refused", "refused", "refused", "unreachable", "unreachable"]]);
  server.close();
  expect(await statusOf("good")).toBe("unreachable");
});

test("a stored key and a remembered server are all that the next run needs", async () => {
  const [folder, server] = [project(), await startModel(["Hi."])];
  const models = await open(folder);
  expect((await models.storeKey("openai-compatible", "made-up-key\n")).overriddenBy).toBeUndefined();
  expect(models.providers.filter((each) => models.keys.find(each))).toMatchObject([{ name: "openai-compatible" }]);
  await models.remember(server.options);
  expect(await folder.run(["-p", "Hello"])).toMatchObject({ code: 0, stdout: "Hi.\n" });
  expect(server.requests[0].headers.authorization).toBe("Bearer made-up-key");
});

test("storing a key says when another will be used in its place", async () => {
  const models = await open(project(), { GOOGLE_API_KEY: "older" });
  expect((await models.storeKey("google", "newer")).overriddenBy).toBe("GOOGLE_API_KEY");
});

test("remembering a model drops the last one's address and window, and keeps the rest", async () => {
  const folder = project();
  const old = '"model": "openai-compatible/a",\n  "baseUrl": "https://other.test",\n  "contextWindow": 4096';
  folder.writeHome({ [CONFIG]: `{\n  // mine\n  "mode": "ask",\n  ${old}\n}\n` });
  const path = await (await open(folder)).remember({ model: "google/gemini-4-neon" });
  expect(readFileSync(path, "utf8")).toBe('{\n  // mine\n  "mode": "ask",\n  "model": "google/gemini-4-neon"\n}\n');
});

test("local servers are found with their models, and are sent no key", async () => {
  const list = (owned_by, ...ids) => ({ "/v1/models": { data: ids.map((id) => ({ id, owned_by })) } });
  const served = [
    list("library", "qwen3:8b", "nomic-embed-text"),
    list("llamacpp", "a.gguf"),
    { "/v1/models": "<html>" },
    {},
  ];
  const servers = await Promise.all(served.map(pages));
  servers[3].close();
  const models = await open(project(), { OPENAI_COMPATIBLE_API_KEY: "made-up", HTTP_PROXY: servers[3].url });
  expect(await models.localServers(servers.map(({ url }) => `${url}/v1`))).toEqual([
    { label: "Ollama", baseUrl: `${servers[0].url}/v1`, models: ["ollama/qwen3:8b"] },
    { label: "llama.cpp", baseUrl: `${servers[1].url}/v1`, models: ["openai-compatible/a.gguf"] },
  ]);
  expect(JSON.stringify(servers.map(({ seen }) => seen))).not.toContain("made-up");
});

test("the usual addresses are the four runners' ports", () => {
  expect(usualAddresses(providersOf({}), {})).toEqual(
    [11434, 8080, 8000, 1234].map((port) => `http://127.0.0.1:${port}/v1`),
  );
});
