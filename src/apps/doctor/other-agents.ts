import { statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "jsonc-parser";
import { orNothing, readTypedFile } from "../../host/files.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { type Finding, shortPath, someOf } from "../../settings/findings.ts";
import { merge, type Project, type Scope, settingsPath } from "../../settings/load.ts";
import { listOf, objectOf } from "../../util/json.ts";

const MAX_BYTES = 32 * 2 ** 20;
const CODEX_SERVER = /^[ \t]*\[[ \t]*mcp_servers\.(?:"([^"\n]+)"|([\w-]+))/gm;

/** By its key, there and in our settings: what it is, and the form that it takes here. */
const UNREAD = {
  hooks: ["hooks that do not run", "as they are"],
  permissions: ["permissions that do not apply", "as rules such as bash(git commit *) and read(.env*)"],
  mcpServers: ["MCP servers that are not used", "each with its command, args and env, or url"],
} as const;

/** What the user has set up for other agents, and ZenCode does not read. Only names are shown: values may be secret. */
export function checkOtherAgents({ paths, settings, guarded }: Project): Finding[] {
  const { home, workspace, env } = paths;
  const ours = objectOf(merge(settings, guarded));
  const found: Finding[] = [];
  function note(path: string, key: keyof typeof UNREAD, names: readonly string[], scope: Scope = "user"): void {
    const copied = Object.entries(objectOf(ours[key])).filter(([, value]) => [value ?? []].flat().length > 0);
    const uncopied = [...new Set(names)].filter((name) => !copied.some(([own]) => own === name));
    if (uncopied.length === 0) return;
    const [what, form] = UNREAD[key];
    const remedy = `Copy them to "${key}" in ${shortPath(paths, settingsPath(paths, scope))}, ${form}.`;
    found.push({ level: "note", text: `${shortPath(paths, path)} has ${what}: ${someOf(uncopied)}`, remedy });
  }

  for (const folder of new Set([workspace, home])) {
    const scope = folder === home ? "user" : "project";
    for (const path of [join(folder, ".claude/settings.json"), join(folder, ".claude/settings.local.json")]) {
      const { hooks, permissions } = jsonIn(path);
      const lists = ["allow", "ask", "deny"].filter((list) => listOf(objectOf(permissions)[list]).length > 0);
      if (folder !== workspace) note(path, "hooks", namesIn(hooks)); // the workspace's are read where they are
      note(path, "permissions", lists, scope);
    }
    const gemini = join(folder, ".gemini/settings.json");
    note(gemini, "mcpServers", namesIn(jsonIn(gemini).mcpServers), scope);
  }
  const [claude, codex] = [join(home, ".claude.json"), join(env.CODEX_HOME || join(home, ".codex"), "config.toml")];
  const { mcpServers, projects } = jsonIn(claude);
  note(claude, "mcpServers", [mcpServers, objectOf(objectOf(projects)[workspace]).mcpServers].flatMap(namesIn));
  const codexServers = [...textIn(codex).matchAll(CODEX_SERVER)].map(([, quoted, bare = ""]) => quoted ?? bare);
  note(codex, "mcpServers", codexServers);
  return found;
}

/** Another program's file is its own to complain of, so one that cannot be read counts as empty. */
function textIn(path: string): string {
  const found = orNothing(() => statSync(path));
  return (found?.isFile() && found.size <= MAX_BYTES && orNothing(() => readTypedFile(path))) || "";
}

function jsonIn(path: string): JsonObject {
  return objectOf(orNothing(() => parse(textIn(path)))); // it throws on what is nested too deeply
}

function namesIn(value: Json | undefined): string[] {
  return Object.keys(objectOf(value));
}
