import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openSession, readSession } from "../../src/kernel/session/session.ts";
import { call, together } from "../support/model-server.ts";
import { agentWith, dump, expectValid, filler, isSummaryRequest, logOf, placeOf, QUIET } from "./support.ts";

const SEED = 3;
const act = { ...dump, name: "act", readOnly: false };
const OPTIONS = { tools: [dump, act], mode: "yolo", contextWindow: 4000 };

/** Two steps and an answer in each turn. Call ids repeat, as they do on some servers. */
function worker() {
  let count = 0;
  return (request) => {
    if (isSummaryRequest(request)) return "Notes 😀.";
    if (++count % 3 === 0) return `Answer ${count} 你好. ${"Words. ".repeat(count * 30)}`;
    const { calls } = together(
      call("dump", { tag: count, size: count < 3 ? 4500 : 1400 }),
      call("act", { tag: `é${count}` }),
    );
    return { calls: calls.map((made, index) => ({ ...made, id: `c${index}` })) };
  };
}

test("a log cut at any byte opens as the history that was live, with every open call answered", async () => {
  const live = [];
  const onEvent = (event) => "at" in event && live.push({ event, messages: structuredClone(agent.messages()) });
  const { agent, p } = await agentWith(worker(), { ...OPTIONS, onEvent });
  for (const prompt of ["One.", "Two.", "Three.", "Four.", "Five."]) await agent.send(prompt).result;
  await agent.rewind({ turn: 3, restore: "conversation" });
  await agent.send("Six.").result;
  await agent.close();
  expect(live.map(({ event }) => event.method)).toEqual(expect.arrayContaining(["mask", "summary"]));

  const log = logOf(p, agent.sessionId);
  const bytes = readFileSync(log);
  const ends = [...bytes.keys()].filter((index) => bytes[index] === 0x0a);
  const check = async (cut: number) => {
    writeFileSync(log, bytes.subarray(0, cut));
    const whole = live.slice(0, Math.max(0, ends.filter((end) => end <= cut).length - 1));
    const { messages: expected = [], event: last } = whole.at(-1) ?? {};
    const session = await openSession(placeOf(p), { resume: agent.sessionId }, QUIET);
    const messages = structuredClone(session.messages());
    session.append({ type: "turn_start", title: "Again." });
    session.close();

    expectValid(messages);
    expect(messages.slice(0, expected.length)).toEqual(expected);
    const step = whole.slice(whole.findLastIndex(({ event }) => event.message?.role === "assistant"));
    const began = (id) => step.some(({ event }) => event.type === "intent" && event.callId === id);
    for (const { callId, status } of messages.slice(expected.length)) {
      expect(status, `after ${last?.type}`).toBe(began(callId) ? "unknown" : "skipped");
    }
    expect(readSession(placeOf(p), agent.sessionId).messages()).toEqual(messages);
  };
  const examples = ends.map((end, index) => [end + (index % 2)]);
  await fc.assert(fc.asyncProperty(fc.nat(bytes.length), check), {
    seed: SEED,
    numRuns: examples.length + 100,
    examples,
  });
});

test("an abort at any event, some awaits later, leaves a valid history that resume gives back", async () => {
  let trip = () => {};
  const { agent, p } = await agentWith(worker(), { ...OPTIONS, onEvent: () => trip() });
  const statuses = new Set();
  const check = async (events: number, awaits: number) => {
    const stop = new AbortController();
    let seen = 0;
    trip = async () => {
      if (seen++ !== events) return;
      for (let count = 0; count < awaits; count++) await (count === 20 ? new Promise(setImmediate) : undefined);
      stop.abort();
    };
    const { status, error } = await agent.send(`Go ${events}.`, { signal: stop.signal }).result;
    expect(error).toBeUndefined();
    statuses.add(status);
    expectValid(agent.messages());
    expect(readSession(placeOf(p), agent.sessionId).messages()).toEqual(agent.messages());
  };
  await fc.assert(fc.asyncProperty(fc.nat(24), fc.nat(24), check), { seed: SEED, numRuns: 60 });
  expect(statuses).toContain("aborted");
});

test("whatever the sizes of prompts, replies and results, every request fits an 8k window and holds its prompt", async () => {
  const size = fc.constantFrom(1, 300, 3000, 12_000);
  const step = fc.record({ said: size, argument: size, results: fc.array(size, { minLength: 1, maxLength: 5 }) });
  const turn = fc.record({ prompt: size, steps: fc.array(step, { maxLength: 4 }) });
  let [replies, tag] = [[], 0];
  const script = (request) => (isSummaryRequest(request) ? filler("notes", 9000) : (replies.shift() ?? "Done."));
  const { agent, model } = await agentWith(script, { contextWindow: 8192, builtinTools: undefined });
  const check = async ({ prompt, steps }) => {
    replies = steps.map(({ said, argument, results }) => ({
      text: filler("said", said),
      ...together(...results.map((size) => call("dump", { tag: tag++, size, more: filler("more", argument) }))),
    }));
    const text = `${tag++} ${filler("prompt", prompt)}.`;
    const sent = model.requests.length;
    expect(await agent.send(text).result).toMatchObject({ status: "done" });
    for (const request of model.requests.slice(sent)) {
      expect(request.raw.length / 4).toBeLessThan(8192);
      if (!isSummaryRequest(request)) expect(request.prompts).toContain(text);
    }
  };
  await fc.assert(fc.asyncProperty(turn, check), { seed: SEED, numRuns: 40, endOnFailure: true });
  expect(model.refused).toEqual([]);
});
