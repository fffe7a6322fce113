// For ZenCode's own front ends: what there is to choose from, and ways to keep a choice. It needs no agent and no key.

import type { AgentOptions } from "../agent/api.ts";
import { openProject } from "../agent/project.ts";
import { checkKey, connectionTo, type KeyCheck } from "../models/connection.ts";
import { checkSendable, type Key, type Keys, keyFile, loadKeys, storeKey } from "../models/keys.ts";
import { type ModelFacts, modelsOf, type Provider, providerNamed, providersOf } from "../models/providers.ts";
import { findServers, type LocalServer, NoModelError, usualAddresses } from "../models/resolve.ts";
import type { Project } from "../settings/load.ts";
import { settingsPath } from "../settings/load.ts";
import { ConfigError } from "../util/errors.ts";

export interface ModelInfo extends ModelFacts {
  /** `PROVIDER/ID` */
  id: string;
}

export interface ProviderInfo {
  name: string;
  label: string;
  /** False for the user's own servers, where a key is optional. */
  needsKey: boolean;
  hasKey: boolean;
  /** Where the key was found, in words. */
  keySource?: string;
  keyVariable?: string;
  /** Where a person gets a key. */
  keyPage?: string;
  /** `PROVIDER/ID` */
  defaultModel?: string;
  /** Those in the catalogue or in settings. Any other id works too. */
  models: readonly ModelInfo[];
}

interface RememberedModel {
  /** `PROVIDER/ID` */
  model: string;
  baseUrl?: string;
}

export interface Models {
  /** About settings or key files that could not be used. */
  readonly warnings: readonly string[];
  /** In the order tried. It sends nothing. */
  providers(): Promise<ProviderInfo[]>;
  /** The models of each provider that has a key or needs none. */
  ready(): Promise<ModelInfo[]>;
  checkKey(provider: string, key: string, signal?: AbortSignal): Promise<KeyCheck>;
  /**
   * Keeps a key for later runs; an agent that is already open needs it as `apiKey`. `overriddenBy` names the source of
   * another key that will still be used in its place.
   */
  storeKey(provider: string, key: string): Promise<{ path: string; overriddenBy: string | undefined }>;
  /** Asks each base URL for its models; by default, the usual ports on this machine. */
  localServers(addresses?: readonly string[]): Promise<LocalServer[]>;
  /** Makes it the default in the user's settings, and resolves to that file's path. */
  remember(choice: RememberedModel): Promise<string>;
}

/** Whether opening or configuring an agent failed only for want of a model or its key. */
export function lacksModel(error: unknown): boolean {
  return error instanceof NoModelError;
}

export async function openModels(options: Pick<AgentOptions, "cwd" | "env" | "trust"> = {}): Promise<Models> {
  const project = await openProject({ cwd: options.cwd, env: options.env, trust: options.trust });
  const { paths, settings, warnings } = project;
  const providers = providersOf(settings);
  let { keys } = project;
  const infos = (): Promise<ProviderInfo[]> => Promise.all(providers.map((provider) => infoOf(provider, keys)));

  return {
    warnings,
    providers: infos,
    ready: async () => (await infos()).flatMap(({ hasKey, needsKey, models }) => (hasKey || !needsKey ? models : [])),
    async checkKey(name, text, signal) {
      const provider = providerNamed(name, providers);
      let key: Key;
      try {
        key = pasted(text);
      } catch (error) {
        return { status: "refused", message: (error as ConfigError).message };
      }
      return checkKey(connectionTo(provider, { env: paths.env, key }), signal);
    },
    async storeKey(name, text) {
      const provider = providerNamed(name, providers);
      const { value } = pasted(text);
      await storeKey(paths, name, value);
      keys = await loadKeys({ paths, settings, warn() {} });
      const used = keys.find(provider);
      return { path: keyFile(paths), overriddenBy: used?.value === value ? undefined : used?.source };
    },
    localServers: (addresses = usualAddresses(providers, paths.env)) => findServers(addresses, providers, paths.env),
    remember: (choice) => remember(project, providers, choice),
  };
}

async function infoOf(provider: Provider, keys: Keys): Promise<ProviderInfo> {
  const { name, label, kind, keyVariables, keyPage, defaultModel } = provider;
  const keySource = keys.find(provider)?.source;
  return {
    name,
    label,
    needsKey: kind === "vendor",
    hasKey: keySource !== undefined,
    keySource,
    keyVariable: keyVariables[0],
    keyPage,
    defaultModel: defaultModel && `${name}/${defaultModel}`,
    models: [...(await modelsOf(provider))].map(([id, facts]) => ({ id: `${name}/${id}`, ...facts })),
  };
}

/** People also paste the key in quotes, or the whole line that sets it. */
function pasted(text: string): Key {
  const value = text
    .trim()
    .replace(/^(export\s+)?[A-Z_]+_(KEY|TOKEN)\s*=\s*/, "")
    .replace(/^(["'])(.*)\1$/, "$2");
  if (!value) throw new ConfigError("The key is empty.");
  const key = { value, source: "what you pasted" };
  checkSendable(key);
  return key;
}

async function remember(
  project: Project,
  providers: readonly Provider[],
  { model, baseUrl }: RememberedModel,
): Promise<string> {
  const save = (keys: readonly string[], value?: string): Promise<string> => project.save("user", keys, () => value);
  const path = settingsPath(project.paths, "user");
  const before = await project.read("user");
  const [name = ""] = model.split("/");
  // The old address goes first, so that it never stands beside a model whose key it should not get.
  if (before.baseUrl && (baseUrl || before.model?.split("/")[0] !== name)) await save(["baseUrl"]);
  if (before.contextWindow && before.model && before.model !== model) await save(["contextWindow"]);
  // A server's address is kept under its provider, where it outlasts a switch to another model.
  const isServer = providers.some((provider) => provider.name === name && provider.kind === "server");
  if (baseUrl && isServer) await save(["providers", name, "baseUrl"], baseUrl);
  await save(["model"], model);
  if (baseUrl && !isServer) await save(["baseUrl"], baseUrl);
  return path;
}
