import { join } from "node:path";
import type { ActionCommand } from "../../kernel/extension.ts";
import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { readSettingsText } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";
import type { Offer } from "./tools.ts";

export default {
  open: openMcp,
  settings: () => import("./settings.ts"),
  async projectSettings(paths, warn) {
    const path = join(paths.workspace, ".mcp.json");
    try {
      const text = readSettingsText(path);
      return text === undefined ? undefined : (await import("./settings.ts")).parseMcpFile(path, text);
    } catch (error) {
      warn(`${messageOf(error)} Its servers are left out.`);
      return undefined;
    }
  },
  subcommands: {
    mcp: { summary: "add, list and remove MCP servers", load: async () => (await import("./subcommand.ts")).mcp },
  },
  doctor: { "MCP servers": async (project) => (await import("./status.ts")).diagnose(project) },
} satisfies Feature;

function openMcp(host: FeatureHost): FeatureParts {
  if (Object.keys(host.settings.mcpServers ?? {}).length === 0) {
    const command = mcpCommand((_, ui) => ui.say("No MCP servers are configured. Add one with zencode mcp add."));
    return { commands: () => [command] };
  }
  // Not awaited, so that the input prompt waits neither for the client library nor for the servers.
  const openedAt = Date.now();
  const opening = import("./session.ts").then(({ McpSession }) => new McpSession(host, openedAt));
  const command = mcpCommand(async (argument, ui, signal) => (await opening).runCommand(argument, ui, signal));
  let offer: Offer = { tools: [], sections: [] };
  return {
    tools: () => offer.tools,
    prompt: () => offer.sections,
    commands: async () => [command, ...(await (await opening).prompts())],
    // What the model is offered changes only as a turn begins, to keep its cache.
    turn: (next) => async (prompt, signal) => {
      offer = await (await opening).offer(signal);
      return next(prompt, signal);
    },
    close: async () => (await opening).close(),
  };
}

function mcpCommand(run: ActionCommand["run"]): ActionCommand {
  const summary = "Show MCP servers, log in to one or restart it";
  return { name: "mcp", takes: "[login|restart] [name]", summary, anytime: true, run };
}
