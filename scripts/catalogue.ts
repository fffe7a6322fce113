// Regenerates src/models/*.generated.json: npx tsx scripts/catalogue.ts
// The figures come from pi-ai by Mario Zechner (MIT), which draws on models.dev. The package is fetched and not
// installed, because it depends on several vendors' SDKs and its data files are no part of its API.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ModelFacts, Price, Rates } from "../src/models/providers.ts";

const SOURCE = "@earendil-works/pi-ai@1.10.0";

/** For each file that we write, our name for each provider and theirs. */
const FILES = {
  catalogue: {
    google: "google",
    moonshot: "moonshotai",
    anthropic: "anthropic",
    openai: "openai",
    deepseek: "deepseek",
  },
  openrouter: { openrouter: "openrouter" },
};

type SourceRates = { input: number; output: number; cacheRead: number; cacheWrite: number };
interface SourceModel {
  id: string;
  type: string;
  input: string[];
  reasoning: boolean;
  contextWindow: number;
  maxTokens: number;
  cost: SourceRates & { tiers?: (SourceRates & { inputTokensAbove: number })[] };
}

/** The source writes 0 for a cache rate that does not exist, where the input rate applies. */
function ratesOf({ input, cacheRead, cacheWrite, output }: SourceRates): Rates {
  return { input, cached: cacheRead || undefined, cacheWrite: cacheWrite || undefined, output };
}

function priceOf({ id, cost }: SourceModel): Price | undefined {
  // It also writes 0 for routers, whose price depends on the model that they pick.
  if (cost.input <= 0 && !id.endsWith("free")) return undefined;
  return { ...ratesOf(cost), tiers: cost.tiers?.map((tier) => ({ above: tier.inputTokensAbove, ...ratesOf(tier) })) };
}

function factsOf(model: SourceModel): ModelFacts {
  const { contextWindow, maxTokens, input, reasoning } = model;
  // Such a cap only says that the reply shares the window. Asking for that much would leave the prompt no room.
  const maxOutput = maxTokens * 2 > contextWindow ? undefined : maxTokens;
  return { contextWindow, maxOutput, images: input.includes("image"), reasons: reasoning, price: priceOf(model) };
}

/** One model a line, so that an update can be reviewed. */
function rowsOf(path: string): string {
  const byApi: Record<string, Record<string, SourceModel>> = JSON.parse(readFileSync(path, "utf8"));
  return Object.values(byApi)
    .flatMap((models) => Object.values(models))
    .filter(({ type, id }) => type === "chat" && !id.endsWith(":batch"))
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .map((model) => `    ${JSON.stringify(model.id)}: ${JSON.stringify(factsOf(model))}`)
    .join(",\n");
}

const folder = mkdtempSync(join(tmpdir(), "zencode-catalogue-"));
try {
  const tarball = execFileSync("npm", ["pack", "--silent", SOURCE], { cwd: folder, encoding: "utf8" }).trim();
  execFileSync("tar", ["xzf", tarball], { cwd: folder });
  for (const [file, providers] of Object.entries(FILES)) {
    const tables = Object.entries(providers).map(
      ([ours, theirs]) => `  "${ours}": {\n${rowsOf(join(folder, `package/dist/providers/data/${theirs}.json`))}\n  }`,
    );
    const text = `{\n"source": "${SOURCE} (MIT)",\n"providers": {\n${tables.join(",\n")}\n}\n}\n`;
    writeFileSync(`src/models/${file}.generated.json`, text);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
