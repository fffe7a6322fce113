import { expect, test } from "vitest";
import { call } from "../support/model-server.ts";
import { answered, connect, user } from "./support.ts";

// Each case spoils a request that the server has just accepted. A history is: prompt, reply, result, and in Chat
// Completions the system prompt before them; in Responses the reply is two items.
const rename = (id) => (body) =>
  Object.assign(body, JSON.parse(JSON.stringify(body).replace(/(toolu_thought_)?call_0_0/g, id)));
const halfEmoji = (body) => Object.assign(body, JSON.parse(JSON.stringify(body).replace("Hi.", "\\ud83d")));

test.each([
  ["chat", /reasoning_content is missing/, ({ messages }) => delete messages[2].reasoning_content],
  ["chat", /has no result/, ({ messages }) => messages.pop()],
  ["chat", /has no call/, ({ messages }) => messages.splice(2, 1)],
  ["chat", /must not be empty/, ({ messages }) => messages.push({ role: "assistant", content: "" })],
  ["chat", /id .* is not valid/, rename("x".repeat(65))],
  ["chat", /must be a JSON object/, ({ messages }) => (messages[2].tool_calls[0].function.arguments = "{")],
  ["chat", /needs a type/, ({ tools }) => delete tools[0].function.parameters.properties.path.type],
  ["gemini", /missing a thought_signature/, ({ contents }) => delete contents[1].parts[0].thoughtSignature],
  ["gemini", /Corrupted thought signature/, ({ contents }) => (contents[1].parts[0].thoughtSignature = "other")],
  ["gemini", /number of function response parts/, ({ contents }) => (contents[2].parts = [{ text: "Next." }])],
  ["gemini", /number of function response parts/, ({ contents }) => contents.splice(1, 1)],
  ["gemini", /right after a user/, ({ contents }) => contents.shift()],
  ["gemini", /must not be empty/, ({ contents }) => (contents[0].parts = [])],
  ["anthropic", /Expected a thinking block/, ({ messages }) => messages[1].content.shift()],
  ["anthropic", /Invalid signature/, ({ messages }) => (messages[1].content[0].thinking = "Edited.")],
  ["anthropic", /bound to a different/, (body) => Object.assign(body, { thinking: undefined, system: "New." })],
  ["anthropic", /has no result/, ({ messages }) => (messages[2].content = "Next.")],
  ["anthropic", /has no call/, ({ messages }) => messages.splice(1, 1)],
  ["anthropic", /non-empty content/, ({ messages }) => (messages[0].content = [])],
  ["anthropic", /does not match the pattern/, rename("functions.read:0")],
  ["anthropic", /plain object/, ({ tools }) => (tools[0].input_schema.anyOf = [])],
  ["responses", /without its reasoning item/, ({ input }) => input.splice(1, 1)],
  ["responses", /could not be verified/, ({ input }) => (input[1].encrypted_content = "partial")],
  ["responses", /has no result/, ({ input }) => input.pop()],
  ["responses", /has no call/, ({ input }) => input.splice(1, 2)],
  ["responses", /must not be empty/, ({ input }) => (input[0].content = [])],
  ["responses", /id .* is not valid/, rename("x".repeat(65))],
  ...["chat", "gemini", "anthropic", "responses"].map((protocol) => [protocol, /lone surrogate/, halfEmoji]),
])("the test server refuses over %s: %s", async (protocol, reason, spoil) => {
  const { ask, last, model } = await connect(protocol, [{ reasoning: "Hm.", ...call("read") }]);
  await ask([user("Hi."), ...answered(await ask())]);
  const {
    path,
    body,
    headers: { "content-length": _, ...headers },
  } = last();
  spoil(body);
  const response = await fetch(model.url + path, { method: "POST", headers, body: JSON.stringify(body) });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringMatching(reason)]);
  expect(model.refused).toHaveLength(1);
});
