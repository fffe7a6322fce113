// For ZenCode's own front ends: what there is to choose from, and ways to keep a choice. It needs no agent and no key.

import type { AgentOptions } from "../agent/api.ts";
import { openProject } from "../agent/project.ts";
import { withoutKeys } from "../host/shell.ts";
import { openBrowser } from "../host/user-programs.ts";
import { providerOf } from "../kernel/model.ts";
import { type ModelFacts, modelsOf } from "../models/catalogue.ts";
import { baseUrlOf, connectionTo } from "../models/connection.ts";
import { checkKey, type KeyCheck } from "../models/key-check.ts";
import { checkSendable, type Key, type Keys, keyFile, loadKeys, readStoredKeys, storeKey } from "../models/keys.ts";
import { findServers, type LocalServer, usualAddresses } from "../models/local-servers.ts";
import { loginFile, readLogin } from "../models/login.ts";
import { type Provider, providerNamed, providersOf } from "../models/providers.ts";
import type { Visitor } from "../models/sign-in.ts";
import { type Project, settingsPath } from "../settings/load.ts";
import { ConfigError, messageOf } from "../util/errors.ts";

/** `id` is `PROVIDER/ID`. */
export type ModelInfo = ModelFacts & { id: string };
/** `overriddenBy` names the source of another key that will still be used in its place. */
export type Stored = { path: string; overriddenBy: string | undefined };

export async function openModels({ cwd, env, trust }: Pick<AgentOptions, "cwd" | "env" | "trust">): Promise<Models> {
  return new Models(await openProject({ cwd, env, trust }));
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

  /** Those in the catalogue or in settings. Any other id works too. */
  async known(provider: Provider): Promise<ModelInfo[]> {
    const models = await modelsOf(provider, this.project.paths);
    return [...models].map(([id, facts]) => ({ id: `${provider.name}/${id}`, ...facts }));
  }

  /** The models of each provider that has a key or needs none. */
  async ready(): Promise<ModelInfo[]> {
    const usable = this.providers.filter((provider) => provider.kind === "server" || this.keys.find(provider));
    return (await Promise.all(usable.map((provider) => this.known(provider)))).flat();
  }

  isOnServer(model: string): boolean {
    return this.providers.some(({ name, kind }) => kind === "server" && name === providerOf(model));
  }

  async checkKey(name: string, text: string, signal?: AbortSignal): Promise<KeyCheck> {
    let key: Key;
    try {
      key = pasted(text);
    } catch (error) {
      return { status: "refused", message: messageOf(error) };
    }
    const [provider, { env }] = [providerNamed(name, this.providers), this.project.paths];
    if (!baseUrlOf(provider, env))
      return { status: "unreachable", message: `${name} has no address yet, so the key could not be checked.` };
    return checkKey(connectionTo(provider, { env, key }), signal);
  }

  /** Keeps a key for later runs. */
  async storeKey(name: string, text: string): Promise<Stored> {
    await storeKey(this.project.paths, name, pasted(text).value);
    return this.#reload(name);
  }

  async signIn(name: string, visitor: Visitor): Promise<Stored> {
    const { signIn } = await import("../models/sign-in.ts");
    await signIn(providerNamed(name, this.providers), this.project.paths, visitor);
    return this.#reload(name);
  }

  showInBrowser(url: string): void {
    const { paths } = this.project;
    openBrowser(url, paths, withoutKeys(paths.env, this.keys.variables, this.keys.values()));
  }

  /** Removes its sign-in and its stored key. False if it had neither. */
  async forget(name: string): Promise<boolean> {
    const { paths } = this.project;
    const hasLogin = name === "chatgpt" && readLogin(paths)?.tokens !== undefined;
    const hasKey = readStoredKeys(paths).has(name);
    if (hasLogin) await (await import("../models/chatgpt.ts")).updateLogin(paths, async () => undefined);
    if (hasKey) await storeKey(paths, name, undefined);
    await this.#reload(name);
    return hasLogin || hasKey;
  }

  async #reload(name: string): Promise<Stored> {
    const { paths, settings } = this.project;
    const provider = providerNamed(name, this.providers);
    this.keys = await loadKeys({ paths, settings, warn() {} });
    const path = name === "chatgpt" && provider.loginUrl ? loginFile(paths) : keyFile(paths);
    const source = this.keys.find(provider)?.source;
    return { path, overriddenBy: source === path ? undefined : source };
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
    if (before.baseUrl && (baseUrl || providerOf(before.model) !== name)) await save(["baseUrl"]);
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
