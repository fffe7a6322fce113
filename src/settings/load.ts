import type { Paths } from "../host/paths.ts";
import { messageOf } from "../util/errors.ts";
import { claudeHooks } from "./claude-hooks.ts";
import { isSettingsFile, mcpFilePath, type Scope, settingsPath } from "./files.ts";
import { fromFile, joinHooks, merge } from "./merge.ts";
import type { Settings } from "./schema.ts";
import { divide, type Trust, trustOf } from "./trust.ts";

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

/** `overrides` come from flags or SDK options, and win over every file. */
export async function loadSettings(paths: Paths, overrides: Settings, trustNow: boolean): Promise<LoadedSettings> {
  const warnings: string[] = [];
  const user = await readScope(paths, "user");
  const project = await readScope(paths, "project");
  const folder = await readScope(paths, "folder");
  // Other programs own this file too, so a fault in it must not stop the run.
  const shared = await readMcpServers(paths).catch((error: unknown): Settings => {
    warnings.push(`${messageOf(error)} Its servers are left out.`);
    return {};
  });
  const borrowed = await claudeHooks(paths, (text) => warnings.push(text));

  const own = { ...project, mcpServers: { ...shared.mcpServers, ...project.mcpServers } };
  const whole = { ...own, hooks: joinHooks(borrowed, own.hooks) };
  const { harmless, guarded } = divide(whole, user);
  const trust = trustOf(paths, guarded);
  const trusted = trustNow || trust === "trusted";
  const ignored = trusted ? [] : Object.keys(guarded).map((key) => (key === "permissions" ? "permissions.allow" : key));
  if (ignored.length > 0) {
    const cause = trust === "changed" ? "have changed since you trusted it" : "are not trusted";
    warnings.push(
      `This folder's settings ${cause}, so these are ignored: ${ignored.join(", ")}. Run zencode trust, or add --trust.`,
    );
  }
  // The model may write Claude Code's files, so only a yes to their very contents runs what they hold.
  const admitted = trust === "trusted" ? whole : trustNow ? own : harmless;
  if (admitted === own && Object.values(borrowed ?? {}).flat().length > 0) {
    warnings.push("--trust does not cover the hooks in .claude/, so they are ignored. Run zencode trust.");
  }
  const settings = [user, admitted, folder, overrides].reduce(merge, {});
  return { settings, trusted, trust, guarded, warnings };
}

/** The parser and the schema are loaded only if there is a file to read. */
async function readScope(paths: Paths, scope: Scope): Promise<Settings> {
  const path = settingsPath(paths, scope);
  return isSettingsFile(path) ? fromFile((await import("./parse.ts")).readSettingsFile(path)) : {};
}

async function readMcpServers(paths: Paths): Promise<Settings> {
  const path = mcpFilePath(paths);
  return isSettingsFile(path) ? fromFile((await import("./parse.ts")).readMcpFile(path)) : {};
}
