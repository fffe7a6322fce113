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

type Body = AsyncIterable<Uint8Array> & { cancel(): Promise<void> };

/**
 * What we use of a `Response`. On Node, the first real one loads a whole HTTP client, which is a quarter of a start.
 * Header names are in lower case.
 */
export interface Answer extends Pick<Response, "ok" | "status" | "statusText" | "text" | "json"> {
  headers: Iterable<[string, string]> & { get(name: string): string | null | undefined };
  body: Body | null;
}

export type Fetch = (url: RequestInfo | URL, init?: RequestInit) => Promise<Answer>;

export function isLoopback(url: string): boolean {
  return /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
}

/**
 * How every HTTP request is made. It follows no redirect, and waits as long as the server takes. Both runtimes read
 * NODE_EXTRA_CA_CERTS themselves.
 */
export function openTransport(): (url: URL, request: HttpRequest) => Promise<Answer> {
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
      return (await undici.fetch(url, options)) as unknown as Answer;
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
async function direct(url: URL, init: RequestInit, addresses: HttpRequest["addresses"]): Promise<Answer> {
  const { method, headers = {}, body, signal, keepalive = true } = init;
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const isPlain = body == null || typeof body === "string" || body instanceof Uint8Array;
  const payload = isPlain ? body : Buffer.from(await new Response(body).arrayBuffer());
  const options = {
    method,
    headers: Symbol.iterator in headers ? Object.fromEntries(headers) : headers,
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
  const { statusCode: status = 0, statusMessage: statusText = "" } = incoming;
  const received = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (BODYLESS.includes(status)) incoming.resume();
  const stream = BODYLESS.includes(status) ? null : bodyOf(await unpacked(incoming));
  async function text(): Promise<string> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of stream ?? []) chunks.push(chunk);
    return new TextDecoder().decode(Buffer.concat(chunks));
  }
  return {
    ok: status >= 200 && status < 300,
    status: Math.min(status, 599), // some sites refuse with 999, which a Response cannot hold
    statusText,
    headers: new Map(received),
    body: stream,
    text,
    json: async () => JSON.parse(await text()),
  };
}

/** For a library, which wants a real `Response`. */
export function asStandardFetch(send: Fetch): typeof fetch {
  return async (url, init) => {
    const answer = await send(url, init);
    if (answer instanceof Response) return answer;
    const { status, statusText, headers, body } = answer;
    const chunks = body?.[Symbol.asyncIterator]();
    // Not `Readable.toWeb`, which on Node 20 can throw an uncaught error when it is cancelled.
    const stream =
      chunks &&
      new ReadableStream({
        async pull(controller) {
          const { done, value } = await chunks.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
        cancel: () => void chunks.return?.().catch(() => {}),
      });
    return new Response(stream, { status, statusText, headers: [...headers] });
  };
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

function bodyOf(incoming: Readable): Body {
  const chunks = incoming[Symbol.asyncIterator]();
  // One chunk ahead, since a stream that breaks drops what it holds.
  let ahead = chunks.next();
  ahead.catch(() => {});
  function next(): Promise<IteratorResult<Uint8Array>> {
    const current = ahead;
    ahead = chunks.next();
    ahead.catch(() => {});
    return current;
  }
  async function drain(): Promise<void> {
    while (!(await next()).done);
  }
  async function cancel(): Promise<void> {
    // A reader stops reading at the last event. The response's end is just behind it, and frees the connection.
    const timer = setTimeout(() => incoming.destroy(), DRAIN_MS).unref();
    void drain()
      .catch(() => {})
      .finally(() => clearTimeout(timer));
  }
  const leave = (): Promise<IteratorResult<Uint8Array>> => cancel().then(() => ({ done: true, value: undefined }));
  return { cancel, [Symbol.asyncIterator]: () => ({ next, return: leave }) };
}
