import * as z from "zod/mini";
import { parseWith } from "../../settings/parse.ts";
import { key, type Settings, type Shape } from "../../settings/schema.ts";

/** A port or a switch is often written without quotes. */
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const scalars = z.record(z.string(), scalar);
const milliseconds = z.number().check(z.minimum(1000), z.maximum(86_400_000));

// It is loose because people paste entries from other agents, whose own extra keys do no harm.
export const serverEntry = z.looseObject({
  type: key("stdio, http or sse. By default it follows from command or url.", z.string()),
  command: key("The program to start.", z.string()),
  args: key("Its arguments.", z.array(scalar)),
  env: key("Its extra environment.", scalars),
  cwd: key("Where it starts. By default the workspace.", scalar),
  url: key("The address of a remote server.", z.string()),
  headers: key("Sent with every request.", scalars),
  oauth: key(
    "For a server that does not register clients by itself.",
    z.partial(
      z.looseObject({
        clientId: scalar,
        clientSecret: scalar,
        clientMetadataUrl: scalar,
        scope: scalar,
        callbackPort: scalar,
      }),
    ),
  ),
  timeout: key("How long a call may stay silent, in milliseconds. By default 600000.", milliseconds),
  disabled: key("Leaves this server out.", z.boolean()),
});
// An entry is checked only when it is started, so that a bad one disables only itself.
const mcpServers = z.record(z.string(), z.union([serverEntry, z.unknown()]));

export const keys: Shape = { mcpServers: key("MCP servers, by name.", mcpServers) };

declare module "../../settings/schema.ts" {
  interface Settings {
    mcpServers?: z.infer<typeof mcpServers>;
  }
}

const mcpFile = z.looseObject({ mcpServers: z.optional(mcpServers), servers: z.optional(mcpServers) });

/** Reads the project's `.mcp.json`. VS Code's files say `servers`. */
export function parseMcpFile(path: string, text: string): Settings {
  const { mcpServers, servers, $schema: _, ...others } = parseWith(mcpFile, path, text);
  if (!mcpServers && !servers && Object.keys(others).length > 0) throw new Error(`${path} has no "mcpServers".`);
  return { mcpServers: { ...servers, ...mcpServers } };
}
