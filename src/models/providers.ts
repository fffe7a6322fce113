// The providers, and what is known of their models without asking them.
import type { Usage } from "../kernel/message.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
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

/** US dollars for a million tokens. A cache rate that is absent equals `input`. */
export interface Rates {
  input: number;
  cached?: number;
  cacheWrite?: number;
  output: number;
}

export interface Price extends Rates {
  /** In rising order. A prompt of more than `above` tokens puts the whole request at that tier's rates. */
  tiers?: readonly (Rates & { above: number })[];
}

export const FREE: Price = { input: 0, output: 0 };

export interface ModelFacts {
  contextWindow?: number;
  maxOutput?: number;
  images?: boolean;
  reasons?: boolean;
  price?: Price;
}

type Tables = Readonly<Record<string, Readonly<Record<string, ModelFacts>>>>;

/** Its value goes in an `Authorization` header, where Anthropic's API keys go in `x-api-key`. */
export const BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN";
/** How a header in settings names an environment variable. */
export const VARIABLE_REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g;

/** In the order tried. */
export const PRESETS: readonly Provider[] = [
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

/** What is known of a provider's models, by id. Settings win over the catalogue, field by field. */
export async function modelsOf(provider: Provider): Promise<Map<string, ModelFacts>> {
  const models = new Map(Object.entries((await tablesFor(provider))[provider.name] ?? {}));
  for (const [id, facts] of Object.entries(provider.models ?? {})) models.set(id, { ...models.get(id), ...facts });
  return models;
}

/** scripts/catalogue.ts writes these. OpenRouter's is apart because it is four times the size of the rest. */
async function tablesFor({ name, kind }: Provider): Promise<Tables> {
  if (kind !== "vendor") return {};
  const file = name === "openrouter" ? import("./openrouter.generated.json") : import("./catalogue.generated.json");
  return (await file).default.providers;
}

/** Null when the price is unknown, or when the server did not say how many tokens it charged for. */
export function costOf(usage: Usage, price: Price | undefined): number | null {
  if (!price) return null;
  const rates = price.tiers?.findLast(({ above }) => usage.input > above) ?? price;
  const { input, cached = input, cacheWrite = input, output } = rates;
  if (usage.input + usage.output === 0 && input + output > 0) return null;
  const fresh = Math.max(0, usage.input - usage.cached - usage.cacheWrite);
  return (fresh * input + usage.cached * cached + usage.cacheWrite * cacheWrite + usage.output * output) / 1e6;
}
