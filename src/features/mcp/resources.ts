import type { Output, Tool } from "../../kernel/tool.ts";
import { contentOf, piecesOfResource } from "./content.ts";
import type { Server } from "./server.ts";
import type { KeepImage } from "./types.ts";

const MAX_NAMES_LENGTH = 200;

/** One tool for the resources of all the servers that have any. */
export function resourceTool(servers: readonly Server[], keep: KeepImage): Tool<{ server: string; uri?: string }> {
  const names = servers.map(({ name }) => name).join(", ");

  async function read(server: Server, uri: string | undefined, signal: AbortSignal): Promise<Output> {
    const pieces = uri
      ? (await server.use(signal, (client, options) => client.readResource({ uri }, options))).contents.flatMap(
          piecesOfResource,
        )
      : [await listing(server, signal)];
    return { content: contentOf(pieces, (text) => server.hideSecrets(text), keep) };
  }

  return {
    name: "mcp_resources",
    description: `Lists an MCP server's resources or, given a uri, reads one. Servers: ${names.slice(0, MAX_NAMES_LENGTH).toWellFormed()}`,
    parameters: {
      type: "object",
      properties: { server: { type: "string" }, uri: { type: "string" } },
      required: ["server"],
    },
    async plan({ server: name, uri }) {
      const server = servers.find((known) => known.name === name);
      if (!server) throw new Error(`The servers that have resources are: ${names}.`);
      const target = `${name}/resources`;
      return {
        title: uri ? `${target} ${uri}` : target,
        effects: [{ type: "mcp", target, readOnly: true }],
        run: ({ signal }) => read(server, uri, signal),
      };
    },
  };
}

async function listing(server: Server, signal: AbortSignal): Promise<string> {
  const { resources } = await server.use(signal, (client, options) => client.listResources(undefined, options));
  // Many servers that have resources do not know this request.
  const { resourceTemplates } = await server
    .use(signal, (client, options) => client.listResourceTemplates(undefined, options))
    .catch(() => ({ resourceTemplates: [] }));
  const lines = [
    ...resources,
    ...resourceTemplates.map((template) => ({ ...template, uri: template.uriTemplate })),
  ].map(({ uri, name, description }) => `${uri}  ${name}${description ? `: ${description}` : ""}`);
  return lines.join("\n") || "It lists no resources.";
}
