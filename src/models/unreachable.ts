import type { ProxyChoice } from "../host/proxy.ts";
import { codeOf, ModelError, messageOf } from "../util/errors.ts";
import { isLoopback } from "./address.ts";

/** A request that got no answer from the server. Its message already says what to do. */
export class ReachError extends ModelError {}

export interface Route {
  url: URL;
  proxy: ProxyChoice | undefined;
  reachedBefore: boolean;
}

/** An address that never answered is more likely wrong than down. */
const RETRIES_IF_NEVER_REACHED = 2;

/** Node's codes and Bun's. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/ECONNREFUSED|ConnectionRefused/, "the connection was refused"],
  [/ENOTFOUND|EAI_AGAIN/, "no such host was found"],
  [/ETIME|TIMEOUT/i, "it did not answer"],
  [/UNREACH/, "there is no route to it"],
  [/ECONNRESET|EPIPE|UND_ERR_SOCKET|ConnectionClosed/, "the connection was closed"],
];

function withCauses(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...withCauses(error.cause)] : [error];
}

export function unreachable(error: unknown, { url, proxy, reachedBefore }: Route): ReachError {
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
  const retries = reachedBefore ? undefined : RETRIES_IF_NEVER_REACHED;
  return new ReachError("transient", `${failed}: ${cause}. ${remedyFor(url, proxy)}`, { retries });
}

function remedyFor(url: URL, proxy: ProxyChoice | undefined): string {
  if (proxy) return `Check ${proxy.variable}, or add ${url.hostname} to NO_PROXY.`;
  if (isLoopback(url.href)) return "Start the server, or correct --base-url.";
  return "Check your connection and the base URL. Behind a proxy, set HTTPS_PROXY.";
}

export function unusableProxy({ variable }: ProxyChoice): ReachError {
  return new ReachError("invalid", `${variable} must name an HTTP or HTTPS proxy, such as http://127.0.0.1:7890.`);
}

export function redirected(url: URL, location: string): ReachError {
  const target = location.split("?")[0];
  return new ReachError(
    "invalid",
    `${url.origin} redirects to ${target}. A key is not sent on to another address: if you trust that one, make it the base URL.`,
  );
}
