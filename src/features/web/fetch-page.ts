import { lookup } from "node:dns/promises";
import { hostOf, isPrivateAddress, isPrivateHost } from "../../host/address.ts";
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
