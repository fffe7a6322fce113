import { describe, expect, onTestFinished, test, vi } from "vitest";
import { textOf } from "../../src/kernel/message.ts";
import { classify } from "../../src/models/errors.ts";
import { call, MADE_UP_KEY, startModel } from "../support/model-server.ts";
import { eventually } from "../support/project.ts";
import { anthropic } from "../support/protocols/anthropic.ts";
import { chat } from "../support/protocols/chat.ts";
import { gemini } from "../support/protocols/gemini.ts";
import { responses } from "../support/protocols/responses.ts";
import { adapterAt, connect, delta, failureOf, frames, PROTOCOLS, respond, sse, TARGETS } from "./support.ts";

// The error bodies and streams here are synthetic.

const WIRES = { chat, gemini, anthropic, responses };
const USAGE = { input: 1, output: 1, cached: 0 };

function eventsOf(protocol, reply) {
  const request = { model: "m", index: 0, body: { messages: [] } };
  const whole = { pieces: [], calls: [], usage: USAGE, text: reply.pieces?.join(""), ...reply };
  return [...WIRES[protocol].events(request, whole)].map(WIRES[protocol].frame);
}

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("a stream that stops at any event before its finish signal is a transient fault", async () => {
    const events = eventsOf(protocol, { pieces: ["Hi"], calls: [{ id: "c", name: "read", input: "{}" }] });
    const finishAt = events.length - (protocol === "chat" ? 3 : 1);
    const cuts = events.slice(0, finishAt + 1).map((_, count) => events.slice(0, count).join(""));
    cuts.push(cuts.at(-1) + events[finishAt].slice(0, 40));
    const { ask } = await connect(
      protocol,
      cuts.map((body) => respond(body)),
    );
    for (const _ of cuts) expect(await failureOf(ask())).toMatchObject({ name: "ModelError", kind: "transient" });
  });

  test("a connection that fails or breaks is a transient fault that says which", async () => {
    const broken = (response) => response.writeHead(200).write(": hi\n\n", () => response.destroy());
    const { ask, model } = await connect(protocol, [{ raw: (response) => response.destroy() }, { raw: broken }]);
    for (const message of [/^Could not reach http:.*the connection was closed/, /^The reply broke off: \w/]) {
      const error = await failureOf(ask());
      expect([error.kind, error.message]).toEqual(["transient", expect.stringMatching(message)]);
    }
    expect(model.requests).toHaveLength(2);
  });

  test("an empty reply is transient, with a correction", async () => {
    const { ask } = await connect(protocol, ["", " \n", { reasoning: "Only a thought." }]);
    for (let step = 0; step < 3; step++) {
      expect(await failureOf(ask())).toMatchObject({ kind: "transient", details: { correction: expect.any(String) } });
    }
  });

  test("errors are typed under any content type, under 200 and inside a stream, and are not retried", async () => {
    const error = { type: "error", error: { code: 429, type: "rate_limit_error", message: "Slow down." } };
    const begun = eventsOf(protocol, { pieces: ["Hi"], hang: true }).join("");
    const { ask, model } = await connect(protocol, [
      respond(error, 429, { "retry-after": "2", "content-type": "application/octet-stream" }),
      respond(error),
      respond(begun + WIRES[protocol].frame(error)),
      respond("<html>Bad gateway</html>", 502, { "content-type": "application/json" }),
      respond("<!doctype html><title>Home</title>"),
    ]);
    expect(await failureOf(ask())).toMatchObject({ message: "Slow down. (HTTP 429)", details: { retryAfterMs: 2000 } });
    expect(await failureOf(ask())).toMatchObject({ kind: "rate_limit", message: "Slow down." });
    expect(await failureOf(ask())).toMatchObject({ kind: "rate_limit", message: "Slow down." });
    expect(await failureOf(ask())).toMatchObject({ kind: "transient", message: "Bad Gateway (HTTP 502)" });
    expect(await failureOf(ask())).toMatchObject({ kind: "invalid", message: expect.stringContaining("base URL") });
    expect(model.requests).toHaveLength(5);
  });

  test("pings are no sign of life", async () => {
    const pings = `: ping\n\n${frames([{ type: "ping" }, { type: "keepalive" }])}`;
    const { ask, seen } = await connect(protocol, [
      respond(pings + (protocol === "chat" ? frames([delta({})]) : "")),
      "Hi",
    ]);
    await failureOf(ask());
    expect(seen.alive).toBe(0);
    await ask();
    expect(seen.alive).toBeGreaterThan(0);
  });

  test("an abort rejects with its reason and closes the connection", async () => {
    let closed = false;
    const raw = (response) => {
      response.on("close", () => (closed = true));
      response.writeHead(200).write(eventsOf(protocol, { pieces: ["Hi"], hang: true }).join(""));
    };
    const { ask, shown } = await connect(protocol, [{ raw }]);
    const [controller, reason] = [new AbortController(), new Error("Stop.")];
    const failure = failureOf(ask(undefined, { signal: controller.signal }));
    await eventually(shown);
    controller.abort(reason);
    expect(await failure).toBe(reason);
    await eventually(() => closed);
  });

  test("a character split between deltas is rejoined, and a lone half is replaced", async () => {
    const body = eventsOf(protocol, { pieces: ["a\ud83d", "\ude42b\ude42", "c"] }).join("");
    const { ask, seen } = await connect(protocol, [respond(body)]);
    expect(textOf(await ask())).toBe("a🙂b\ufffdc");
    expect(seen.deltas.map(({ text }) => text)).toEqual(["a", "🙂b\ufffd", "c"]);
  });

  test("reasoning with no opening tag is set apart, and is shown as reasoning once it is expected", async () => {
    const pieces = ["They want ", "it short.</th", "ink>Add the parser"];
    const replies = [pieces, pieces, ["No ", "thought."], ["<think>Hm.</think>", "Yes."]];
    const { ask, shown } = await connect(
      protocol,
      replies.map((each) => respond(eventsOf(protocol, { pieces: each }).join(""))),
    );
    const read = async () => {
      const reply = await ask();
      return [reply.parts.find(({ type }) => type === "reasoning")?.text, textOf(reply), shown()];
    };
    expect(await read()).toEqual(["They want it short.", "Add the parser", "They want it short.\n\nAdd the parser"]);
    expect(await read()).toEqual(["They want it short.", "Add the parser", "Add the parser"]);
    expect(shown("reasoning_delta")).toBe("They want it short.");
    expect(await read()).toEqual([undefined, "No thought.", "No thought."]);
    expect(await read()).toEqual(["Hm.", "Yes.", "Yes."]);
  });

  test("a BOM, CRLF and a last event that is left open change nothing, and a bare error ends a stream", async () => {
    const body = eventsOf(protocol, { pieces: ["Hi"] }).join("");
    const begun = eventsOf(protocol, { pieces: ["Hi"], hang: true }).join("");
    const { ask } = await connect(protocol, [
      respond(`\ufeff${body.replace("data: [DONE]", "").replace(/\r?\n/g, "\r\n").trimEnd()}`),
      respond(begun + JSON.stringify({ error: { code: 429, message: "Slow down." } }, null, 2)),
    ]);
    expect(textOf(await ask())).toBe("Hi");
    expect(await failureOf(ask())).toMatchObject({ kind: "rate_limit", message: "Slow down." });
  });

  test("calls with one id, or none, get ids of their own", async () => {
    const calls = ["same", "same", "", ""].map((id, limit) => ({ id, name: "read", args: { limit } }));
    const { ask } = await connect(protocol, [{ calls }]);
    const ids = (await ask()).parts.map(({ id }) => id);
    expect(ids).toEqual(["same", ...Array(3).fill(expect.stringMatching(/^[a-z\d]{9}$/))]);
    expect(new Set(ids).size).toBe(4);
  });

  test("nothing is taken from process.env, and nothing is printed", async () => {
    const [model, decoy] = [await startModel([]), await startModel([])];
    const variables = {
      "OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID GEMINI_API_KEY GOOGLE_API_KEY": "leaked",
      "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION": "leaked",
      "OPENAI_BASE_URL ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL": decoy.url,
      "OPENAI_CUSTOM_HEADERS ANTHROPIC_CUSTOM_HEADERS": "x-extra: leaked\nauthorization: leaked",
      "OPENAI_LOG ANTHROPIC_LOG": "debug",
      GOOGLE_GENAI_USE_VERTEXAI: "true",
    };
    for (const [names, value] of Object.entries(variables))
      for (const name of names.split(" ")) vi.stubEnv(name, value);
    const printers = ["log", "info", "debug", "warn", "error"].map((name) => vi.spyOn(console, name));
    onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks());
    for (const apiKey of [MADE_UP_KEY, undefined]) {
      await (await adapterAt(model.url, { ...TARGETS[protocol], apiKey, headers: { "X-Own": "mine" } })).ask();
    }
    const [keyed, keyless] = model.requests.map(({ path, headers }) => JSON.stringify({ path, headers }));
    expect(keyed).toContain(MADE_UP_KEY);
    expect(keyed).toContain('"x-own":"mine"');
    expect(keyless).not.toMatch(/authorization|api-key/);
    expect(keyed + keyless).not.toMatch(/leaked|unused|publishers/);
    expect([decoy.requests, printers.flatMap(({ mock }) => mock.calls)]).toEqual([[], []]);
  });
});

const candidate = (finishReason) => sse({ candidates: [{ content: {}, finishReason }] });
const stopReason = (stop_reason) => sse({ type: "message_delta", delta: { stop_reason } }, { type: "message_stop" });
const incomplete = (reason) => sse({ type: "response.incomplete", response: { incomplete_details: { reason } } });
const CORRECTED = { kind: "transient", details: { correction: expect.stringContaining("malformed") } };

test.each([
  ["gemini", call("read", "{broken"), CORRECTED],
  ["gemini", candidate("UNEXPECTED_TOOL_CALL"), CORRECTED],
  ["gemini", candidate("OTHER"), { kind: "transient" }],
  ["gemini", candidate("CONTINUATION"), { stop: "length" }],
  ["gemini", candidate("SAFETY"), { stop: "refusal", stopReason: "SAFETY", parts: [] }],
  ["gemini", sse({ promptFeedback: { blockReason: "OTHER" } }), { stop: "refusal", stopReason: "prompt: OTHER" }],
  ["anthropic", stopReason("refusal"), { stop: "refusal" }],
  ["anthropic", stopReason("schema_enforcement_failed"), CORRECTED],
  ["anthropic", stopReason("model_context_window_exceeded"), { kind: "overflow" }],
  ["chat", sse(delta({}, "content_filter")), { stop: "refusal", stopReason: "content_filter" }],
  ["chat", sse(delta({ content: "Hi" }, "length"), delta({}, "stop")), { stop: "length" }],
  ["chat", sse(delta({ content: "Hi" }, "insufficient_system_resource")), { kind: "transient" }],
  ["chat", sse({ choices: [{ finish_reason: "error", native_finish_reason: "MALFORMED_FUNCTION_CALL" }] }), CORRECTED],
  ["responses", incomplete("content_filter"), { stop: "refusal" }],
  ["responses", incomplete("reasoning_deadline_exceeded"), { kind: "transient" }],
  [
    "responses",
    sse({ type: "response.failed", response: { error: { code: "context_length_exceeded" } } }),
    { kind: "overflow" },
  ],
])("%s: ending %#", async (protocol, reply, outcome) => {
  const { ask } = await connect(protocol, [reply]);
  expect(await ask().catch((error) => error)).toMatchObject(outcome);
});

const QUOTA_WORDS = "You exceeded your current quota";
const upstream = JSON.stringify({ error: { message: "prompt is too long: 9 tokens > 8 maximum" } });

test.each([
  [429, { message: QUOTA_WORDS, details: [{ violations: [{ quotaId: "RequestsPerDayPerModel" }] }] }, "quota"],
  [429, { message: "Quota exceeded, limit: 0, model: x" }, "quota"],
  [429, { message: `${QUOTA_WORDS}. Please retry in 1.5s.` }, "rate_limit", { retryAfterMs: 1500 }],
  [429, { type: "insufficient_quota", message: QUOTA_WORDS }, "quota"],
  [429, { type: "exceeded_current_quota_error" }, "quota"],
  [
    429,
    { type: "rate_limit_reached_error", message: "try again after 3 seconds" },
    "rate_limit",
    { retryAfterMs: 3000 },
  ],
  [429, { type: "rate_limit_reached_error", message: "reached organization TPD rate limit" }, "quota"],
  [429, { type: "engine_overloaded_error" }, "transient"],
  [429, { type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } }, "quota"],
  [429, { message: "The prompt is too long for this minute" }, "rate_limit"],
  [402, { message: "Insufficient Balance" }, "quota"],
  [400, { message: "Your credit balance is too low" }, "quota"],
  [400, { type: "content_filter" }, "invalid"],
  [401, { type: "invalid_authentication_error" }, "auth"],
  [403, { message: "Your input was flagged by moderation" }, "invalid"],
  [404, { type: "resource_not_found_error", message: "Not found the model x or Permission denied" }, "unknown_model"],
  [404, "404 page not found", "invalid"],
  [408, "", "transient"],
  [422, { message: "Bad field" }, "invalid"],
  [500, { message: "tools param requires --jinja flag" }, "invalid"],
  [529, { type: "overloaded_error" }, "transient"],
  [413, { type: "request_too_large" }, "overflow"],
  [
    400,
    "The input token count (9) exceeds the maximum number of tokens allowed (8).",
    "overflow",
    { contextWindow: 8 },
  ],
  [400, "The input token count exceeds the maximum number of tokens allowed 8.", "overflow", { contextWindow: 8 }],
  [400, "Your request exceeded model token limit: 8 (requested: 9)", "overflow", { contextWindow: 8 }],
  [400, "This model's maximum context length is 8 tokens. However", "overflow", { contextWindow: 8 }],
  [400, { message: "Provider returned error", metadata: { raw: upstream } }, "overflow", { contextWindow: 8 }],
  [400, "Input token length too long", "overflow"],
  [400, "input length and `max_tokens` exceed context limit: 7 + 2 > 8", "overflow"],
  [400, "This model's maximum prompt length is 8 but the request contains 9 tokens.", "overflow", { contextWindow: 8 }],
  [400, "Input is too long for requested model.", "overflow"],
  [400, "Range of input length should be [1, 8]", "overflow"],
  [400, "Please reduce the length of the messages or completion.", "overflow"],
  [400, "The number of tokens to keep from the initial prompt is greater than the context length", "overflow"],
  [500, "the prompt is longer than the context length currently available", "overflow"],
])("HTTP %i with %j is %s", (status, error, kind, details = {}) => {
  expect(classify({ error }, new Response(null, { status }))).toMatchObject({ kind, details });
});

test("headers give the wait and can forbid a retry, and a flat body is read", () => {
  const typed = (headers) =>
    classify({ object: "error", message: "Busy." }, new Response(null, { status: 503, headers }));
  expect(typed({})).toMatchObject({ message: "Busy. (HTTP 503)", details: { retryAfterMs: undefined } });
  expect(typed({ "retry-after-ms": "250", "retry-after": "1" }).details.retryAfterMs).toBe(250);
  expect(typed({ "retry-after": new Date(Date.now() + 3_600_000).toUTCString() }).details.retryAfterMs).toBeGreaterThan(
    3e6,
  );
  expect(typed({ "x-should-retry": "false" }).kind).toBe("invalid");
});
