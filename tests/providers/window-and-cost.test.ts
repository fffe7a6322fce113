import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { userMessage } from "../../src/kernel/message.ts";
import { costOf, modelsOf } from "../../src/models/catalogue.ts";
import { providerNamed, providersOf } from "../../src/models/providers.ts";
import { call } from "../support/model-server.ts";
import { lacksShared, SHARED } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { chatReply, failureOf, listen, pages, refusal, resolved } from "./support.ts";

const at = (url: string, more = {}) =>
  resolved({ model: "openai-compatible/m", baseUrl: `${url}/v1`, answer: "real", ...more });

describe("a server's window", () => {
  const instance = (id, context_length) => ({ id, config: { context_length } });
  const studio = [
    { key: "other", loaded_instances: [instance("other", 1)] },
    { key: "m", max_context_length: 131072, loaded_instances: [instance("m", 6000)] },
  ];

  test.each([
    [
      "Ollama",
      {
        "/api/ps": {
          models: [
            { name: "x", context_length: 1 },
            { name: "m:latest", context_length: 4096 },
          ],
        },
      },
      4096,
      0,
    ],
    ["llama.cpp", { "/props": { default_generation_settings: { n_ctx: 8192 } } }, 8192, 0],
    ["vLLM", { "/v1/models": { data: [{ id: "m", owned_by: "vllm", max_model_len: 16384 }] } }, 16384, 0],
    ["LM Studio", { "/api/v1/models": { models: studio } }, 6000, 0],
    ["a gateway", { "/v1/models": { data: [{ id: "m", context_length: 50_000 }] } }, 50_000, null],
    ["a server of 404s", {}, 128_000, null],
    [
      "a server of nonsense",
      { "/props": "<html>", "/api/ps": "null", "/v1/models": { data: [null, 1, { id: "m", max_model_len: -1 }] } },
      128_000,
      null,
    ],
  ])("of %s, and whether it is known to be free", async (_name, served, window, cost) => {
    const { model, ask } = await at((await pages(served)).url);
    expect(model.contextWindow).toBe(window);
    expect((await ask()).costUsd).toBe(cost);
  });

  test.skipIf(lacksShared())("is read from a recorded llama.cpp, with its vision", async () => {
    const recording = parse(readFileSync(`${SHARED}/recorded/compatible/llamacpp-props.yaml`, "utf8"));
    const { model } = await at((await pages({ "/props": recording.then.body })).url);
    expect(model).toMatchObject({ contextWindow: 4096, seesImages: true, hasPrice: true });
  });

  test("is learnt after the first reply when that is what loads the model", async () => {
    const running = { models: [] };
    const { port } = await pages({ "/api/ps": running });
    const { model, ask } = await resolved({
      model: "ollama/m",
      env: { OLLAMA_HOST: `127.0.0.1:${port}` },
      answer: "real",
    });
    running.models.push({ name: "m", context_length: 4096 });
    await ask();
    expect(model.contextWindow).toBe(4096);
  });

  test("gives way to one that is given", async () => {
    const { url } = await pages({ "/props": { default_generation_settings: { n_ctx: 8192 } } });
    const { model, ask } = await at(url, { contextWindow: 5000 });
    await ask();
    expect(model.contextWindow).toBe(5000);
  });

  test("is not waited for", async () => {
    expect((await at((await listen(() => {})).url)).model.contextWindow).toBe(128_000);
  });

  test.each([
    [4096, 4096],
    [900_000, 128_000],
  ])("after an overflow that names %d is %d", async (named, window) => {
    const message = `This model's maximum context length is ${named} tokens. However, you requested 999999 tokens.`;
    const { model, ask } = await at("https://other.test", { answer: () => refusal(400, { message }) });
    expect(await failureOf(ask())).toMatchObject({ kind: "overflow" });
    expect(model.contextWindow).toBe(window);
  });
});

describe("a prompt that the server cuts in silence", () => {
  const prose = "Twenty thousand tokens of plain words. ".repeat(2000);

  test("is warned of once, with the remedy", async () => {
    const usage = { input: 4096 };
    const script = [
      { ...call("list_files"), usage },
      { text: "Done.", usage },
    ];
    const { stderr, result } = await project().turn(script, [], { prompt: prose });
    expect(result.status).toBe("done");
    expect(stderr.match(/cut the prompt/g)).toHaveLength(1);
    expect(stderr).toMatch(/read 4096 tokens of about \d{5}.*OLLAMA_CONTEXT_LENGTH.*--context-window/);
  });

  test.each([
    ["an efficient tokenizer", prose, 14_000],
    ["no reported usage", prose, 0],
    ["padding", `a${" ".repeat(50_000)}${"-".repeat(50_000)}`, 900],
  ])("is not confused with %s", async (_name, text, prompt_tokens) => {
    const { ask, notices } = await at("https://other.test", { answer: () => chatReply({ prompt_tokens }) });
    await ask([userMessage("person", text)]);
    expect(notices).toEqual([]);
  });

  test("is noticed as the history grows, and not because it was once long", async () => {
    let prompt_tokens = 19_000;
    const { ask, notices } = await at("https://other.test", { answer: () => chatReply({ prompt_tokens }) });
    await ask([userMessage("person", prose)]);
    prompt_tokens = 4000;
    const history = [userMessage("agent", "A summary.")];
    await ask(history);
    expect(notices).toEqual([]);
    history.push(userMessage("person", prose));
    await ask(history);
    expect(notices).toHaveLength(1);
  });
});

describe("cost", () => {
  test("counts cached tokens, cache writes and the long-prompt tier", async () => {
    const { price } = (await modelsOf(providerNamed("anthropic", providersOf({})))).get("claude-haiku-5-5");
    const usage = { input: 100_000, cached: 60_000, cacheWrite: 20_000, output: 1000 };
    const base = (20_000 * 0.1 + 60_000 * 0.01 + 20_000 * 0.125 + 1000 * 0.5) / 1e6;
    expect(costOf(usage, price)).toBeCloseTo(base, 9);
    expect(costOf({ ...usage, input: 100_001 }, price)).toBeCloseTo(5 * (base + 0.1 / 1e6), 9);
  });

  test("is never negative, whatever counts a server reports", () => {
    const usage = fc.record({ input: fc.nat(), cached: fc.nat(), cacheWrite: fc.nat(), output: fc.nat() });
    const price = { input: 9, cached: 0, output: 1 };
    fc.assert(
      fc.property(usage, (counts) => (costOf(counts, price) ?? 0) >= 0),
      { seed: 1 },
    );
  });

  const tokens = { prompt_tokens: 1_000_000, completion_tokens: 1_000_000 };
  test.each([
    ["deepseek/deepseek-flash", tokens, 1.5],
    ["deepseek/deepseek-flash", {}, null],
    ["deepseek/unlisted", tokens, null],
    ["openrouter/moonshotai/kimi-k2.7-code", { ...tokens, cost: 0.25 }, 0.25],
    ["openrouter/openrouter/auto", tokens, null],
    ["ollama/qwen3", tokens, 0],
    ["ollama/qwen3:480b-cloud", tokens, null],
  ])("of %s with %j is %s", async (model, usage, cost) => {
    const { ask } = await resolved({ model, apiKey: "made-up", answer: () => chatReply(usage) });
    expect((await ask()).costUsd).toBe(cost);
  });
});
