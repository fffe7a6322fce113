import { BlockList, isIP } from "node:net";
import type { Dispatcher } from "undici";
import type { Env } from "./paths.ts";

export interface ProxyChoice {
  url: string;
  variable: string;
}

/** The proxy that the environment names for this address. As in curl, lower case wins. */
export function proxyFor(url: URL, env: Env): ProxyChoice | undefined {
  const lower = `${url.protocol.slice(0, -1)}_proxy`;
  const variable = [lower, lower.toUpperCase()].find((name) => env[name]?.trim());
  const value = variable && env[variable]?.trim();
  const exceptions = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  if (!value || exceptions.some((exception) => covers(exception, url))) return undefined;
  return { url: value.includes("://") ? value : `http://${value}`, variable };
}

/** A `fetch` through a proxy, which follows no redirect and has no time limit of its own. */
export function proxiedFetch(): (url: URL, init: RequestInit, proxy: string) => Promise<Response> {
  const dispatchers = new Map<string, Dispatcher>();
  return async (url, init, proxy) => {
    const manual = { ...init, redirect: "manual" } as const;
    if (process.versions.bun) return fetch(url, { ...manual, proxy, timeout: false } as RequestInit);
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

/** `*`, a name with its subdomains, an address or a CIDR range. A name or address may have a port. */
function covers(exception: string, url: URL): boolean {
  if (exception === "*") return true;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (bits) return inRange(host, network, Number(bits));
  const name = exception.replace(/^\*?\./, "");
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  const spellings = [host, url.hostname, `${url.hostname}:${port}`];
  return name !== "" && spellings.some((spelling) => spelling === name || spelling.endsWith(`.${name}`));
}

function inRange(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(host, family);
}
