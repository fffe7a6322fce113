import type { Env } from "../host/paths.ts";
import { ConfigError } from "../util/errors.ts";
import type { Provider } from "./presets.ts";

const OLLAMA_PORT = "11434";

export function isLoopback(url: string): boolean {
  return /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
}

/** `given`, else the provider's variable, else settings or the preset. It has no slash at its end. */
export function baseUrlOf(provider: Provider, env: Env, given?: string): string | undefined {
  const { name, urlVariable = "", protocol } = provider;
  const fromEnv = env[urlVariable]?.trim();
  const text = given?.trim() || fromEnv || provider.baseUrl;
  if (!text) return undefined;
  const source = given ? "The base URL" : fromEnv ? urlVariable : `The base URL of ${name}`;
  if (name === "ollama") return ollamaUrl(text, source);
  const url = checkedUrl(text, source);
  // These two SDKs add the version themselves.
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
