import { join } from "node:path";
import type { JsonObject } from "../../kernel/message.ts";
import { filesOf } from "../../settings/prompt-files.ts";
import { listOf, objectOf, stringOf } from "../../util/json.ts";
import { inBoth, type Source } from "./source.ts";

export default inBoth(async (source, folder) => {
  const { mcpServers, ...rest } = await source.read(join(folder, "settings.json"));
  source.leave(rest);
  source.leaveFiles(folder, ["extensions", "policies"]);
  const isExcluded = (name: string): boolean => listOf(objectOf(rest.mcp).excluded).includes(name);
  source.addServers(mcpServers, (entry, name) => (isExcluded(name) ? undefined : serverFrom(source, entry, name)));
  source.addFolder("skills", join(folder, "skills"));
  source.addFolder("agents", join(folder, "agents"));
  for (const { name, path } of filesOf("commands", join(folder, "commands"), ".toml")) {
    await source.define("commands", name, path, async () => {
      const { prompt, ...fields } = await source.readBounded(path);
      const body = stringOf(prompt)
        .replaceAll("{{args}}", "$$ARGUMENTS")
        .replace(/!\{((?:[^{}]|\{[^{}]*\})+)\}/g, "!`$1`")
        .replace(/@\{([^{}\n]+)\}/g, '@"$1"');
      return { fields, body: body.trim() };
    });
  }
});

function serverFrom(source: Source, entry: JsonObject, name: string): JsonObject {
  const {
    type,
    command,
    args,
    env,
    cwd,
    url,
    httpUrl,
    headers,
    timeout,
    excludeTools,
    description: _,
    ...rest
  } = entry;
  source.leave(rest, `mcpServers.${name}.`);
  source.denyTools(name, listOf(excludeTools));
  // Gemini CLI also fills in a variable that has no braces, if it is set.
  const braced = (text: string, variable: string): string =>
    source.paths.env[variable] === undefined ? text : `\${${variable}}`;
  const own = JSON.stringify({ type, command, args, env, cwd, url: httpUrl ?? url, headers, timeout });
  return JSON.parse(own.replace(/\$([A-Za-z_]\w*)/g, braced));
}
