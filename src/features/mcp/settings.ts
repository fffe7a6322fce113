import * as z from "zod/mini";
import { parseWith } from "../../settings/parse.ts";
import { amount, count, key, list, type Settings, type Shape, table, text } from "../../settings/schema.ts";

// It is loose because people paste entries from other agents, whose own extra keys do no harm.
const mcpServer = z.looseObject({
  type: key("stdio, http or sse. By default it follows from command or url.", z.string()),
  command: key("The program to start.", z.string()),
  args: key("Its arguments.", list),
  env: key("Its extra environment.", table),
  cwd: key("Where it starts. By default the workspace.", z.string()),
  url: key("The address of a Streamable HTTP server.", z.string()),
  headers: key("Sent with every request.", table),
  oauth: key(
    "For a server that does not register clients by itself.",
    z.partial(z.looseObject({ clientId: text, clientSecret: text, scope: text, callbackPort: count })),
  ),
  timeout: key("How long a call may stay silent, in milliseconds. By default 600000.", amount),
  disabled: key("Leaves this server out.", z.boolean()),
});
// The shape is for editors. Each entry is checked when it is started, so that a bad one disables only itself.
const mcpServers = z.record(z.string(), z.union([mcpServer, z.unknown()]));

export const keys: Shape = { mcpServers: key("MCP servers, by name.", mcpServers) };

declare module "../../settings/schema.ts" {
  interface Settings {
    mcpServers?: z.infer<typeof mcpServers>;
  }
}

const mcpFile = z.looseObject({ mcpServers: z.optional(mcpServers) });

/** Reads the project's `.mcp.json`. */
export function parseMcpFile(path: string, text: string): Settings {
  return { mcpServers: parseWith(mcpFile, path, text).mcpServers };
}
