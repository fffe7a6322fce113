import { maskAll } from "../../host/mask.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import { schemaProblems } from "../../kernel/arguments.ts";
import { openFetch } from "../../models/fetch.ts";
import { isPortable, whyUnusable } from "../../models/protocol/schema.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError } from "../../util/errors.ts";
import { Server } from "./server.ts";

// Everything that loads the MCP client is behind this file, which is read only when a server is configured.
export { commandsOf, offerOf } from "./offer.ts";

/** The configured servers, none of them started yet. */
export function serversOf({ paths, settings, keys }: Project, shell: Shell, warn: (text: string) => void): Server[] {
  const maskKeys = (text: string): string => maskAll(text, keys.values());
  // A server may close a kept connection just as a call goes out on it, and a tool call is not safe to send again.
  const fetch = openFetch(paths.env, { returnsRedirects: true, keepalive: false, setting: 'its "url"' });
  const needs = { paths, shell, warn, fetch, maskKeys, whyUnusable, isPortable, schemaProblems };
  return Object.entries(settings.mcpServers ?? {}).map(([name, entry]) => new Server(name, entry, needs));
}

export async function waitFor(servers: readonly Server[], ms: number, signal?: AbortSignal): Promise<void> {
  await within(Promise.all(servers.map(({ settled }) => settled)), ms, signal);
}

export function serverNamed(servers: readonly Server[], name: string): Server {
  const server = servers.find((known) => known.name === name);
  if (server) return server;
  const others = servers.length > 0 ? ` The servers are: ${servers.map((known) => known.name).join(", ")}.` : "";
  throw new ConfigError(`There is no MCP server "${name}".${others}`);
}
