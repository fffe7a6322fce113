import type { ServerStatus } from "../../../features/mcp/manage.ts";
import { serverLines, serverSummary } from "../../../features/mcp/status-text.ts";
import { escapeControls, oneLine } from "../../../util/escape.ts";
import { firstFew } from "../../../util/words.ts";
import type { CommandContext, SlashCommand } from "./command.ts";

const TOOLS_NAMED = 60;

export const mcp: SlashCommand = {
  name: "mcp",
  takes: "[login|restart] [name]",
  summary: "Show MCP servers, log in to one or restart it",
  async run(context, argument) {
    const { agent, pick, say } = context;
    const servers = await agent.mcp();
    if (servers.length === 0) return say("No MCP servers are configured. Add one with zencode mcp add.");
    const [, verb, typed] = /^(?:(login|restart)(?: +|$))?(.*)$/s.exec(argument) ?? [];
    const choices = servers.map((each) => ({
      label: oneLine(each.name, 60),
      detail: serverSummary(each),
      value: each.name,
    }));
    const name = typed || (await pick("MCP servers", choices));
    if (name === undefined) return;
    const server = await show(context, name, !verb);
    const action = verb ?? (await remedyFor(context, server));
    if (!action) return;
    if (action === "login") await logIn(context, name);
    else await agent.mcpRestart(name, context.signal);
    await show(context, name, true);
  },
};

async function show({ agent, say }: CommandContext, name: string, aloud: boolean): Promise<ServerStatus> {
  const servers = await agent.mcp();
  const server = servers.find((known) => known.name === name);
  if (!server) throw new Error(`The MCP servers are: ${servers.map((known) => known.name).join(", ")}.`);
  const { tools } = server;
  const named = tools.length > 0 ? [`  Tools: ${firstFew(tools, TOOLS_NAMED)}`] : [];
  if (aloud) say([...serverLines(server), ...named].join("\n"));
  return server;
}

async function remedyFor({ pick }: CommandContext, { state, name }: ServerStatus): Promise<string | undefined> {
  if (state !== "needs_login" && state !== "failed") return undefined;
  const remedy = state === "failed" ? { label: "Restart it", value: "restart" } : { label: "Log in", value: "login" };
  return pick(oneLine(name, 60), [remedy, { label: "Leave it", value: "" }]);
}

async function logIn({ agent, options, signal, say }: CommandContext, name: string): Promise<void> {
  const { showInBrowser } = await import("../../../features/mcp/manage.ts");
  function visit(url: string): void {
    say(`Log in in your browser, or press Esc. If none opens, go to:\n${escapeControls(url)}`);
    showInBrowser(options, url).catch(() => {});
  }
  await agent.mcpLogIn(name, { visit, signal });
}
