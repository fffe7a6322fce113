import type { Usage } from "../kernel/message.ts";
import type { Provider } from "./presets.ts";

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
