import { statSync } from "node:fs";
import { join } from "node:path";
import { readTypedFile } from "../host/files.ts";
import type { Env, Paths } from "../host/paths.ts";
import type { JsonObject } from "../kernel/message.ts";
import { providerOf } from "../kernel/model.ts";
import type { Keys } from "../models/keys.ts";
import { ConfigError, codeOf, messageOf } from "../util/errors.ts";
import { isObject, listOf } from "../util/json.ts";
import { type Offer, offersIn, whatWaits } from "./offers.ts";
import type { Update } from "./save.ts";
import type { Settings, SettingsSources, Setup } from "./schema.ts";
import { divide, type Trust, trustOf, whatIsIgnored } from "./trust.ts";

const MAX_MB = 1;

/** `folder` is the user's own settings for this workspace. They are kept outside it, where a clone cannot plant them. */
export type Scope = "user" | "project" | "folder";

export interface LoadedSettings {
  settings: Settings;
  /** Whether this folder may run programs, loosen rules and name endpoints. */
  trusted: boolean;
  /** What is on record, whatever `--trust` says. */
  trust: Trust;
  /** The folder's settings that need trust. */
  guarded: Settings;
  setups: readonly Setup[];
  /** What of those needs a yes, whether it has one or not. */
  offers: readonly Offer[];
  /** The files of other programs that cannot be read. They are among the `warnings` too. */
  faults: readonly string[];
  warnings: readonly string[];
}

/** A folder as ZenCode finds it: all that can be known without opening an agent. */
export interface Project extends LoadedSettings {
  readonly paths: Paths;
  readonly keys: Keys;
  /** One settings file, as it is now. */
  read(scope: Scope): Promise<Settings>;
  /** Changes one key in a settings file, and resolves to its path. */
  save(scope: Scope, keys: readonly string[], update: Update): Promise<string>;
}

export type OpenProject = (options: { cwd?: string; env?: Env; trust?: boolean }) => Promise<Project>;

/** `overrides` come from flags or SDK options, and win over every file. */
export async function loadSettings(
  paths: Paths,
  features: SettingsSources,
  overrides: Settings,
  trustNow: boolean,
): Promise<LoadedSettings> {
  const faults: string[] = [];
  const warn = (text: string): void => void faults.push(text);
  const user = await readScope(paths, features, "user");
  const project = await readScope(paths, features, "project");
  const folder = await readScope(paths, features, "folder");
  const found: Settings[] = [];
  for (const feature of Object.values(features)) found.push((await feature.projectSettings?.(paths, warn)) ?? {});
  const whole = [...found, project].reduce(merge, {});
  const { harmless, guarded } = divide(whole, user);
  let trust = trustOf(paths, guarded);

  const switches = [user, trustNow || trust === "trusted" ? project : {}, folder, overrides].reduce(merge, {}).features;
  const setups: Setup[] = [];
  for (const [name, feature] of Object.entries(features)) {
    if (switches?.[name] !== false) setups.push(...((await feature.setups?.(paths, warn)) ?? []));
  }
  const divided = setups.map((setup) => ({ setup, ...divide(setup.settings, user) }));
  const offers = divided.flatMap(({ setup, guarded }) => offersIn(paths, setup, guarded));
  // Release 0.1.0 kept one fingerprint for the folder's own settings and its hooks for Claude Code.
  const hooks = offers.filter(({ source, settings }) => source.startsWith(".claude/") && "hooks" in settings);
  if (trust === "changed" && trustOf(paths, [...hooks.map(settingsOf), guarded].reduce(merge, {})) === "trusted") {
    trust = "trusted";
    for (const offer of hooks) offer.accepted ??= true;
  }
  const imported = (isHome: boolean): Settings[] => [
    ...divided.filter(({ setup }) => setup.isHome === isHome).map((one) => one.harmless),
    ...offers.filter((offer) => offer.isHome === isHome && offer.accepted).map(settingsOf),
  ];

  const trusted = trustNow || trust === "trusted";
  const warnings = [...faults, ...whatWaits(offers.filter(({ accepted }) => accepted === undefined))];
  if (!trusted && Object.keys(guarded).length > 0) {
    warnings.push(`${whatIsIgnored(trust, guarded)} Run zencode trust, or add --trust.`);
  }
  const layers = [...imported(true), user, ...imported(false), trusted ? whole : harmless, folder, overrides];
  return { settings: layers.reduce(merge, {}), trusted, trust, guarded, setups, offers, faults, warnings };
}

function settingsOf({ settings }: Offer): Settings {
  return settings;
}

/** The parser and the schema are loaded only if there is a file to read. */
export async function readScope(paths: Paths, features: SettingsSources, scope: Scope): Promise<Settings> {
  const path = settingsPath(paths, scope);
  const text = readSettingsText(path);
  if (text === undefined) return {};
  const { settingsParser } = await import("./parse.ts");
  return (await settingsParser(features))(path, text);
}

/** The upper layer wins, except that tables merge by key and their lists add up, so that no file can drop another's deny. */
export function merge(lower: Settings, upper: Settings): Settings {
  const merged: Record<string, unknown> = { ...withoutStaleModelFacts(lower, upper.model) };
  for (const [name, over] of Object.entries(upper)) {
    const under = merged[name];
    merged[name] = isObject(under) && isObject(over) ? mergeTables(under, over) : over;
  }
  return merged;
}

function mergeTables(under: JsonObject, over: JsonObject): JsonObject {
  const lists = Object.entries(under).filter(([, value]) => Array.isArray(value));
  const joined = lists.map(([name, list]) => [name, [...listOf(list), ...listOf(over[name])]]);
  return { ...under, ...over, ...Object.fromEntries(joined) };
}

/** An address that was written beside one provider's model must not receive another provider's key. */
function withoutStaleModelFacts(lower: Settings, model: string | undefined): Settings {
  if (model === undefined || lower.model === undefined || model === lower.model) return lower;
  const sameProvider = providerOf(model) === providerOf(lower.model);
  return { ...lower, baseUrl: sameProvider ? lower.baseUrl : undefined, contextWindow: undefined };
}

export function settingsPath(paths: Paths, scope: Scope): string {
  const folders = { user: paths.configDir, project: `${paths.workspace}/.zencode`, folder: paths.grantsDir };
  return join(folders[scope], "config.jsonc");
}

/** False if there is nothing there. What is there must be a file of a sane size: a repository can link it to anything. */
export function isSettingsFile(path: string, maxMb = MAX_MB): boolean {
  let problem: string | undefined;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return false;
    if (!found.isFile()) problem = "it is not a file";
    else if (found.size > maxMb * 2 ** 20) problem = `a settings file is limited to ${maxMb} MB`;
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return false;
    problem = messageOf(error);
  }
  if (problem) throw new ConfigError(`Cannot read ${path}: ${problem}.`);
  return true;
}

/** Undefined if there is no such file. */
export function readSettingsText(path: string, maxMb = MAX_MB): string | undefined {
  if (!isSettingsFile(path, maxMb)) return undefined;
  try {
    return readTypedFile(path) ?? "";
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}
