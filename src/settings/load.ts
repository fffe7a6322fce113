import { statSync } from "node:fs";
import { join } from "node:path";
import { readTypedFile } from "../host/files.ts";
import type { Env, Paths } from "../host/paths.ts";
import type { JsonObject } from "../kernel/message.ts";
import type { Keys } from "../models/keys.ts";
import { ConfigError, codeOf, messageOf } from "../util/errors.ts";
import { isObject, listOf } from "../util/json.ts";
import type { Update } from "./save.ts";
import type { ProjectSettings, Settings, SettingsSources } from "./schema.ts";
import { divide, type Trust, trustOf, whatIsIgnored } from "./trust.ts";

const MAX_BYTES = 2 ** 20;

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
  const warnings: string[] = [];
  const user = await readScope(paths, features, "user");
  const project = await readScope(paths, features, "project");
  const folder = await readScope(paths, features, "folder");
  const found: ProjectSettings[] = [];
  for (const feature of Object.values(features)) {
    const more = await feature.projectSettings?.(paths, (text) => warnings.push(text));
    if (more) found.push(more);
  }
  const withProject = (some: readonly ProjectSettings[]): Settings =>
    [...some.map(({ settings }) => settings), project].reduce(merge, {});

  const { harmless, guarded } = divide(withProject(found), user);
  const trust = trustOf(paths, guarded);
  const trusted = trustNow || trust === "trusted";
  if (!trusted && Object.keys(guarded).length > 0) {
    warnings.push(`${whatIsIgnored(trust, guarded)} Run zencode trust, or add --trust.`);
  }
  const withheld = trust === "trusted" ? [] : found.filter(({ needsGrant }) => needsGrant);
  for (const { needsGrant } of trustNow ? withheld : []) {
    warnings.push(`--trust does not cover ${needsGrant}, so they are ignored. Run zencode trust.`);
  }
  const admitted = trusted ? withProject(found.filter((one) => !withheld.includes(one))) : harmless;
  const settings = [user, admitted, folder, overrides].reduce(merge, {});
  return { settings, trusted, trust, guarded, warnings };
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
  const sameProvider = model.split("/")[0] === lower.model.split("/")[0];
  return { ...lower, baseUrl: sameProvider ? lower.baseUrl : undefined, contextWindow: undefined };
}

export function settingsPath(paths: Paths, scope: Scope): string {
  const folders = { user: paths.configDir, project: join(paths.workspace, ".zencode"), folder: paths.projectDir };
  return join(folders[scope], "config.jsonc");
}

/** False if there is nothing there. What is there must be a file of a sane size: a repository can link it to anything. */
export function isSettingsFile(path: string): boolean {
  let problem: string | undefined;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return false;
    if (!found.isFile()) problem = "it is not a file";
    else if (found.size > MAX_BYTES) problem = "a settings file is limited to 1 MB";
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return false;
    problem = messageOf(error);
  }
  if (problem) throw new ConfigError(`Cannot read ${path}: ${problem}.`);
  return true;
}

/** Undefined if there is no such file. */
export function readSettingsText(path: string): string | undefined {
  if (!isSettingsFile(path)) return undefined;
  try {
    return readTypedFile(path) ?? "";
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}
