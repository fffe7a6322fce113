import type { Session } from "../../kernel/session/session.ts";
import type { Tool } from "../../kernel/tool.ts";
import { ConfigError } from "../../util/errors.ts";
import type { PromptCommand } from "../skills/commands.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Offer } from "./offer.ts";
import type { Server } from "./server.ts";
import type { ServersNeeds } from "./servers.ts";
import type { LoginOptions, ServerStatus } from "./types.ts";

/** Counted from when the agent opens, for all servers together. */
const WAIT_MS = 5000;
/** About as long as typing a message takes, so it holds back little but a prompt from the command line. */
const INTERACTIVE_WAIT_MS = 3000;
/** For a list that a server has said is out of date. */
const RELIST_MS = 500;

/** An agent's MCP servers. What the model is offered changes only in `beginTurn`, so a turn keeps its cached prefix. */
export interface Mcp {
  beginTurn(signal: AbortSignal): Promise<void>;
  /** `own`, and the servers' tools. The same array until either changes. */
  beside(own: readonly Tool[]): readonly Tool[];
  sections(): readonly string[];
  commands(): Promise<PromptCommand[]>;
  status(): Promise<ServerStatus[]>;
  restart(name: string, signal: AbortSignal): Promise<void>;
  logIn(name: string, options: LoginOptions): Promise<void>;
  close(): Promise<void>;
}

/** Starts the servers in the background. With none, it loads nothing. */
export function openMcp(needs: ServersNeeds & { session: Session; interactive?: boolean }): Mcp {
  const waitUntil = Date.now() + (needs.interactive ? INTERACTIVE_WAIT_MS : WAIT_MS);
  const loading =
    Object.keys(needs.settings.mcpServers ?? {}).length === 0
      ? undefined
      : import("./servers.ts").then((code) => {
          const servers = code.serversOf(needs);
          for (const server of servers) void server.start();
          return { ...code, servers };
        });
  const all = async (): Promise<Server[]> => (await loading)?.servers ?? [];
  const saidToBeSlow = new Set<string>();
  let offered: readonly Catalogue[] = [];
  let offer: Offer = { tools: [], sections: [] };
  let joined: { own: readonly Tool[]; all: readonly Tool[] } | undefined;

  return {
    async beginTurn(signal) {
      if (!loading) return;
      const { servers, waitFor, offerOf, keepImage } = await loading;
      const ready = servers.filter((server) => server.status().state === "ready");
      await Promise.all([waitFor(servers, waitUntil - Date.now(), signal), waitFor(ready, RELIST_MS, signal)]);
      signal.throwIfAborted();
      for (const { name, state } of servers.map((server) => server.status())) {
        if (state !== "starting" || saidToBeSlow.has(name)) continue;
        saidToBeSlow.add(name);
        needs.warn(`The MCP server ${name} is still starting, so this turn goes without its tools.`);
      }
      if (servers.every(({ catalogue }, index) => catalogue === offered[index])) return;
      offered = servers.map(({ catalogue }) => catalogue);
      offer = offerOf(servers, (bytes) => keepImage(needs.session, bytes));
      joined = undefined;
    },
    beside(own) {
      if (offer.tools.length === 0) return own;
      if (joined?.own !== own) {
        joined = { own, all: [...own, ...offer.tools.filter(({ name }) => !own.some((tool) => tool.name === name))] };
      }
      return joined.all;
    },
    sections: () => offer.sections,
    commands: async () => (await loading)?.commandsOf(await all()) ?? [],
    status: async () => (await all()).map((server) => server.status()),
    async restart(name, signal) {
      const server = serverNamed(await all(), name);
      void server.start();
      await (await loading)?.waitFor([server], Number.POSITIVE_INFINITY, signal);
    },
    logIn: async (name, options) => serverNamed(await all(), name).logIn(options),
    async close() {
      await Promise.allSettled((await all()).map((server) => server.close()));
    },
  };
}

export function serverNamed(servers: readonly Server[], name: string): Server {
  const server = servers.find((known) => known.name === name);
  if (server) return server;
  const others = servers.length > 0 ? ` The servers are: ${servers.map((known) => known.name).join(", ")}.` : "";
  throw new ConfigError(`There is no MCP server "${name}".${others}`);
}
