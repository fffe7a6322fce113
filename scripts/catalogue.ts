// Regenerates src/models/presets.generated.json and src/models/tables: npx tsx scripts/catalogue.ts [VERSION OF PI-AI]
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { locate } from "../src/host/paths.ts";
import { PRESETS, type Provider } from "../src/models/providers.ts";
import { PROTOCOLS, type Source, tableOf, withSource } from "../src/models/refresh.ts";

type Row = [name: string, label: string, keyVariable: string, defaultModel: string, more?: Partial<Provider>];

const FOLDER = "src/models/tables";

const plan = (source: string): Partial<Provider> => ({ source, plan: true });
const NAMED = { onlyIfNamed: true };
const [QWEN, MIMO, GLM] = ["qwen3.8-max", "mimo-v2.6-pro", "glm-5.4"];

/**
 * The providers whose address and protocol come from the source. Left out are those with a protocol of their own, and
 * those that admit only clients that they have approved.
 */
// biome-ignore format: a table
const ROWS: readonly Row[] = [
  ["groq", "Groq", "GROQ_API_KEY", "openai/gpt-oss-120b"],
  ["xai", "xAI Grok", "XAI_API_KEY", "grok-4.7"],
  ["cerebras", "Cerebras", "CEREBRAS_API_KEY", "gpt-oss-120b"],
  ["fireworks", "Fireworks", "FIREWORKS_API_KEY", "accounts/fireworks/models/kimi-k3", { protocol: "chat", routes: undefined }],
  ["together", "Together", "TOGETHER_API_KEY", "moonshotai/Kimi-K3"],
  ["zai", "Z.AI Coding Plan", "ZAI_API_KEY", GLM, plan("zai")],
  ["zai-cn", "Z.AI Coding Plan, China", "ZAI_CODING_CN_API_KEY", GLM, plan("zai-coding-cn")],
  ["qwen", "Qwen Token Plan", "QWEN_TOKEN_PLAN_API_KEY", QWEN, plan("qwen-token-plan")],
  ["qwen-cn", "Qwen Token Plan, China", "QWEN_TOKEN_PLAN_CN_API_KEY", QWEN, plan("qwen-token-plan-cn")],
  // Its Chat Completions route refuses clients that it does not know.
  ["kimi-code", "Kimi Code", "KIMI_API_KEY", "kimi-for-coding", { ...plan("kimi-coding"), protocol: "anthropic", baseUrl: "https://api.kimi.com/coding" }],
  ["minimax", "MiniMax", "MINIMAX_API_KEY", "MiniMax-M4"],
  ["minimax-cn", "MiniMax, China", "MINIMAX_CN_API_KEY", "MiniMax-M4"],
  ["xiaomi", "Xiaomi MiMo", "XIAOMI_API_KEY", MIMO, NAMED],
  ["xiaomi-ams", "Xiaomi Token Plan, Amsterdam", "XIAOMI_TOKEN_PLAN_AMS_API_KEY", MIMO, plan("xiaomi-token-plan-ams")],
  ["xiaomi-cn", "Xiaomi Token Plan, China", "XIAOMI_TOKEN_PLAN_CN_API_KEY", MIMO, plan("xiaomi-token-plan-cn")],
  ["xiaomi-sgp", "Xiaomi Token Plan, Singapore", "XIAOMI_TOKEN_PLAN_SGP_API_KEY", MIMO, plan("xiaomi-token-plan-sgp")],
  ["ant-ling", "Ant Ling", "ANT_LING_API_KEY", "Ling-3.2-flash"],
  ["baseten", "Baseten", "BASETEN_API_KEY", "zai-org/GLM-5.4", NAMED],
  ["nvidia", "NVIDIA", "NVIDIA_API_KEY", "moonshotai/kimi-k3.1-pro", NAMED],
  ["opencode", "OpenCode Zen", "OPENCODE_API_KEY", "claude-sonnet-5-5"],
  ["opencode-go", "OpenCode Go", "OPENCODE_API_KEY", "kimi-k3.1-pro", plan("opencode-go")],
  ["vercel", "Vercel AI Gateway", "AI_GATEWAY_API_KEY", "anthropic/claude-sonnet-5.5", { ...NAMED, source: "vercel-ai-gateway" }],
  ["meta", "Meta", "META_API_KEY", "muse-spark-1.3", NAMED],
  ["huggingface", "Hugging Face", "HF_TOKEN", "moonshotai/Kimi-K2.7-Code", NAMED],
];

function presetOf([name, label, variable, defaultModel, more = {}]: Row, source: Source): Provider {
  const urls = new Map(source.modelsOf(more.source ?? name).map(({ api, baseUrl }) => [PROTOCOLS[api], baseUrl]));
  const protocol = urls.has("chat") ? "chat" : [...urls.keys()].find(Boolean);
  if (!protocol) throw new Error(`${name} speaks none of our protocols.`);
  const others = [...urls].filter(([other]) => other && other !== protocol);
  const routes = others.length > 0 ? Object.fromEntries(others) : undefined;
  const found = { protocol, baseUrl: urls.get(protocol), routes };
  return { name, label, kind: "vendor", later: true, keyVariables: [variable], defaultModel, ...found, ...more };
}

/** One entry a line, so that an update can be reviewed. */
function tableText(preset: Provider, source: Source): string {
  const table = tableOf(preset, source);
  if (!table[preset.defaultModel ?? ""]) throw new Error(`${preset.name} no longer has ${preset.defaultModel}.`);
  const rows = Object.entries(table).map(([id, facts]) => `  ${JSON.stringify(id)}: ${JSON.stringify(facts)}`);
  return `{\n${rows.join(",\n")}\n}\n`;
}

function writeTables(presets: readonly Provider[], source: Source): void {
  const texts = new Map(presets.map((preset) => [preset.name, tableText(preset, source)]));
  rmSync(FOLDER, { recursive: true });
  mkdirSync(FOLDER);
  for (const [name, text] of texts) writeFileSync(`${FOLDER}/${name}.generated.json`, text);
  const index = [
    "// Written by scripts/catalogue.ts. A run loads only its own provider's table.",
    "export const TABLES: Readonly<Record<string, () => Promise<{ default: unknown }>>> = {",
    ...[...texts.keys()].sort().map((name) => `  "${name}": () => import("./${name}.generated.json"),`),
    "};\n",
  ];
  writeFileSync(`${FOLDER}/index.generated.ts`, index.join("\n"));
}

await withSource(process.argv[2] ?? "latest", locate(undefined), (source) => {
  const generated = ROWS.map((row) => presetOf(row, source));
  const written = PRESETS.filter(({ kind, name }) => kind === "vendor" && !ROWS.some(([taken]) => taken === name));
  writeTables([...written, ...generated], source);
  const rows = generated.map((preset) => `  ${JSON.stringify(preset)}`).join(",\n");
  const text = `{\n"source": "@earendil-works/pi-ai (MIT)",\n"version": "${source.version}",\n"presets": [\n${rows}\n]\n}\n`;
  writeFileSync("src/models/presets.generated.json", text);
});
