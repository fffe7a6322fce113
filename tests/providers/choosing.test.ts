import { describe, expect, test } from "vitest";
import { modelsOf } from "../../src/models/catalogue.ts";
import { baseUrlOf } from "../../src/models/connection.ts";
import { providerNamed, providersOf } from "../../src/models/providers.ts";
import { NoModelError } from "../../src/models/resolve.ts";
import { project } from "../support/project.ts";
import { chatReply, failureOf, refusal, resolved } from "./support.ts";

const VENDORS = [
  [
    "GEMINI_API_KEY",
    "google/gemini-3.1-flash-lite",
    "https://generativelanguage.googleapis.com/v1beta/models/gemini-3.1-flash-lite:",
  ],
  ["MOONSHOT_API_KEY", "moonshot/kimi-k2.7-code", "https://api.moonshot.cn/v1/chat/completions"],
  ["ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5", "https://api.anthropic.com/v1/messages"],
  ["OPENAI_API_KEY", "openai/gpt-6.1-terra", "https://api.openai.com/v1/responses"],
  ["DEEPSEEK_API_KEY", "deepseek/deepseek-flash", "https://api.deepseek.com/chat/completions"],
  ["OPENROUTER_API_KEY", "openrouter/moonshotai/kimi-k2.7-code", "https://openrouter.ai/api/v1/chat/completions"],
];
const keysFrom = (index: number) => Object.fromEntries(VENDORS.slice(index).map(([name]) => [name, `made-up-${name}`]));
const ALL_KEYS = keysFrom(0);
const listing =
  (owner: string, ...ids: string[]) =>
  (url: string) =>
    url.endsWith("/v1/models") ? Response.json({ data: ids.map((id) => ({ id, owned_by: owner })) }) : chatReply();

test.each(VENDORS.map((row, index) => [...row, index]))(
  "%s, ahead of later keys, gives %s and is the only key sent",
  async (variable, id, url, index) => {
    const { model, ask, sent } = await resolved({ env: keysFrom(index) });
    expect(model).toMatchObject({ id, hasPrice: true });
    expect(sent).toEqual([]);
    await failureOf(ask());
    expect(sent[0].url).toContain(url);
    expect(JSON.stringify(sent).match(/made-up-\w+/g)).toEqual([`made-up-${variable}`]);
  },
);

test.each([
  ["google", "GOOGLE_GEMINI_BASE_URL", "https://gateway.test/g/v1beta/", "https://gateway.test/g/v1beta/models/"],
  ["moonshot", "MOONSHOT_BASE_URL", "https://gateway.test/v1/", "https://gateway.test/v1/chat/completions"],
  ["anthropic", "ANTHROPIC_BASE_URL", "https://gateway.test/v1", "https://gateway.test/v1/messages"],
  ["openai", "OPENAI_BASE_URL", " https://gateway.test/v1", "https://gateway.test/v1/responses"],
])("%s follows %s", async (model, variable, value, url) => {
  const { ask, sent } = await resolved({ model, env: { ...ALL_KEYS, [variable]: value } });
  await failureOf(ask());
  expect(sent[0].url).toContain(url);
});

test("ANTHROPIC_AUTH_TOKEN is sent as a bearer token", async () => {
  const { ask, sent } = await resolved({ env: { ANTHROPIC_AUTH_TOKEN: "made-up-token" } });
  await failureOf(ask());
  expect(sent[0].headers.authorization).toBe("Bearer made-up-token");
  expect(sent[0].headers["x-api-key"]).toBeUndefined();
});

test.each([
  [{ model: "openrouter/a/b/c:free" }, "openrouter/a/b/c:free"],
  [{ model: "anthropic" }, "anthropic/claude-sonnet-5-5"],
  [{ model: " Anthropic/ " }, "anthropic/claude-sonnet-5-5"],
  [{ model: "claude-not-yet-made" }, "anthropic/claude-not-yet-made"],
  [{ model: "moonshot-v1-8k" }, "moonshot/moonshot-v1-8k"],
  [{ model: "gpt-4o", baseUrl: "https://other.test/v1" }, "openai-compatible/gpt-4o"],
  [{ model: "Qwen/Qwen3-8B", baseUrl: "https://other.test/v1" }, "openai-compatible/Qwen/Qwen3-8B"],
  [{ model: "qwen/qwen3", baseUrl: "https://openrouter.ai/api/v1" }, "openrouter/qwen/qwen3"],
  [{ baseUrl: "https://api.moonshot.ai/v1" }, "moonshot/kimi-k2.7-code"],
  [{ baseUrl: "http://127.0.0.1:1" }, "google/gemini-3.1-flash-lite"],
  [{ baseUrl: "http://127.0.0.1:1/v1", answer: listing("llamacpp", "a.gguf") }, "openai-compatible/a.gguf"],
  [{ model: "ollama", answer: listing("library", "qwen3:8b", "nomic-embed-text") }, "ollama/qwen3:8b"],
])("%j is %s", async (choice, id) => {
  expect((await resolved({ ...choice, env: ALL_KEYS })).model.id).toBe(id);
});

test.each([{ model: "openai-compatible/m" }, { model: "gpt-4o" }, { model: "ollama/m" }, {}])(
  "no vendor's key goes to another server with %j",
  async (choice) => {
    const answer = listing("someone", "m");
    const { ask, sent } = await resolved({ ...choice, baseUrl: "https://other.test/v1", env: ALL_KEYS, answer });
    await ask();
    expect(sent.map(({ url }) => url)).toContain("https://other.test/v1/chat/completions");
    expect(JSON.stringify(sent)).not.toContain("made-up");
  },
);

test.each([
  [{ model: "qwen3:8b" }, "ollama/qwen3:8b"],
  [{ model: "gogle/gemini-4-neon" }, "The providers are google, moonshot"],
  [{ model: "openai-compatible/m" }, "--base-url"],
  [{ model: "ollama", answer: listing("library", "a", "b") }, "has a, b. Choose one, as in --model ollama/a."],
  [{ model: "ollama", answer: () => Response.json({ data: null }) }, "has no models"],
  [{ baseUrl: "https://other.test/v1" }, "gave no list of models"],
  [{ baseUrl: "https://other.test/v1", env: { DEEPSEEK_API_KEY: "made-up-key" } }, "add --model deepseek."],
  [{ baseUrl: "localhost:8080" }, "starts with http://"],
  [{ model: "ollama/m", baseUrl: "https://me:made-up@other.test" }, "cannot hold a password"],
  [{ apiKey: "made-up-key" }, "apiKey needs model"],
])("%j is a usage error that says %s", async (choice, advice) => {
  const error = await failureOf(resolved(choice));
  expect(error.code).toBe("ZENCODE_CONFIG");
  expect(error.message).toContain(advice);
  expect(error.message).not.toContain("made-up");
  expect(error instanceof NoModelError).toBe(false);
});

test("a missing model or key can be told from other usage errors", async () => {
  const [none, keyless] = [await failureOf(resolved({})), await failureOf(resolved({ model: "deepseek/any" }))];
  expect([none.reason, none instanceof NoModelError, keyless instanceof NoModelError]).toEqual([
    "no_model",
    true,
    true,
  ]);
  expect(keyless.message).toContain("DEEPSEEK_API_KEY");
});

test("with no model the command exits 2 and names the ways to get one", async () => {
  const { code, stdout, stderr } = await project().run(["-p", "Hello"]);
  expect([code, stdout]).toEqual([2, ""]);
  for (const way of [...VENDORS.map(([name]) => name), ".env", "ollama/", "--base-url", "--model local"]) {
    expect(stderr).toContain(way);
  }
});

test.each([
  ["0.0.0.0", "http://127.0.0.1:11434/v1"],
  [":5000", "http://127.0.0.1:5000/v1"],
  ["box", "http://box:11434/v1"],
  ["box:80", "http://box/v1"],
  ["[::1]:5000", "http://[::1]:5000/v1"],
  ["https://box/ollama/", "https://box/ollama/v1"],
  ["http://box:1/v1", "http://box:1/v1"],
  ["", "http://127.0.0.1:11434/v1"],
])("OLLAMA_HOST=%s is %s", (OLLAMA_HOST, url) => {
  expect(baseUrlOf(providerNamed("ollama", providersOf({})), { OLLAMA_HOST })).toBe(url);
});

test("a provider from settings has its own address, key, headers, window and price", async () => {
  const models = { "big/one": { contextWindow: 9000, images: false, price: { input: 2, output: 10 } } };
  const corp = { baseUrl: "https://corp.test/v1", apiKeyEnv: "CORP_KEY", headers: { "X-Team": "a" }, models };
  const setup = { settings: { providers: { corp } }, files: { ".env": "CORP_KEY=made-up" }, answer: () => chatReply() };
  const { model, ask, sent } = await resolved(setup);
  expect(model).toMatchObject({ id: "corp/big/one", contextWindow: 9000, seesImages: false });
  expect((await ask()).costUsd).toBeCloseTo(0.003, 9);
  const headers = { authorization: "Bearer made-up", "x-team": "a" };
  expect(sent).toMatchObject([{ url: "https://corp.test/v1/chat/completions", headers }]);
});

test("every default model is in the catalogue", async () => {
  for (const provider of providersOf({}).filter(({ kind }) => kind === "vendor")) {
    expect((await modelsOf(provider)).get(provider.defaultModel)?.contextWindow).toBeGreaterThan(100_000);
  }
});

describe("Moonshot's two hosts", () => {
  const env = { MOONSHOT_API_KEY: "made-up" };
  const refused = () => refusal(401, { type: "invalid_authentication_error", message: "Invalid Authentication" });
  const down = () => Promise.reject(new Error("no route"));
  const hosts = (cn, ai) => (url: string) => (url.includes(".cn/") ? cn() : ai());
  const asked = (sent) => sent.map(({ url }) => new URL(url).hostname.slice(-2)).join(" ");

  test.each([
    ["cn cn", chatReply, refused],
    ["cn ai ai", refused, chatReply],
    ["cn ai ai", down, chatReply],
  ])("the one that accepts the key is kept: %s", async (order, cn, ai) => {
    const { ask, sent } = await resolved({ env, answer: hosts(cn, ai) });
    await ask();
    await ask();
    expect(asked(sent)).toBe(order);
  });

  test("the key is blamed only when both refuse it", async () => {
    const both = await resolved({ env, answer: refused });
    expect(await failureOf(both.ask())).toMatchObject({ kind: "auth" });
    const one = await resolved({ env, answer: hosts(refused, down) });
    expect(await failureOf(one.ask())).toMatchObject({ kind: "transient" });
  });

  test("a base URL pins the host", async () => {
    const { ask, sent } = await resolved({
      env: { ...env, MOONSHOT_BASE_URL: "https://api.moonshot.cn/v1" },
      answer: refused,
    });
    await failureOf(ask());
    expect(asked(sent)).toBe("cn");
  });
});
