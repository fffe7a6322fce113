import type { Prompt } from "@modelcontextprotocol/client";
import { within } from "../../host/within.ts";
import type { PromptCommand, Ui } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { keepImage } from "../../kernel/turn.ts";
import { oneLine } from "../../util/escape.ts";
import { firstFew } from "../../util/words.ts";
import type { Server } from "./server.ts";
import { serverLines, serverNamed, serverSummary, serversOf, showInBrowser, statusOf } from "./status.ts";
import { type Offer, offerOf, piecesOfBlock, withFullNames } from "./tools.ts";

/** Counted from when the agent opens, for all servers together. */
const WAIT_MS = 5000;
/** About as long as typing a message takes, so it holds back little but a prompt from the command line. */
const INTERACTIVE_WAIT_MS = 3000;
const TOOLS_NAMED = 60;
const REMEDIES: Record<string, { label: string; value: string }> = {
  failed: { label: "Restart it", value: "restart" },
  needs_login: { label: "Log in", value: "login" },
};

/** An agent's servers, which start in the background, and its slash commands for them. */
export class McpSession {
  readonly #host: FeatureHost;
  readonly #servers: readonly Server[];
  readonly #started: Promise<unknown>;

  constructor(host: FeatureHost, openedAt: number) {
    const deadline = openedAt + (host.interactive ? INTERACTIVE_WAIT_MS : WAIT_MS);
    this.#host = host;
    this.#servers = serversOf(host, host.shell, host.main.warn);
    this.#started = within(Promise.all(this.#servers.map((server) => server.start())), deadline - Date.now());
  }

  /** For the turn that is beginning. */
  async offer(signal: AbortSignal): Promise<Offer> {
    const { session, warn } = this.#host.main;
    await within(this.#started, WAIT_MS, signal);
    signal.throwIfAborted();
    for (const { name, state } of this.#servers) {
      if (state === "starting") warn(`The MCP server ${name} is still starting, so this turn goes without its tools.`);
    }
    return offerOf(this.#servers, (bytes) => keepImage(session, bytes));
  }

  /** The servers' prompts, as commands. */
  async prompts(): Promise<PromptCommand[]> {
    // As long as a turn would, or a server's prompt that is sent at the start would be refused as unknown.
    await this.#started;
    const listed = this.#servers.flatMap((server) => server.catalogue.prompts.map((item) => ({ ...item, server })));
    return withFullNames(listed).map(commandFrom);
  }

  /** `/mcp` */
  async runCommand(argument: string, ui: Ui, signal: AbortSignal): Promise<void> {
    const [, verb, typed] = /^(?:(login|restart)(?: +|$))?(.*)$/s.exec(argument) ?? [];
    const choices = this.#servers.map((each) => ({
      label: oneLine(each.name, 60),
      detail: serverSummary(statusOf(each)),
      value: each,
    }));
    const server = typed ? serverNamed(this.#servers, typed) : await ui.pick("MCP servers", choices);
    if (!server) return;
    if (!verb) show(ui, server);
    const remedy = REMEDIES[server.state];
    const action =
      verb ?? (remedy && (await ui.pick(oneLine(server.name, 60), [remedy, { label: "Leave it", value: "" }])));
    const visit = (url: string): void => {
      ui.say(`Log in in your browser, or press Esc. If none opens, go to:\n${url}`);
      showInBrowser(this.#host, url);
    };
    if (action === "login") await server.logIn(visit, signal);
    if (action === "restart") await within(server.start(), Number.POSITIVE_INFINITY, signal);
    if (action) show(ui, server);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#servers.map((server) => server.close()));
  }
}

function show(ui: Ui, server: Server): void {
  const status = statusOf(server);
  const named = status.tools.length > 0 ? [`  Tools: ${firstFew(status.tools, TOOLS_NAMED)}`] : [];
  ui.say([...serverLines(status), ...named].join("\n"));
}

function commandFrom({ server, fullName, ...prompt }: Prompt & { server: Server; fullName: string }): PromptCommand {
  const wanted = prompt.arguments ?? [];
  const usage = wanted.map(({ name, required }) => (required ? name.toUpperCase() : `[${name.toUpperCase()}]`));
  return {
    name: fullName,
    takes: "[arguments]",
    summary: [usage.join(" "), prompt.description ?? prompt.title].filter(Boolean).join(": "),
    async expand(typed, signal) {
      const words = wordsOf(typed, wanted.length);
      const missing = wanted.find(({ required }, index) => required && words[index] === undefined);
      if (missing) throw new Error(`${missing.name} is missing. Write /${fullName} ${usage.join(" ")}`);
      const given = Object.fromEntries(words.map((word, index) => [wanted[index]?.name, word]));
      const { messages } = await server.request(signal, (client, options) =>
        client.getPrompt({ name: prompt.name, arguments: given }, options),
      );
      const texts = messages.flatMap(({ role, content }) =>
        piecesOfBlock(content).map((piece) => {
          const text = typeof piece === "string" ? piece : `[${piece.mime} left out]`;
          return role === "assistant" ? `Assistant: ${text}` : text;
        }),
      );
      const text = [...texts, wanted.length === 0 ? typed : ""].filter(Boolean).join("\n\n");
      if (!text.trim()) throw new Error(`${server.name} gave an empty prompt.`);
      return server.variables.hideSecrets(text);
    },
  };
}

/** At most `count` words, which may be quoted. The last takes the rest of the line. */
function wordsOf(typed: string, count: number): string[] {
  const matches = [...typed.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)];
  return matches.slice(0, count).map((match, index) => {
    const takesRest = index === count - 1 && matches.length > count;
    return takesRest ? typed.slice(match.index) : (match[1] ?? match[2] ?? match[0]);
  });
}
