import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { textOf } from "../../src/kernel/message.ts";
import { ContentReader } from "../../src/models/protocol/content.ts";
import { call } from "../support/model-server.ts";
import { answered, callsOf, connect, delta, LOCAL, sse, TOOLS, user } from "./support.ts";

// The streams here are synthetic.

const piece = (index, id, name, args) => ({ index, id, function: { name, arguments: args } });
const [A, B, none] = ['{"path":"a"}', '{"path":"b"}', undefined];
const BOTH = [`read${A}`, `read${B}`];

test.each([
  ["indexes from 1", [piece(1, "x", "read", A), piece(2, "y", "read", B)], BOTH],
  ["one index for two ids", [piece(0, "x", "read", A), piece(0, "y", "read", ""), piece(0, none, none, B)], BOTH],
  ["one id for two indexes", [piece(0, "x", "read", A), piece(1, "x", "read", B)], BOTH],
  ["one index and one id", [piece(0, "x", "read", A), piece(0, "x", "read", ""), piece(0, "x", none, B)], BOTH],
  ["no index and no id", [piece(none, none, "read", A), piece(none, none, "read", B)], BOTH],
  ["pieces in turn", [piece(0, "x", "read", ""), piece(1, "y", "read", B), piece(0, "", "", A)], BOTH],
  ["the name on each piece", ['{"path"', ':"a"}', ""].map((args) => piece(0, "x", "read", args)), [`read${A}`]],
  ["a new id on each piece", [piece(0, "x", "read", '{"path"'), piece(0, "y", "", ':"a"}')], [`read${A}`]],
  ["the name last", [piece(0, "x", "", A), piece(0, none, "read", none)], [`read${A}`]],
  ["no arguments", [piece(0, "x", "read", ""), piece(0, none, "write", none)], ["read{}", "write{}"]],
  ["arguments as an object", [piece(0, "x", "read", { path: "a" })], [`read${A}`]],
])("calls are joined with %s, and a finish reason of stop", async (_, pieces, expected) => {
  const { ask } = await connect(LOCAL, [
    sse(...pieces.map((each) => delta({ tool_calls: [each] })), delta({}, "stop")),
  ]);
  expect(callsOf(await ask()).map(({ name, input }) => name + input)).toEqual(expected);
});

const detail = (more) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...more }] });

test.each([
  [[{ reasoning: "Hm" }, { reasoning: "m." }], { reasoning: "Hmm." }],
  [[{ reasoning: "Hmm.", reasoning_content: "Hmm." }], { reasoning_content: "Hmm." }],
  [
    [
      { reasoning: "Hm", ...detail({ text: "Hm" }) },
      { reasoning: "m.", ...detail({ text: "m." }) },
      detail({ signature: "s" }),
    ],
    detail({ text: "Hmm.", signature: "s" }),
  ],
  [[{ content: "<think>Hmm.</think>" }], {}],
])("reasoning sent as %j goes back as %j", async (deltas, echo) => {
  const { ask, last, shown } = await connect(LOCAL, [
    sse(...deltas.map((each) => delta(each)), delta({ content: "Hi." }, "stop")),
  ]);
  const reply = await ask();
  expect(shown("reasoning_delta")).toBe("Hmm.");
  await ask([user("Hi."), reply, user("More.")]);
  expect(last().history[2]).toEqual({ role: "assistant", content: "Hi.", ...echo });
});

test.each([{ cached_tokens: 4 }, { prompt_cache_hit_tokens: 4 }])("cached tokens are read from %j", async (cached) => {
  const usage = { prompt_tokens: 9, completion_tokens: 2, ...cached };
  const { ask } = await connect(LOCAL, [
    sse({ choices: [{ delta: { content: "Hi." }, finish_reason: "stop", usage }] }),
  ]);
  expect((await ask()).usage).toEqual({ input: 9, cached: 4, cacheWrite: 0, output: 2 });
});

/** Reads `content` in pieces of the given sizes. */
function read(content: string, sizes = [content.length]) {
  const shown = { text: "", reasoning: "" };
  const show = { text: (more) => (shown.text += more), reasoning: (more) => (shown.reasoning += more), call() {} };
  const reader = new ContentReader(TOOLS, show);
  for (let [at, step] = [0, 0]; at < content.length; step++) {
    const size = sizes[step % sizes.length];
    reader.add(content.slice(at, at + size));
    at += size;
  }
  const parts = reader.end([{ type: "text", text: content }]);
  const [reasoning, text] = ["reasoning", "text"].map(
    (wanted) => parts.find(({ type }) => type === wanted)?.text ?? "",
  );
  return { reasoning, text, calls: callsOf({ parts }).map(({ name, input }) => name + input), shown: shown.text };
}

describe("calls printed as text", () => {
  const HERMES = `<tool_call>\n{"name": "read", "arguments": ${A}}\n</tool_call>`;
  const CODER = "<function=read>\n<parameter=path>\n5\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>";
  const kimi = (args) => `<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>${args}<|tool_call_end|>`;
  const TYPED = 'read{"path":"5","limit":5}';
  const RECOVERED = [
    [HERMES, [`read${A}`]],
    [`${HERMES}\n${HERMES.replace(A, B)}`, BOTH],
    [HERMES.replace("</tool_call>", ""), [`read${A}`]],
    [HERMES.replace('"a"', '"</tool_call>"'), ['read{"path":"</tool_call>"}']],
    [HERMES.replace('"a"', '"a</think>b"'), ['read{"path":"a</think>b"}']],
    [`<tool_call>\n${CODER}\n</tool_call>`, [TYPED]],
    [`${CODER}\n</tool_call>\n${CODER}`, [TYPED, TYPED]],
    ["<function=write><parameter=path>a", [`write${A}`]],
    ["<function=write><parameter=path>a<parameter=content>b</function>", ['write{"path":"a","content":"b"}']],
    ['<function=write><parameter=tags>["x"]</parameter></function>', ['write{"tags":["x"]}']],
    [
      `<function=write><parameter=content>\n  x\n\`\`\`\n\n</parameter></function>${HERMES}`,
      ['write{"content":"  x\\n```\\n"}', `read${A}`],
    ],
    [`<|tool_calls_section_begin|>${kimi(A)}${kimi(B)}<|tool_calls_section_end|>`, BOTH],
    [
      "<tool_call>read\n<arg_key>path</arg_key><arg_value>5</arg_value><arg_key>limit</arg_key>\n<arg_value>5</arg_value></tool_call>",
      [TYPED],
    ],
    [`[TOOL_REQUEST]{"name":"read","arguments":${A}}[END_TOOL_REQUEST]`, [`read${A}`]],
  ];
  const LEFT = [
    `For example:\n\`\`\`xml\n${HERMES}\n\`\`\`\nLike so.`,
    `\`\`\`\`\n\`\`\`\n${CODER}\n\`\`\`\n\`\`\`\``,
    `~~~\n${CODER}`,
    "Write `<function=read><parameter=path>a</parameter></function>` to read.",
    "> <function=read><parameter=path>a</parameter></function>",
    "The <function=read> tag starts a call, and so does <tool_call> here.",
    `${HERMES.replace("read", "undeclared")} and a < b [1] <tool`,
    "The <think> tag ends with\n</think>\nas a rule.",
    "Split it at the </think> tag.",
    'Split it at "</think>", or at `</think>`.',
    "```\nHmm.</think>\n```",
  ];

  test.each(RECOVERED)("%j is recovered and not shown", (printed, calls) => {
    const text = "```\ncode\n```\nOn it.";
    expect(read(`${text}\n${printed}`)).toEqual({ reasoning: "", text, calls, shown: `${text}\n` });
  });

  test.each(LEFT)("%j stays text", (text) => {
    expect(read(text)).toEqual({ reasoning: "", text, calls: [], shown: text });
  });

  test.each([
    '<tool_call>{"name":"write","arguments":{"content":"half',
    "<function=write><parameter=path>a</parameter><parameter=content>\nhalf of\na file",
  ])("%j is cut off, so its arguments do not parse", (printed) => {
    const [recovered] = read(printed).calls;
    expect(recovered).toMatch(/^write\{/);
    expect(() => JSON.parse(recovered.slice(5))).toThrow();
  });

  test("think tags become reasoning, and a call inside them is not made", () => {
    expect(read(`\n<think>\n${HERMES}\n</think>\n\nHi.`)).toEqual({
      reasoning: HERMES,
      text: "Hi.",
      calls: [],
      shown: "Hi.",
    });
    expect(read("Hmm.\n</think>\n\nHi.")).toMatchObject({ reasoning: "Hmm.", text: "Hi." });
    expect(read(`Maybe ${HERMES}\n</think>\n\nHi.`)).toMatchObject({ text: "Hi.", calls: [] });
    expect(read(`Maybe ${HERMES}.</think>${HERMES.replace(A, B)}`)).toMatchObject({ text: "", calls: [`read${B}`] });
    // A tag inside a call closes nothing, and one after an unfinished call of no tool does.
    expect(read(`Maybe ${HERMES.replace('"a"', '"</think>"')}</think>Hi.`)).toMatchObject({ text: "Hi.", calls: [] });
    expect(read('Maybe <tool_call>{"name": "other", no.</think>Hi.')).toMatchObject({ text: "Hi.", calls: [] });
    expect(read("</think>\n\nHi.")).toMatchObject({ text: "Hi.", shown: "Hi." });
    expect(read("Hmm. </think> Hi.</think>")).toMatchObject({ reasoning: "Hmm.", text: "Hi.</think>" });
    expect(read("<think>Never ends</th")).toMatchObject({ reasoning: "Never ends</th", text: "" });
  });

  test("how the stream is split changes nothing", () => {
    const fragment = fc.constantFrom(
      ...RECOVERED.map(([printed]) => printed),
      ...LEFT,
      "<think>",
      "</think>",
      "\n",
      "`",
    );
    const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
    const property = fc.property(fc.array(fragment, { minLength: 1, maxLength: 4 }), sizes, (fragments, sizes) => {
      expect(read(fragments.join(""), sizes)).toEqual(read(fragments.join("")));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("a recovered call is replayed as a real one, and none is recovered beside a real one", async () => {
    const { ask, last } = await connect(LOCAL, [HERMES, { text: HERMES, ...call("write") }]);
    const second = await ask([user("Hi."), ...answered(await ask())]);
    expect(last().history[2]).toMatchObject({
      content: "",
      tool_calls: [{ function: { name: "read", arguments: A } }],
    });
    expect([textOf(second), callsOf(second).map(({ name }) => name)]).toEqual([HERMES, ["write"]]);
  });
});
