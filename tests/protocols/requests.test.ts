import { Validator } from "@cfworker/json-schema";
import { describe, expect, test } from "vitest";
import { adaptTools, whyUnusable } from "../../src/models/protocol/schema.ts";
import { connect, LOCAL, PROTOCOLS, TARGETS, TOOLS, tool } from "./support.ts";

const { chat: moonshot, gemini, anthropic, responses } = TARGETS;
const [deepseek, openrouter] = ["deepseek", "openrouter"].map((provider) => ({ ...LOCAL, provider }));
const thinkingConfig = (config) => ({ generationConfig: { thinkingConfig: config } });
const MARK = { type: "ephemeral" };

test.each([
  ["gemini-3.1-flash-lite", "off", gemini, thinkingConfig({ thinkingLevel: "MINIMAL" })],
  ["gemini-3.8-flash", "minimal", gemini, thinkingConfig({ thinkingLevel: "LOW" })],
  ["gemini-4-neon", "max", gemini, thinkingConfig({ thinkingLevel: "XHIGH", includeThoughts: true })],
  ["gemini-2.5-flash", "off", gemini, thinkingConfig({ thinkingBudget: 0 })],
  ["kimi-k3", "medium", moonshot, { reasoning_effort: "high", thinking: undefined, prompt_cache_key: "session-1" }],
  ["kimi-k2.7-code", "off", moonshot, { reasoning_effort: undefined, thinking: undefined }],
  [
    "kimi-k2.6",
    "off",
    { ...moonshot, maxOutput: 262_144 },
    { thinking: { type: "disabled" }, max_completion_tokens: 32_768 },
  ],
  ["deepseek-flash", "max", deepseek, { reasoning_effort: "max", prompt_cache_key: undefined }],
  ["deepseek-flash", "off", deepseek, { thinking: { type: "disabled" } }],
  ["anthropic/claude-opus-5-5", "low", openrouter, { reasoning: { effort: "low" }, cache_control: MARK }],
  ["qwen3", "high", LOCAL, { reasoning_effort: "high", prompt_cache_key: undefined }],
  ["qwen3", undefined, LOCAL, { reasoning_effort: undefined, temperature: undefined, tool_choice: undefined }],
  ["claude-opus-5-5", "max", anthropic, { thinking: { type: "adaptive" }, output_config: { effort: "max" } }],
  [
    "claude-haiku-5-5",
    "off",
    anthropic,
    { thinking: { type: "disabled" }, cache_control: MARK, system: [{ cache_control: MARK }] },
  ],
  ["claude-sonnet-4-5-20250929", "low", anthropic, { thinking: { type: "enabled", budget_tokens: 2048 } }],
  ["claude-sonnet-4-20250514", undefined, anthropic, { thinking: undefined }],
  ["gpt-6.1-terra", "high", responses, { reasoning: { effort: "high" }, store: false, prompt_cache_key: "session-1" }],
  ["gpt-5.5-pro", "low", responses, { reasoning: { effort: "medium" } }],
  ["gpt-6-luna", "off", responses, { reasoning: { effort: "none" } }],
  ["gemma-4-31b-it", "low", gemini, thinkingConfig({ thinkingLevel: "HIGH" })],
  ["gemini-2.5-pro", "off", gemini, thinkingConfig({ thinkingBudget: 512 })],
  ["moonshotai/kimi-k2.7-code", "off", openrouter, { reasoning: { effort: "low" } }],
  ["corp.claude-opus-5.5-v2", "off", anthropic, { output_config: { effort: "low" } }],
  ["claude-new-5", "high", anthropic, { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  ["claude-sonnet-5-5", undefined, anthropic, { tools: TOOLS.map(() => ({ eager_input_streaming: true })) }],
  ["glm-5.4", "medium", { ...LOCAL, provider: "zai" }, { thinking: { type: "enabled" }, tool_stream: true }],
  ["qwen3.6-plus", "off", { ...LOCAL, provider: "qwen" }, { enable_thinking: false, reasoning_effort: undefined }],
  ["openai/gpt-oss-120b", "off", { ...LOCAL, provider: "groq" }, { reasoning_effort: "low" }],
  ["gpt-4o", "high", responses, { reasoning: undefined, include: undefined }],
])("%s with thinking %s", async (model, thinking, target, fields) => {
  const { ask, last } = await connect({ ...target, model, thinking });
  await ask();
  expect(Object.fromEntries(Object.keys(fields).map((key) => [key, last().body[key]]))).toMatchObject(fields);
});

describe("tool schemas", () => {
  const string = { type: "string" };
  const named = (name, parameters) => ({ name, description: "", parameters });
  const branch = (kind, more) => ({
    properties: { kind: { const: kind }, ...more },
    required: ["kind", ...Object.keys(more)],
  });
  /** A schema, a value that it allows, and one that it does not. */
  const AWKWARD = [
    [{ anyOf: [branch("a", { x: string }), branch("b", { y: string })] }, { kind: "b", y: "" }, { kind: "c" }],
    [
      tool("", { list: { type: "array", items: { type: ["object", "null"] } } }).parameters,
      { list: [null, {}] },
      { list: [1] },
    ],
    [
      {
        $ref: "#/$defs/N",
        $defs: { N: { type: "object", properties: { v: string, next: { $ref: "#/$defs/N", title: "N" } } } },
      },
      { v: "", next: { next: { v: "" } } },
      { next: 1 },
    ],
    [{ allOf: [{ properties: { a: { enum: ["x", 1, null] } } }, { required: ["a"] }] }, { a: 1 }, { a: 2 }],
    [{ properties: { a: { type: "string", oneOf: [{ const: "x" }, { const: "y" }] } } }, { a: "y" }, { a: "z" }],
    [
      { properties: { any: {}, list: { type: "array" }, const: string }, required: ["extra"] },
      { any: [1], list: [1], extra: 1 },
      { const: 1 },
    ],
  ];
  const awkward = AWKWARD.map(([schema], at) => named(`awkward${at}`, schema));
  const doubling = Array.from({ length: 30 }, (_, at) => ({ anyOf: Array(2).fill({ $ref: `#/$defs/${at + 1}` }) }));
  const UNUSABLE = [
    [named("remote", tool("", { a: { $ref: "https://example.invalid/a" } }).parameters), /refers to https/],
    [named("scalar", string), /not describe an object/],
    [named("huge", { $ref: "#/$defs/0", $defs: { ...[...doubling, string] } }), /more than 5000 parts/],
  ];

  test.each(["plain", "gemini", "moonshot"])(
    "for %s, a schema keeps its meaning and a simple one is unchanged",
    (dialect) => {
      for (const [at, { parameters }] of adaptTools(awkward, dialect).entries()) {
        const validator = new Validator(JSON.parse(JSON.stringify(parameters)), "2020-12");
        expect(AWKWARD[at].slice(1).map((value) => validator.validate(value).valid)).toEqual([true, false]);
        expect(JSON.stringify(parameters)).not.toMatch(
          dialect === "plain" ? /\$ref|allOf/ : /\$ref|allOf|oneOf|"const":"|"type":\[/,
        );
      }
      expect(adaptTools(TOOLS, dialect)).toEqual(TOOLS);
    },
  );

  test.each(PROTOCOLS)("%s takes the awkward ones, and is not sent the unusable ones", async (protocol) => {
    const { ask, last } = await connect(protocol);
    await ask(undefined, { tools: [...awkward, ...UNUSABLE.map(([spec]) => spec)] });
    expect(last().toolNames).toEqual(awkward.map(({ name }) => name));
  });

  test("an unusable tool is told apart, with the reason", () => {
    for (const [spec, reason] of [...UNUSABLE, [tool("has space"), /its name/]])
      expect(whyUnusable(spec)).toMatch(reason);
    expect(awkward.map(whyUnusable).filter(Boolean)).toEqual([]);
  });
});
