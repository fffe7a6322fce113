import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { resultOf, textOf } from "../../src/kernel/message.ts";
import STORED from "../fixtures/reply-state-1.json";
import { call, startModel, together } from "../support/model-server.ts";
import {
  adapterAt,
  answered,
  callsOf,
  connect,
  foreign,
  LOCAL,
  PROTOCOLS,
  TARGETS,
  TOOLS,
  tool,
  user,
} from "./support.ts";

const THOUGHT_CALLS = {
  reasoning: "Private thought.",
  text: "Looking.",
  ...together(call("read", { path: "a" }), call("read")),
};
const image = { type: "media", mime: "image/png", blob: "picture" };
const PATHS = {
  chat: "/v1/chat/completions",
  gemini: "/v1beta/models/gemini-3.1-flash-lite:streamGenerateContent?alt=sse",
  anthropic: "/v1/messages",
  responses: "/v1/responses",
};
const BASE64 = Buffer.from("picture").toString("base64");

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("a tool loop streams, counts tokens and is taken back by the server", async () => {
    const usage = { input: 100, cached: 60, output: 7 };
    const { ask, shown, last, seen } = await connect(protocol, [{ ...THOUGHT_CALLS, usage }, "你好 🙂"]);
    const first = await ask();
    expect([shown(), shown("reasoning_delta")]).toEqual(["Looking.", "Private thought."]);
    expect(seen.deltas).toContainEqual({ type: "call_delta", name: "read", chars: 12 });
    expect(first).toMatchObject({ stop: "end", costUsd: null, usage: { ...usage, cacheWrite: 0 } });
    expect(callsOf(first).map(({ input }) => input)).toEqual(['{"path":"a"}', "{}"]);
    expect(textOf(await ask([user("Hi."), ...answered(first), user("Also this.")]))).toBe("你好 🙂");
    expect(last()).toMatchObject({
      path: PATHS[protocol],
      ...{ protocol, system: "Be brief.", toolNames: ["read", "write"] },
      ...{ prompts: ["Hi.", "Also this."], results: ["ran read", "ran read"] },
    });
  });

  test("state in its first stored form still goes back", async () => {
    const { ask, last } = await connect(protocol);
    await ask([user("Hi."), ...answered(STORED[protocol])]);
    expect(last().raw).toMatch(protocol === "gemini" ? /"thoughtSignature":"[\da-f]{24}"/ : /Private thought/);
  });

  test("another model of the same vendor gets none of the state", async () => {
    const { ask, model, last } = await connect(protocol, [THOUGHT_CALLS]);
    const history = [user("Hi."), ...answered(await ask())];
    const sibling = await adapterAt(model.url, { ...TARGETS[protocol], model: `${TARGETS[protocol].model}-next` });
    await sibling.ask(history);
    expect(last().raw).not.toMatch(/Private thought|call_0_0|"signature"|"encrypted_content"/);
    expect(last().raw.split("skip_thought_signature_validator").length - 1).toBe(protocol === "gemini" ? 1 : 0);
  });

  test("its own reply that was cut off, in a call or while thinking, can be sent back", async () => {
    const cut = [{ reasoning: "Hm.", ...call("write", '{"path":"a","content":"ab') }, { reasoning: "Hm" }];
    const { ask, model } = await connect(
      protocol,
      cut.map((reply) => ({ ...reply, finish: "length" })),
    );
    const history = [user("Hi.")];
    for (const _ of cut) history.push(...answered(await ask(history)), user("Go on."));
    expect(history.flatMap(({ stop }) => stop ?? [])).toEqual(["length", "length"]);
    await ask(history);
    expect(model.refused).toEqual([]);
  });

  test("images go in prompts and results, and are read once", async () => {
    const { ask, last } = await connect(protocol, [call("read")]);
    const [prompt, readBlob] = [{ ...user(""), content: [image] }, vi.fn((hash) => Buffer.from(hash))];
    const reply = await ask([prompt], { readBlob });
    const history = [prompt, reply, { ...resultOf(callsOf(reply)[0], "ok", ""), content: [{ ...image }] }];
    await ask(history, { readBlob });
    await ask(history, { readBlob });
    expect(last().raw.split(BASE64)).toHaveLength(3);
    expect(readBlob).toHaveBeenCalledTimes(2);
  });

  test("an image that the model cannot see, or that is lost, becomes a note", async () => {
    const prompt = { ...user(""), content: [image] };
    const blind = await connect({ ...TARGETS[protocol], seesImages: false });
    await blind.ask([prompt]);
    expect(blind.last().prompts).toEqual(["[image/png left out: this model cannot view it]"]);
    const seeing = await connect(protocol);
    await seeing.ask([prompt], { readBlob: () => Buffer.from(undefined) });
    expect(seeing.last().prompts[0]).toMatch(/could not be read/);
  });

  test("any history is accepted, and a longer one extends a shorter one", async () => {
    const text = fc.constantFrom("", " \n", "words", "half \ud83d", "🙂");
    const aCall = fc.record({
      type: fc.constant("call"),
      id: fc.constantFrom("functions.read:0", "x".repeat(90), "z00000002", "a|b"),
      name: fc.constantFrom("read", "", "no such.tool", "7"),
      input: fc.constantFrom("", "{}", '{"path":"ab', "[1]", "null", '{"path":"\\ud83d"}'),
    });
    const prose = fc.record({
      type: fc.constantFrom("text", "reasoning"),
      text,
      state: fc.constant({ signature: "x" }),
    });
    const reply = fc
      .tuple(fc.array(prose, { maxLength: 2 }), fc.uniqueArray(aCall, { selector: ({ id }) => id }), text)
      .map(([parts, calls, output]) => [
        foreign([...parts, ...calls]),
        ...calls.map((each) => resultOf(each, "error", output)),
      ]);
    const prompt = text.map((text) => [{ ...user(""), content: [{ type: "text", text }] }]);
    const { ask, last } = await connect(protocol);
    const property = fc.asyncProperty(fc.array(fc.oneof(prompt, reply)), reply, async (steps, more) => {
      const history = [...steps.flat(), user("Now.")];
      await ask(history);
      const before = JSON.stringify(last().history).slice(0, -1);
      await ask(structuredClone([...history, ...more]));
      expect(JSON.stringify(last().history).slice(0, before.length)).toBe(before);
      // A history that grows in place, or is changed there, is sent just as one that is seen for the first time.
      const afresh = last().raw;
      history.push(...more);
      await ask(history);
      expect(last().raw).toBe(afresh);
      await ask(history.fill(user("Changed.")));
      expect(last().prompts).toEqual(history.map(() => "Changed."));
    });
    await fc.assert(property, { seed: 1, numRuns: 12 });
  });
});

describe("reasoning over Chat Completions", () => {
  test.each([
    ["moonshot", "kimi-k3", [" ", "Private thought.", ""]],
    ["openai-compatible", "kimi-k2.7-code", [" ", "Private thought.", ""]],
    ["deepseek", "deepseek-flash", ["", "Private thought.", ""]],
    ["openai-compatible", "deepseek-v4-pro", ["", "Private thought.", ""]],
    ["openai-compatible", "qwen3", [undefined, "Private thought.", undefined]],
    ["openrouter", "moonshotai/kimi-k3", [undefined, "Private thought.", undefined]],
  ])("%s/%s gets %j for a foreign reply, one with reasoning and one without", async (provider, model, echoed) => {
    const { ask, last } = await connect({ ...LOCAL, provider, model }, [THOUGHT_CALLS, call("read")]);
    const history = [user("Hi."), foreign([{ type: "text", text: "Hello." }]), user("Read.")];
    for (let step = 0; step < 3; step++) history.push(...answered(await ask(history)));
    const replies = last().history.filter(({ role }) => role === "assistant");
    expect(replies.map(({ reasoning_content }) => reasoning_content)).toEqual(echoed);
  });
});

describe("Claude's bound thinking", () => {
  test.each([
    ["claude-sonnet-5-5", 0],
    ["a-bound-alias", 1],
  ])("%s goes on after compaction and after a new tool", async (id, refusals) => {
    const model = await startModel([THOUGHT_CALLS]);
    const { ask } = await adapterAt(model.url, { ...TARGETS.anthropic, model: id });
    const step = answered(await ask());
    await ask([user("A summary."), ...step]);
    await ask([user("Hi."), ...step], { tools: [...TOOLS, tool("late")] });
    expect(model.refused).toHaveLength(refusals);
    expect(model.requests.at(-1).history[1].content[0]).toMatchObject({
      type: "thinking",
      thinking: "Private thought.",
    });
  });
});
