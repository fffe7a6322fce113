import type { Env } from "../host/paths.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import type { Table } from "./catalogue.ts";
import generated from "./presets.generated.json";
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
  /** The address of each further protocol that some of its models speak. Null for the same address. */
  routes?: Readonly<Partial<Record<Protocol, string | null>>>;
  /** For a cloud, whose address depends on the account. `needs` names the variable that it cannot do without. */
  cloud?: { needs: string; baseUrl(env: Env): string | undefined; keyCommand?: string };
  defaultModel?: string;
  /** How its own models' ids start, so that a bare id finds it. */
  ownIds?: RegExp;
  /** Where a person gets a key. */
  keyPage?: string;
  headers?: Readonly<Record<string, string>>;
  models?: Table;
  apiKeyCommand?: string;
  /** Where a browser signs in to it. */
  loginUrl?: string;
  /** It is paid for by the month, so its tokens cost nothing, and its allowance resets. */
  plan?: boolean;
  /** US dollars for each search, if it has a hosted one. */
  searchFee?: number;
  /** Its name in pi-ai's catalogue, if that is another. */
  source?: string;
  /** Its variable is often set for other purposes, so it is never the default. */
  onlyIfNamed?: boolean;
  /** It came after the first release, when its name and variable were free for users to give meanings of their own. */
  later?: boolean;
}

/** Its value goes in an `Authorization` header, where Anthropic's API keys go in `x-api-key`. */
export const BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN";
/** How a header in settings names an environment variable. */
export const VARIABLE_REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g;

const FIRST: readonly Provider[] = [
  {
    name: "google",
    label: "Google Gemini",
    kind: "vendor",
    protocol: "gemini",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    urlVariable: "GOOGLE_GEMINI_BASE_URL",
    baseUrl: "https://generativelanguage.googleapis.com",
    defaultModel: "gemini-3.1-flash-lite",
    ownIds: /^gemini-/,
    searchFee: 0.014,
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
    source: "moonshotai",
    ownIds: /^(kimi|moonshot)-/,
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
    ownIds: /^claude-/,
    searchFee: 0.01,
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
    ownIds: /^(gpt-(?!oss)|o\d)/,
    searchFee: 0.01,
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
    ownIds: /^deepseek-[^:]*$/,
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
    loginUrl: "https://openrouter.ai",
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

const ACCOUNTS: readonly Omit<Provider, "kind">[] = [
  {
    name: "chatgpt",
    label: "ChatGPT",
    protocol: "responses",
    keyVariables: [],
    baseUrl: "https://api.openai.com/v1",
    loginUrl: "https://auth.openai.com",
    defaultModel: "gpt-6.1-terra",
    plan: true,
    source: "openai-codex",
  },
  {
    name: "bedrock",
    label: "Amazon Bedrock",
    protocol: "anthropic",
    keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
    cloud: {
      needs: "AWS_REGION",
      baseUrl: (env) =>
        `https://bedrock-mantle.${env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1"}.api.aws/anthropic`,
    },
    defaultModel: "anthropic.claude-sonnet-5-5",
    source: "amazon-bedrock",
  },
  {
    name: "azure",
    label: "Azure OpenAI",
    protocol: "responses",
    routes: { chat: null },
    keyVariables: ["AZURE_OPENAI_API_KEY"],
    urlVariable: "AZURE_OPENAI_BASE_URL",
    cloud: {
      needs: "AZURE_OPENAI_ENDPOINT",
      baseUrl: ({ AZURE_OPENAI_ENDPOINT: url }) =>
        url && `${url.trim().replace(/(\/openai(\/v1)?)?\/*$/, "")}/openai/v1`,
    },
    defaultModel: "gpt-6.1-terra",
    onlyIfNamed: true,
  },
  {
    name: "vertex",
    label: "Google Vertex AI",
    protocol: "gemini",
    routes: { anthropic: null },
    keyVariables: [],
    cloud: {
      needs: "GOOGLE_CLOUD_PROJECT",
      baseUrl({ GOOGLE_CLOUD_PROJECT: project, GOOGLE_CLOUD_LOCATION: given }) {
        const location = given || "global";
        const region = location.includes("-") ? `${location}-aiplatform` : `aiplatform.${location}.rep`;
        const host = `${location === "global" ? "aiplatform" : region}.googleapis.com`;
        return project && `https://${host}/v1/projects/${project}/locations/${location}`;
      },
      keyCommand: "gcloud auth print-access-token",
    },
    defaultModel: "gemini-3.1-flash-lite",
    source: "google-vertex",
    onlyIfNamed: true,
  },
];

/** In the order tried. */
export const PRESETS: readonly Provider[] = [
  ...FIRST,
  ...ACCOUNTS.map((account) => ({ ...account, kind: "vendor" as const, later: true })),
  ...(generated.presets as Provider[]),
];

/** The first presets, the user's own providers and the later presets, with what settings change in them. */
export function providersOf(settings: Settings): Provider[] {
  const providers = new Map(FIRST.map((preset) => [preset.name, preset]));
  for (const [name, { apiKeyEnv, ...given }] of Object.entries(settings.providers ?? {})) {
    const preset = PRESETS.find((one) => one.name === name);
    const own = {
      name,
      label: name,
      kind: "server",
      protocol: "chat",
      keyVariables: preset?.keyVariables ?? [],
    } as const;
    const isOwn = !preset || (preset.later && given.baseUrl);
    const base = isOwn ? { ...own, defaultModel: Object.keys(given.models ?? {})[0] } : preset;
    const keyVariables = apiKeyEnv ? [apiKeyEnv.replace(/^\$\{?|\}$/g, "")] : base.keyVariables;
    providers.set(name, { ...base, ...given, keyVariables, ...(given.baseUrl && { twinUrl: undefined }) });
  }
  return [...providers.values(), ...PRESETS.filter(({ name }) => !providers.has(name))];
}

export function providerNamed(name: string, providers: readonly Provider[]): Provider {
  const found = providers.find((provider) => provider.name === name);
  if (!found) throw new ConfigError(`There is no provider named "${name}".`);
  return found;
}
