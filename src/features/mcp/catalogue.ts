import type { Client, Prompt, RequestOptions } from "@modelcontextprotocol/client";
import * as z from "zod/mini";
import { schemaProblems } from "../../kernel/arguments.ts";
import type { Json, JsonObject } from "../../kernel/message.ts";
import type { ToolSpec } from "../../kernel/tool.ts";
import { isPortable, whyUnusable } from "../../models/protocol/schema.ts";
import { messageOf } from "../../util/errors.ts";
import { isObject, objectOf, stringOf } from "../../util/json.ts";

const MAX_PAGES = 200;
const MAX_TOOLS = 5000;
const MAX_DESCRIPTION = 4000;
const MAX_SCHEMA_KB = 100;

export type RemoteTool = ToolSpec & { claimsReadOnly: boolean; isPortable: boolean };
export type LeftOut = { name: string; reason: string };

/** What a server offers. */
export interface Catalogue {
  tools: readonly RemoteTool[];
  leftOut: readonly LeftOut[];
  prompts: readonly Prompt[];
  hasResources?: boolean;
  instructions?: string;
}

/** The library's own `listTools` refuses the whole list for one bad tool. */
const page = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.nullish(z.string()) });

export async function readCatalogue(client: Client, options: RequestOptions): Promise<Catalogue> {
  const offers = client.getServerCapabilities() ?? {};
  const leftOut: LeftOut[] = [];
  const listed = offers.tools ? await listTools(client, options) : [];
  const listing = offers.prompts && client.listPrompts(undefined, { ...options, cacheMode: "refresh" });
  const answer = await listing?.catch((error: unknown) => {
    leftOut.push({ name: "its prompts", reason: messageOf(error).slice(0, 200) });
  });
  const prompts = answer?.prompts ?? [];
  const tools = new Map<string, RemoteTool>();
  for (const [index, given] of listed.entries()) {
    const name = stringOf(objectOf(given).name);
    try {
      if (!name) throw new Error("it has no name");
      if (tools.has(name)) throw new Error("an earlier tool has the same name");
      tools.set(name, await checkedTool(name, objectOf(given)));
    } catch (error) {
      leftOut.push({ name: name || `number ${index + 1}`, reason: messageOf(error).replace(/\n.*/s, "") });
    }
  }
  const instructions = client.getInstructions()?.trim();
  return { tools: [...tools.values()], leftOut, prompts, hasResources: Boolean(offers.resources), instructions };
}

async function listTools(client: Client, options: RequestOptions): Promise<unknown[]> {
  let tools: unknown[] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES && tools.length <= MAX_TOOLS; pages++) {
    const result = await client.request({ method: "tools/list", params: cursor ? { cursor } : {} }, page, options);
    tools = tools.concat(result.tools);
    cursor = result.nextCursor ?? undefined;
    if (!cursor && tools.length <= MAX_TOOLS) return tools;
  }
  throw new Error(`Its list has over ${MAX_TOOLS} tools or ${MAX_PAGES} pages.`);
}

/** Throws the reason why the tool cannot be offered. */
async function checkedTool(name: string, given: JsonObject): Promise<RemoteTool> {
  const { inputSchema, annotations, execution } = given;
  if (objectOf(execution).taskSupport === "required") throw new Error("it runs only as an MCP task");
  const parameters = inputSchema ?? { type: "object" };
  if (!isObject(parameters)) throw new Error("its input schema is not an object");
  if (JSON.stringify(parameters).length > MAX_SCHEMA_KB * 1000) {
    throw new Error(`its schema is over ${MAX_SCHEMA_KB} kB`);
  }
  const described = [given.description, given.title].find((text) => typeof text === "string") ?? "";
  const spec = { name: "tool", description: described.slice(0, MAX_DESCRIPTION).toWellFormed(), parameters };
  const reason = whyUnusable(spec);
  if (reason) throw new Error(reason);
  await schemaProblems(spec, probeFor(parameters) as JsonObject); // it throws at a schema that it cannot use
  const claimsReadOnly = objectOf(annotations).readOnlyHint === true;
  return { ...spec, name, claimsReadOnly, isPortable: isPortable(spec) };
}

/** A value with every property filled in, since the validator meets a fault such as a bad pattern only on its way to one. */
function probeFor(schema: unknown): Json {
  if (!isObject(schema)) return "";
  if (isObject(schema.properties)) {
    return Object.fromEntries(Object.entries(schema.properties).map(([name, child]) => [name, probeFor(child)]));
  }
  return schema.type === "object" ? {} : schema.items ? [probeFor(schema.items)] : "";
}
