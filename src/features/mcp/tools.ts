import type { Tool as Definition, Progress } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../kernel/message.ts";
import type { Live, Output, Tool } from "../../kernel/tool.ts";
import type { RemoteTool } from "./catalogue.ts";
import { contentOf, piecesOfResult } from "./content.ts";
import { FIND } from "./on-demand.ts";
import type { Server } from "./server.ts";
import type { KeepImage } from "./types.ts";

/**
 * A server's word that a tool only reads lets plan mode ask about it. It earns nothing else: the tool still runs
 * alone, and is kept from read-only subagents.
 */
export function toolFrom(server: Server, remote: RemoteTool, fullName: string, keep: KeepImage): Tool<JsonObject> {
  const { name, description, parameters, claimsReadOnly } = remote;
  const target = `${server.name}/${name}`;
  const hide = (text: string): string => server.hideSecrets(text);
  // With no output schema in it, so that the result of work already done is never thrown away for its shape.
  const toolDefinition = { name, inputSchema: parameters } as Definition;

  async function run(input: JsonObject, live: Live): Promise<Output> {
    const onprogress = (progress: Progress): void => live.progress(`${hide(progressLine(progress))}\n`);
    const result = await server.use(live.signal, (client, options) =>
      client.callTool({ name, arguments: input }, { ...options, onprogress, toolDefinition }),
    );
    return { status: result.isError ? "error" : "ok", content: contentOf(piecesOfResult(result), hide, keep) };
  }

  return {
    name: fullName,
    description: hide(description),
    parameters,
    // As text in a result, a schema that some vendor would refuse does no harm.
    foundBy: remote.isPortable ? undefined : FIND,
    plan: async (input) => ({
      // The arguments are what the user is asked to approve.
      title: Object.keys(input).length > 0 ? `${target} ${JSON.stringify(input)}` : target,
      effects: [{ type: "mcp", target, readOnly: claimsReadOnly }],
      run: (live) => run(input, live),
    }),
  };
}

function progressLine({ progress, total, message }: Progress): string {
  return `${progress}${total === undefined ? "" : `/${total}`} ${message ?? ""}`.trim();
}
