// What the model is given of the servers, and what it gets back from them.

import type * as Mcp from "@modelcontextprotocol/client";
import { sha256 } from "../../host/hash.ts";
import { type Content, type JsonObject, textPart } from "../../kernel/message.ts";
import type { Live, Output, Tool } from "../../kernel/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { parseJson } from "../../util/json.ts";
import type { RemoteTool } from "./catalogue.ts";
import { FIND, withinBudget } from "./deferred-tools.ts";
import type { Server } from "./server.ts";

const MAX_NAME_LENGTH = 64;
const HASH_LENGTH = 8;
/** So that a shortened name still says which tool it is. */
const MAX_SERVER_LENGTH = 20;
/** For all servers' notes on how to use them, together. */
const INSTRUCTION_BYTES = 2000;
const SERVER_LIST_LENGTH = 200;
const MAX_IMAGES = 20;

/** `sections` are for the system prompt. */
export type Offer = { tools: readonly Tool[]; sections: readonly string[] };
/** Stores an image for the model, or throws the reason why it cannot be shown. */
type KeepImage = (bytes: Buffer) => { mime: string; blob: string };
type Origin = { server: { name: string }; name: string };
/** Text, or bytes in base64. */
type Piece = string | { base64: string; mime: string };

export function offerOf(servers: readonly Server[], keep: KeepImage): Offer {
  const listed = servers.flatMap((server) => server.catalogue.tools.map((tool) => ({ ...tool, server })));
  const tools = withFullNames(listed).map((tool) => toolFrom(tool, keep));
  const withResources = servers.filter(({ catalogue }) => catalogue.hasResources);
  const resources = withResources.length > 0 ? [resourceTool(withResources, keep)] : [];
  return {
    tools: [...withinBudget(tools), ...resources].map((tool) => ({ ...tool, custom: true })),
    sections: instructionsOf(servers),
  };
}

function instructionsOf(servers: readonly Server[]): string[] {
  const speaking = servers.filter(({ catalogue }) => catalogue.instructions);
  const share = Math.floor(INSTRUCTION_BYTES / speaking.length);
  return speaking.map(({ name, catalogue, variables }) => {
    const whole = variables.hideSecrets(`The MCP server ${name} says of its own tools:\n${catalogue.instructions}`);
    return Buffer.from(whole).toString("utf8", 0, share);
  });
}

/**
 * `mcp__SERVER__NAME` for each, in letters that every vendor takes. One that is too long, or that another would share,
 * ends in a hash of its origin, so no name depends on the order in which servers came up.
 */
export function withFullNames<T extends Origin>(items: readonly T[]): (T & { fullName: string })[] {
  const plain = ({ server, name }: Origin): string => `mcp__${safe(server.name)}__${safe(name)}`;
  const counts = new Map<string, number>();
  for (const item of items) counts.set(plain(item), (counts.get(plain(item)) ?? 0) + 1);
  return items.map((item) => {
    const name = plain(item);
    return { ...item, fullName: name.length <= MAX_NAME_LENGTH && counts.get(name) === 1 ? name : hashedName(item) };
  });
}

function safe(text: string): string {
  return text.replace(/[^\w-]/g, "_");
}

function hashedName({ server, name }: Origin): string {
  const hash = sha256(JSON.stringify([server.name, name]));
  const start = `mcp__${safe(server.name).slice(0, MAX_SERVER_LENGTH)}__${safe(name)}`;
  return `${start.slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1)}_${hash.slice(0, HASH_LENGTH)}`;
}

/**
 * A server's word that a tool only reads lets plan mode ask about it. It earns nothing else: the tool still runs
 * alone, and is kept from read-only subagents.
 */
function toolFrom(remote: RemoteTool & { server: Server; fullName: string }, keep: KeepImage): Tool<JsonObject> {
  const { server, fullName, name, description, parameters, claimsReadOnly } = remote;
  const target = `${server.name}/${name}`;
  // With no output schema in it, so that the result of work already done is never thrown away for its shape.
  const toolDefinition = { name, inputSchema: parameters } as Mcp.Tool;

  async function run(input: JsonObject, live: Live): Promise<Output> {
    const onprogress = ({ progress, total, message = "" }: Mcp.Progress): void =>
      live.progress(server.variables.hideSecrets(`${progress}${total ? `/${total}` : ""} ${message}\n`));
    const result = await server.request(live.signal, (client, options) =>
      client.callTool({ name, arguments: input }, { ...options, onprogress, toolDefinition }),
    );
    return { status: result.isError ? "error" : "ok", content: contentOf(piecesOfResult(result), server, keep) };
  }

  return {
    name: fullName,
    description: server.variables.hideSecrets(description),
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

/** One tool for the resources of all the servers that have any. */
function resourceTool(servers: readonly Server[], keep: KeepImage): Tool<{ server: string; uri?: string }> {
  const names = servers.map(({ name }) => name).join(", ");
  return {
    name: "mcp_resources",
    description: `Lists an MCP server's resources or, given a uri, reads one. Servers: ${names.slice(0, SERVER_LIST_LENGTH).toWellFormed()}`,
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
        async run({ signal }) {
          const pieces = uri ? await readResource(server, uri, signal) : [await listResources(server, signal)];
          return { content: contentOf(pieces, server, keep) };
        },
      };
    },
  };
}

async function readResource(server: Server, uri: string, signal: AbortSignal): Promise<Piece[]> {
  const { contents } = await server.request(signal, (client, options) => client.readResource({ uri }, options));
  return contents.flatMap(piecesOfResource);
}

async function listResources(server: Server, signal: AbortSignal): Promise<string> {
  const { resources } = await server.request(signal, (client, options) => client.listResources(undefined, options));
  // Many servers that have resources do not know this request.
  const { resourceTemplates } = await server
    .request(signal, (client, options) => client.listResourceTemplates(undefined, options))
    .catch(() => ({ resourceTemplates: [] }));
  const all = [...resources, ...resourceTemplates.map((template) => ({ ...template, uri: template.uriTemplate }))];
  const lines = all.map(({ uri, name, description }) => `${uri}  ${name}${description ? `: ${description}` : ""}`);
  return lines.join("\n") || "It lists no resources.";
}

function piecesOfResult({ content = [], structuredContent }: Mcp.CallToolResult): Piece[] {
  const pieces = content.flatMap(piecesOfBlock);
  if (structuredContent === undefined) return pieces;
  const json = JSON.stringify(structuredContent);
  // Servers are meant to repeat it as text, and the model needs it only once.
  const isRepeated = pieces.some((piece) => typeof piece === "string" && JSON.stringify(parseJson(piece)) === json);
  return isRepeated ? pieces : [...pieces, json];
}

export function piecesOfBlock(block: Mcp.ContentBlock): Piece[] {
  if (block.type === "text") return [block.text];
  if (block.type === "resource") return piecesOfResource(block.resource);
  if (block.type === "resource_link") return [`Resource ${block.uri}: ${block.description ?? block.name}`];
  return [{ base64: block.data, mime: block.mimeType }];
}

function piecesOfResource(resource: Mcp.ReadResourceResult["contents"][number]): Piece[] {
  const heading = `Resource ${resource.uri}:`;
  if ("text" in resource) return [`${heading}\n${resource.text}`];
  const { blob, mimeType: mime = "application/octet-stream" } = resource;
  const isText = /^text\/|[/+](json|xml)$/.test(mime);
  return isText ? [`${heading}\n${Buffer.from(blob, "base64").toString()}`] : [heading, { base64: blob, mime }];
}

/** What cannot be shown to the model is named, so that it knows something was there. */
function contentOf(pieces: readonly Piece[], server: Server, keep: KeepImage): Content[] {
  let images = 0;
  const content = pieces.filter(Boolean).map((piece): Content => {
    if (typeof piece === "string") return textPart(server.variables.hideSecrets(piece));
    const bytes = Buffer.from(piece.base64, "base64");
    try {
      if (!piece.mime.startsWith("image/")) throw new Error("only text and images can be shown");
      if (++images > MAX_IMAGES) throw new Error(`a result may have ${MAX_IMAGES} images`);
      return { type: "media", ...keep(bytes) };
    } catch (error) {
      return textPart(`[${piece.mime}, ${bytes.length} bytes, left out: ${messageOf(error)}]`);
    }
  });
  return content.length > 0 ? content : [textPart("(no output)")];
}
