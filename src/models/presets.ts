import type { Env } from "../host/paths.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import type { ModelFacts } from "./catalogue.ts";
import type { Protocol } from "./wire.ts";

export interface Provider {
  name: string;
  label: string;
  /** A `vendor` needs a key and is in the catalogue. A `server` is the user's own choice, and is asked what it has. */
  kind: "vendor" | "server";
  protocol: Protocol;
  /** The first that is set is used. */
  keyVariables: readonly string[];
  urlVariable?: string;
  baseUrl?: string;
  /** A second address, for a vendor whose keys each work at only one of the two. */
  twinUrl?: string;
  defaultModel?: string;
  /** How its own models' ids start, so that a bare id finds it. */
  family?: RegExp;
  /** Where a person gets a key. */
  keyPage?: string;
  headers?: Readonly<Record<string, string>>;
  models?: Readonly<Record<string, ModelFacts>>;
}

/** Its value goes in an `Authorization` header, where Anthropic's API keys go in `x-api-key`. */
export const BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN";

const REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;

/** In the order tried. */
const PRESETS: readonly Provider[] = [
  {
    name: "google",
    label: "Google Gemini",
    kind: "vendor",
    protocol: "gemini",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    urlVariable: "GOOGLE_GEMINI_BASE_URL",
    baseUrl: "https://generativelanguage.googleapis.com",
    defaultModel: "gemini-3.1-flash-lite",
    family: /^gemini-/,
    keyPage: "https://aistudio.google.com/apikey",
  },
  {
    name: "moonshot",
    label: "Moonshot Kimi",
    kind: "vendor",
    protocol: "chat",
    keyVariables: ["MOONSHOT_API_KEY"],
    urlVariable: "MOONSHOT_BASE_URL",
    baseUrl: "https://api.moonshot.cn/v1",
    twinUrl: "https://api.moonshot.ai/v1",
    defaultModel: "kimi-k2.7-code",
    family: /^(kimi|moonshot)-/,
    keyPage: "https://platform.kimi.ai/console/api-keys",
  },
  {
    name: "anthropic",
    label: "Anthropic Claude",
    kind: "vendor",
    protocol: "anthropic",
    keyVariables: ["ANTHROPIC_API_KEY", BEARER_VARIABLE],
    urlVariable: "ANTHROPIC_BASE_URL",
    baseUrl: "https://api.anthropic.com",
    defaultModel: "claude-sonnet-5-5",
    family: /^claude-/,
    keyPage: "https://platform.claude.com/settings/keys",
  },
  {
    name: "openai",
    label: "OpenAI",
    kind: "vendor",
    protocol: "responses",
    keyVariables: ["OPENAI_API_KEY"],
    urlVariable: "OPENAI_BASE_URL",
    baseUrl: "https://api.openai.com/v1",
    defaultModel: "gpt-6.1-terra",
    family: /^(gpt-(?!oss)|o\d)/,
    keyPage: "https://platform.openai.com/api-keys",
  },
  {
    name: "deepseek",
    label: "DeepSeek",
    kind: "vendor",
    protocol: "chat",
    keyVariables: ["DEEPSEEK_API_KEY"],
    baseUrl: "https://api.deepseek.com",
    defaultModel: "deepseek-flash",
    family: /^deepseek-[^:]*$/,
    keyPage: "https://platform.deepseek.com/api_keys",
  },
  {
    name: "openrouter",
    label: "OpenRouter",
    kind: "vendor",
    protocol: "chat",
    keyVariables: ["OPENROUTER_API_KEY"],
    baseUrl: "https://openrouter.ai/api/v1",
    defaultModel: "moonshotai/kimi-k2.7-code",
    keyPage: "https://openrouter.ai/keys",
  },
  {
    name: "ollama",
    label: "Ollama",
    kind: "server",
    protocol: "chat",
    keyVariables: ["OLLAMA_API_KEY"],
    urlVariable: "OLLAMA_HOST",
    baseUrl: "http://127.0.0.1:11434/v1",
  },
  {
    name: "openai-compatible",
    label: "Any Chat Completions server",
    kind: "server",
    protocol: "chat",
    keyVariables: ["OPENAI_COMPATIBLE_API_KEY"],
  },
];

/** The presets, with what settings change in them, and then the user's own. */
export function providersOf(settings: Settings): Provider[] {
  const providers = new Map(PRESETS.map((preset) => [preset.name, preset]));
  for (const [name, { apiKeyEnv, ...given }] of Object.entries(settings.providers ?? {})) {
    const base = providers.get(name) ?? {
      ...({ name, label: name, kind: "server", protocol: "chat", keyVariables: [] } as const),
      defaultModel: Object.keys(given.models ?? {})[0],
    };
    const keyVariables = apiKeyEnv ? [apiKeyEnv.replace(/^\$\{?|\}$/g, "")] : base.keyVariables;
    providers.set(name, { ...base, ...given, keyVariables, ...(given.baseUrl && { twinUrl: undefined }) });
  }
  return [...providers.values()];
}

export function providerNamed(name: string, providers: readonly Provider[]): Provider {
  const found = providers.find((provider) => provider.name === name);
  if (!found) throw new ConfigError(`There is no provider named "${name}".`);
  return found;
}

/** Those of the presets stay secret even when settings name another variable in their place. */
export function keyVariablesOf(providers: readonly Provider[]): string[] {
  return [...new Set([...PRESETS, ...providers].flatMap(({ keyVariables }) => keyVariables))];
}

/** The headers from settings, with each `${VAR}` filled in. */
export function headersOf({ name, headers }: Provider, env: Env): Provider["headers"] {
  const filled = (header: string, text: string): string =>
    text.replace(REFERENCE, (_, variable: string) => {
      const value = env[variable]?.trim();
      if (value) return value;
      throw new ConfigError(`providers.${name}.headers.${header} needs the environment variable ${variable}. Set it.`);
    });
  return headers && Object.fromEntries(Object.entries(headers).map(([header, text]) => [header, filled(header, text)]));
}

/** The credentials in headers: those written out, and the variables that hold the rest. */
export function headerSecrets(providers: readonly Provider[]): { values: string[]; variables: string[] } {
  const texts = providers
    .flatMap(({ headers }) => Object.entries(headers ?? {}))
    .flatMap(([header, text]) => (SECRET_HEADER.test(header) ? text.replace(/^(Bearer|Basic) /i, "") : []));
  return {
    values: texts.filter((text) => !text.includes("${")),
    variables: texts.flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, variable]) => variable ?? [])),
  };
}
