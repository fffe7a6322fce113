import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { resultOf, textOf } from "../../src/kernel/message.ts";
import { lacksShared } from "../support/needs.ts";
import { exchangesIn, RECORDED, streamed } from "./recordings.ts";
import { callsOf, connect, LOCAL, respond, TARGETS, user } from "./support.ts";

const VENDORS = {
  anthropic: TARGETS.anthropic,
  compatible: LOCAL,
  deepseek: { ...LOCAL, provider: "deepseek", model: "deepseek-v4-flash" },
  gemini: TARGETS.gemini,
  moonshot: TARGETS.chat,
  "openai-chat": { ...LOCAL, provider: "openai", model: "gpt-4o" },
  "openai-responses": TARGETS.responses,
};

const ADD_AND_MULTIPLY = {
  calls: [
    ["add", { a: 2, b: 3 }],
    ["multiply", { a: 2, b: 3 }],
  ],
};
const weather = (location) => ({ calls: [["weather", { location }]] });
const calculator = (a, b, op) => ({ calls: [["calculator", { a, b, op }]] });
const says = (pattern) => ({ text: expect.stringMatching(pattern), calls: [] });
const fails = (kind, pattern, details = {}) => ({ kind, message: expect.stringMatching(pattern), details });

/** What each exchange of each file must come to. */
const OUTCOMES = {
  "anthropic/call-no-args.chunks.txt": [{ calls: [["updateIssueList", {}]], usage: { input: 565, output: 48 } }],
  "anthropic/empty-end-turn.yaml": [{ calls: [["notify", { msg: "Deploy finished." }]] }, fails("transient", /empty/)],
  "anthropic/parallel-calls.yaml": [ADD_AND_MULTIPLY, says(/5.*6/s)],
  "anthropic/redacted-thinking.yaml": [{ ...says(/legitimate task/), usage: { input: 92, output: 189 } }],
  "anthropic/thinking-tool-loop.yaml": [weather("Florence, Italy"), says(/40/)],
  "compatible/alibaba-empty-id.chunks.txt": [{ ...weather("San Francisco"), usage: { input: 295, output: 22 } }],
  "compatible/groq-kimi-k2-calls.yaml": [ADD_AND_MULTIPLY, says(/5.*6/s)],
  "compatible/llamacpp-error-overflow.yaml": [fails("overflow", /2009 tokens/, { contextWindow: 512 })],
  "compatible/llamacpp-parallel-calls.yaml": [
    {
      calls: [
        ["lookup_harbor_label", {}],
        ["lookup_orchard_label", {}],
      ],
    },
  ],
  "compatible/mistral-no-index.chunks.txt": [weather("San Francisco")],
  "compatible/openrouter-error-in-stream.yaml": [fails("invalid", /^Token limit reached$/)],
  "compatible/openrouter-gemini-calls.yaml": [{ ...ADD_AND_MULTIPLY, costUsd: 0.00008725 }, says(/5.*6/s)],
  "deepseek/error-400-tool-choice.yaml": Array(2).fill(fails("invalid", /^Thinking mode does not support/)),
  "deepseek/parallel-calls-cut.yaml": [{ stop: "length", usage: { input: 434, cached: 384, output: 56 } }],
  "deepseek/reasoning-tool-loop.yaml": [{ calls: [["get_weather", { city: "Tokyo, Japan" }]] }, says(/Tokyo/)],
  "gemini/call-without-id.chunks.txt": [{ ...weather("San Francisco"), usage: { input: 29, output: 819 } }],
  "gemini/error-400-bad-key.yaml": [fails("auth", /^API key not valid/)],
  "gemini/error-404-as-event-stream.yaml": [fails("unknown_model", /^models\/gemini-nonexistent/)],
  "gemini/error-429.json": [fails("rate_limit", /^You exceeded your current quota/, { retryAfterMs: 34_400 })],
  "gemini/flash-lite-3.1-text.yaml": [{ text: "5040", usage: { input: 21, output: 124 } }],
  "gemini/max-tokens.yaml": [{ ...says(/^Thomas, .* encroaching dusk/), stop: "length" }],
  "gemini/parallel-calls-signature.yaml": [ADD_AND_MULTIPLY, { ...says(/is 6\.$/), usage: { input: 646, output: 39 } }],
  "gemini/thoughts-then-call.yaml": [weather("Florence, Italy"), says(/quite hot!$/)],
  "moonshot/error-temperature.json": [fails("invalid", /^invalid temperature/)],
  "moonshot/k2.5-call.chunks.txt": [{ ...weather("San Francisco"), usage: { input: 61, output: 19 } }],
  "moonshot/k2.6-length-no-content.json": [{ stop: "length", text: "", usage: { input: 41, output: 32 } }],
  "moonshot/k3-reasoning-call.json": [{ calls: [["get_weather", { city: "Paris" }]] }],
  "openai-chat/parallel-calls.yaml": [ADD_AND_MULTIPLY, says(/5.*6/s)],
  "openai-responses/encrypted-reasoning.chunks.txt": [
    ...[calculator(12, 7, "add"), calculator(19, 3, "multiply"), calculator(57, 10, "multiply")],
    says(/570/),
  ],
  "openai-responses/error-quota-in-stream.chunks.txt": [fails("quota", /^You exceeded your current quota/)],
  "openai-responses/incomplete-mid-call.yaml": [{ stop: "length" }],
  "openai-responses/reasoning-tool-loop.yaml": [weather("Florence, Italy"), says(/40/)],
};

const OTHER_PROTOCOLS = ["compatible/llamacpp-props.yaml", "compatible/ollama-native-tool-loop.yaml"];

/** Everything in a history that ties it to the model's earlier replies, by field. */
function carried(history) {
  const found: string[] = [];
  const sorted = (value) => JSON.stringify(value, Object.keys(value).sort());
  JSON.stringify(history, (key, value) => {
    if (/^(input|args|arguments)$/.test(key)) found.push(sorted(key === "arguments" ? JSON.parse(value) : value));
    else if (/^(id|name|data|format|thinking|reasoning_content)$|_id$|signature$/i.test(key))
      found.push(`${key}=${value}`);
    return value;
  });
  return found.sort();
}

/** The opaque state in a recorded reply, in its final form. */
function stateIn(body: string) {
  const settled = body.split("\n").filter((line) => !/"response\.(output_item\.added|completed)"/.test(line));
  const found = settled.join("\n").matchAll(/"(?:thoughtSignature|signature|data|encrypted_content)": ?"([^"]+)"/g);
  return [...found].map(([, value]) => value);
}

describe.skipIf(lacksShared())("recorded traffic", () => {
  test("every recording is accounted for", () => {
    const files = readdirSync(RECORDED, { recursive: true }).filter((name) => /^(?!licenses).+\//.test(name));
    expect(files.sort()).toEqual([...Object.keys(OUTCOMES), ...OTHER_PROTOCOLS].sort());
  });

  test.each(Object.entries(OUTCOMES))("%s", async (file, outcomes) => {
    const exchanges = exchangesIn(file);
    const vendor = VENDORS[file.split("/")[0]];
    const target = { ...vendor, model: exchanges[0].request?.model ?? vendor.model };
    const script = exchanges.map(({ status, body, type = "text/event-stream" }) =>
      respond(file.includes("empty-end-turn") ? streamed(body) : body, status, { "content-type": type }),
    );
    // The test server cannot check a real vendor's signatures.
    const { ask, last, shown } = await connect(target, script, { strict: false });
    const history = [user("Hi.")];
    const state: string[] = [];
    expect(exchanges).toHaveLength(outcomes.length);

    for (const [step, { request, body }] of exchanges.entries()) {
      const reply = await ask(history).catch((error) => error);
      if (request && history.length > 1) {
        const theirs = carried(request.messages ?? request.contents ?? request.input);
        // The client that recorded Responses sent no item ids or reasoning back; we do.
        expect(carried(last().history)).toEqual(
          target.protocol === "responses" ? expect.arrayContaining(theirs) : theirs,
        );
        expect(theirs).not.toEqual([]);
      }
      if (reply instanceof Error) {
        expect({ kind: reply.kind, message: reply.message, details: reply.details }).toMatchObject(outcomes[step]);
        continue;
      }
      const calls = reply.stop === "end" && callsOf(reply).map(({ name, input }) => [name, JSON.parse(input)]);
      expect({ ...reply, text: textOf(reply), calls: calls || [] }).toMatchObject({ stop: "end", ...outcomes[step] });
      expect(shown()).toBe(textOf(reply));
      history.push(reply, ...callsOf(reply).map((call) => resultOf(call, "ok", "A result.")));
      state.push(...stateIn(body));
      if (file.includes("k3-reasoning")) state.push(`"reasoning_content":${JSON.stringify(shown("reasoning_delta"))}`);
    }

    await ask([...history, user("Thanks.")]);
    for (const opaque of state) expect(last().raw).toContain(opaque);
    expect(last().raw).not.toContain("skip_thought_signature_validator");
    if (file.includes("without-id")) expect(JSON.stringify(last().history)).not.toContain('"id"');
  });
});
