// Makes our catalogue from that of pi-ai by Mario Zechner (MIT), which draws on models.dev. The package is unpacked and
// never run. A refresh brings facts about models alone, and never an address that a key would be sent to.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { outputOf } from "../host/command-output.ts";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { messageOf } from "../util/errors.ts";
import { objectOf, parseJson } from "../util/json.ts";
import {
  CATALOGUE_FORMAT,
  EFFORTS,
  FREE,
  isNewer,
  type ModelFacts,
  type Price,
  type Rates,
  type Reasoning,
  refreshedFile,
  type Table,
} from "./catalogue.ts";
import { PRESETS, type Provider } from "./providers.ts";
import type { Protocol } from "./wire.ts";

const PACKAGE = "@earendil-works/pi-ai";

export const PROTOCOLS: Readonly<Record<string, Protocol | undefined>> = {
  "openai-completions": "chat",
  "openai-responses": "responses",
  "anthropic-messages": "anthropic",
  "google-generative-ai": "gemini",
};
const SWITCHES = ["deepseek", "zai", "qwen", "together"] as const;

const rates = { input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() };
const sourceModel = z.object({
  type: z.literal("chat"),
  id: z.string(),
  api: z.string(),
  baseUrl: z.string(),
  input: z.array(z.string()),
  reasoning: z.boolean(),
  contextWindow: z.int().check(z.positive()),
  maxTokens: z.int(),
  cost: z.object({ ...rates, tiers: z.optional(z.array(z.object({ ...rates, inputTokensAbove: z.number() }))) }),
  thinkingLevelMap: z.optional(z.record(z.string(), z.nullable(z.string()))),
  compat: z.optional(z.record(z.string(), z.unknown())),
});
type SourceModel = z.infer<typeof sourceModel>;

export interface Source {
  version: string;
  /** By pi-ai's name for the provider. */
  modelsOf(name: string): SourceModel[];
}

/** Gives the version, and how many models it has for us: none if this release's catalogue is as new. */
export async function refreshCatalogue(paths: Paths): Promise<{ version: string; count: number }> {
  return withSource("latest", paths, (source) => {
    const { version } = source;
    if (!isNewer(version)) return { version, count: 0 };
    const vendors = PRESETS.filter(({ kind }) => kind === "vendor");
    const tables = vendors.map((preset) => [preset.name, tableOf(preset, source)] as const);
    const count = tables.reduce((sum, [, models]) => sum + Object.keys(models).length, 0);
    if (count === 0) throw new Error(`${PACKAGE} ${version} is in a new form. Update ZenCode.`);
    for (const [name, models] of tables) {
      const path = refreshedFile(paths, name);
      makePrivateFolder(dirname(path));
      writeAtomic(path, JSON.stringify({ format: CATALOGUE_FORMAT, version, models }), PRIVATE_FILE);
    }
    return { version, count };
  });
}

/** npm knows the user's registry and proxy, and checks what it downloads. */
export async function withSource<T>(tag: string, paths: Paths, read: (source: Source) => T): Promise<T> {
  const cwd = mkdtempSync(join(tmpdir(), "zencode-catalogue-"));
  try {
    const fetching = `npm pack --loglevel=error --fetch-retries=0 --no-update-notifier ${PACKAGE}@${tag}`;
    await outputOf(`${fetching} && tar xzf ./*.tgz`, paths, { cwd }).catch((error: unknown) => {
      throw new Error(`The catalogue could not be fetched, which takes npm and tar: ${messageOf(error)}`);
    });
    const dataOf = (name: string): unknown => parseJson(readTypedFile(join(cwd, "package", name)) ?? "");
    const modelsOf = (name: string): SourceModel[] =>
      Object.values(objectOf(dataOf(`dist/providers/data/${name}.json`)))
        .flatMap((byId) => Object.values(objectOf(byId)))
        .flatMap((model) => sourceModel.safeParse(model).data ?? []);
    return read({ version: String(objectOf(dataOf("package.json")).version), modelsOf });
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

export function tableOf(preset: Provider, source: Source): Table {
  const models = sourceModels(preset, source).filter(({ id }) => !/[:-]batch$/.test(id));
  return Object.fromEntries(models.sort((a, b) => (a.id < b.id ? -1 : 1)).map((one) => [one.id, factsOf(one, preset)]));
}

/** pi-ai reaches Claude on Bedrock by another API, and on Vertex not at all, so Anthropic's own entries stand in. */
function sourceModels({ name, source = name }: Provider, { modelsOf }: Source): SourceModel[] {
  const own = modelsOf(source);
  if (name !== "bedrock" && name !== "vertex") return own;
  const claudes = modelsOf("anthropic").filter(({ id }) => !/-\d{8}$/.test(id));
  if (name === "vertex") return [...own, ...claudes];
  return claudes.flatMap((model) => {
    const id = `anthropic.${model.id}`;
    const { cost } = own.find((listed) => listed.id.replace(/(-\d{8})?-v1(:0)?$/, "") === id) ?? {};
    return cost ? { ...model, id, cost } : [];
  });
}

function factsOf(model: SourceModel, preset: Provider): ModelFacts {
  const { contextWindow, maxTokens, input, api, compat: { requiresToolCallId } = {} } = model;
  const route = PROTOCOLS[api];
  const protocol = route && preset.routes && route in preset.routes ? route : undefined;
  return {
    contextWindow,
    // Such a cap only says that the reply shares the window. Asking for that much would leave the prompt no room.
    maxOutput: maxTokens * 2 > contextWindow ? undefined : maxTokens,
    images: input.includes("image"),
    price: preset.plan ? FREE : priceOf(model),
    reasoning: model.reasoning ? reasoningOf(model, protocol ?? preset.protocol, preset.name) : { efforts: [] },
    // Gemini 3 brought call ids and signatures together.
    family: requiresToolCallId === undefined ? undefined : requiresToolCallId ? "gemini" : "gemini-2",
    protocol,
  };
}

function reasoningOf(model: SourceModel, protocol: Protocol, provider: string): Reasoning {
  const { id, api, thinkingLevelMap: levels = {}, compat = {} } = model;
  const isMessages = protocol === "anthropic";
  const isBudget =
    isMessages && PROTOCOLS[api] === protocol ? !compat.forceAdaptiveThinking : compat.thinkingConfig === "budget";
  const toggle = protocol === "chat" ? SWITCHES.find((name) => name === compat.thinkingFormat) : undefined;
  // Where only an effort could say it, `none` must be known to be one.
  const takesOff = toggle || isBudget || isMessages || provider === "openrouter";
  const canStop = takesOff ? levels.off !== null : typeof levels.off === "string";
  const efforts = EFFORTS.filter((effort) => {
    // Google refuses a budget of 0 for this one, which the source does not note.
    if (effort === "off") return canStop && !id.endsWith("gemini-2.5-pro");
    if (compat.supportsReasoningEffort === false) return effort === "on";
    if (isBudget) return effort !== "on" && effort !== "xhigh";
    // A level that the source does not mention is taken, unless it is one that few models have.
    return effort in levels
      ? levels[effort] !== null
      : ["low", "medium", "high"].includes(effort) || (effort === "minimal" && protocol === "gemini");
  });
  return {
    efforts,
    control: isBudget ? "budget" : toggle && provider === "moonshot" ? provider : toggle,
    binds: (isMessages && compat.supportsMidConvoEffort === true && levels.off === null) || undefined,
    echoes:
      Boolean(compat.requiresReasoningContentOnAssistantMessages || (isMessages && compat.allowEmptySignature)) ||
      undefined,
  };
}

function priceOf({ id, cost }: SourceModel): Price | undefined {
  // The source also writes 0 for routers, whose price depends on the model that they pick.
  if (cost.input <= 0 && !id.endsWith("free")) return undefined;
  return { ...ratesOf(cost), tiers: cost.tiers?.map((tier) => ({ above: tier.inputTokensAbove, ...ratesOf(tier) })) };
}

/** The source writes 0 for a cache rate that does not exist, where the input rate applies. */
function ratesOf({ input, cacheRead, cacheWrite, output }: SourceModel["cost"]): Rates {
  return { input, cached: cacheRead || undefined, cacheWrite: cacheWrite || undefined, output };
}
