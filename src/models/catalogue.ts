// What is known of a model without asking it: its window, its price, and how it is told to think.
import { join } from "node:path";
import { smallText } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import type { Usage } from "../kernel/message.ts";
import type { Thinking } from "../kernel/model.ts";
import { objectOf, parseJson, stringOf } from "../util/json.ts";
import presets from "./presets.generated.json";
import { PRESETS, type Provider } from "./providers.ts";
import { TABLES } from "./tables/index.generated.ts";
import type { Endpoint, Protocol } from "./wire.ts";

/** Of the files that a refresh writes. */
export const CATALOGUE_FORMAT = 1;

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

/** In rising order. `on` is the one level of a model that thinks as it sees fit. */
export const EFFORTS = ["off", "minimal", "low", "medium", "high", "xhigh", "max", "on"] as const;
export type Effort = (typeof EFFORTS)[number];

export interface Reasoning {
  /** The levels that it takes, in rising order. Empty if it cannot think. */
  efforts: readonly Effort[];
  /** How it is given a level, where that is not its protocol's effort alone: as tokens, or with one vendor's switch. */
  control?: "budget" | "deepseek" | "moonshot" | "zai" | "qwen" | "together";
  /** It ties a thinking block to all that came before it, which compaction or a new tool changes. */
  binds?: boolean;
  /** Each earlier reply must come back with its reasoning, even an empty or unsigned one. */
  echoes?: boolean;
}

/** Whose rules for schemas and signatures a model has. Those of `gemini-2` have no signatures, and no images in results. */
export type Family = "gemini" | "gemini-2" | "kimi" | "deepseek";

const FAMILY_NAMES: readonly (readonly [Family, RegExp])[] = [
  ["gemini-2", /gemini-[12]\b/i],
  ["gemini", /gemini/i],
  ["kimi", /kimi/i],
  ["deepseek", /(^|\/)deepseek/i],
];

export interface ModelFacts {
  contextWindow?: number;
  maxOutput?: number;
  images?: boolean;
  price?: Price;
  reasoning?: Reasoning;
  family?: Family;
  /** Where it is not its provider's usual one. */
  protocol?: Protocol;
}

export type Table = Readonly<Record<string, ModelFacts>>;

/** By id. A refresh wins over what came with this release, and settings over both, field by field. */
export async function modelsOf(provider: Provider, paths?: Paths): Promise<Map<string, ModelFacts>> {
  const bundled = provider.kind === "vendor" && (await bundledTable(provider));
  const models = new Map(Object.entries({ ...bundled, ...(bundled && paths && refreshedTable(provider, paths)) }));
  for (const [id, facts] of Object.entries(provider.models ?? {})) models.set(id, { ...models.get(id), ...facts });
  return models;
}

async function bundledTable({ name }: Provider): Promise<Table> {
  return objectOf((await TABLES[name]?.())?.default) as Table;
}

export function refreshedFile({ dataDir }: Paths, provider: string): string {
  return join(dataDir, "catalogue", `${provider}.json`);
}

function refreshedTable({ name }: Provider, paths: Paths): Table {
  const text = smallText(refreshedFile(paths, name));
  const { format, version, models } = objectOf(text && parseJson(text));
  return format === CATALOGUE_FORMAT && isNewer(stringOf(version)) ? (objectOf(models) as Table) : {};
}

/** Than the catalogue that came with this release. */
export function isNewer(version: string): boolean {
  // Not `localeCompare`, which would load a collator at every start.
  const sortable = (text: string): string => text.replace(/\d+/g, (number) => number.padStart(9, "0"));
  return sortable(version) > sortable(presets.version);
}

/** A gateway, a deployment or a dated snapshot has a maker's model under a longer id, which thinks as that one does. */
export async function reasoningOfNamesake(id: string): Promise<Reasoning | undefined> {
  const plain = (text: string): string => `-${text.toLowerCase().replace(/[^a-z\d]+/g, "-")}-`;
  const makers = PRESETS.filter(({ ownIds }) => ownIds);
  const known = (await Promise.all(makers.map(bundledTable))).flatMap((table) => Object.entries(table));
  const [longest] = known.filter(([name]) => plain(id).includes(plain(name))).sort(([a], [b]) => b.length - a.length);
  return longest?.[1].reasoning;
}

/** The catalogue's source says this only of Google's own models. Behind a gateway, nothing but the id tells. */
export function familyOf({ model, family }: Endpoint): Family | undefined {
  return family ?? FAMILY_NAMES.find(([, name]) => name.test(model))?.[0];
}

/** The lowest of the model's levels that is at least the one asked for, or else its highest. */
export function nearestEffort(wanted: Thinking | undefined, efforts: readonly Effort[]): Effort | undefined {
  return wanted && (efforts.find((effort) => EFFORTS.indexOf(effort) >= EFFORTS.indexOf(wanted)) ?? efforts.at(-1));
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
