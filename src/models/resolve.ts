// From what the user typed, or left out, to a model.

import { type Fetch, isLoopback } from "../host/http.ts";
import type { Paths } from "../host/paths.ts";
import type { Progress } from "../kernel/event.ts";
import { type Model, providerOf, type Thinking } from "../kernel/model.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import { firstFew } from "../util/words.ts";
import { modelsOf } from "./catalogue.ts";
import { type Connection, checkedUrl, connectionTo } from "./connection.ts";
import type { Keys } from "./keys.ts";
import { servedModels } from "./probe.ts";
import { PRESETS, type Provider, providerNamed, providersOf } from "./providers.ts";
import { remoteModel } from "./remote-model.ts";

const LIST_MS = 5000;
const MODELS_SHOWN = 12;
const PROVIDERS_SHOWN = 12;

/** A front end that can ask for a key or offer a choice knows this error by its `reason`. */
export class NoModelError extends ConfigError {
  readonly reason = "no_model";
}

/** A model was named, and its provider has no key. */
export class NoKeyError extends NoModelError {}

export interface ModelChoice {
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  thinking?: Thinking;
}

export interface ModelOptions extends ModelChoice {
  paths: Paths;
  settings: Settings;
  keys: Keys;
  /** Wins over any key that was found. */
  apiKey: string | undefined;
  emit(progress: Progress): void;
  /** In place of the network. */
  fetch?: Fetch;
}

interface Choices {
  providers: readonly Provider[];
  keys: Keys;
  baseUrl: string | undefined;
  connect(provider: Provider): Connection;
}

/** Finds the model to use. A vendor is sent nothing; the user's own server may be asked for its models and window. */
export async function resolveModel(options: ModelOptions): Promise<Model> {
  const { paths, settings, keys, baseUrl, contextWindow, thinking, fetch } = options;
  const model = options.model?.trim();
  // `local`, `local/PATH` and `local/hf:NAME` run inside this process, so none of the HTTP machinery applies.
  if (model && providerOf(model) === "local")
    return (await import("./embedded/model.ts")).embeddedModel(model, options);

  const given = options.apiKey?.trim() ? keys.given(options.apiKey) : undefined;
  if (given && !model && !baseUrl) throw new ConfigError("apiKey needs model too, to say which provider it is for.");
  const connect = (provider: Provider): Connection =>
    connectionTo(provider, { env: paths.env, key: given ?? keys.find(provider), baseUrl, fetch });
  // At a server of the user's, `qwen/qwen3-8b` is a model's whole id.
  const providers = providersOf(settings).filter((one) => !baseUrl || !one.later || keys.find(one));
  const choices = { providers, keys, baseUrl, connect };
  const { provider, id: typed } = model ? splitName(model, choices) : { provider: await defaultProvider(choices) };
  const id = typed || provider.defaultModel || (await onlyModel(provider, choices));
  const facts = (await modelsOf(provider, paths)).get(id) ?? {};
  const { protocol = provider.protocol } = facts;
  const connection = connect({ ...provider, protocol, baseUrl: provider.routes?.[protocol] ?? provider.baseUrl });
  if (!connection.key && needsKey(connection)) throw noKey(provider);
  if (connection.key) keys.given(connection.key.value);

  const warn = (text: string): void => options.emit({ type: "notice", level: "warning", text });
  const { urlVariable = "" } = provider;
  const ignored = !baseUrl && !paths.env[urlVariable] && keys.fileThatSets(urlVariable);
  if (ignored)
    warn(`${urlVariable} in ${ignored} is ignored, as a .env supplies only keys. Export it, or give --base-url.`);
  return remoteModel(connection, id, {
    facts,
    contextWindow,
    thinking,
    stallSeconds: settings.stallSeconds,
    keys,
    warn,
  });
}

/** A gateway at another address, or a header from settings, may stand in for a vendor's key. */
function needsKey({ provider, baseUrl }: Connection): boolean {
  const preset = PRESETS.find(({ name }) => name === provider.name);
  const isVendors = provider.later || [preset?.baseUrl, preset?.twinUrl].includes(baseUrl);
  return provider.kind === "vendor" && !provider.headers && isVendors;
}

function splitName(model: string, { providers, baseUrl }: Choices): { provider: Provider; id: string } {
  const [prefix = "", ...rest] = model.split("/");
  const provider =
    providers.find(({ name }) => name === prefix) ??
    providers.find(({ name }) => name.toLowerCase() === prefix.toLowerCase() && !baseUrl);
  if (provider) return { provider, id: rest.join("/") };

  const owner = baseUrl
    ? (providerAt(baseUrl, providers) ?? providerNamed("openai-compatible", providers))
    : (providers.find(({ models }) => Object.hasOwn(models ?? {}, model)) ??
      providers.find(({ ownIds }) => rest.length === 0 && ownIds?.test(model)));
  if (owner) return { provider: owner, id: model };
  throw new ConfigError(
    `"${model}" names no provider. Write PROVIDER/ID, as in ${rest.length > 0 ? "openrouter" : "ollama"}/${model}. ` +
      `The providers are ${firstFew(
        providers.map(({ name }) => name),
        PROVIDERS_SHOWN,
      )}; zencode models lists them all.`,
  );
}

function firstWithKey({ providers, keys }: Choices): Provider | undefined {
  return providers.find((provider) => provider.defaultModel && !provider.onlyIfNamed && keys.find(provider));
}

async function defaultProvider(choices: Choices): Promise<Provider> {
  const { providers, baseUrl, connect } = choices;
  const keyed = firstWithKey(choices);
  if (!baseUrl) {
    if (keyed) return keyed;
    throw noModel(choices);
  }
  const owner = providerAt(baseUrl, providers);
  const server = providerNamed("openai-compatible", providers);
  if (owner || !keyed || keyed.later) return owner ?? server;
  // A key does not leave this machine on a guess, and is of no use to a program that runs models itself.
  const isGateway = isLoopback(baseUrl) && !(await servedModels(connect(server)))?.runner;
  return isGateway ? keyed : server;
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

function noModel({ providers, keys }: Choices): NoModelError {
  const unnamed = providers.filter((provider) => provider.onlyIfNamed && keys.find(provider));
  const variables = providers.flatMap(({ kind, later, keyVariables }) =>
    kind === "vendor" && !later ? keyVariables.slice(0, 1) : [],
  );
  return new NoModelError(
    [
      "No model to use. Any one of these gives you one:",
      ...unnamed.map(({ name, label }) => `  - Use the ${label} account that is set up here: --model ${name}`),
      "  - Set a key, in the environment or in a .env file:",
      `      ${variables.slice(0, 3).join(", ")},\n      ${variables.slice(3).join(", ")}, or another that zencode models names`,
      "  - Sign in: zencode login chatgpt, or zencode login openrouter",
      "  - Run zencode in a terminal, and paste a key there.",
      "  - Use your own server: --model ollama/ID, or --base-url http://localhost:8080/v1",
      "  - Run a small model on this machine, with no key: --model local",
    ].join("\n"),
  );
}

function noKey({ name, keyVariables, keyPage }: Provider): NoKeyError {
  if (!keyVariables[0]) return new NoKeyError(`You are not signed in to ${name}. Run zencode login ${name}.`);
  const where = keyPage ? ` Get one at ${keyPage}` : "";
  return new NoKeyError(
    `There is no key for ${name}. Set ${keyVariables[0]} in the environment or in a .env file.${where}`,
  );
}
