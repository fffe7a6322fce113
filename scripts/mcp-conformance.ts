// The client that the official MCP conformance runner drives.
// It stands in for the user and the model only: it logs in when told to, and calls every tool once.
//
//   conformance list --client
//   conformance client --command "node --import tsx scripts/mcp-conformance.ts" --scenario NAME
//
// The runner, @modelcontextprotocol/conformance 0.1.16, needs Node 24 or Bun. Run one scenario at a time: sse-retry
// measures a delay, and fails on a busy machine. These four do not pass: elicitation-sep1034-client-defaults,
// auth/client-credentials-jwt, auth/client-credentials-basic and auth/cross-app-access-complete-flow.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openProject } from "../src/agent/project.ts";
import type { Server } from "../src/features/mcp/server.ts";
import { withServers } from "../src/features/mcp/status.ts";
import { offerOf } from "../src/features/mcp/tools.ts";
import type { Json, JsonObject } from "../src/kernel/message.ts";

/** A person gives up too, on a server that refuses every login. */
const LOGINS = 3;
/** The runner compares this, and nothing fetches it. */
const METADATA_URL = "https://conformance-test.local/client-metadata.json";

const { signal } = new AbortController();
const live = { callId: "call", signal, progress() {}, request: async () => undefined };

function noImages(): never {
  throw new Error("there is no model");
}

function inputFor(schema: JsonObject): JsonObject {
  const properties = Object.entries((schema.properties ?? {}) as Record<string, JsonObject>);
  return Object.fromEntries(properties.map(([name, { type }]): [string, Json] => [name, type === "string" ? "a" : 1]));
}

async function callEveryTool(server: Server): Promise<void> {
  if (server.state !== "ready") throw new Error(server.error);
  for (const tool of offerOf([server], noImages).tools) {
    console.log(tool.name, await (await tool.plan(inputFor(tool.parameters) as never, signal)).run(live));
  }
}

async function exercise(server: Server, loginsLeft: number): Promise<void> {
  try {
    await callEveryTool(server);
  } catch (error) {
    if (server.state !== "needs_login" || loginsLeft === 0) throw error;
    // The runner's login page redirects at once, as a browser would after consent.
    await server.logIn((url) => void fetch(url).catch(() => {}));
    await exercise(server, loginsLeft - 1);
  }
}

const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const entry = {
  url: process.argv.at(-1) ?? "",
  oauth: { clientId: given.client_id, clientSecret: given.client_secret, clientMetadataUrl: METADATA_URL },
};
const home = mkdtempSync(join(tmpdir(), "zencode-conformance-"));
try {
  await withServers(
    await openProject({ cwd: home, env: { HOME: home }, mcpServers: { runner: entry } }),
    async (servers) => {
      for (const server of servers) await server.start().then(() => exercise(server, LOGINS));
    },
  );
} finally {
  rmSync(home, { recursive: true });
}
