import { dirname, join, resolve } from "node:path";
import { withHome } from "../../host/paths.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { type Document, parseDocument } from "../../settings/front-matter.ts";
import { filesOf, readPromptFile } from "../../settings/prompt-files.ts";
import { listOf, objectOf, stringOf } from "../../util/json.ts";
import { inBoth, type Source } from "./source.ts";

const FILES = ["opencode.json", "opencode.jsonc"];

export default inBoth(async (source, folder) => {
  const folders = source.isHome ? [folder] : [dirname(folder), folder];
  for (const path of folders.flatMap((one) => FILES.map((name) => join(one, name)))) await addConfig(source, path);
  source.leaveFiles(folder, ["plugin", "plugins", "tool", "tools"]);
  // Each folder may be named in the singular or the plural.
  for (const ending of ["", "s"]) {
    source.addFolder("skills", join(folder, `skill${ending}`));
    for (const kind of ["command", "agent"] as const) {
      for (const { name, path } of filesOf(`${kind}s`, join(folder, kind + ending))) {
        await source.define(`${kind}s`, name, path, async () =>
          withTools(await parseDocument(readPromptFile(source.paths, path, source.boundary))),
        );
      }
    }
  }
});

async function addConfig(source: Source, path: string): Promise<void> {
  const { mcp, command, agent, ...rest } = await source.read(path);
  source.leave(rest);
  source.addServers(mcp, (entry, name) => serverFrom(source, entry, name));
  const included = (_: string, file: string): string =>
    readPromptFile(source.paths, resolve(dirname(path), withHome(source.paths.home, file)), source.boundary).trim();
  for (const [kind, table] of [
    ["commands", command],
    ["agents", agent],
  ] as const) {
    for (const [name, entry] of Object.entries(source.table(table, kind))) {
      const { template, prompt, ...fields } = objectOf(entry);
      // Such an entry only adjusts one of opencode's own agents.
      if (!template && !prompt) source.unused.push(`${kind.slice(0, -1)}.${name}`);
      else {
        const body = (): string => stringOf(template ?? prompt).replace(/\{file:([^{}]+)\}/g, included);
        await source.define(kind, name, path, () => withTools({ fields, body: body() }));
      }
    }
  }
}

/** An agent has every tool that it does not turn off or deny. */
function withTools({ fields: { tools, permission, mode: _, ...fields }, body }: Document): Document {
  const barred = Object.entries({ ...objectOf(tools), ...objectOf(permission) })
    .filter(([, value]) => value === false || value === "deny" || objectOf(value)["*"] === "deny")
    .flatMap(([name]) => (name === "edit" && objectOf(permission).edit ? ["edit", "write"] : name));
  const isPartial = Object.values(objectOf(permission)).some((value) => value !== "allow" && value !== "deny");
  const allowed = Object.keys(objectOf(tools)).filter((name) => objectOf(tools)[name] === true);
  const own = barred.includes("*") ? { tools: allowed } : { disallowedtools: barred.length > 0 ? barred : undefined };
  return { fields: { ...fields, ...own, permission: isPartial || undefined }, body };
}

function serverFrom(source: Source, entry: JsonObject, name: string): JsonObject | undefined {
  // Its `timeout` is for listing the tools.
  const { command, environment, url, headers, oauth, cwd, type: _, timeout: __, ...rest } = entry;
  source.leave(rest, `mcp.${name}.`);
  const [program, ...args] = listOf(command);
  const local = { command: program, args, env: environment, cwd };
  const own = JSON.stringify(url ? { url, headers, oauth: oauth || undefined } : local);
  if (!own.includes("{file:") && (url || program)) return JSON.parse(own.replace(/\{env:(\w+)\}/g, "$${$1:-}"));
  source.unused.push(`mcp.${name}`);
  return undefined;
}
