import { join } from "node:path";
import { openShell, withoutKeys } from "../../host/shell.ts";
import { openBrowser } from "../../host/user-programs.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { readSettingsText, type Scope } from "../../settings/files.ts";
import type { Finding } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import { type SavedFile, saveKey, type Update } from "../../settings/save.ts";
import { grantTrust } from "../../settings/trust.ts";
import { ConfigError } from "../../util/errors.ts";
import { plural } from "../../util/words.ts";
import { describeEntry } from "./config.ts";
import type { Server } from "./server.ts";
import { serverNamed, serversOf, waitFor } from "./servers.ts";
import { parseMcpFile } from "./settings.ts";
import type { LoginOptions, ServerStatus } from "./types.ts";

const CHECK_MS = 10_000;

/** A server in the folder's own settings is `untrusted` until the folder is trusted, and is not started. */
export type CheckedServer = Omit<ServerStatus, "state"> & { state: ServerStatus["state"] | "untrusted" };

/** As Claude Code names them: for you in this folder, for all who share the project, and for you everywhere. */
export const MCP_SCOPES = ["local", "project", "user"] as const;
export type McpScope = (typeof MCP_SCOPES)[number];
/** A new server goes in the first. */
const FILES = { local: ["folder"], project: ["mcp", "project"], user: ["user"] } as const;
type File = Scope | "mcp";

/** Starts every configured server, says how each did, and stops them. It needs no model and no key. */
export async function checkServers(
  project: Project,
): Promise<{ servers: CheckedServer[]; warnings: readonly string[] }> {
  const { settings, trusted, guarded, warnings } = project;
  const checked = await withServers(project, async (servers) => {
    for (const server of servers) void server.start();
    await waitFor(servers, CHECK_MS);
    return servers.map((server) => server.status());
  });
  const slow = { state: "failed", error: `It did not answer within ${CHECK_MS / 1000} s.` } as const;
  const untrusted = Object.entries(trusted ? {} : (guarded.mcpServers ?? {}))
    .filter(([name]) => !Object.hasOwn(settings.mcpServers ?? {}, name))
    .map(([name, entry]): CheckedServer => {
      const error = "This folder is not trusted. Run zencode trust.";
      return { name, state: "untrusted", ...describeEntry(entry), tools: [], prompts: [], leftOut: [], error };
    });
  const servers = checked.map((status) => (status.state === "starting" ? { ...status, ...slow } : status));
  return { servers: [...servers, ...untrusted], warnings };
}

export function logIn(project: Project, name: string, login: LoginOptions): Promise<ServerStatus> {
  return withServers(project, async (servers) => {
    const server = serverNamed(servers, name);
    await server.logIn(login);
    return server.status();
  });
}

/** False if there was no login. */
export function logOut(project: Project, name: string): Promise<boolean> {
  return withServers(project, async (servers) => serverNamed(servers, name).logOut());
}

export function showInBrowser({ paths, keys }: Project, url: string): void {
  openBrowser(url, paths, withoutKeys(paths.env, keys.variables, keys.values()));
}

/** `needsTrust` says that the server will not start until the folder is trusted. */
export async function addServer(
  open: () => Promise<Project>,
  scope: McpScope,
  name: string,
  entry: JsonObject,
): Promise<{ path: string; needsTrust: boolean }> {
  const path = await saveServer(open, FILES[scope][0], name, (current) => {
    if (current === undefined) return entry;
    throw new ConfigError(`There is already a server "${name}" in the ${scope} scope. Remove it first.`);
  });
  return { path, needsTrust: scope === "project" && (await open()).trust !== "trusted" };
}

/** Resolves to the files that it was removed from. Without a scope, it must be in only one. */
export async function removeServer(open: () => Promise<Project>, name: string, scope?: McpScope): Promise<string[]> {
  const project = await open();
  const holders: { scope: McpScope; file: File }[] = [];
  for (const each of scope ? [scope] : MCP_SCOPES) {
    for (const file of FILES[each]) {
      const path = mcpFile(project).path;
      const settings = file === "mcp" ? parseMcpFile(path, readSettingsText(path) ?? "") : await project.read(file);
      if (Object.hasOwn(settings.mcpServers ?? {}, name)) holders.push({ scope: each, file });
    }
  }
  const scopes = [...new Set(holders.map((holder) => holder.scope))];
  if (scopes.length === 0) throw new ConfigError(`There is no MCP server "${name}"${scope ? " in that scope" : ""}.`);
  if (scopes.length > 1) throw new ConfigError(`"${name}" is in the scopes ${scopes.join(" and ")}. Give --scope.`);
  const saved: string[] = [];
  for (const { file } of holders) saved.push(await saveServer(open, file, name, () => undefined));
  return saved;
}

/** A change that the user asked for by name does not make a trusted folder untrusted. */
async function saveServer(open: () => Promise<Project>, file: File, name: string, update: Update): Promise<string> {
  const [project, keys] = [await open(), ["mcpServers", name]];
  const saving =
    file === "mcp" ? saveKey(project.paths, mcpFile(project), keys, update) : project.save(file, keys, update);
  const path = await saving;
  if (project.trust === "trusted") grantTrust(project.paths, (await open()).guarded);
  return path;
}

function mcpFile({ paths }: Project): SavedFile {
  return { path: join(paths.workspace, ".mcp.json"), shared: true, parse: parseMcpFile };
}

/** Gives `work` the configured servers, not yet started, and stops them afterwards. */
export async function withServers<T>(project: Project, work: (servers: readonly Server[]) => Promise<T>): Promise<T> {
  const { paths, keys } = project;
  const warn = (): void => {}; // each server's status says the same
  const secrets = { secretVariables: keys.variables, secretValues: () => keys.values() };
  const shell = openShell({ paths, ...secrets, writable: [], sessionDir: paths.projectDir, warn });
  const servers = serversOf(project, shell, warn);
  try {
    return await work(servers);
  } finally {
    await Promise.all(servers.map((server) => server.close()));
    await shell.close();
  }
}

export async function checkMcpServers(project: Project): Promise<Finding[]> {
  const { servers } = await checkServers(project);
  return servers.length > 0 ? servers.flatMap(findingsOf) : [{ level: "note", text: "none; zencode mcp add adds one" }];
}

function findingsOf({ name, state, tools, leftOut, error }: CheckedServer): Finding[] {
  if (state === "disabled") return [{ level: "note", text: `${name} is disabled` }];
  if (state === "untrusted") return [{ level: "note", text: `${name} was not started: this folder is not trusted` }];
  if (state === "needs_login")
    return [{ level: "warning", text: `${name} needs a login.`, remedy: `Run zencode mcp login ${name}.` }];
  if (state !== "ready") {
    const remedy = `Mend its entry under "mcpServers", or run zencode mcp remove ${name}.`;
    return [{ level: "warning", text: `${name}: ${error}`, remedy }];
  }
  return [
    { level: "ok", text: `${name}, with ${plural(tools.length, "tool")}` },
    ...leftOut.map((tool): Finding => ({ level: "warning", text: `${name}/${tool.name} is left out: ${tool.reason}` })),
  ];
}
