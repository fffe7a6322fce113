import type { Paths } from "../host/paths.ts";
import type { Progress } from "../kernel/event.ts";
import type { Model, Thinking } from "../kernel/model.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";
import { chooseModel, noKey } from "./choose.ts";
import { type Connection, connectionTo } from "./connection.ts";
import type { Keys } from "./keys.ts";
import { type Provider, providersOf } from "./presets.ts";
import { remoteModel } from "./remote-model.ts";

export interface ModelChoice {
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  thinking?: Thinking;
}

export interface ModelNeeds extends ModelChoice {
  paths: Paths;
  settings: Settings;
  keys: Keys;
  /** Wins over any key that was found. */
  apiKey: string | undefined;
  emit(progress: Progress): void;
  /** In place of the network. */
  fetch?: typeof fetch;
}

/** Finds the model to use. A vendor is sent nothing; the user's own server may be asked for its models and window. */
export async function resolveModel(needs: ModelNeeds): Promise<Model> {
  const { paths, settings, keys, baseUrl, contextWindow, thinking, fetch } = needs;
  const model = needs.model?.trim();
  if (model?.split("/")[0] === "local") return embeddedModel(model, needs);

  const given = needs.apiKey?.trim() ? keys.given(needs.apiKey) : undefined;
  if (given && !model && !baseUrl) throw new ConfigError("apiKey needs model too, to say which provider it is for.");
  const connect = (provider: Provider): Connection =>
    connectionTo(provider, { env: paths.env, key: given ?? keys.find(provider), baseUrl, fetch });
  const { provider, id } = await chooseModel(model, { providers: providersOf(settings), keys, baseUrl, connect });
  const connection = connect(provider);
  if (!connection.key && needsKey(connection)) throw noKey(provider);

  const warn = (text: string): void => needs.emit({ type: "notice", level: "warning", text });
  const { urlVariable = "" } = provider;
  const ignored = !baseUrl && !paths.env[urlVariable] && keys.fileThatSets(urlVariable);
  if (ignored)
    warn(`${urlVariable} in ${ignored} is ignored, as a .env supplies only keys. Export it, or give --base-url.`);
  return remoteModel(connection, id, { contextWindow, thinking, stallSeconds: settings.stallSeconds, keys, warn });
}

/** `local`, `local/PATH` and `local/hf:NAME` run inside this process, so none of the HTTP machinery applies. */
async function embeddedModel(model: string, needs: ModelNeeds): Promise<Model> {
  return (await import("./embedded/model.ts")).embeddedModel(model, needs);
}

/** A gateway at another address, or a header from settings, may stand in for a vendor's key. */
function needsKey({ provider, baseUrl }: Connection): boolean {
  const preset = providersOf({}).find(({ name }) => name === provider.name);
  return provider.kind === "vendor" && !provider.headers && [preset?.baseUrl, preset?.twinUrl].includes(baseUrl);
}
