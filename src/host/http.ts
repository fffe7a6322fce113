import type { LookupAddress } from "node:dns";
import type { IncomingMessage } from "node:http";
import type { LookupFunction } from "node:net";
import type { Readable } from "node:stream";
import type { Dispatcher } from "undici";

const CONNECT_MS = 10_000;
/** With Node's 250 ms for each of a host's addresses, a distant host is never reached. */
const ADDRESS_MS = 1000;
const DRAIN_MS = 250;
const BODYLESS = [204, 205, 304];

export interface HttpRequest extends RequestInit {
  proxy?: string;
  /** With no proxy, the only addresses to connect to, so that a name cannot resolve elsewhere once it has been judged. */
  addresses?: readonly LookupAddress[];
}

export function isLoopback(url: string): boolean {
  return /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
}

/**
 * How every HTTP request is made. It follows no redirect, and waits as long as the server takes. Both runtimes read
 * NODE_EXTRA_CA_CERTS themselves.
 */
export function openTransport(): (url: URL, request: HttpRequest) => Promise<Response> {
  const dispatchers = new Map<string, Dispatcher>();
  return async (url, { proxy, addresses, ...init }) => {
    const manual = { ...init, redirect: "manual" } as const;
    // Bun's own `fetch` starts at once, but cannot be held to an address.
    if (process.versions.bun && (proxy || !addresses)) {
      return fetch(url, { ...manual, proxy: proxy ?? false, timeout: false } as RequestInit);
    }
    if (!proxy) return direct(url, init, addresses);

    const { default: undici } = await import("undici");
    const dispatcher =
      dispatchers.get(proxy) ??
      new undici.ProxyAgent({ uri: proxy, proxyTunnel: false, headersTimeout: 0, bodyTimeout: 0 });
    const isKept = init.keepalive !== false;
    if (isKept) dispatchers.set(proxy, dispatcher);
    const headers = [...new Headers(init.headers)];
    const options = { ...manual, headers, dispatcher } as Parameters<typeof undici.fetch>[1];
    try {
      return (await undici.fetch(url, options)) as unknown as Response;
    } finally {
      // It closes once the body has been read.
      if (!isKept) dispatcher.close().catch(() => {});
    }
  };
}

/**
 * Node's own `fetch` takes longer to make its first request, and gives up on a server that is silent for 300 s, as a
 * slow local model can be. The default agent keeps connections alive.
 */
async function direct(url: URL, init: RequestInit, addresses: HttpRequest["addresses"]): Promise<Response> {
  const { method, headers, body, signal, keepalive = true } = init;
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const isPlain = body == null || typeof body === "string" || body instanceof Uint8Array;
  const payload = isPlain ? body : Buffer.from(await new Response(body).arrayBuffer());
  const options = {
    method,
    headers: Object.fromEntries(new Headers(headers)),
    agent: keepalive && !addresses ? undefined : false,
    ...(addresses && { lookup: lookupOf(addresses) }),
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
  const { statusCode: status = 0, statusMessage: statusText } = incoming;
  const received = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (BODYLESS.includes(status)) incoming.resume();
  const stream = BODYLESS.includes(status) ? null : bodyOf(await unpacked(incoming));
  // Some sites refuse with 999, which a Response cannot hold.
  return new Response(stream, { status: Math.min(status, 599), statusText, headers: received });
}

export function lookupOf(addresses: readonly LookupAddress[]): LookupFunction {
  return (_name, { all }, found) =>
    all ? found(null, [...addresses]) : found(null, addresses[0]?.address ?? "", addresses[0]?.family);
}

/** Some servers compress although nobody asked. */
async function unpacked(incoming: IncomingMessage): Promise<Readable> {
  const encoding = incoming.headers["content-encoding"];
  if (encoding !== "gzip" && encoding !== "deflate" && encoding !== "br") return incoming;
  const [{ pipeline }, zlib] = await Promise.all([import("node:stream"), import("node:zlib")]);
  return pipeline(incoming, encoding === "br" ? zlib.createBrotliDecompress() : zlib.createUnzip(), () => {});
}

/** Not `Readable.toWeb`, which on Node 20 can throw an uncaught error when it is cancelled. */
function bodyOf(incoming: Readable): ReadableStream<Uint8Array> {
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
      // A reader stops reading at the last event. The response's end is just behind it, and frees the connection.
      const timer = setTimeout(() => incoming.destroy(), DRAIN_MS).unref();
      void drain()
        .catch(() => {})
        .finally(() => clearTimeout(timer));
    },
  });
}
