import type { Env } from "../host/paths.ts";
import { ConfigError } from "../util/errors.ts";
import { baseUrlOf } from "./address.ts";
import { eitherHost, openFetch } from "./fetch.ts";
import { headersOf } from "./headers.ts";
import { checkSendable, type Key } from "./keys.ts";
import type { Provider } from "./presets.ts";

/** One provider at one address, with the only key that may be sent there. */
export interface Connection {
  provider: Provider;
  baseUrl: string;
  key: Key | undefined;
  fetch: typeof fetch;
}

export interface ConnectionOptions {
  env: Env;
  key: Key | undefined;
  baseUrl?: string;
  /** In place of the network. */
  fetch?: typeof fetch;
}

/** Checks the address and the key. It sends nothing. */
export function connectionTo(provider: Provider, options: ConnectionOptions): Connection {
  const { env, key, fetch: send = openFetch(env) } = options;
  const { name, twinUrl } = provider;
  const baseUrl = baseUrlOf(provider, env, options.baseUrl);
  if (!baseUrl) {
    throw new ConfigError(
      `${name} has no address. Give one, as in --base-url http://localhost:8080/v1, or set providers.${name}.baseUrl in settings.`,
    );
  }
  if (key) checkSendable(key);
  const pinned = options.baseUrl || env[provider.urlVariable ?? ""]?.trim();
  const fetch = twinUrl && !pinned ? eitherHost(send, baseUrl, twinUrl) : send;
  return { provider: { ...provider, headers: headersOf(provider, env) }, baseUrl, key, fetch };
}
