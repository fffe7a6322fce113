// For ZenCode's own front ends: what there is to choose from, and ways to keep a choice. It needs no agent and no key.

import type { AgentOptions } from "../agent/api.ts";
import { openProject } from "../agent/project.ts";
import { checkKey, connectionTo, type KeyCheck } from "../models/connection.ts";
import { checkSendable, type Key, type Keys, keyFile, loadKeys, storeKey } from "../models/keys.ts";
import { type ModelFacts, modelsOf, type Provider, providerNamed, providersOf } from "../models/providers.ts";
import { findServers, type LocalServer, usualAddresses } from "../models/resolve.ts";
import { type Project, settingsPath } from "../settings/load.ts";
import { ConfigError, messageOf } from "../util/errors.ts";

/** `id` is `PROVIDER/ID`. */
export type ModelInfo = ModelFacts & { id: string };

export async function openModels({ cwd, env, trust }: Pick<AgentOptions, "cwd" | "env" | "trust">): Promise<Models> {
  return new Models(await openProject({ cwd, env, trust }));
}

/** Those in the catalogue or in settings. Any other id works too. */
export async function knownModels(provider: Provider): Promise<ModelInfo[]> {
  return [...(await modelsOf(provider))].map(([id, facts]) => ({ id: `${provider.name}/${id}`, ...facts }));
}

export class Models {
  readonly project: Project;
  /** In the order tried. */
  readonly providers: readonly Provider[];
  keys: Keys;

  constructor(project: Project) {
    this.project = project;
    this.providers = providersOf(project.settings);
    this.keys = project.keys;
  }

  /** The models of each provider that has a key or needs none. */
  async ready(): Promise<ModelInfo[]> {
    const usable = this.providers.filter((provider) => provider.kind === "server" || this.keys.find(provider));
    return (await Promise.all(usable.map(knownModels))).flat();
  }

  isOnServer(model: string): boolean {
    return this.providers.some(({ name, kind }) => kind === "server" && name === model.split("/")[0]);
  }

  async checkKey(name: string, text: string, signal?: AbortSignal): Promise<KeyCheck> {
    let key: Key;
    try {
      key = pasted(text);
    } catch (error) {
      return { status: "refused", message: messageOf(error) };
    }
    return checkKey(connectionTo(providerNamed(name, this.providers), { env: this.project.paths.env, key }), signal);
  }

  /** Keeps a key for later runs. `overriddenBy` names the source of another key that will still be used in its place. */
  async storeKey(name: string, text: string): Promise<{ path: string; overriddenBy: string | undefined }> {
    const { paths, settings } = this.project;
    const { value } = pasted(text);
    await storeKey(paths, name, value);
    this.keys = await loadKeys({ paths, settings, warn() {} });
    const used = this.keys.find(providerNamed(name, this.providers));
    return { path: keyFile(paths), overriddenBy: used?.value === value ? undefined : used?.source };
  }

  /** Asks each base URL for its models; by default, the usual ports on this machine. */
  localServers(addresses?: readonly string[]): Promise<LocalServer[]> {
    const { env } = this.project.paths;
    return findServers(addresses ?? usualAddresses(this.providers, env), this.providers, env);
  }

  /** Makes it the default in the user's settings, and resolves to that file's path. */
  async remember({ model, baseUrl }: { model: string; baseUrl?: string }): Promise<string> {
    const { project } = this;
    const save = (keys: readonly string[], value?: string): Promise<string> => project.save("user", keys, () => value);
    const before = await project.read("user");
    const [name = ""] = model.split("/");
    // The old address goes first, so that it never stands beside a model whose key it should not get.
    if (before.baseUrl && (baseUrl || before.model?.split("/")[0] !== name)) await save(["baseUrl"]);
    if (before.contextWindow && before.model && before.model !== model) await save(["contextWindow"]);
    // A server's address is kept under its provider, where it outlasts a switch to another model.
    if (baseUrl && this.isOnServer(model)) await save(["providers", name, "baseUrl"], baseUrl);
    await save(["model"], model);
    if (baseUrl && !this.isOnServer(model)) await save(["baseUrl"], baseUrl);
    return settingsPath(project.paths, "user");
  }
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
