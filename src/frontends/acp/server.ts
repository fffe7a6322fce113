import { isAbsolute, resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { isatty } from "node:tty";
import * as acp from "@agentclientprotocol/sdk";
import { version } from "../../../package.json";
import { openAgent } from "../../agent/agent.ts";
import type { AgentOptions } from "../../agent/api.ts";
import { locate } from "../../host/paths.ts";
import type { Subcommand } from "../../kernel/feature.ts";
import { providerOf } from "../../kernel/model.ts";
import { sessionsIn } from "../../kernel/session/store.ts";
import { NoModelError } from "../../models/resolve.ts";
import { messageOf } from "../../util/errors.ts";
import { oneLine } from "../../util/escape.ts";
import { EXIT, stopOn } from "../../util/exit.ts";
import { printError, stdout } from "../../util/print.ts";
import { AGENT_FLAGS, agentOptionsFrom } from "../cli/flags.ts";
import { openModels } from "../models.ts";
import { withSessionModel } from "../session-model.ts";
import { invalid } from "./prompt.ts";
import { EditorSession } from "./session.ts";

const CODES = { authRequired: -32000, notFound: -32002, internal: -32603 };
const TITLE_WIDTH = 100;

const INTRODUCTION: acp.InitializeResponse = {
  protocolVersion: acp.PROTOCOL_VERSION,
  agentInfo: { name: "zencode", title: "ZenCode", version },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true, sse: true },
    sessionCapabilities: { list: {}, resume: {}, close: {} },
  },
  authMethods: [
    {
      id: "api-key",
      name: "Use an API key",
      description: "Run zencode in a terminal and paste a key there, then choose this.",
    },
    { id: "chatgpt", name: "Sign in with ChatGPT", description: "Opens a browser, and uses your plan." },
    { id: "openrouter", name: "Sign in with OpenRouter", description: "Opens a browser." },
  ],
};

export const serveEditor: Subcommand<typeof AGENT_FLAGS> = {
  about: `Serves an editor, such as Zed, over the Agent Client Protocol on stdin and stdout.
The editor chooses the session. The options hold for every one, so --trust trusts every folder that it opens.`,
  flags: AGENT_FLAGS,
  run: ({ values }) => serve(agentOptionsFrom(values)),
};

/** Serves one editor until it closes stdin or a signal comes, and resolves to the exit status. */
async function serve(options: AgentOptions): Promise<number> {
  if (isatty(0)) printError("zencode acp is for an editor to start. It is waiting for one; Ctrl+C quits.");
  const sessions = new Map<string, EditorSession>();
  const unanswered = new Set<Promise<unknown>>();
  let capabilities: acp.ClientCapabilities | undefined;

  async function open(client: acp.AgentContext, request: SessionRequest): Promise<EditorSession> {
    const { cwd, sessionId, mcpServers = [] } = request;
    const isStored = (): boolean => sessionsIn(locate(absolute(cwd))).some(({ id }) => id === sessionId);
    if (sessionId !== undefined && (sessions.has(sessionId) || !isStored())) return named({ sessionId });
    const own = { ...options, cwd: absolute(cwd), session: { resume: sessionId }, mcpServers: serversFrom(mcpServers) };
    const session = new EditorSession(await withSessionModel(own), client, capabilities);
    await session.open();
    sessions.set(session.id, session);
    return session;
  }

  function named({ sessionId }: { sessionId: string }): EditorSession {
    const session = sessions.get(sessionId);
    if (!session) throw new acp.RequestError(CODES.notFound, `Session not found: ${sessionId}`);
    return session;
  }

  const app = acp.agent({ name: "zencode" });
  const answer = <Method extends acp.AgentRequestMethod>(method: Method, handler: Handlers[Method]): unknown =>
    app.onRequest(method, explaining(handler, unanswered));

  answer("initialize", ({ params }) => {
    capabilities = params.clientCapabilities;
    return INTRODUCTION;
  });
  answer("authenticate", async ({ params: { methodId }, signal }) => {
    if (methodId === "chatgpt" || methodId === "openrouter") await signIn(options, methodId, signal);
    await (await openAgent(options)).close();
    return {};
  });
  answer("session/new", async ({ client, params }) => {
    const session = await open(client, params);
    return { sessionId: session.id, ...(await session.introduce()) };
  });
  answer("session/load", async ({ client, params }) => {
    const session = await open(client, params);
    session.replay();
    return session.introduce();
  });
  answer("session/resume", async ({ client, params }) => (await open(client, params)).introduce());
  answer("session/list", ({ params }) => ({ sessions: listed(absolute(params.cwd ?? resolve(options.cwd ?? "."))) }));
  answer("session/close", async ({ params }) => {
    await named(params).close();
    sessions.delete(params.sessionId);
    return {};
  });
  answer("session/set_mode", async ({ params }) => {
    await named(params).choose("mode", params.modeId);
    return {};
  });
  answer("session/set_config_option", async ({ params }) => ({
    configOptions: await named(params).choose(params.configId, String(params.value)),
  }));
  answer("session/prompt", async ({ params, signal }) => ({
    stopReason: await named(params).prompt(params.prompt, signal),
  }));
  app.onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId)?.cancel());

  const stop = stopOn("SIGINT", "SIGTERM", "SIGHUP");
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  const connection = app.connect(acp.ndJsonStream(Writable.toWeb(stdout()), input));
  stop.signal.addEventListener("abort", () => connection.close());
  await connection.closed;
  // A session that is still opening has to be closed too.
  await Promise.allSettled(unanswered);
  await Promise.allSettled([...sessions.values()].map((session) => session.close()));
  if (connection.signal.reason instanceof acp.MessageTooLargeError) throw connection.signal.reason;
  return stop.exitStatus() ?? EXIT.done;
}

/** The user was asked because there was no model to use, so the account's own becomes the default. */
async function signIn(options: AgentOptions, name: string, signal: AbortSignal): Promise<void> {
  const models = await openModels(options);
  function visit(url: string): void {
    printError(`Sign in at ${url}`);
    models.showInBrowser(url);
  }
  await models.signIn(name, { visit, signal });
  if (providerOf(models.project.settings.model) !== name) await models.remember({ model: name });
}

type Handlers = acp.AgentRequestHandlersByMethod;
type SessionRequest = { cwd: string; sessionId?: string; mcpServers?: acp.McpServer[] };

/** Editors show an error's message, which the library would replace with "Internal error". Notes what is under way. */
function explaining<Handler extends (context: never) => unknown>(handler: Handler, unanswered: Set<unknown>): Handler {
  return (async (context) => {
    const answer = (async () => handler(context))();
    unanswered.add(answer);
    try {
      return await answer;
    } catch (error) {
      if (error instanceof acp.RequestError) throw error;
      throw new acp.RequestError(error instanceof NoModelError ? CODES.authRequired : CODES.internal, messageOf(error));
    } finally {
      unanswered.delete(answer);
    }
  }) as Handler;
}

function absolute(cwd: string): string {
  if (!isAbsolute(cwd)) throw invalid(`cwd must be an absolute path, not "${cwd}".`);
  return cwd;
}

function listed(cwd: string): acp.SessionInfo[] {
  return sessionsIn(locate(cwd)).map(({ id, title, updatedAt }) => ({
    sessionId: id,
    cwd,
    title: oneLine(title, TITLE_WIDTH),
    updatedAt,
  }));
}

/** The user set these up in the editor, so they need no trust from the folder. */
function serversFrom(servers: readonly acp.McpServer[]): AgentOptions["mcpServers"] {
  const tableOf = (pairs: readonly { name: string; value: string }[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  return Object.fromEntries(
    servers.map((server) => [
      server.name,
      "url" in server
        ? { type: server.type, url: server.url, headers: tableOf(server.headers) }
        : { command: server.command, args: server.args, env: tableOf(server.env) },
    ]),
  );
}
