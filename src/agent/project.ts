import { join } from "node:path";
import { FEATURES } from "../features/index.ts";
import { addFolder, locate, type Paths } from "../host/paths.ts";
import type { Feature } from "../kernel/feature.ts";
import { providerOf } from "../kernel/model.ts";
import { loadKeys } from "../models/keys.ts";
import { providersOf } from "../models/providers.ts";
import { type LoadedSettings, loadSettings, merge, type Project, readScope, settingsPath } from "../settings/load.ts";
import { answer, answerOn, describeOffers, forgetAnswers, setAnswerOn } from "../settings/offers.ts";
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
  for (const folder of Object.keys(loaded.settings.addedDirs ?? {})) addFolder(paths, folder);
  return projectOf(paths, features, loaded, options.apiKey);
}

export async function projectOf(
  located: Paths,
  features: Features,
  loaded: LoadedSettings,
  apiKey?: string,
): Promise<Project> {
  const { env } = loaded.settings;
  const paths = env ? { ...located, env: { ...located.env, ...env } } : located;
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

/** A key in the workspace's `.env` may be the app's own. These are the sources of those that the user has not said yes to. */
export function projectsKeys({ paths, settings, keys }: Project, model = settings.model): string[] {
  const providers = providersOf(settings).filter(({ name, onlyIfNamed }) =>
    model ? providerOf(model) === name : !onlyIfNamed,
  );
  const sources = providers.flatMap((provider) => keys.find(provider)?.source ?? []);
  // Those after the first that needs no yes would not be used.
  const end = sources.findIndex(
    (source) => !source.endsWith(` in ${join(paths.workspace, ".env")}`) || answerOn(paths, source),
  );
  return end < 0 ? sources : sources.slice(0, end);
}

export function withoutFeatures(settings: Settings, names: readonly string[]): Settings {
  return merge(settings, { features: Object.fromEntries(names.map((name) => [name, false])) });
}

interface Question {
  /** Each thing that needs the user's yes, as a line to show. */
  guarded: readonly string[];
  /** Is for exactly those, even if the files have changed since they were read. */
  grant(): void;
  /** Apart from the folder's own settings, they are not offered again until they change. */
  decline(): void;
}

/** About the workspace, or other agents' set-ups in the home folder. */
interface TrustQuestion extends Question {
  folder: string;
  state: Trust;
  /** The files that could not be read. */
  faults: readonly string[];
  revoke(): void;
}

/** With `onlyNew`, what has been answered before is left out. */
export async function trustQuestions(
  { cwd, env, model }: Pick<AgentOptions, "cwd" | "env" | "model">,
  onlyNew = false,
): Promise<Record<"workspace" | "home", TrustQuestion> & { keys: Question }> {
  const project = await openProject({ cwd, env, model });
  const { paths, trust, guarded, offers, faults } = project;
  const own = Object.entries(onlyNew && trust === "trusted" ? {} : guarded);

  function question(isHome: boolean): TrustQuestion {
    const all = offers.filter((offer) => offer.isHome === isHome);
    const asked = all.filter(({ accepted }) => !onlyNew || accepted === undefined);
    const lines = isHome ? [] : own.map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
    return {
      folder: isHome ? paths.home : paths.workspace,
      state: trust,
      guarded: [...lines, ...describeOffers(asked)],
      faults,
      grant() {
        const wanted = all.filter((offer) => offer.accepted || asked.includes(offer));
        answer(paths, wanted, true);
        if (!isHome) grantTrust(paths, guarded);
      },
      decline: () => answer(paths, asked, false),
      revoke() {
        forgetAnswers(paths, isHome);
        answer(paths, all, false);
        if (!isHome) revokeTrust(paths);
      },
    };
  }
  const sources = projectsKeys(project);
  const settle = (yes: boolean) => (): void => {
    for (const source of sources) setAnswerOn(paths, source, yes);
  };
  return {
    workspace: question(false),
    home: question(true),
    keys: { guarded: sources, grant: settle(true), decline: settle(false) },
  };
}
