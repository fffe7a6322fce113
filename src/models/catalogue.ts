import type { Price } from "./cost.ts";
import type { Provider } from "./presets.ts";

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
