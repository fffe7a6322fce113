import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";

const CONNECT_MS = 10_000;
const BODYLESS = [204, 205, 304];

/**
 * As much of `fetch` as the vendors' SDKs use. Node's own takes longer to make its first request, and gives up on a
 * server that is silent for 300 s, as a slow local model can be. The default agent keeps connections alive.
 */
export async function nodeFetch(url: URL, { method, headers, body, signal }: RequestInit): Promise<Response> {
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const payload = body == null || typeof body === "string" ? body : Buffer.from(await new Response(body).arrayBuffer());
  const options = { method, headers: Object.fromEntries(new Headers(headers)), timeout: CONNECT_MS };
  const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(url, { ...options, signal: signal ?? undefined }, resolve).on("error", reject);
    outgoing.on("timeout", () => {
      if (outgoing.socket?.connecting) outgoing.destroy(Object.assign(new Error("No answer"), { code: "ETIMEDOUT" }));
    });
    outgoing.end(payload);
  });
  const { statusCode: status = 0, statusMessage: statusText, headersDistinct } = incoming;
  const received = Object.entries(headersDistinct).map(([name, values = []]): [string, string] => [
    name,
    values.join(", "),
  ]);
  const stream = BODYLESS.includes(status) ? void incoming.resume() : (Readable.toWeb(incoming) as ReadableStream);
  return new Response(stream, { status, statusText, headers: received });
}
