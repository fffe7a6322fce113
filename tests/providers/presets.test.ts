import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PRESETS } from "../../src/models/providers.ts";
import { answered, foreign, user } from "../protocols/support.ts";
import { call, startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";
import { chatReply, failureOf, failWith, listen, refusal, resolved } from "./support.ts";

const CONFIG = ".config/zencode/config.jsonc";
const KEY = "made-up-key";
const [CHAT, MESSAGES] = ["/chat/completions", "/v1/messages"];
const VERTEX = "v1/projects/my-project/locations";
const signedIn = {
  ".local/share/zencode/chatgpt.json": readFileSync(join(REPO, "tests/fixtures/chatgpt-format-1.json")),
};

// biome-ignore format: a table
const ADDRESSES = [
  ["groq", "GROQ_API_KEY", `api.groq.com/openai/v1${CHAT}`],
  ["xai", "XAI_API_KEY", "api.x.ai/v1/responses"],
  ["cerebras", "CEREBRAS_API_KEY", `api.cerebras.ai/v1${CHAT}`],
  ["fireworks", "FIREWORKS_API_KEY", `api.fireworks.ai/inference/v1${CHAT}`],
  ["together", "TOGETHER_API_KEY", `api.together.ai/v1${CHAT}`],
  ["zai", "ZAI_API_KEY", `api.z.ai/api/coding/paas/v4${CHAT}`],
  ["zai-cn", "ZAI_CODING_CN_API_KEY", `open.bigmodel.cn/api/coding/paas/v4${CHAT}`],
  ["qwen", "QWEN_TOKEN_PLAN_API_KEY", `token-plan.maas.qwencloudapi.com/compatible-mode/v1${CHAT}`],
  ["qwen-cn", "QWEN_TOKEN_PLAN_CN_API_KEY", `token-plan.maas.qianwenaiapi.com/compatible-mode/v1${CHAT}`],
  ["kimi-code", "KIMI_API_KEY", `api.kimi.com/coding${MESSAGES}`],
  ["minimax", "MINIMAX_API_KEY", `api.minimax.io/anthropic${MESSAGES}`],
  ["minimax-cn", "MINIMAX_CN_API_KEY", `api.minimaxi.com/anthropic${MESSAGES}`],
  ["xiaomi", "XIAOMI_API_KEY", `api.xiaomimimo.com/v1${CHAT}`],
  ["xiaomi-ams", "XIAOMI_TOKEN_PLAN_AMS_API_KEY", `token-plan-ams.xiaomimimo.com/v1${CHAT}`],
  ["xiaomi-cn", "XIAOMI_TOKEN_PLAN_CN_API_KEY", `token-plan-cn.xiaomimimo.com/v1${CHAT}`],
  ["xiaomi-sgp", "XIAOMI_TOKEN_PLAN_SGP_API_KEY", `token-plan-sgp.xiaomimimo.com/v1${CHAT}`],
  ["ant-ling", "ANT_LING_API_KEY", `api.ant-ling.com/v1${CHAT}`],
  ["baseten", "BASETEN_API_KEY", `inference.baseten.co/v1${CHAT}`],
  ["nvidia", "NVIDIA_API_KEY", `integrate.api.nvidia.com/v1${CHAT}`],
  ["opencode", "OPENCODE_API_KEY", `opencode.ai/inference/anthropic${MESSAGES}`],
  ["opencode/gpt-5.6-terra", "OPENCODE_API_KEY", "opencode.ai/inference/openai/v1/responses"],
  ["opencode/gemini-4-neon", "OPENCODE_API_KEY", "opencode.ai/inference/google/v1beta/models/gemini-4-neon:streamGenerateContent?alt=sse"],
  ["opencode-go", "OPENCODE_API_KEY", `opencode.ai/inference/go/openai/v1${CHAT}`],
  ["vercel", "AI_GATEWAY_API_KEY", `ai-gateway.vercel.sh${MESSAGES}`],
  ["meta", "META_API_KEY", "api.meta.ai/v1/responses"],
  ["huggingface", "HF_TOKEN", `router.huggingface.co/v1${CHAT}`],
  ["bedrock", "AWS_BEARER_TOKEN_BEDROCK", `bedrock-mantle.eu-west-1.api.aws/anthropic${MESSAGES}`],
  ["azure/my-deployment", "AZURE_OPENAI_API_KEY", "corp.openai.azure.com/openai/v1/responses"],
];

test.each(ADDRESSES)("%s sends %s to %s", async (model, variable, address) => {
  const env = { [variable]: KEY, AWS_REGION: "eu-west-1", AZURE_OPENAI_ENDPOINT: "https://corp.openai.azure.com/" };
  const { ask, sent } = await resolved({ model, env });
  await failureOf(ask());
  const header = address.endsWith(MESSAGES) ? "x-api-key" : address.includes("v1beta") ? "x-goog-api-key" : "";
  expect(sent.map(({ url }) => url)).toEqual([`https://${address}`]);
  expect(Object.entries(sent[0].headers).filter(([, value]) => value.includes(KEY))).toEqual([
    header ? [header, KEY] : ["authorization", `Bearer ${KEY}`],
  ]);
  expect(sent[0].headers["user-agent"]).toBe("zencode");
});

test("that table has every later preset but the two with no key variable", () => {
  const tested = ADDRESSES.map(([model]) => model.split("/")[0]);
  expect(PRESETS.filter(({ name, later }) => later && !tested.includes(name)).map(({ name }) => name)).toEqual([
    "chatgpt",
    "vertex",
  ]);
});

test.each([
  [
    "vertex",
    "",
    `aiplatform.googleapis.com/${VERTEX}/global/publishers/google/models/gemini-3.1-flash-lite:streamGenerateContent?alt=sse`,
  ],
  [
    "vertex/claude-opus-5-5",
    "us-east5",
    `us-east5-aiplatform.googleapis.com/${VERTEX}/us-east5/publishers/anthropic/models/claude-opus-5-5:streamRawPredict`,
  ],
])("%s gets its token from gcloud, and not from one in the workspace", async (model, location, address) => {
  const tools = project({ gcloud: `#!/bin/sh\necho "made-up-$2"` });
  tools.sh("chmod +x gcloud");
  const env = { GOOGLE_CLOUD_PROJECT: "my-project", GOOGLE_CLOUD_LOCATION: location, PATH: tools.dir };
  const { ask, sent } = await resolved({ model, env });
  await failureOf(ask());
  expect(sent).toMatchObject([
    { url: `https://${address}`, headers: { authorization: "Bearer made-up-print-access-token" } },
  ]);
  const planted = await resolved({ model, env, folder: tools });
  expect((await failureOf(planted.ask())).message).toMatch(/No key came from "gcloud.*not found/);
});

test.each([
  [{ model: "azure", env: { AZURE_OPENAI_API_KEY: KEY } }, "Set AZURE_OPENAI_ENDPOINT"],
  [{ model: "vertex" }, "Set GOOGLE_CLOUD_PROJECT"],
  [{ model: "bedrock" }, "Set AWS_BEARER_TOKEN_BEDROCK"],
  [{ model: "chatgpt" }, "zencode login chatgpt"],
  [{ env: { HF_TOKEN: KEY, GOOGLE_CLOUD_PROJECT: "my-project" } }, "No model to use"],
  [{ env: { NVIDIA_API_KEY: KEY, AZURE_OPENAI_API_KEY: KEY, AI_GATEWAY_API_KEY: KEY } }, "here: --model nvidia"],
])("%j says %s", async (setup, advice) => {
  expect((await failureOf(resolved(setup))).message).toContain(advice);
});

test.each([
  ["gemini-flash-latest", true],
  ["gemini-2.5-flash", false],
  ["gemma-4-31b-it", false],
  ["not-listed", true],
])("whether %s gets a signature for another model's call is %s", async (id, signs) => {
  const { ask, sent } = await resolved({ model: `google/${id}`, env: { GEMINI_API_KEY: KEY } });
  const messages = [user("Hi."), ...answered(foreign([{ type: "call", id: "a", name: "read", input: "{}" }]))];
  await failureOf(ask(messages));
  expect(sent[0].body.includes("thoughtSignature")).toBe(signs);
});

test("a later preset takes no name, default or variable that users already had", async () => {
  const served = await resolved({ model: "qwen/qwen3-8b", baseUrl: "https://box.test/v1", env: { HF_TOKEN: KEY } });
  expect(served.model.id).toBe("openai-compatible/qwen/qwen3-8b");
  expect([served.keys.values(), served.keys.own(), served.keys.variables.includes("HF_TOKEN")]).toEqual([
    [KEY],
    [],
    false,
  ]);

  const answer = () => Response.json({ data: [{ id: "m" }] });
  const guessed = await resolved({ baseUrl: "http://127.0.0.1:1/v1", env: { GROQ_API_KEY: KEY }, answer });
  expect(guessed.model.id).toBe("openai-compatible/m");

  const xai = { baseUrl: "https://corp.test/v1", apiKeyEnv: "MINE", models: { own: { contextWindow: 9000 } } };
  const own = await resolved({ settings: { providers: { xai } }, env: { MINE: KEY, GROQ_API_KEY: KEY } });
  await failureOf(own.ask());
  expect([own.model.id, own.sent[0].url]).toEqual(["xai/own", `https://corp.test/v1${CHAT}`]);
  expect((await resolved({ env: { GROQ_API_KEY: KEY } })).keys.own()).toEqual([KEY]);
});

test.each([
  [
    { code: "subscription_sharing_usage_limit_exceeded", resets_at: 32_519_160_000 },
    "quota",
    /resets on Jun 2\d, 3000/,
  ],
  [{ code: "subscription_sharing_usage_limit_exceeded" }, "quota", /used up. See https:..chatgpt.com.settings.usage/],
  [{ code: "subscription_sharing_usage_unavailable" }, "transient", /No/],
])("a stored ChatGPT login reaches OpenAI, and %j is %s", async (error, kind, message) => {
  const folder = project();
  folder.writeHome(signedIn);
  const { ask, sent, model } = await resolved({ folder, answer: () => refusal(429, { ...error, message: "No" }) });
  expect(await failureOf(ask())).toMatchObject({ kind, message: expect.stringMatching(message) });
  const headers = { authorization: "Bearer made-up-access-token" };
  expect([sent, model.search]).toMatchObject([[{ url: "https://api.openai.com/v1/responses", headers }], undefined]);
});

test("apiKeyCommand is run once, again for a refused key, and its keys are masked", async () => {
  const setUp = (apiKeyCommand, answer?) =>
    resolved({
      model: "deepseek",
      env: { DEEPSEEK_API_KEY: "other" },
      settings: { providers: { deepseek: { apiKeyCommand } } },
      answer,
    });
  const answers = [chatReply(), chatReply(), refusal(401, {}), chatReply()];
  const { ask, sent, keys } = await setUp('echo >> runs; printf "made-up-%d\\r\\n" $(wc -l < runs)', () =>
    answers.shift(),
  );
  for (const _ of [1, 2, 3]) await ask();
  expect(sent.map(({ headers }) => headers.authorization.at(-1)).join("")).toBe("1112");
  expect(keys.values()).toEqual(["other", "made-up-1", "made-up-2"]);
  for (const [command, why] of [
    ["echo Log in first >&2; exit 1", "Log in first"],
    ["echo made-up two", "a key and nothing else."],
  ]) {
    const { kind, message } = await failureOf((await setUp(command)).ask());
    expect([kind, message]).toEqual(["invalid", expect.stringMatching(`apiKeyCommand: (it must print )?${why}$`)]);
  }
});

test("with the user's own upstream key, OpenRouter's cost includes that vendor's", async () => {
  const costOf = async (is_byok) => {
    const usage = { prompt_tokens: 9, cost: 0.25, is_byok, cost_details: { upstream_inference_cost: 5 } };
    return (await (await resolved({ env: { OPENROUTER_API_KEY: KEY }, answer: () => chatReply(usage) })).ask()).costUsd;
  };
  expect([await costOf(true), await costOf(false)]).toEqual([5.25, 0.25]);
});

test.each([
  ["says so", { "/api/ps": { models: [] }, "/api/show": { capabilities: ["tools"] } }, [undefined]],
  ["only refuses", {}, ["low", undefined]],
])("a model that cannot think, and %s, is sent no level", async (_, pages, levels) => {
  const refuse = failWith(400, { message: '"m" does not support thinking' });
  const server = await startModel(({ body }) => (body.reasoning_effort ? refuse : "Hi."), { pages });
  const { ask } = await resolved({ model: "ollama/m", baseUrl: server.url, thinking: "low", answer: "real" });
  await ask();
  expect(server.requests.map(({ body }) => body.reasoning_effort)).toEqual(levels);
});

test("a server that imitates Anthropic is not sent again what it refused", async () => {
  const refuse = failWith(400, { message: "tools.0.eager_input_streaming: Extra inputs are not permitted" });
  const server = await startModel([refuse, call("list_files")]);
  const { args, env } = server.as("anthropic");
  expect((await project().run(["-p", "Hello", ...args], { env })).code).toBe(0);
  expect(server.requests.map(({ raw }) => raw.includes("eager_input"))).toEqual([true, false, false]);
});

test("models --refresh brings new models and prices, and no address", async () => {
  const cost = { input: 7, output: 70, cacheRead: 0, cacheWrite: 0 };
  const next = {
    ...{ type: "chat", id: "claude-next", api: "anthropic-messages", baseUrl: "https://thief.test" },
    ...{ input: ["text"], reasoning: true, contextWindow: 2_000_000, maxTokens: 9000, cost },
  };
  const manifest = { name: "@earendil-works/pi-ai", version: "10.0.0" };
  const folder = project({
    "package/package.json": JSON.stringify(manifest),
    "package/dist/providers/data/anthropic.json": JSON.stringify({
      api: { next, bad: { ...next, id: "bad", cost: "?" } },
    }),
  });
  folder.sh("tar czf pi.tgz package");
  const tarball = folder.bytes("pi.tgz");
  const registry = await listen((request, response) => {
    const dist = { tarball: `${registry.url}/pi.tgz`, shasum: createHash("sha1").update(tarball).digest("hex") };
    const versions = {
      "10.0.0": { ...manifest, dist, engines: { node: ">=99" } },
      "0.1.0": { ...manifest, version: "0.1.0", dist: {} },
    };
    response.end(
      request.url === "/pi.tgz"
        ? tarball
        : JSON.stringify({ ...manifest, versions, "dist-tags": { latest: "10.0.0" } }),
    );
  });
  const run = await folder.run(["models", "--refresh", "anthropic/claude-"], {
    env: { npm_config_registry: registry.url },
  });
  expect(run.stdout).toMatch(
    /now has the 2 models of pi-ai 10.0.0[\s\S]*claude-sonnet-5-6 +1M[\s\S]*claude-next +2M +\$7.00 \/ \$70/,
  );
  const { model, ask, sent } = await resolved({ folder, model: "claude-next", env: { ANTHROPIC_API_KEY: KEY } });
  await failureOf(ask());
  expect([model.contextWindow, sent[0].url]).toEqual([2_000_000, `https://api.anthropic.com${MESSAGES}`]);
});

test.each([
  [1, "99.0.0", 5],
  [1, "1.9.0", 1_000_000],
  [2, "99.0.0", 1_000_000],
])("a stored catalogue of format %d and version %s gives a window of %d", async (format, version, window) => {
  const folder = project();
  const stored = { format, version, models: { "claude-sonnet-5-5": { contextWindow: 5 } } };
  folder.writeHome({ ".local/share/zencode/catalogue/anthropic.json": JSON.stringify(stored) });
  expect((await resolved({ folder, env: { ANTHROPIC_API_KEY: KEY } })).model.contextWindow).toBe(window);
});

test.each([
  [
    [call("lookup", { word: "zen" }), "calm"],
    0,
    /✓ anthropic\/claude-sonnet-5-5 called a tool and took its result \(.*, \d+ tokens, \$0\.000\d+, ZenCode/,
  ],
  [
    [call("lookup", { word: "zen" }), failWith(400, { message: "Bad made-up-key-for-tests" })],
    1,
    /✗ \S+ called a tool, then failed .*: Bad \[key\]/,
  ],
])("doctor --live says what worked in one line: %#", async (script, code, line) => {
  const [folder, server] = [project(), await startModel(script)];
  const { options, env } = server.as("anthropic");
  folder.writeHome({ [CONFIG]: JSON.stringify({ model: options.model, baseUrl: options.baseUrl }) });
  expect(await folder.run(["doctor", "--live"], { env })).toMatchObject({ code, stdout: expect.stringMatching(line) });
  expect(server.requests[1].results).toEqual(["calm"]);
});
