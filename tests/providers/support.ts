import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { userMessage } from "../../src/kernel/message.ts";
import { loadKeys } from "../../src/models/keys.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { type Files, project } from "../support/project.ts";

/** Listens on loopback until the test ends. */
export async function listen(given: RequestListener | Server, scheme = "http") {
  const server = typeof given === "function" ? createServer(given) : given;
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  const { port } = server.address() as AddressInfo;
  return { url: `${scheme}://127.0.0.1:${port}`, port, sockets, close };
}

/** Serves JSON by path, and 404 for the rest. */
export async function pages(byPath: Record<string, unknown>) {
  const seen = [];
  const server = await listen((request, response) => {
    seen.push({ path: request.url, headers: request.headers });
    const page = byPath[request.url];
    if (request.method === "POST") response.writeHead(200, SSE).end(chatStream());
    else if (page === undefined) response.writeHead(404).end();
    else response.end(typeof page === "string" ? page : JSON.stringify(page));
  });
  return { ...server, seen };
}

export const SSE = { "content-type": "text/event-stream" };

export function chatStream(usage: object = { prompt_tokens: 1000, completion_tokens: 100 }) {
  const chunk = { choices: [{ index: 0, delta: { content: "Hi." }, finish_reason: "stop" }], usage };
  return `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`;
}

export const chatReply = (usage?: object) => new Response(chatStream(usage), { headers: SSE });
export const refusal = (status: number, error: object) => Response.json({ error }, { status });

/** A scripted reply that is an HTTP error. */
export const failWith = (status: number, error: object, headers = {}) => ({
  raw: (response) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify({ error })),
});

type Setup = {
  env?: Record<string, string>;
  files?: Files;
  settings?: object;
  /** Stands in for the network, so that a vendor's real address is never reached. `"real"` is for loopback. */
  answer?: "real" | ((url: string) => Response | Promise<Response>);
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  apiKey?: string;
  thinking?: string;
  folder?: ReturnType<typeof project>;
};

export async function resolved({ env, files, settings = {}, answer = () => refusal(404, {}), ...choice }: Setup) {
  const { folder = project(files) } = choice;
  const paths = { ...locate(folder.dir, { ...folder.env, ...env }), startDir: folder.dir };
  const notices: string[] = [];
  const sent: { url: string; headers: Record<string, string>; body: string }[] = [];
  const keys = await loadKeys({ paths, settings, warn: (text) => notices.push(text) });
  const fake = async (url, init) => {
    const body = await new Response(init.body).text();
    sent.push({ url: String(url), headers: Object.fromEntries(new Headers(init.headers)), body });
    return (answer as (url: string) => Response)(String(url));
  };
  const model = await resolveModel({
    ...{ apiKey: undefined, ...choice, paths, settings, keys },
    emit: (event) => notices.push(event.text),
    fetch: answer === "real" ? undefined : fake,
  });
  const ask = (messages = [userMessage("person", "Hello")], signal = new AbortController().signal) =>
    model.reply(
      { system: "Be brief.", tools: [], messages, cacheKey: "key", readBlob: () => new Uint8Array() },
      { signal, emit() {} },
    );
  return { model, ask, sent, notices, keys };
}

export function failureOf(promise: Promise<unknown>) {
  return promise.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  );
}
