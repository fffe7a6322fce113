import { LLMock } from "@copilotkit/aimock";
import { afterAll, beforeAll, expect, test } from "vitest";
import { textOf } from "../../src/kernel/message.ts";
import { adapterAt, answered, callsOf, failureOf, PROTOCOLS, user } from "./support.ts";

// aimock was written by other people, so it does not share our test server's reading of the protocols.
const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 3 });
const INPUTS = ['{"path":"说明.md"}', '{"path":"b","limit":2}'];

beforeAll(async () => {
  const results = ({ messages }) => messages.filter(({ role }) => role === "tool");
  mock.on(
    { predicate: (request) => results(request).length === 2 },
    { content: "读完了 🙂🙂", reasoning: "Both are read." },
  );
  mock.onMessage("Read both.", { toolCalls: INPUTS.map((input) => ({ name: "read", arguments: input })) });
  await mock.start();
});
afterAll(() => mock.stop());

test.each(PROTOCOLS)("%s runs a tool loop against aimock, and types its error", async (protocol) => {
  const { ask, shown } = await adapterAt(mock.url, protocol);
  const first = await ask([user("Read both.")]);
  expect(callsOf(first).map(({ input }) => input)).toEqual(INPUTS);
  const second = await ask([user("Read both."), ...answered(first)]);
  expect([textOf(second), shown(), shown("reasoning_delta")]).toEqual(["读完了 🙂🙂", "读完了 🙂🙂", "Both are read."]);

  const { messages, tools } = mock.getLastRequest().body;
  expect(messages[0]).toMatchObject({ role: "system", content: "Be brief." });
  expect(messages.at(-1)).toMatchObject({ role: "tool", content: expect.stringContaining("ran read") });
  expect(tools.map((tool) => tool.function.name)).toEqual(["read", "write"]);

  mock.nextRequestError(429, { message: "Too fast.", type: "rate_limit_error" });
  expect(await failureOf(ask())).toMatchObject({ kind: "rate_limit", message: "Too fast. (HTTP 429)" });
});
