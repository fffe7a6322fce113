import type { McpServer } from "@agentclientprotocol/sdk";
import type { AgentOptions } from "../../agent/api.ts";

/** The user set these up in the editor, so they need no trust from the folder. */
export function serversFrom(servers: readonly McpServer[]): AgentOptions["mcpServers"] {
  return Object.fromEntries(
    servers.map((server) => [
      server.name,
      "url" in server
        ? { type: server.type, url: server.url, headers: tableOf(server.headers) }
        : { command: server.command, args: server.args, env: tableOf(server.env) },
    ]),
  );
}

function tableOf(pairs: readonly { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}
