import { isLoopback } from "../host/http.ts";
import { ConfigError } from "../util/errors.ts";
import { firstFew } from "../util/words.ts";
import { type Connection, checkedUrl } from "./connection.ts";
import type { Keys } from "./keys.ts";
import { type Provider, providerNamed } from "./presets.ts";
import { servedModels } from "./probe.ts";

/** A front end that can ask for a key or offer a choice knows this error by its `reason`. */
export class NoModelError extends ConfigError {
  readonly reason = "no_model";
}

/** A model was named, and its provider has no key. */
export class NoKeyError extends NoModelError {}

export interface Choices {
  providers: readonly Provider[];
  keys: Keys;
  baseUrl: string | undefined;
  connect(provider: Provider): Connection;
}

type Named = { provider: Provider; id?: string };

const LIST_MS = 5000;
const MODELS_SHOWN = 12;

/** Turns what the user typed, or left out, into a provider and the id that its server knows. */
export async function chooseModel(model: string | undefined, choices: Choices): Promise<Required<Named>> {
  const { provider, id } = model ? named(model, choices) : await unnamed(choices);
  return { provider, id: id || provider.defaultModel || (await onlyModel(provider, choices)) };
}

function named(model: string, choices: Choices): Named {
  const { providers, baseUrl } = choices;
  const [prefix = "", ...rest] = model.split("/");
  const provider =
    providers.find(({ name }) => name === prefix) ??
    providers.find(({ name }) => name.toLowerCase() === prefix.toLowerCase() && !baseUrl);
  if (provider) return { provider, id: rest.join("/") };

  const owner = baseUrl
    ? (providerAt(baseUrl, providers) ?? providerNamed("openai-compatible", providers))
    : (providers.find(({ models }) => Object.hasOwn(models ?? {}, model)) ??
      providers.find(({ family }) => rest.length === 0 && family?.test(model)));
  if (owner) return { provider: owner, id: model };
  throw new ConfigError(
    `"${model}" names no provider. Write PROVIDER/ID, as in ${rest.length > 0 ? "openrouter" : "ollama"}/${model}. ` +
      `The providers are ${providers.map(({ name }) => name).join(", ")} and local; zencode models lists their models.`,
  );
}

function firstWithKey({ providers, keys }: Choices): Provider | undefined {
  return providers.find((provider) => provider.defaultModel && keys.find(provider));
}

async function unnamed(choices: Choices): Promise<Named> {
  const { providers, baseUrl, connect } = choices;
  const keyed = firstWithKey(choices);
  if (!baseUrl) {
    if (keyed) return { provider: keyed };
    throw noModel(providers);
  }
  const owner = providerAt(baseUrl, providers);
  const server = providerNamed("openai-compatible", providers);
  if (owner || !keyed) return { provider: owner ?? server };
  // A key does not leave this machine on a guess, and is of no use to a program that runs models itself.
  const isGateway = isLoopback(baseUrl) && !(await servedModels(connect(server)))?.runner;
  return { provider: isGateway ? keyed : server };
}

function providerAt(baseUrl: string, providers: readonly Provider[]): Provider | undefined {
  const { origin } = new URL(checkedUrl(baseUrl, "The base URL"));
  return providers.find((provider) =>
    [provider.baseUrl, provider.twinUrl].some((url) => url && URL.canParse(url) && new URL(url).origin === origin),
  );
}

async function onlyModel(provider: Provider, choices: Choices): Promise<string> {
  const connection = choices.connect(provider);
  const { baseUrl } = connection;
  const models = (await servedModels(connection, LIST_MS))?.models;
  if (models?.[0] && models.length === 1) return models[0];
  const example = `--model ${provider.name}/${models?.[0] ?? "ID"}`;
  if (!models) {
    const keyed = choices.baseUrl && firstWithKey(choices)?.name;
    const gateway = keyed ? ` If it is a gateway that should get your ${keyed} key, add --model ${keyed}.` : "";
    throw new ConfigError(
      `${baseUrl} gave no list of models. Check that the server is running there, or name the model and its provider, as in ${example}.${gateway}`,
    );
  }
  if (models.length === 0) throw new ConfigError(`${baseUrl} has no models. Download or load one there first.`);
  throw new ConfigError(`${baseUrl} has ${firstFew(models, MODELS_SHOWN)}. Choose one, as in ${example}.`);
}

function noModel(providers: readonly Provider[]): NoModelError {
  const variables = providers.flatMap(({ kind, keyVariables }) => (kind === "vendor" ? keyVariables.slice(0, 1) : []));
  return new NoModelError(
    [
      "No model to use. Any one of these gives you one:",
      "  - Set a key, in the environment or in a .env file:",
      `      ${variables.slice(0, 3).join(", ")},\n      ${variables.slice(3).join(", ")}`,
      "  - Run zencode in a terminal, and paste a key there.",
      "  - Use your own server: --model ollama/ID, or --base-url http://localhost:8080/v1",
      "  - Run a small model on this machine, with no key: --model local",
    ].join("\n"),
  );
}

export function noKey({ name, keyVariables, keyPage }: Provider): NoKeyError {
  const where = keyPage ? ` Get one at ${keyPage}` : "";
  return new NoKeyError(
    `There is no key for ${name}. Set ${keyVariables[0]} in the environment or in a .env file.${where}`,
  );
}
