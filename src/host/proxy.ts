import { hostOf, inRange, portOf } from "./address.ts";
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

/** `*`, a name with its subdomains, an address or a CIDR range. A name or address may have a port. */
function covers(exception: string, url: URL): boolean {
  if (exception === "*") return true;
  const host = hostOf(url);
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (bits) return inRange(host, network, Number(bits));
  const name = exception.replace(/^\*?\./, "");
  const spellings = [host, url.hostname, `${url.hostname}:${portOf(url)}`];
  return name !== "" && spellings.some((spelling) => spelling === name || spelling.endsWith(`.${name}`));
}
