import { join } from "node:path";
import type { ActionCommand } from "../../kernel/extension.ts";
import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { keepImage } from "../../kernel/prompt.ts";
import { readSettingsText } from "../../settings/files.ts";
import { messageOf } from "../../util/errors.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Offer } from "./offer.ts";
import type { Server } from "./server.ts";

export default {
  open: openMcp,
  settings: () => import("./settings.ts"),
  async projectSettings(paths, warn) {
    const path = join(paths.workspace, ".mcp.json");
    try {
      const text = readSettingsText(path);
      return text === undefined ? undefined : { settings: (await import("./settings.ts")).parseMcpFile(path, text) };
    } catch (error) {
      warn(`${messageOf(error)} Its servers are left out.`);
      return undefined;
    }
  },
  subcommands: {
    mcp: { summary: "add, list and remove MCP servers", load: async () => (await import("./subcommands.ts")).mcp },
  },
  doctor: { "MCP servers": async (project) => (await import("./manage.ts")).checkMcpServers(project) },
} satisfies Feature;

/** Counted from when the agent opens, for all servers together. */
const WAIT_MS = 5000;
/** About as long as typing a message takes, so it holds back little but a prompt from the command line. */
const INTERACTIVE_WAIT_MS = 3000;
/** For a list that a server has said is out of date. */
const RELIST_MS = 500;

/** Starts the servers in the background. What the model is offered changes only as a turn begins, to keep its cache. */
function openMcp(host: FeatureHost): FeatureParts {
  const { session, warn } = host.main;
  const waitUntil = Date.now() + (host.interactive ? INTERACTIVE_WAIT_MS : WAIT_MS);
  const loading =
    Object.keys(host.settings.mcpServers ?? {}).length === 0
      ? undefined
      : import("./servers.ts").then((code) => {
          const servers = code.serversOf(host, host.shell, warn);
          for (const server of servers) void server.start();
          return { ...code, servers };
        });
  const all = async (): Promise<Server[]> => (await loading)?.servers ?? [];
  const saidToBeSlow = new Set<string>();
  let offered: readonly Catalogue[] = [];
  let offer: Offer = { tools: [], sections: [] };

  async function beginTurn(signal: AbortSignal): Promise<void> {
    if (!loading) return;
    const { servers, waitFor, offerOf } = await loading;
    const ready = servers.filter((server) => server.status().state === "ready");
    await Promise.all([waitFor(servers, waitUntil - Date.now(), signal), waitFor(ready, RELIST_MS, signal)]);
    signal.throwIfAborted();
    for (const { name, state } of servers.map((server) => server.status())) {
      if (state !== "starting" || saidToBeSlow.has(name)) continue;
      saidToBeSlow.add(name);
      warn(`The MCP server ${name} is still starting, so this turn goes without its tools.`);
    }
    if (servers.every(({ catalogue }, index) => catalogue === offered[index])) return;
    offered = servers.map(({ catalogue }) => catalogue);
    offer = offerOf(servers, (bytes) => keepImage(session, bytes));
  }

  const command: ActionCommand = {
    name: "mcp",
    takes: "[login|restart] [name]",
    summary: "Show MCP servers, log in to one or restart it",
    anytime: true,
    async run(argument, ui, signal) {
      if (!loading) return ui.say("No MCP servers are configured. Add one with zencode mcp add.");
      await (await import("./command.ts")).runMcpCommand(host, await all(), argument, ui, signal);
    },
  };

  return {
    tools: () => offer.tools,
    prompt: () => offer.sections,
    async commands() {
      // As long as a turn would, or a server's prompt that is sent at the start would be refused as unknown.
      await (await loading)?.waitFor(await all(), waitUntil - Date.now());
      return [command, ...((await loading)?.commandsOf(await all()) ?? [])];
    },
    turn: (next) => (prompt, signal) => beginTurn(signal).then(() => next(prompt, signal)),
    async close() {
      await Promise.allSettled((await all()).map((server) => server.close()));
    },
  };
}
