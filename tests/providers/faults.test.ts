import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startModel } from "../support/model-server.ts";
import { eventually, project, sdk } from "../support/project.ts";
import { failureOf, failWith, listen, refusal, resolved, SSE } from "./support.ts";

const KEY = "made-up-0123456789";
const busy = (ms: number, status = 503) => failWith(status, { message: "Busy" }, { "retry-after-ms": String(ms) });

async function start(script, { settings = {}, ...options } = {}) {
  const folder = project();
  folder.writeHome({ ".config/zencode/config.jsonc": JSON.stringify(settings) });
  const model = await startModel(script);
  const events = [];
  const onEvent = (event) => events.push(event);
  const agent = await (await sdk()).createAgent({
    ...model.options,
    cwd: folder.dir,
    env: folder.env,
    onEvent,
    ...options,
  });
  onTestFinished(() => agent.close());
  const retries = () => events.filter(({ type }) => type === "retry");
  return { model, events, retries, send: (signal?) => agent.send("Go.", { signal }).result };
}

/** Makes the agent's waits pass at once, and returns how long each would have been. */
function skipWaits() {
  const sleep = vi.spyOn(timers, "setTimeout").mockImplementation(() => timers.setImmediate());
  syncBuiltinESMExports();
  onTestFinished(() => {
    sleep.mockRestore();
    syncBuiltinESMExports();
  });
  return () => sleep.mock.calls.map(([ms]) => ms);
}

describe("retries", () => {
  test("wait as long as the server asks, or else back off, and send the same request", async () => {
    const { model, retries, send } = await start([
      failWith(500, { message: "Oops" }),
      busy(7000),
      busy(9000, 429),
      "Hi.",
    ]);
    const waits = skipWaits();
    expect(await send()).toMatchObject({ status: "done", text: "Hi." });
    expect(retries()).toMatchObject([
      {
        attempt: 1,
        reason: expect.stringContaining("Oops"),
        delayMs: expect.toSatisfy((ms) => ms >= 375 && ms <= 500),
      },
      { attempt: 2, delayMs: 7000 },
      { attempt: 3, delayMs: 9000 },
    ]);
    expect(waits()).toEqual(expect.arrayContaining([7000, 9000]));
    expect(new Set(model.requests.map(({ raw }) => raw)).size).toBe(1);
  });

  test("never wait less than the back-off, however the server asks for less", async () => {
    const limited = (headers, message = "Slow down") => failWith(429, { message }, headers);
    const { retries, send } = await start([
      limited({ "retry-after": "0" }),
      limited({ "retry-after-ms": "1" }),
      limited({ "retry-after": new Date(0).toUTCString() }),
      limited({}, "Try again in 20ms"),
      "Hi.",
    ]);
    skipWaits();
    expect((await send()).status).toBe("done");
    expect(retries().map(({ delayMs }, at) => delayMs >= 375 * 2 ** at)).toEqual([true, true, true, true]);
  });

  test("end, and the session goes on", async () => {
    const { model, send } = await start(({ index }) => (index < 9 ? busy(1) : "Back."));
    skipWaits();
    expect(await send()).toMatchObject({ status: "failed", error: expect.stringMatching(/Busy.*9 attempts/) });
    expect(model.requests).toHaveLength(9);
    expect(await send()).toMatchObject({ status: "done", text: "Back." });
  });

  test("do not wait for an hour", async () => {
    const { retries, send } = await start([failWith(429, { message: "Slow down" }, { "retry-after": "3600" })]);
    expect((await send()).error).toContain("60 minutes");
    expect(retries()).toEqual([]);
  });

  test("stop waiting on an abort", async () => {
    const { model, retries, send } = await start([busy(200_000)]);
    const stop = new AbortController();
    const result = send(stop.signal);
    await eventually(() => retries().length);
    stop.abort();
    expect([(await result).status, model.requests.length]).toEqual(["aborted", 1]);
  });

  test("of an empty reply are few, and the model is told once, in the log", async () => {
    const { model, events, send } = await start(() => "");
    expect((await send()).status).toBe("failed");
    const notes = events.filter(({ message }) => message?.source === "agent");
    expect(notes).toHaveLength(1);
    const note = notes[0].message.content[0].text;
    expect(model.requests.map(({ prompts }) => prompts.join().split(note).length - 1)).toEqual([0, 1, 1]);
  });

  test.each([
    [401, { message: "Bad key" }],
    [429, { type: "insufficient_quota", message: "No credit" }],
    [400, { message: "Bad request" }],
    [404, { code: "model_not_found", message: "No such model" }],
  ])("are not made for %d %j", async (status, error) => {
    const { model, send } = await start(() => failWith(status, error));
    expect([(await send()).status, model.requests.length]).toEqual(["failed", 1]);
  });

  test("are not made for a server on this machine that is not running", async () => {
    const { url, close } = await listen(() => {});
    close();
    const { retries, send } = await start([], { baseUrl: url });
    expect((await send()).error).toContain(
      `${url}: the connection was refused. Start the server, or correct --base-url.`,
    );
    expect(retries()).toHaveLength(0);
  });
});

describe("a stall", () => {
  const delta = (content, finish_reason = null) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`;

  test("is noticed through pings, closes the connection and is tried again", async () => {
    let closed = false;
    const raw = (response) => {
      response.writeHead(200, SSE).write(delta("Half"));
      const pings = setInterval(() => response.write(": ping\n\n"), 20);
      response.on("close", () => {
        closed = true;
        clearInterval(pings);
      });
    };
    const { retries, send } = await start([{ raw }, "Whole."], { settings: { stallSeconds: 1 } });
    expect(await send()).toMatchObject({ status: "done", text: "Whole." });
    expect(retries()[0].reason).toMatch(/nothing for 1 s.*stallSeconds/);
    expect(closed).toBe(true);
  });

  test("is noticed before any header", async () => {
    const { url } = await listen(() => {});
    const { ask } = await resolved({
      model: "deepseek",
      baseUrl: url,
      answer: "real",
      settings: { stallSeconds: 0.1 },
    });
    expect(await failureOf(ask())).toMatchObject({ kind: "transient", message: expect.stringContaining("stalled") });
  });

  test("is not a reply that is slow and steady", async () => {
    const { url } = await listen((_request, response) => {
      response.writeHead(200, SSE);
      let left = 30;
      const timer = setInterval(() => (left-- > 0 ? response.write(delta("a")) : response.end(delta("", "stop"))), 50);
      response.on("close", () => clearInterval(timer));
    });
    const { ask } = await resolved({ model: "deepseek", baseUrl: url, answer: "real", settings: { stallSeconds: 1 } });
    expect((await ask()).parts).toMatchObject([{ text: "a".repeat(30) }]);
  });
});

test.each([
  [
    "moonshot/moonshot-v1-8k",
    404,
    { type: "resource_not_found_error", message: "Not found the model moonshot-v1-8k or Permission denied" },
    "Use --model moonshot/kimi-k2.7-code",
  ],
  ["ollama/qwen3", 404, { message: 'model "qwen3" not found' }, "ollama pull qwen3"],
  ["deepseek", 401, { message: `Your api key: ${KEY} is invalid` }, "Check the key in DEEPSEEK_API_KEY"],
  ["openai-compatible/m", 401, { message: "Unauthorized" }, "Set OPENAI_COMPATIBLE_API_KEY"],
  ["deepseek", 402, { message: "Insufficient Balance" }, "Add credit to your deepseek account"],
  ["deepseek", 400, { message: `Bad header Bearer ${KEY}` }, "Bad header Bearer [key]"],
])("%s failing with %d says what to do, and shows no key", async (model, status, body, advice) => {
  const env = { DEEPSEEK_API_KEY: KEY, MOONSHOT_API_KEY: KEY };
  const { ask } = await resolved({ model, env, baseUrl: "https://other.test/v1", answer: () => refusal(status, body) });
  const error = await failureOf(ask());
  expect(error.message).toContain(advice);
  expect(inspect(error, { depth: 9 })).not.toContain(KEY);
});

test("a base URL with no /v1 is pointed out", async () => {
  const { ask } = await resolved({ model: "m", baseUrl: "https://other.test/" });
  expect((await failureOf(ask())).message).toContain("try https://other.test/v1");
});
