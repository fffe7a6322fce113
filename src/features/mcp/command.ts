import type { Ui } from "../../kernel/extension.ts";
import type { Project } from "../../settings/load.ts";
import { oneLine } from "../../util/escape.ts";
import { firstFew } from "../../util/words.ts";
import { showInBrowser } from "./manage.ts";
import type { Server } from "./server.ts";
import { serverNamed, waitFor } from "./servers.ts";
import { serverLines, serverSummary } from "./status-text.ts";
import type { ServerStatus } from "./types.ts";

const TOOLS_NAMED = 60;

/** `/mcp` */
export async function runMcpCommand(
  project: Project,
  servers: readonly Server[],
  argument: string,
  ui: Ui,
  signal: AbortSignal,
): Promise<void> {
  const [, verb, typed] = /^(?:(login|restart)(?: +|$))?(.*)$/s.exec(argument) ?? [];
  const choices = servers.map((each) => ({
    label: oneLine(each.name, 60),
    detail: serverSummary(each.status()),
    value: each.name,
  }));
  const name = typed || (await ui.pick("MCP servers", choices));
  if (name === undefined) return;
  const server = serverNamed(servers, name);
  if (!verb) show(ui, server.status());
  const action = verb ?? (await remedyFor(ui, server.status()));
  if (!action) return;
  function visit(url: string): void {
    ui.say(`Log in in your browser, or press Esc. If none opens, go to:\n${url}`);
    showInBrowser(project, url);
  }
  if (action === "login") await server.logIn({ visit, signal });
  else {
    void server.start();
    await waitFor([server], Number.POSITIVE_INFINITY, signal);
  }
  show(ui, server.status());
}

function show(ui: Ui, status: ServerStatus): void {
  const named = status.tools.length > 0 ? [`  Tools: ${firstFew(status.tools, TOOLS_NAMED)}`] : [];
  ui.say([...serverLines(status), ...named].join("\n"));
}

async function remedyFor(ui: Ui, { state, name }: ServerStatus): Promise<string | undefined> {
  if (state !== "needs_login" && state !== "failed") return undefined;
  const remedy = state === "failed" ? { label: "Restart it", value: "restart" } : { label: "Log in", value: "login" };
  return ui.pick(oneLine(name, 60), [remedy, { label: "Leave it", value: "" }]);
}
