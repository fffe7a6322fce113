import { statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "jsonc-parser";
import { readTypedFile } from "../../host/files.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import { type Finding, shortPath, someOf } from "../../settings/findings.ts";
import { merge, type Project, settingsPath } from "../../settings/load.ts";
import { objectOf } from "../../util/json.ts";

const MAX_BYTES = 32 * 2 ** 20;
const CODEX_SERVER = /^[ \t]*\[[ \t]*mcp_servers\.(?:"([^"\n]+)"|([\w-]+))/gm;

/** What the user has set up for other agents, and ZenCode does not read. Only names are shown: values may be secret. */
export function checkOtherAgents({ paths, settings, guarded }: Project): Finding[] {
  const { home, workspace, env } = paths;
  const target = (scope: "user" | "project"): string => shortPath(paths, settingsPath(paths, scope));
  const note = (path: string, what: string, names: readonly string[], remedy: string): Finding[] =>
    names.length === 0
      ? []
      : [{ level: "note", text: `${shortPath(paths, path)} has ${what}: ${someOf(names)}`, remedy }];
  const uncopied = (names: readonly string[], key: "mcpServers" | "hooks"): string[] =>
    [...new Set(names)].filter((name) => !Object.hasOwn(objectOf(objectOf(merge(settings, guarded))[key]), name));
  const servers = (path: string, names: readonly string[], remedy: string): Finding[] =>
    note(path, "MCP servers that are not used", uncopied(names, "mcpServers"), remedy);

  function claudeSettings(path: string, to: string, isOwn: boolean): Finding[] {
    const { hooks, permissions } = jsonIn(path);
    const lists = (["allow", "ask", "deny"] as const).filter((list) => {
      const theirs = objectOf(permissions)[list];
      const ours = settings.permissions?.[list] ?? guarded.permissions?.[list] ?? [];
      return Array.isArray(theirs) && theirs.length > 0 && ours.length === 0;
    });
    const rules = `Copy the lists to "permissions" in ${to}, as rules such as bash(git commit *) and read(.env*).`;
    const unread = isOwn ? uncopied(namesIn(hooks), "hooks") : []; // the workspace's are read where they are
    return [
      ...note(path, "hooks that do not run", unread, `Copy "hooks" as it is to ${to}.`),
      ...note(path, "permissions that do not apply", lists, rules),
    ];
  }

  function geminiSettings(path: string, to: string): Finding[] {
    const remedy = `Copy "mcpServers" as it is to ${to}.`;
    return servers(path, namesIn(jsonIn(path).mcpServers), remedy);
  }

  const claudePath = join(home, ".claude.json");
  const claude = jsonIn(claudePath);
  const here = objectOf(objectOf(claude.projects)[workspace]);
  const codexPath = join(env.CODEX_HOME || join(home, ".codex"), "config.toml");
  const codexServers = [...textIn(codexPath).matchAll(CODEX_SERVER)].map(([, quoted, bare = ""]) => quoted ?? bare);
  const folders = new Map([
    [workspace, target("project")],
    [home, target("user")],
  ]);
  return [
    ...[...folders].flatMap(([folder, to]) => [
      ...claudeSettings(join(folder, ".claude/settings.json"), to, folder !== workspace),
      ...claudeSettings(join(folder, ".claude/settings.local.json"), to, folder !== workspace),
      ...geminiSettings(join(folder, ".gemini/settings.json"), to),
    ]),
    ...servers(
      claudePath,
      [...namesIn(claude.mcpServers), ...namesIn(here.mcpServers)],
      `Copy their entries as they are to "mcpServers" in ${target("user")}.`,
    ),
    ...servers(
      codexPath,
      codexServers,
      `Write each one's command, args and env, or url, under "mcpServers" in ${target("user")}.`,
    ),
  ];
}

/** Another program's file is its own to complain of, so one that cannot be read counts as empty. */
function textIn(path: string): string {
  try {
    const found = statSync(path);
    return (found.isFile() && found.size <= MAX_BYTES && readTypedFile(path)) || "";
  } catch {
    return "";
  }
}

function jsonIn(path: string): JsonObject {
  try {
    return objectOf(parse(textIn(path)));
  } catch {
    return {}; // nested too deeply to parse
  }
}

function namesIn(value: Json | undefined): string[] {
  return Object.keys(objectOf(value));
}
