import type { IncomingMessage } from "node:http";

const CONNECT_MS = 10_000;
/** With Node's 250 ms for each of a host's addresses, a distant host is never reached. */
const ADDRESS_MS = 1000;
const DRAIN_MS = 250;
const BODYLESS = [204, 205, 304];

/**
 * As much of `fetch` as the vendors' SDKs use. Node's own takes longer to make its first request, and gives up on a
 * server that is silent for 300 s, as a slow local model can be. The default agent keeps connections alive.
 */
export async function nodeFetch(url: URL, init: RequestInit): Promise<Response> {
  const { method, headers, body, signal, keepalive = true } = init;
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const isPlain = body == null || typeof body === "string" || body instanceof Uint8Array;
  const payload = isPlain ? body : Buffer.from(await new Response(body).arrayBuffer());
  const options = {
    method,
    headers: Object.fromEntries(new Headers(headers)),
    agent: keepalive ? undefined : false,
    timeout: CONNECT_MS,
    autoSelectFamilyAttemptTimeout: ADDRESS_MS,
  };
  const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
    signal?.throwIfAborted();
    const outgoing = request(url, options, resolve).on("error", reject);
    // Not the `signal` option: just as a response ends, it raises its error on a socket that nobody listens to.
    const abort = (): void => {
      reject(signal?.reason);
      outgoing.destroy();
    };
    signal?.addEventListener("abort", abort);
    outgoing.on("close", () => signal?.removeEventListener("abort", abort));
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
  if (BODYLESS.includes(status)) incoming.resume();
  const stream = BODYLESS.includes(status) ? null : bodyOf(incoming);
  return new Response(stream, { status, statusText, headers: received });
}

/** Not `Readable.toWeb`, which on Node 20 can throw an uncaught error when it is cancelled. */
function bodyOf(incoming: IncomingMessage): ReadableStream<Uint8Array> {
  const chunks = incoming[Symbol.asyncIterator]();
  const drain = async (): Promise<void> => {
    while (!(await chunks.next()).done);
  };
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel() {
      // An SDK stops reading at the last event. The response's end is just behind it, and frees the connection.
      const timer = setTimeout(() => incoming.destroy(), DRAIN_MS).unref();
      void drain()
        .catch(() => {})
        .finally(() => clearTimeout(timer));
    },
  });
}
