import { type Fetch, isLoopback, openTransport } from "../host/http.ts";
import type { Env } from "../host/paths.ts";
import { type ProxyChoice, proxyFor } from "../host/proxy.ts";
import { codeOf, ModelError, messageOf } from "../util/errors.ts";

/** A request that got no answer from the server. Its message already says what to do. */
export class ReachError extends ModelError {}

interface Route {
  url: URL;
  proxy: ProxyChoice | undefined;
  setting: string;
}

/** An address that never answered is more likely wrong than down. */
const RETRIES_IF_NEVER_REACHED = 2;

/** Node's codes and Bun's. */
const REFUSED = /ECONNREFUSED|ConnectionRefused/;
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [REFUSED, "the connection was refused"],
  [/ENOTFOUND|EAI_AGAIN/, "no such host was found"],
  [/ETIME|TIMEOUT/i, "it did not answer"],
  [/UNREACH/, "there is no route to it"],
  [/ECONNRESET|EPIPE|UND_ERR_SOCKET|ConnectionClosed/, "the connection was closed"],
];

interface FetchOptions {
  returnsRedirects?: boolean;
  keepalive?: boolean;
  /** What the user changes to correct the address, in words for an error. */
  setting?: string;
}

/**
 * A `fetch` that honours the proxy variables in `env`, and follows no redirect, since a key would go with it. It
 * rejects with a ModelError that says what to do.
 */
export function openFetch(env: Env, options: FetchOptions = {}): Fetch {
  const { returnsRedirects = false, keepalive = true, setting = "--base-url" } = options;
  const send = openTransport();
  const reached = new Set<string>();

  return async (input, init = {}) => {
    const url = new URL(String(input));
    const proxy = proxyFor(url, env);
    if (proxy && !(/^https?:/i.test(proxy.url) && URL.canParse(proxy.url))) {
      const advice = `${proxy.variable} must name an HTTP or HTTPS proxy, such as http://127.0.0.1:7890.`;
      throw new ReachError("invalid", advice);
    }
    const route = { url, proxy, setting };
    const response = await send(url, { ...init, keepalive, proxy: proxy?.url }).catch((error: unknown) => {
      init.signal?.throwIfAborted();
      throw unreachable(error, route, reached.has(url.origin));
    });
    const location =
      !returnsRedirects && response.status >= 300 && response.status < 400 && response.headers.get("location");
    if (location || (proxy && response.status === 407)) {
      await response.body?.cancel();
      throw location ? redirected(url, location) : unreachable(new Error("407"), route, false);
    }
    reached.add(url.origin);
    return response;
  };
}

/** The error and its causes, the deepest last. */
export function withCauses(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...withCauses(error.cause)] : [error];
}

function unreachable(error: unknown, route: Route, reachedBefore: boolean): ReachError {
  const { url, proxy } = route;
  const chain = withCauses(error);
  const codes = chain.map(codeOf).join(" ");
  const detail = messageOf(chain.at(-1)).trim().replace(/\.$/, "") || codes.trim();
  const through = proxy ? ` through the proxy ${new URL(proxy.url).host}` : "";
  const failed = `Could not reach ${url.origin}${through}`;
  const lasting = (text: string): ReachError => new ReachError("invalid", `${failed}: ${text}`);

  if (/ALTNAME|CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/.test(codes)) {
    return lasting(
      `its certificate is out of date or is for another name (${detail}). Check the address and this machine's clock.`,
    );
  }
  if (/CERT|UNABLE_TO_VERIFY/.test(codes)) {
    return lasting(
      `its certificate is not trusted (${detail}). If your network or server uses a private authority, set NODE_EXTRA_CA_CERTS to that authority's PEM file.`,
    );
  }
  if (/EPROTO|ERR_SSL/.test(codes) && !reachedBefore) {
    return lasting("no TLS connection could be made. If the server speaks plain HTTP, start its address with http://.");
  }
  if (proxy && /\b407\b/.test(detail)) {
    return lasting(`the proxy wants a login. Set ${proxy.variable} to http://USER:PASSWORD@HOST:PORT.`);
  }
  const cause = CAUSES.find(([code]) => code.test(codes))?.[1] ?? detail;
  const advice = `${cause}. ${remedyFor(route)}`;
  // On this machine nothing stands between us and the server, so it is simply not running.
  if (!reachedBefore && !proxy && isLoopback(url.href) && REFUSED.test(codes)) return lasting(advice);
  return new ReachError("transient", `${failed}: ${advice}`, {
    retries: reachedBefore ? undefined : RETRIES_IF_NEVER_REACHED,
  });
}

function remedyFor({ url, proxy, setting }: Route): string {
  if (proxy) return `Check ${proxy.variable}, or add ${url.hostname} to NO_PROXY.`;
  if (isLoopback(url.href)) return `Start the server, or correct ${setting}.`;
  return "Check your connection and that address. Behind a proxy, set HTTPS_PROXY.";
}

function redirected(url: URL, location: string): ReachError {
  const target = location.split("?")[0];
  return new ReachError(
    "invalid",
    `${url.origin} redirects to ${target}. A key is not sent on to another address: if you trust that one, make it the base URL.`,
  );
}
