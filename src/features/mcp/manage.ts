import type { AgentOptions } from "../../agent/api.ts";
import { overridesFrom } from "../../agent/options.ts";
import { openBrowser } from "../../host/browser.ts";
import { withoutKeys } from "../../host/command-env.ts";
import { locate, type Paths } from "../../host/paths.ts";
import { openShell } from "../../host/shell.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { loadKeys } from "../../models/keys.ts";
import { loadSettings } from "../../settings/load.ts";
import { saveSetting } from "../../settings/save.ts";
import { grantTrust } from "../../settings/trust.ts";
import { ConfigError } from "../../util/errors.ts";
import { describeEntry } from "./config.ts";
import { serverNamed } from "./index.ts";
import type { Server } from "./server.ts";
import type { LoginOptions, ServerStatus } from "./types.ts";

const CHECK_MS = 10_000;

export type McpOptions = Pick<AgentOptions, "cwd" | "env" | "trust" | "mcpServers">;
export type { ServerStatus };
/** A server in the folder's own settings is `untrusted` until the folder is trusted, and is not started. */
export type CheckedServer = Omit<ServerStatus, "state"> & { state: ServerStatus["state"] | "untrusted" };

/** As Claude Code names them: for you in this folder, for all who share the project, and for you everywhere. */
export const MCP_SCOPES = ["local", "project", "user"] as const;
export type McpScope = (typeof MCP_SCOPES)[number];
/** A new server goes in the first. */
const FILES = { local: ["folder"], project: ["mcp", "project"], user: ["user"] } as const;

/** Starts every configured server, says how each did, and stops them. It needs no model and no key. */
export async function checkServers(
  options: McpOptions & { timeoutMs?: number } = {},
): Promise<{ servers: CheckedServer[]; warnings: readonly string[] }> {
  const { timeoutMs = CHECK_MS } = options;
  const { settings, trusted, guarded, warnings } = await load(options);
  const checked = await withServers(options, async (servers) => {
    for (const server of servers) void server.start();
    if (servers.length > 0) await (await import("./servers.ts")).waitFor(servers, timeoutMs);
    return servers.map((server) => server.status());
  });
  const slow = { state: "failed", error: `It did not answer within ${timeoutMs / 1000} s.` } as const;
  const untrusted = Object.entries(trusted ? {} : (guarded.mcpServers ?? {}))
    .filter(([name]) => !Object.hasOwn(settings.mcpServers ?? {}, name))
    .map(([name, entry]): CheckedServer => {
      const error = "This folder is not trusted. Run zencode trust.";
      return { name, state: "untrusted", ...describeEntry(entry), tools: [], prompts: [], leftOut: [], error };
    });
  const servers = checked.map((status) => (status.state === "starting" ? { ...status, ...slow } : status));
  return { servers: [...servers, ...untrusted], warnings };
}

export function logIn(options: McpOptions, name: string, login: LoginOptions): Promise<ServerStatus> {
  return withServers(options, async (servers) => {
    const server = serverNamed(servers, name);
    await server.logIn(login);
    return server.status();
  });
}

/** False if there was no login. */
export function logOut(options: McpOptions, name: string): Promise<boolean> {
  return withServers(options, async (servers) => serverNamed(servers, name).logOut());
}

export async function showInBrowser(options: McpOptions, url: string): Promise<void> {
  const { paths, settings } = await load(options);
  const keys = await loadKeys({ paths, settings, warn() {} });
  openBrowser(url, paths, withoutKeys(paths.env, keys.variables, keys.values()));
}

/** `needsTrust` says that the server will not start until the folder is trusted. */
export async function addServer(
  options: McpOptions,
  scope: McpScope,
  name: string,
  entry: JsonObject,
): Promise<{ path: string; needsTrust: boolean }> {
  const path = await keepingTrust(options, (paths) =>
    saveSetting(paths, FILES[scope][0], ["mcpServers", name], (current) => {
      if (current === undefined) return entry;
      throw new ConfigError(`There is already a server "${name}" in the ${scope} scope. Remove it first.`);
    }),
  );
  return { path, needsTrust: scope === "project" && (await load(options)).trust !== "trusted" };
}

/** Resolves to the files that it was removed from. Without a scope, it must be in only one. */
export async function removeServer(options: McpOptions, name: string, scope?: McpScope): Promise<string[]> {
  const { serversIn } = await import("../../settings/parse.ts");
  const paths = locate(options.cwd, options.env);
  const holders = (scope ? [scope] : MCP_SCOPES).flatMap((each) =>
    FILES[each].filter((file) => Object.hasOwn(serversIn(paths, file), name)).map((file) => ({ scope: each, file })),
  );
  const scopes = [...new Set(holders.map((holder) => holder.scope))];
  if (scopes.length === 0) throw new ConfigError(`There is no MCP server "${name}"${scope ? " in that scope" : ""}.`);
  if (scopes.length > 1) throw new ConfigError(`"${name}" is in the scopes ${scopes.join(" and ")}. Give --scope.`);
  return keepingTrust(options, () =>
    Promise.all(holders.map(({ file }) => saveSetting(paths, file, ["mcpServers", name], () => undefined))),
  );
}

/** A change that the user asked for by name does not make a trusted folder untrusted. */
async function keepingTrust<T>(options: McpOptions, change: (paths: Paths) => Promise<T>): Promise<T> {
  const { paths, trust } = await load(options);
  const result = await change(paths);
  if (trust === "trusted") grantTrust(paths, (await load(options)).guarded);
  return result;
}

async function load(options: McpOptions): Promise<Awaited<ReturnType<typeof loadSettings>> & { paths: Paths }> {
  const paths = locate(options.cwd, options.env);
  const overrides = overridesFrom({ mcpServers: options.mcpServers });
  return { paths, ...(await loadSettings(paths, overrides, options.trust ?? false)) };
}

/** Gives `work` the configured servers, not yet started, and stops them afterwards. */
export async function withServers<T>(
  options: McpOptions,
  work: (servers: readonly Server[]) => Promise<T>,
): Promise<T> {
  const { paths, settings } = await load(options);
  if (Object.keys(settings.mcpServers ?? {}).length === 0) return work([]);
  const warn = (): void => {}; // each server's status says the same
  const keys = await loadKeys({ paths, settings, warn });
  const secrets = { secretVariables: keys.variables, secretValues: () => keys.values() };
  const shell = openShell({ paths, ...secrets, writable: [], sessionDir: paths.projectDir, warn });
  const servers = (await import("./servers.ts")).serversOf({ paths, settings, keys, shell, warn });
  try {
    return await work(servers);
  } finally {
    await Promise.all(servers.map((server) => server.close()));
    await shell.close();
  }
}
