import type { Subcommand } from "../../kernel/feature.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { formatTokens } from "../../util/figures.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { type ModelInfo, openModels, type ProviderInfo } from "../models.ts";

/** A provider with more models than this shows only its default until a filter asks for them. */
const LONGEST_LIST = { withKey: 60, withoutKey: 8 };

const HOW_TO_USE: Readonly<Record<string, string>> = {
  ollama: "--model ollama/ID, for any model that ollama list shows",
  "openai-compatible": "--model openai-compatible/ID --base-url URL",
  local: "--model local runs a small model inside ZenCode",
};
const LOCAL: ProviderInfo = { name: "local", label: "Embedded", needsKey: false, hasKey: false, models: [] };

export const models: Subcommand<typeof FOLDER_FLAGS> = {
  takes: ["[FILTER]"],
  about: `Lists the providers in the order tried, which of them have a key, and their known models. It sends nothing.
With FILTER, only the models whose PROVIDER/ID holds each of its words.`,
  flags: FOLDER_FLAGS,
  async run({ values, positionals }) {
    const known = await openModels(values);
    for (const warning of known.warnings) process.stderr.write(`zencode: ${escapeControls(warning)}\n`);
    const words = positionals.join(" ").toLowerCase().split(/\s+/).filter(Boolean);
    const sections = [...(await known.providers()), LOCAL].flatMap((provider) => sectionOf(provider, words));
    const text =
      sections.length === 0
        ? `No listed model matches "${words.join(" ")}". Any id still works, as --model PROVIDER/ID.`
        : `${sections.join("\n\n")}\n\n* marks a provider's default. Prices are US dollars for a million tokens in / out.\nChoose with --model PROVIDER/ID. Ids that are not listed work too.`;
    process.stdout.write(`${escapeControls(text)}\n`);
    return EXIT.done;
  },
};

function sectionOf(provider: ProviderInfo, words: readonly string[]): string[] {
  const { name, defaultModel } = provider;
  const matches = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const matching = provider.models.filter(({ id }) => matches(id));
  if (matching.length === 0 && !matches(name)) return [];
  const folded = words.length === 0 && matching.length > LONGEST_LIST[provider.hasKey ? "withKey" : "withoutKey"];
  const shown = folded ? matching.filter(({ id }) => id === defaultModel) : matching;
  const width = Math.max(...shown.map(({ id }) => id.length));
  const lines = shown.map((model) => `${model.id === defaultModel ? "*" : " "} ${rowOf(model, width)}`);
  if (folded) lines.push(`  and ${matching.length - shown.length} more: zencode models ${name}`);
  if (lines.length === 0) lines.push(`  ${HOW_TO_USE[name] ?? `--model ${name}/ID`}`);
  return [[`${name}: ${keyStateOf(provider)}`, ...lines].join("\n")];
}

function keyStateOf({ keySource, needsKey, keyVariable }: ProviderInfo): string {
  if (keySource) return `✓ key from ${keySource}`;
  if (needsKey) return `no key (set ${keyVariable})`;
  return keyVariable ? `no key (set ${keyVariable} if it needs one)` : "needs no key";
}

function rowOf({ id, contextWindow, price, images }: ModelInfo, width: number): string {
  const dollars = (rate: number): string => `$${rate.toFixed(rate > 0 && rate < 0.1 ? 3 : 2)}`;
  const size = contextWindow ? formatTokens(contextWindow) : "?";
  const rates = price ? `${dollars(price.input).padStart(6)} / ${dollars(price.output)}` : "price unknown";
  return `${id.padEnd(width)}  ${size.padStart(5)}  ${rates.padEnd(16)}  ${images ? "images" : ""}`.trimEnd();
}
