import type { ServerResponse } from "node:http";
import { NO_USAGE, resultOf, userMessage } from "../../src/kernel/message.ts";
import { loadAdapter } from "../../src/models/adapters.ts";
import { modelsOf, reasoningOfNamesake } from "../../src/models/catalogue.ts";
import { connectionTo } from "../../src/models/connection.ts";
import { PRESETS } from "../../src/models/providers.ts";
import { MADE_UP_KEY, type Script, startModel } from "../support/model-server.ts";

export const TARGETS = {
  chat: { protocol: "chat", provider: "moonshot", model: "kimi-k2.7-code" },
  gemini: { protocol: "gemini", provider: "google", model: "gemini-3.1-flash-lite" },
  anthropic: { protocol: "anthropic", provider: "anthropic", model: "claude-sonnet-5-5" },
  responses: { protocol: "responses", provider: "openai", model: "gpt-6.1-terra" },
};
export const PROTOCOLS = Object.keys(TARGETS);
export const LOCAL = { protocol: "chat", provider: "openai-compatible", model: "mock" };

export const tool = (name, properties = {}) => ({
  name,
  description: `The ${name} tool.`,
  parameters: { type: "object", properties },
});
export const TOOLS = [
  tool("read", { path: { type: "string" }, limit: { type: "integer" } }),
  tool("write", {
    path: { type: "string" },
    content: { type: "string" },
    tags: { type: "array", items: { type: "string" } },
  }),
];

export const user = (text) => userMessage("person", text);
export const callsOf = (reply) => reply.parts.filter(({ type }) => type === "call");
export const answered = (reply) => [reply, ...callsOf(reply).map((call) => resultOf(call, "ok", `ran ${call.name}`))];
export const foreign = (parts, stop = "end") => ({
  ...{ role: "assistant", origin: "chat:other/model", parts, stop },
  ...{ usage: NO_USAGE, costUsd: null },
});

/** An adapter for the server at `url`. `seen` is what the latest request showed and how often it was alive. */
export async function adapterAt(url: string, target) {
  const { headers, ...given } = { apiKey: MADE_UP_KEY, ...(typeof target === "string" ? TARGETS[target] : target) };
  const { protocol, provider, apiKey } = given;
  const connection = connectionTo(
    { name: provider, protocol, headers },
    { env: {}, key: apiKey && { value: apiKey }, baseUrl: `${url}/v1` },
  );
  const preset = PRESETS.find(({ name }) => name === provider);
  const listed = preset && (await modelsOf(preset)).get(given.model)?.reasoning;
  const reasoning = listed ?? (await reasoningOfNamesake(given.model));
  const adapter = await loadAdapter({ ...connection, reasoning, listed: Boolean(listed), seesImages: true, ...given });
  const seen = { deltas: [], alive: 0 };
  function ask(messages = [user("Hi.")], { signal = new AbortController().signal, ...more } = {}) {
    Object.assign(seen, { deltas: [], alive: 0 });
    const request = {
      system: "Be brief.",
      tools: TOOLS,
      cacheKey: "session-1",
      readBlob: Buffer.from,
      messages,
      ...more,
    };
    return adapter(request, { signal, emit: (delta) => seen.deltas.push(delta), alive: () => seen.alive++ });
  }
  const shown = (type = "text_delta") =>
    seen.deltas.flatMap((delta) => (delta.type === type ? delta.text : [])).join("");
  return { ask, seen, shown };
}

/** An adapter and the scripted server that it talks to. */
export async function connect(target, script: Script = [], options = {}) {
  const model = await startModel(script, options);
  return { model, last: () => model.requests.at(-1), ...(await adapterAt(model.url, target)) };
}

/** A scripted reply that is exactly this body. */
export const respond = (body, status = 200, headers = {}) => ({
  raw: (response: ServerResponse) =>
    response
      .writeHead(status, { "content-type": "text/event-stream", ...headers })
      .end(typeof body === "string" ? body : JSON.stringify(body)),
});
export const frames = (events) =>
  events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`).join("");
export const sse = (...events) => respond(frames(events));
export const delta = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });
export const failureOf = (reply: Promise<unknown>) =>
  reply.then(
    () => Promise.reject(new Error("The request did not fail.")),
    (error) => error,
  );
