import { FEATURES } from "../features/index.ts";
import { addFolder, locate, type Paths } from "../host/paths.ts";
import type { Feature } from "../kernel/feature.ts";
import { loadKeys } from "../models/keys.ts";
import { type LoadedSettings, loadSettings, merge, type Project, readScope, settingsPath } from "../settings/load.ts";
import type { Settings } from "../settings/schema.ts";
import { grantTrust, revokeTrust, type Trust } from "../settings/trust.ts";
import type { AgentOptions, CommandOptions } from "./api.ts";
import { overridesFrom } from "./options.ts";

export type Features = Readonly<Record<string, Feature>>;

/** Every built-in feature, by name and in order, whether it is on or off. */
export async function loadFeatures(): Promise<Features> {
  const loading = Object.entries(FEATURES).map(async ([name, load]) => [name, (await load()).default] as const);
  return Object.fromEntries(await Promise.all(loading));
}

export function enabledOf(features: Features, settings: Settings): Feature[] {
  return Object.entries(features).flatMap(([name, feature]) => (settings.features?.[name] === false ? [] : [feature]));
}

export async function openProject(options: CommandOptions = {}): Promise<Project> {
  const [paths, features] = [locate(options.cwd, options.env), await loadFeatures()];
  for (const folder of options.addedDirs ?? []) addFolder(paths, folder);
  const loaded = await loadSettings(paths, features, overridesFrom(options), options.trust ?? false);
  return projectOf(paths, features, loaded, options.apiKey);
}

export async function projectOf(
  paths: Paths,
  features: Features,
  loaded: LoadedSettings,
  apiKey?: string,
): Promise<Project> {
  const warnings = [...loaded.warnings];
  const keys = await loadKeys({ paths, settings: loaded.settings, apiKey, warn: (text) => warnings.push(text) });
  return {
    ...loaded,
    warnings,
    paths,
    keys,
    read: (scope) => readScope(paths, features, scope),
    async save(scope, names, update) {
      const { saveKey } = await import("../settings/save.ts");
      const parse = await (await import("../settings/parse.ts")).settingsParser(features);
      return saveKey(paths, { path: settingsPath(paths, scope), shared: scope === "project", parse }, names, update);
    },
  };
}

export function withoutFeatures(settings: Settings, names: readonly string[]): Settings {
  return merge(settings, { features: Object.fromEntries(names.map((name) => [name, false])) });
}

interface FolderTrust {
  workspace: string;
  state: Trust;
  /** Each setting that takes effect only with trust, as a line to show. */
  guarded: readonly string[];
  /** Trusts exactly the settings in `guarded`, even if the files have changed since they were read. */
  grant(): void;
  revoke(): void;
}

export async function folderTrust(options: Pick<AgentOptions, "cwd" | "env">): Promise<FolderTrust> {
  const { paths, trust, guarded } = await openProject({ cwd: options.cwd, env: options.env });
  return {
    workspace: paths.workspace,
    state: trust,
    guarded: Object.entries(guarded).map(([key, value]) => `${key}: ${JSON.stringify(value)}`),
    grant: () => grantTrust(paths, guarded),
    revoke: () => revokeTrust(paths),
  };
}
