// Claude Code's settings, MCP servers and plugins. Its Markdown files have our own layout, and are read as ours.

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isFolder, realOrSame } from "../../host/files.ts";
import { absolutePath, isInside } from "../../host/paths.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { LISTS } from "../../permissions/rule-set.ts";
import { KINDS } from "../../settings/prompt-files.ts";
import type { Settings, Setup } from "../../settings/schema.ts";
import { isObject, listOf, objectOf, stringOf } from "../../util/json.ts";
import { type Folders, Source } from "./source.ts";

/** The later one wins. */
const FILES = ["settings.json", "settings.local.json"];
/** What our default mode does too. */
const LIKE_AUTO = ["acceptEdits", "auto"];
const CLAUDES_OWN_VARIABLE = /^(CLAUDE_CODE_|ANTHROPIC_\w*MODEL)/;

export default async function readClaude(folders: Folders): Promise<Setup[]> {
  const { home, project } = folders;
  const sources: Source[] = [];
  const plugins = new Map<string, Source>();
  const hooksOff = { home: false, project: false };
  for (const path of [home, project ?? []].flat().flatMap((folder) => FILES.map((name) => join(folder, name)))) {
    const source = new Source(folders, path, dirname(path) === home);
    const { enabledPlugins, disableAllHooks, ...file } = await source.read(path);
    addSettings(source, file, dirname(path));
    sources.push(source);
    // A clone's word must not switch off the user's own guards.
    if (typeof disableAllHooks === "boolean") hooksOff[source.isHome ? "home" : "project"] = disableAllHooks;
    for (const [id, isOn] of Object.entries(source.table(enabledPlugins, "enabledPlugins"))) {
      if (isOn && !plugins.has(id)) plugins.set(id, source);
      else if (!isOn && plugins.delete(id)) source.unused.push(`the plugin ${id}, which it turns off`);
    }
  }
  const all = [...(await readPlugins(folders, plugins)), ...(await readServers(folders)), ...sources];
  for (const { isHome, settings } of all) if (hooksOff.home || (hooksOff.project && !isHome)) delete settings.hooks;
  return all;
}

function addSettings(source: Source, file: JsonObject, folder: string): void {
  const { permissions, env, hooks, disabledMcpjsonServers, ...rest } = file;
  source.leave(rest);
  addHooks(source, hooks);
  addPermissions(source, source.table(permissions, "permissions"), folder);
  for (const name of source.list(disabledMcpjsonServers, "disabledMcpjsonServers")) {
    source.addRule("deny", `mcp(${name})`);
  }
  for (const [name, value] of Object.entries(source.table(env, "env"))) {
    if (CLAUDES_OWN_VARIABLE.test(name) || /[=\0]/.test(name) || String(value).includes("\0"))
      source.unused.push(`env.${name}`);
    else source.add({ env: { [name]: String(value) } });
  }
}

/** The hooks feature checks what is in each list. */
function addHooks(source: Source, hooks: Json | undefined): void {
  for (const [event, groups] of Object.entries(source.table(hooks, "hooks"))) {
    if (source.list(groups, `hooks.${event}`).length > 0) source.add({ hooks: { [event]: groups } } as Settings);
  }
}

function addPermissions(source: Source, permissions: JsonObject, folder: string): void {
  const { allow, ask, deny, defaultMode, additionalDirectories, ...rest } = permissions;
  source.leave(rest, "permissions.");
  for (const list of LISTS) {
    for (const rule of source.list({ allow, ask, deny }[list], `permissions.${list}`)) {
      // In the user's file, a path with one slash starts at that file's folder.
      const isAnchored = source.isHome && list === "allow";
      source.addRule(
        list,
        isAnchored ? rule.replace(/^(Read|Edit|Write)\(\/(?!\/)/, (_, tool) => `${tool}(/${folder}/`) : rule,
      );
    }
  }
  if (defaultMode === "plan") source.add({ mode: "plan" });
  else if (defaultMode && !LIKE_AUTO.includes(String(defaultMode))) source.unused.push("permissions.defaultMode");
  for (const given of source.list(additionalDirectories, "permissions.additionalDirectories")) {
    const path = realOrSame(absolutePath(source.paths, given));
    if (isFolder(path)) source.add({ addedDirs: { [path]: true } });
    else source.unused.push(`the missing folder ${given}`);
  }
}

/** Those that `claude mcp add` saved for every folder, and for this one. */
async function readServers(folders: Folders): Promise<Source[]> {
  const { env, home, workspace } = folders.paths;
  const path = join(env.CLAUDE_CONFIG_DIR || home, ".claude.json");
  const [everywhere, here] = [new Source(folders, path, true), new Source(folders, path, false)];
  const { mcpServers, projects } = await everywhere.read(path);
  const local = objectOf(objectOf(projects)[workspace]);
  const unlessOff = (entry: JsonObject, name: string): JsonObject | undefined =>
    listOf(local.disabledMcpServers).includes(name) ? undefined : entry;
  everywhere.addServers(mcpServers, unlessOff);
  here.addServers(local.mcpServers, unlessOff);
  return [everywhere, here];
}

/** `enabled` has the file that turned each one on. */
async function readPlugins(folders: Folders, enabled: ReadonlyMap<string, Source>): Promise<Source[]> {
  const sources: Source[] = [];
  let installed: JsonObject | undefined;
  for (const [id, by] of enabled) {
    installed ??= objectOf((await by.read(join(folders.home, "plugins/installed_plugins.json"))).plugins);
    const installs = [installed[id] ?? []].flat().map(objectOf);
    const install =
      installs.find(({ projectPath }) => projectPath === folders.paths.workspace) ??
      installs.find(({ projectPath }) => !projectPath);
    const root = stringOf(install?.installPath);
    if (root && existsSync(root)) sources.push(await readPlugin(folders, id, realOrSame(root), by.isHome));
    else by.unused.push(`the plugin ${id}, which is not installed`);
  }
  return sources;
}

async function readPlugin(folders: Folders, id: string, root: string, isHome: boolean): Promise<Source> {
  const source = new Source(folders, `the plugin ${id}`, isHome);
  const manifest = await source.read(join(root, ".claude-plugin/plugin.json"));
  const plugin = stringOf(manifest.name) || (id.split("@")[0] ?? id);
  const data = join(folders.home, "plugins/data", id.replace(/[^\w-]/g, "-"));
  const env: Record<string, string> = { CLAUDE_PLUGIN_ROOT: root, CLAUDE_PLUGIN_DATA: data };
  const filled = (_key: string, value: unknown): unknown =>
    typeof value === "string"
      ? value.replace(/\$\{(CLAUDE_PLUGIN_(?:ROOT|DATA))\}/g, (_, name) => env[name] ?? "")
      : value;

  /** The usual place, and those that the manifest names. */
  function placesOf(key: string, usual: string): string[] {
    const named = [manifest[key]].flat().filter((path) => typeof path === "string");
    return [...new Set([usual, ...named].map((path) => resolve(root, path)))].filter(
      (path) => isInside(root, path) && existsSync(path),
    );
  }
  /** The tables of that key, from files or from the manifest itself. */
  async function tablesOf(key: string, usual: string): Promise<JsonObject[]> {
    const files = await Promise.all(placesOf(key, usual).map((path) => source.read(path)));
    const tables = [...files, ...[manifest[key]].flat().filter(isObject)].map((table) => table[key] ?? table);
    return JSON.parse(JSON.stringify(tables), filled);
  }

  for (const kind of KINDS) {
    for (const path of placesOf(kind, kind)) source.addPlace(kind, { path, boundary: root, plugin });
  }
  const withEnv = (key: string, value: unknown): unknown =>
    key === "hooks" && Array.isArray(value) ? value.map((hook) => ({ ...objectOf(hook), env })) : value;
  for (const hooks of await tablesOf("hooks", "hooks/hooks.json"))
    addHooks(source, JSON.parse(JSON.stringify(hooks), withEnv));
  for (const servers of await tablesOf("mcpServers", ".mcp.json")) {
    // Claude Code's name for it, which the user's rules and matchers have.
    const named = Object.entries(objectOf(servers)).map(([name, entry]) => [`plugin_${plugin}_${name}`, entry]);
    source.addServers(Object.fromEntries(named), (entry) => ({ ...entry, env: { ...env, ...objectOf(entry.env) } }));
  }
  source.leaveFiles(root, [".lsp.json", "output-styles", "settings.json", "bin", "monitors"]);
  source.unused.push(...["lspServers", "outputStyles", "userConfig"].filter((key) => key in manifest));
  return source;
}
