import { join, resolve } from "node:path";
import { withHome } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { filesOf } from "../../settings/prompt-files.ts";
import { isObject, listOf, objectOf, stringOf } from "../../util/json.ts";
import { inBoth, type Source } from "./source.ts";

export default inBoth(async (source, folder) => {
  // `projects` and `notice` are Codex's own notes, and nothing that the user has set up.
  const { mcp_servers, agents, projects: _, notice: __, ...rest } = await source.read(join(folder, "config.toml"));
  source.leave(rest);
  source.leaveFiles(folder, ["rules", "hooks.json"]);
  source.addServers(mcp_servers, (entry, name) => serverFrom(source, entry, name));
  source.addFolder("skills", join(folder, "skills"));
  source.addFolder("commands", join(folder, "prompts"));

  const roles = new Map(
    filesOf("agents", join(folder, "agents"), ".toml").map(({ name, path }) => [path, { name } as JsonObject]),
  );
  for (const [name, role] of Object.entries(objectOf(agents))) {
    if (!isObject(role) || !role.config_file) source.unused.push(`agents.${name}`);
    else roles.set(resolve(folder, withHome(source.paths.home, String(role.config_file))), { name, ...role });
  }
  for (const [path, role] of roles) {
    await source.define("agents", String(role.name), path, async () => {
      const {
        config_file: _,
        developer_instructions,
        sandbox_mode,
        ...fields
      } = { ...role, ...(await source.readBounded(path)) };
      const tools = sandbox_mode === "read-only" ? "read_file list_files search" : undefined;
      return { fields: { ...fields, tools }, body: stringOf(developer_instructions) };
    });
  }
});

function serverFrom(source: Source, entry: JsonObject, name: string): JsonObject {
  const { command, args, env, cwd, url, http_headers, env_http_headers, bearer_token_env_var, ...others } = entry;
  // Our servers get the whole environment, and a minute to start.
  const { tool_timeout_sec, disabled_tools, env_vars: _, startup_timeout_sec: __, ...rest } = others;
  source.leave(rest, `mcp_servers.${name}.`);
  source.denyTools(name, listOf(disabled_tools));
  const fromEnv = Object.entries(objectOf(env_http_headers)).map(([header, variable]) => [header, `\${${variable}:-}`]);
  const bearer = bearer_token_env_var ? { Authorization: `Bearer \${${bearer_token_env_var}}` } : {};
  const headers = url ? { ...objectOf(http_headers), ...Object.fromEntries(fromEnv), ...bearer } : undefined;
  return { command, args, env, cwd, url, headers, timeout: Number(tool_timeout_sec) * 1000 || undefined };
}
