import type { Env } from "../host/paths.ts";
import { proxiedFetch, proxyFor } from "../host/proxy.ts";
import { nodeFetch } from "./node-fetch.ts";
import { redirected, unreachable, unusableProxy } from "./unreachable.ts";

/**
 * A `fetch` that honours the proxy variables in `env`, waits as long as the server takes, and follows no redirect,
 * since a key would go with it. Both runtimes read NODE_EXTRA_CA_CERTS themselves. It rejects with a ModelError that
 * says what to do.
 */
export function openFetch(env: Env, { returnsRedirects = false, keepalive = true } = {}): typeof fetch {
  const viaProxy = proxiedFetch();
  const reached = new Set<string>();

  function send(url: URL, init: RequestInit, proxy: string | undefined): Promise<Response> {
    if (proxy) return viaProxy(url, init, proxy);
    if (!process.versions.bun) return nodeFetch(url, init);
    return fetch(url, { ...init, redirect: "manual", proxy: false, timeout: false } as RequestInit);
  }

  return async (input, init = {}) => {
    const url = new URL(String(input));
    const proxy = proxyFor(url, env);
    if (proxy && !(/^https?:/i.test(proxy.url) && URL.canParse(proxy.url))) throw unusableProxy(proxy);
    const response = await send(url, { ...init, keepalive }, proxy?.url).catch((error: unknown) => {
      init.signal?.throwIfAborted();
      throw unreachable(error, { url, proxy, reachedBefore: reached.has(url.origin) });
    });
    const location =
      !returnsRedirects && response.status >= 300 && response.status < 400 && response.headers.get("location");
    if (location || (proxy && response.status === 407)) {
      await response.body?.cancel();
      throw location ? redirected(url, location) : unreachable(new Error("407"), { url, proxy, reachedBefore: false });
    }
    reached.add(url.origin);
    return response;
  };
}

/** Sends to `first` until it turns out that only `second` takes the key. Whichever accepts it is kept. */
export function eitherHost(send: typeof fetch, first: string, second: string): typeof fetch {
  let accepted: string | undefined;
  return async (input, init) => {
    let failure: unknown;
    let refusal: Response | undefined;
    for (const base of accepted ? [accepted] : [first, second]) {
      try {
        await refusal?.body?.cancel();
        const response = await send(String(input).replace(first, base), init);
        if (response.ok) accepted = base;
        if (response.status !== 401) return response;
        refusal = response;
      } catch (error) {
        init?.signal?.throwIfAborted();
        failure ??= error;
      }
    }
    // One refusal proves nothing about the key while the other host could not be asked.
    if (failure || !refusal) throw failure;
    return refusal;
  };
}
