import { lookup } from "node:dns/promises";
import { BlockList, isIP } from "node:net";
import { openTransport } from "../../host/http.ts";
import type { Env, Paths } from "../../host/paths.ts";
import { proxyFor } from "../../host/proxy.ts";
import type { Action, Effect, Live, Output } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { pageText } from "./page-text.ts";

const MAX_REDIRECTS = 5;
const MAX_URL = 4096;
const SECONDS = 30;
const HEADERS = {
  accept: "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1",
  "user-agent": "ZenCode",
};
/** IANA's special-purpose ranges: this machine, private networks, cloud metadata, and what does not route. */
const IPV4 =
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32";
const IPV6 = "::/96 64:ff9b:1::/48 100::/64 2001::/32 fc00::/7 fe80::/9 ff00::/8";

type Hop = Output | { redirect: URL };

export function plan({ env }: Paths, given: string): Action {
  const first = parse(/^[a-z][\w+.-]*:(?!\d)/i.test(given.trim()) ? given.trim() : `https://${given.trim()}`);
  return {
    title: `fetch ${first.href}`,
    effects: [effectOf(first)],
    async run(live) {
      let url = first;
      for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        const hop = await visit(url, env, live);
        if (!("redirect" in hop)) return hop;
        const title = `follow a redirect to ${hop.redirect.href}`;
        const refusal =
          hop.redirect.host === url.host ? undefined : await live.request(title, [effectOf(hop.redirect)]);
        if (refusal) return { status: "denied", content: `${url.href} redirects to ${hop.redirect.href}. ${refusal}` };
        url = hop.redirect;
      }
      throw new Error(`${first.href} redirects more than ${MAX_REDIRECTS} times.`);
    },
  };
}

function parse(text: string, base?: URL): URL {
  if (text.length > MAX_URL) throw new Error(`A URL is limited to ${MAX_URL} characters.`);
  const url = URL.canParse(text, base) ? new URL(text, base) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`${text} is not an http or https URL.`);
  // In `https://trusted.example@other.example`, a person approves the wrong host.
  if (url.username || url.password) throw new Error("A URL with a name or password in it is not fetched.");
  return url;
}

function effectOf(url: URL, isPrivate = isPrivateHost(hostOf(url))): Effect {
  return { type: "network", target: hostOf(url), private: isPrivate };
}

async function visit(url: URL, env: Env, live: Live): Promise<Hop> {
  const proxy = proxyFor(url, env)?.url;
  const addresses = await lookup(hostOf(url), { all: true }).catch(() => []);
  // Behind a proxy, this machine may be unable to look up outside names at all.
  if (addresses.length === 0 && !proxy) throw new Error(`The host ${hostOf(url)} was not found.`);
  if (!isPrivateHost(hostOf(url)) && addresses.some(({ address }) => isPrivateAddress(address))) {
    const refusal = await live.request(`fetch ${url.href}`, [effectOf(url, true)]);
    if (refusal) return { status: "denied", content: refusal };
  }

  const ending = new AbortController();
  const late = AbortSignal.timeout(SECONDS * 1000);
  const signal = AbortSignal.any([ending.signal, late, live.signal]);
  try {
    const answer = await openTransport()(url, { headers: HEADERS, signal, keepalive: false, proxy, addresses });
    const { status } = answer;
    const location = status >= 300 && status < 400 && answer.headers.get("location");
    if (location) return { redirect: parse(location, url) };
    const text = await pageText(answer, url);
    if (status >= 400) return { status: "error", content: `HTTP ${status}\n${text.slice(0, 1000)}` };
    return { content: text, display: { type: "summary", text: `${text.length} characters from ${url.host}` } };
  } catch (error) {
    const cause = late.aborted ? `No whole answer came within ${SECONDS} s.` : messageOf(error);
    throw new Error(`Could not fetch ${url.href}. ${cause}`);
  } finally {
    ending.abort(); // closes the connection, if the body was not read to its end
  }
}

function isPrivateAddress(address: string): boolean {
  const ranges = new BlockList();
  for (const [network = "", bits] of `${IPV4} ${IPV6}`.split(" ").map((range) => range.split("/"))) {
    const isV4 = isIP(network) === 4;
    ranges.addSubnet(network, Number(bits), isV4 ? "ipv4" : "ipv6");
    if (!isV4) continue;
    // NAT64 and 6to4 carry an IPv4 address inside an IPv6 one. BlockList itself sees through the mapped form.
    const hex = Buffer.from(network.split(".").map(Number)).toString("hex").replace(/^..../, "$&:");
    ranges.addSubnet(`64:ff9b::${hex}`, 96 + Number(bits), "ipv6");
    ranges.addSubnet(`2002:${hex}::`, 16 + Number(bits), "ipv6");
  }
  return ranges.check(address, isIP(address) === 4 ? "ipv4" : "ipv6");
}

/** A URL's host, without the brackets of an IPv6 address or a last dot. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, "");
}

/** Whether the host is private on its face. A name is looked up only after the user's yes, as a lookup is traffic too. */
export function isPrivateHost(host: string): boolean {
  return isIP(host) ? isPrivateAddress(host) : /(^|\.)(localhost|local|internal)$|^[^.]+$/.test(host);
}
