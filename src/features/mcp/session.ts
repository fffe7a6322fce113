import type { Prompt } from "@modelcontextprotocol/client";
import type { PromptCommand, Ui } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { keepImage } from "../../kernel/turn.ts";
import { oneLine } from "../../util/escape.ts";
import { firstFew } from "../../util/words.ts";
import type { Catalogue } from "./catalogue.ts";
import { type Server, serverNamed, serversOf, waitFor } from "./server.ts";
import { serverLines, serverSummary, showInBrowser } from "./status.ts";
import { type Offer, offerOf, piecesOfBlock, withFullNames } from "./tools.ts";

/** Counted from when the agent opens, for all servers together. */
const WAIT_MS = 5000;
/** About as long as typing a message takes, so it holds back little but a prompt from the command line. */
const INTERACTIVE_WAIT_MS = 3000;
/** For a list that a server has said is out of date. */
const RELIST_MS = 500;
const TOOLS_NAMED = 60;

/** An agent's servers, which start in the background, and its slash commands for them. */
export class McpSession {
  readonly #host: FeatureHost;
  readonly #servers: readonly Server[];
  readonly #waitUntil: number;
  readonly #saidToBeSlow = new Set<Server>();
  #last: { catalogues: readonly Catalogue[]; offer: Offer } | undefined;

  constructor(host: FeatureHost, openedAt: number) {
    this.#host = host;
    this.#waitUntil = openedAt + (host.interactive ? INTERACTIVE_WAIT_MS : WAIT_MS);
    this.#servers = serversOf(host, host.shell, host.main.warn);
    for (const server of this.#servers) void server.start();
  }

  /** For the turn that is beginning. It is the same object for as long as no server's catalogue changes. */
  async offer(signal: AbortSignal): Promise<Offer> {
    const { session, warn } = this.#host.main;
    const servers = this.#servers;
    const ready = servers.filter(({ state }) => state === "ready");
    await Promise.all([waitFor(servers, this.#waitUntil - Date.now(), signal), waitFor(ready, RELIST_MS, signal)]);
    signal.throwIfAborted();
    for (const server of servers) {
      if (server.state !== "starting" || this.#saidToBeSlow.has(server)) continue;
      this.#saidToBeSlow.add(server);
      warn(`The MCP server ${server.name} is still starting, so this turn goes without its tools.`);
    }
    const catalogues = servers.map(({ catalogue }) => catalogue);
    if (!this.#last?.catalogues.every((catalogue, at) => catalogue === catalogues[at])) {
      this.#last = { catalogues, offer: offerOf(servers, (bytes) => keepImage(session, bytes)) };
    }
    return this.#last.offer;
  }

  /** The servers' prompts, as commands. */
  async prompts(): Promise<PromptCommand[]> {
    // As long as a turn would, or a server's prompt that is sent at the start would be refused as unknown.
    await waitFor(this.#servers, this.#waitUntil - Date.now());
    const listed = this.#servers.flatMap((from) =>
      from.catalogue.prompts.map((prompt) => ({ server: from.name, name: prompt.name, from, prompt })),
    );
    return withFullNames(listed).map(({ from, prompt, fullName }) => commandFrom(from, prompt, fullName));
  }

  /** `/mcp` */
  async runCommand(argument: string, ui: Ui, signal: AbortSignal): Promise<void> {
    const [, verb, typed] = /^(?:(login|restart)(?: +|$))?(.*)$/s.exec(argument) ?? [];
    const choices = this.#servers.map((each) => ({
      label: oneLine(each.name, 60),
      detail: serverSummary(each.status()),
      value: each.name,
    }));
    const name = typed || (await ui.pick("MCP servers", choices));
    if (name === undefined) return;
    const server = serverNamed(this.#servers, name);
    if (!verb) show(ui, server);
    const action = verb ?? (await pickRemedy(ui, server));
    if (!action) return;
    if (action === "login") {
      await server.logIn((url) => {
        ui.say(`Log in in your browser, or press Esc. If none opens, go to:\n${url}`);
        showInBrowser(this.#host, url);
      }, signal);
    } else {
      void server.start();
      await waitFor([server], Number.POSITIVE_INFINITY, signal);
    }
    show(ui, server);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#servers.map((server) => server.close()));
  }
}

function show(ui: Ui, server: Server): void {
  const status = server.status();
  const named = status.tools.length > 0 ? [`  Tools: ${firstFew(status.tools, TOOLS_NAMED)}`] : [];
  ui.say([...serverLines(status), ...named].join("\n"));
}

async function pickRemedy(ui: Ui, { state, name }: Server): Promise<string | undefined> {
  if (state !== "needs_login" && state !== "failed") return undefined;
  const remedy = state === "failed" ? { label: "Restart it", value: "restart" } : { label: "Log in", value: "login" };
  return ui.pick(oneLine(name, 60), [remedy, { label: "Leave it", value: "" }]);
}

function commandFrom(server: Server, prompt: Prompt, fullName: string): PromptCommand {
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
      return server.hideSecrets(text);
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
