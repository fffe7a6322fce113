import type { Subcommand } from "../../kernel/feature.ts";
import type { Provider } from "../../models/providers.ts";
import { EXIT } from "../../util/exit.ts";
import { formatTokens } from "../../util/figures.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { print, printError } from "../../util/print.ts";
import { holdsWords, table } from "../../util/words.ts";
import { type ModelInfo, type Models, openModels } from "../models.ts";

/** A provider with more models than this shows only its default until a filter asks for them. */
const LONGEST_LIST = { withKey: 60, withoutKey: 8 };

const HOW_TO_USE: Readonly<Record<string, string>> = {
  ollama: "--model ollama/ID, for any model that ollama list shows",
  "openai-compatible": "--model openai-compatible/ID --base-url URL",
};
const LOCAL = "local: needs no key\n  --model local runs a small model inside ZenCode";

const FLAGS = { ...FOLDER_FLAGS, refresh: { help: "fetch the newest catalogue first, with npm" } } as const;

export const models: Subcommand<typeof FLAGS> = {
  takes: ["[FILTER]", "--refresh"],
  about: `Lists the providers in the order tried, which of them have a key, and their known models. It sends them nothing.
With FILTER, only the models whose PROVIDER/ID holds each of its words.`,
  flags: FLAGS,
  async run({ values, positionals }) {
    const opened = await openModels(values);
    const { project, providers, keys } = opened;
    for (const warning of project.warnings) printError(`zencode: ${warning}`);
    const filter = positionals.join(" ").trim();
    if (values.refresh) {
      const { version, count } = await (await import("../../models/refresh.ts")).refreshCatalogue(project.paths);
      const news = count > 0 ? `now has the ${count} models of` : "is as new as";
      print(`The catalogue ${news} pi-ai ${version}.`);
      if (!filter) return EXIT.done;
    }
    const unused = filter ? [] : providers.filter((each) => each.later && !keys.find(each));
    const others =
      unused.length > 0 &&
      `Also, with no key yet (zencode models NAME says more):\n${table(unused.map(({ name, label }) => [`  ${name}`, label]))}`;
    const sections = await Promise.all(
      providers.filter((each) => !unused.includes(each)).map((each) => sectionOf(opened, each, filter)),
    );
    const listed = [...sections, holdsWords("local", filter) && LOCAL, others].filter(Boolean).join("\n\n");
    const text = listed
      ? `${listed}\n\n* marks a provider's default. Prices are US dollars for a million tokens in / out.\nChoose with --model PROVIDER/ID. Ids that are not listed work too.`
      : `No listed model matches "${filter}". Any id still works, as --model PROVIDER/ID.`;
    print(text);
    return EXIT.done;
  },
};

async function sectionOf(opened: Models, provider: Provider, filter: string): Promise<string> {
  const keySource = opened.keys.find(provider)?.source;
  const { name, defaultModel } = provider;
  const isDefault = ({ id }: ModelInfo): boolean => id === `${name}/${defaultModel}`;
  const matching = (await opened.known(provider)).filter(({ id }) => holdsWords(id, filter));
  if (matching.length === 0 && !holdsWords(name, filter)) return "";
  const folded = !filter && matching.length > LONGEST_LIST[keySource ? "withKey" : "withoutKey"];
  const shown = folded ? matching.filter(isDefault) : matching;
  const rows = table(shown.map((model) => [`${isDefault(model) ? "*" : " "} ${model.id}`, ...factsOf(model)]));
  return [
    `${name}: ${keySource ? `✓ key from ${keySource}` : describeMissingKey(provider)}`,
    rows || `  ${HOW_TO_USE[name] ?? `--model ${name}/ID`}`,
    ...(folded ? [`  and ${matching.length - shown.length} more: zencode models ${name}`] : []),
  ].join("\n");
}

function describeMissingKey({ name, kind, loginUrl, cloud, keyVariables: [variable] }: Provider): string {
  if (cloud) return `no key (set ${[variable, cloud.needs].filter(Boolean).join(" and ")})`;
  if (loginUrl) return `no key (${variable ? `set ${variable}, or ` : ""}run zencode login ${name})`;
  return variable ? `no key (set ${variable}${kind === "server" ? " if it needs one" : ""})` : "needs no key";
}

function factsOf({ contextWindow, price, images }: ModelInfo): string[] {
  const dollars = (rate: number): string => `$${rate.toFixed(rate > 0 && rate < 0.1 ? 3 : 2)}`;
  const rates = price ? `${dollars(price.input)} / ${dollars(price.output)}` : "price unknown";
  return [contextWindow ? formatTokens(contextWindow) : "?", rates, images ? "images" : ""];
}
