import type { Answer, Fetch } from "../host/http.ts";
import type { Env } from "../host/paths.ts";
import { ConfigError } from "../util/errors.ts";
import { openFetch } from "./fetch.ts";
import { checkSendable, type Key } from "./keys.ts";
import { BEARER_VARIABLE, type Provider, VARIABLE_REFERENCE } from "./providers.ts";
import { isVertex } from "./wire.ts";

const OLLAMA_PORT = "11434";

/** One provider at one address, with the only key that may be sent there. */
export interface Connection {
  provider: Provider;
  baseUrl: string;
  key: Key | undefined;
  /** For every request, with the key unless `fetch` adds a fresh one. The names are in lower case. */
  headers: Readonly<Record<string, string>>;
  fetch: Fetch;
}

interface ConnectionOptions {
  env: Env;
  key: Key | undefined;
  baseUrl?: string;
  /** In place of the network. */
  fetch?: Fetch;
}

/** Checks the address and the key. It sends nothing. */
export function connectionTo(provider: Provider, options: ConnectionOptions): Connection {
  const { env, key, fetch: send = openFetch(env) } = options;
  const { name, twinUrl } = provider;
  const baseUrl = baseUrlOf(provider, env, options.baseUrl);
  if (!baseUrl && provider.cloud)
    throw new ConfigError(`${name} has no address. Set ${provider.cloud.needs} in the environment.`);
  if (!baseUrl) {
    throw new ConfigError(
      `${name} has no address. Give one, as in --base-url http://localhost:8080/v1, or set providers.${name}.baseUrl in settings.`,
    );
  }
  if (key) checkSendable(key);
  const pinned = options.baseUrl || env[provider.urlVariable ?? ""]?.trim();
  const fetch = twinUrl && !pinned ? eitherHost(send, baseUrl, twinUrl) : send;
  const keyHeader = (value: string): Record<string, string> => {
    if (isVertex(baseUrl) || key?.variable === BEARER_VARIABLE) return { authorization: `Bearer ${value}` };
    if (provider.protocol === "gemini") return { "x-goog-api-key": value };
    return provider.protocol === "anthropic" ? { "x-api-key": value } : { authorization: `Bearer ${value}` };
  };
  const headers = { ...(key && !key.renew && keyHeader(key.value)), ...headersOf(provider, env) };
  return { provider, baseUrl, key, headers, fetch: key?.renew ? renewing(fetch, key.renew, keyHeader) : fetch };
}

/** Gives each request a key that has not expired. If the server thinks otherwise, it gets one newer key. */
function renewing(
  send: Fetch,
  renew: NonNullable<Key["renew"]>,
  keyHeader: (value: string) => Record<string, string>,
): Fetch {
  return async (input, init = {}) => {
    const sendWith = (value: string): Promise<Answer> =>
      send(input, { ...init, headers: { ...keyHeader(value), ...init.headers } });
    const first = await renew(undefined, init.signal);
    const response = await sendWith(first);
    if (response.status !== 401) return response;
    await response.body?.cancel();
    return sendWith(await renew(first, init.signal));
  };
}

/** The protocol's own, and then those from settings, with each `${VAR}` filled in. */
function headersOf({ name, protocol, headers: given }: Provider, env: Env): Connection["headers"] {
  const headers: Record<string, string> = { "user-agent": "zencode" };
  if (protocol === "anthropic") headers["anthropic-version"] = "2023-06-01";
  for (const [header, text] of Object.entries(given ?? {})) {
    const setting = `providers.${name}.headers.${header}`;
    const value = text.trim().replace(VARIABLE_REFERENCE, (_, variable: string) => {
      const found = env[variable]?.trim();
      if (!found) throw new ConfigError(`${setting} needs the environment variable ${variable}. Set it.`);
      return found;
    });
    // Checked here, because the platform's own message would quote the value.
    if (/[^\t -~]/.test(value)) throw new ConfigError(`${setting} has a character that cannot be sent.`);
    if (value) headers[header.toLowerCase()] = value;
  }
  return headers;
}

/** `given`, else the provider's variable, else settings or the preset. It has no slash at its end. */
export function baseUrlOf(provider: Provider, env: Env, given?: string): string | undefined {
  const { name, urlVariable = "", protocol } = provider;
  const fromEnv = env[urlVariable]?.trim();
  const text = given?.trim() || fromEnv || provider.baseUrl || provider.cloud?.baseUrl(env);
  if (!text) return undefined;
  const source = given ? "The base URL" : fromEnv ? urlVariable : `The base URL of ${name}`;
  if (name === "ollama") return ollamaUrl(text, source);
  const url = checkedUrl(text, source);
  // These two adapters add the version themselves.
  return protocol === "gemini" || protocol === "anthropic" ? url.replace(/\/v1(beta)?$/, "") : url;
}

export function checkedUrl(text: string, source: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The text is not quoted, as it may hold a password, or be a key that was pasted in the wrong place.
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ConfigError(
      `${source} must be an address that starts with http:// or https://, such as http://localhost:8080/v1.`,
    );
  }
  if (url.username || url.password || url.search) {
    throw new ConfigError(
      `${source} cannot hold a password or a query. Put credentials in the provider's key or "headers".`,
    );
  }
  return url.origin + url.pathname.replace(/(\/chat\/completions)?\/*$/, "");
}

/** As Ollama reads OLLAMA_HOST: `host`, `:port`, `host:port` or a URL. It is often the address that it listens on. */
function ollamaUrl(text: string, source: string): string {
  const bare = !text.includes("://");
  const url = new URL(checkedUrl(bare ? `http://${text.replace(/^:(?=\d)/, "127.0.0.1:")}` : text, source));
  if (bare && !/:\d+(\/|$)/.test(text)) url.port = OLLAMA_PORT;
  if (url.hostname === "0.0.0.0" || url.hostname === "[::]") url.hostname = "127.0.0.1";
  return `${url.href.replace(/(\/v1|\/api)?\/?$/, "")}/v1`;
}

/** Sends to `first` until it turns out that only `second` takes the key. Whichever accepts it is kept. */
function eitherHost(send: Fetch, first: string, second: string): Fetch {
  let accepted: string | undefined;
  return async (input, init) => {
    let failure: unknown;
    let refusal: Answer | undefined;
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
