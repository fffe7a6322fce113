import {
  Client,
  InsufficientScopeError,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { version } from "../../../package.json";
import { asStandardFetch } from "../../host/http.ts";
import { maskAll } from "../../host/mask.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import { openFetch } from "../../models/fetch.ts";
import type { Project } from "../../settings/load.ts";
import { messageOf } from "../../util/errors.ts";
import { shellWord } from "../../util/escape.ts";
import { type Catalogue, readCatalogue } from "./catalogue.ts";
import { isDisabled, resolveEntry, type ServerConfig, Variables } from "./config.ts";
import { Credentials } from "./oauth.ts";
import { StdioTransport } from "./stdio.ts";

/** Long enough for `npx` to fetch a server first. Nobody waits for it. */
const START_TIMEOUT_MS = 60_000;
const GOODBYE_MS = 300;
const MAX_ERROR_LENGTH = 2000;
/**
 * The `initialize` handshake goes first, since some older servers exit at any other first message. One that refuses it
 * may speak only the newer, stateless protocol or, over HTTP, only the older SSE transport.
 */
const PROTOCOLS = {
  stdio: ["handshake", "stateless"],
  http: ["handshake", "stateless"],
  either: ["handshake", "stateless", "sse"],
  sse: ["sse"],
} as const;

type Protocol = (typeof PROTOCOLS.either)[number];

/** One configured server through its life. It keeps its catalogue when it dies, and the next request starts it again. */
export class Server {
  readonly name: string;
  readonly entry: unknown;
  readonly variables: Variables;
  state: "starting" | "ready" | "failed" | "needs_login" | "disabled";
  /** What went wrong, with the remedy if there is one. It holds no secret. */
  error: string | undefined;
  catalogue: Catalogue = { tools: [], leftOut: [], prompts: [] };
  /** Resolves when the start or the listing that is under way has ended, either way. */
  settled: Promise<void> = Promise.resolve();
  readonly #project: Project;
  readonly #shell: Shell;
  readonly #warn: (text: string) => void;
  readonly #fetch: typeof fetch;
  readonly #closing = new AbortController();
  /** Undefined for a local program, and for an entry with an Authorization header of its own. */
  #credentials: Credentials | undefined;
  /** That of the latest attempt, whether it worked or not. */
  #connection: { client: Client; transport: Transport; timeout: number } | undefined;

  constructor(name: string, entry: unknown, project: Project, shell: Shell, warn: (text: string) => void) {
    this.name = name;
    this.entry = entry;
    this.variables = new Variables({ CLAUDE_PROJECT_DIR: project.paths.workspace, ...project.paths.env });
    this.state = isDisabled(entry) ? "disabled" : "failed";
    this.#project = project;
    this.#shell = shell;
    this.#warn = warn;
    // A server may close a kept connection just as a call goes out on it, and a tool call is not safe to send again.
    const options = { returnsRedirects: true, keepalive: false, setting: 'its "url"' };
    this.#fetch = asStandardFetch(openFetch(project.paths.env, options));
  }

  /** Starts it, or starts it again. Never rejects: a failure is a state. */
  start(): Promise<void> {
    if (this.state === "disabled" || this.state === "starting") return this.settled;
    [this.state, this.error] = ["starting", undefined];
    this.settled = this.#open().catch((error: unknown) => this.#disconnect().then(() => this.#fail(error)));
    return this.settled;
  }

  /** Makes a request, with the server's time limit. What it throws is fit to show. */
  async request<T>(signal: AbortSignal, send: (client: Client, options: RequestOptions) => Promise<T>): Promise<T> {
    for (let mayRetry = true; ; mayRetry = false) {
      if (this.state !== "ready") await within(this.start(), Number.POSITIVE_INFINITY, signal);
      signal.throwIfAborted();
      if (!this.#connection || this.state !== "ready") throw new Error(`${this.name} is not available. ${this.error}`);
      const { client, timeout } = this.#connection;
      try {
        return await send(client, { signal, timeout, resetTimeoutOnProgress: true });
      } catch (error) {
        signal.throwIfAborted();
        // The server has forgotten our session, so it ran nothing, and the request can safely be sent again.
        const isForgotten = client.transport?.sessionId && isLostSession(error);
        if (!isForgotten || !mayRetry) throw new Error(await this.#explain(error, timeout));
        if (client === this.#connection.client) void this.start();
      }
    }
  }

  /** It is tried first, since its refusal says where to log in and what to ask for. */
  async logIn(visit: (url: string) => void, signal?: AbortSignal): Promise<void> {
    if (this.state === "disabled") throw new Error(`${this.name} is disabled.`);
    const credentials = this.credentials();
    if (this.state !== "needs_login") await within(this.start(), Number.POSITIVE_INFINITY, signal);
    if (this.state === "failed") throw new Error(this.error);
    await credentials.logIn(visit, signal).catch((error: unknown) => {
      throw new Error(`Could not log in to ${this.name}. ${this.#hide(faultOf(error))}`);
    });
    await this.start();
  }

  /** Throws if it is not a server that one logs in to. */
  credentials(): Credentials {
    const { type } = this.#configure();
    if (this.#credentials) return this.#credentials;
    const reason = type === "stdio" ? "is a local program" : "has an Authorization header";
    throw new Error(`${this.name} ${reason}, so it has no login.`);
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#disconnect();
  }

  /** Throws if its entry is at fault. */
  #configure(): ServerConfig {
    const config = resolveEntry(this.entry, this.#project.paths, this.variables);
    if (config.type !== "stdio" && !new Headers(config.headers).has("authorization")) {
      this.#credentials ??= new Credentials(config, this.variables, this.#project.paths, this.#fetch);
    }
    return config;
  }

  async #open(): Promise<void> {
    const config = this.#configure();
    let firstError: unknown;
    for (const protocol of PROTOCOLS[config.type]) {
      try {
        return await this.#connect(config, protocol);
      } catch (error) {
        firstError ??= error;
        if (!(firstError instanceof ProtocolError || [400, 404, 405].includes(statusOf(firstError)))) break;
      }
    }
    throw firstError;
  }

  async #connect(config: ServerConfig, protocol: Protocol): Promise<void> {
    await this.#disconnect();
    const { signal } = this.#closing;
    signal.throwIfAborted();
    const onChanged = (): void => {
      this.settled = this.settled.then(() => this.#list(client)).catch(() => {}); // the old list stands
    };
    const listChanged = { tools: { autoRefresh: false, onChanged }, prompts: { autoRefresh: false, onChanged } };
    const versionNegotiation = { mode: protocol === "stateless" ? "auto" : "legacy" } as const;
    const client = new Client({ name: "zencode", version }, { logger: {}, listChanged, versionNegotiation });
    const transport = this.#transportFor(config, protocol);
    this.#connection = { client, transport, timeout: config.timeoutMs };

    const connecting = client.connect(transport, { signal, timeout: START_TIMEOUT_MS });
    // An SSE stream that never names its endpoint ignores both the signal and the timeout.
    const isInTime = await within(Promise.allSettled([connecting]), START_TIMEOUT_MS, signal);
    if (!isInTime) throw new Error(`It did not answer within ${START_TIMEOUT_MS / 1000} s.`);
    await connecting;
    await this.#list(client);
    if (!client.transport) throw new Error("The connection closed.");
    this.state = "ready";
    client.onclose = () => {
      const isCurrent = this.state === "ready" && client === this.#connection?.client;
      if (isCurrent) void this.#fail(new Error("The connection closed."));
    };
  }

  #transportFor(config: ServerConfig, protocol: Protocol): Transport {
    if (config.type === "stdio") return new StdioTransport(config, this.#shell);
    const options = { authProvider: this.#credentials, fetch: this.#fetch, requestInit: { headers: config.headers } };
    return new (protocol === "sse" ? SSEClientTransport : StreamableHTTPClientTransport)(config.url, options);
  }

  async #disconnect(): Promise<void> {
    const { client, transport } = this.#connection ?? {};
    if (transport instanceof StreamableHTTPClientTransport) await within(transport.terminateSession(), GOODBYE_MS);
    await Promise.allSettled([client?.close(), transport?.close()]);
  }

  async #list(client: Client): Promise<void> {
    const known = this.catalogue.leftOut.map(({ name }) => name);
    this.catalogue = await readCatalogue(client, { signal: this.#closing.signal, timeout: START_TIMEOUT_MS });
    const news = this.catalogue.leftOut.filter(({ name }) => !known.includes(name));
    const named = news.map(({ name, reason }) => `${name} (${reason})`).join(", ");
    if (named) this.#warn(this.#hide(`Left out from the MCP server ${this.name}: ${named}.`));
  }

  async #fail(error: unknown): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const needsLogin = this.#needsLogin(error);
    const transport = this.#connection?.transport;
    const fault = transport instanceof StdioTransport ? transport.explain(faultOf(error)) : faultOf(error);
    this.state = needsLogin ? "needs_login" : "failed";
    this.error = needsLogin ? `Run zencode mcp login ${shellWord(this.name)}, or use /mcp.` : this.#hide(fault);
    this.#warn(`The MCP server ${this.name} ${needsLogin ? "needs a login" : "failed"}. ${this.error}`);
    if (error instanceof InsufficientScopeError) await this.#credentials?.askNextTime(error).catch(() => {});
  }

  async #explain(error: unknown, timeoutMs: number): Promise<string> {
    if (this.#needsLogin(error)) await this.#fail(error);
    if (this.state === "needs_login") return `${this.name} needs a login, which only the user can do. ${this.error}`;
    if (this.state === "failed") return `${this.name} stopped before it answered. ${this.error}`;
    if (!(error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)) return this.#hide(faultOf(error));
    return `${this.name} was silent for ${timeoutMs / 1000} s, so the request was cancelled. Its effects are unknown.`;
  }

  #needsLogin(error: unknown): boolean {
    const isRefusal = error instanceof UnauthorizedError || error instanceof InsufficientScopeError;
    return this.#credentials !== undefined && (isRefusal || statusOf(error) === 401);
  }

  #hide(text: string): string {
    const hidden = maskAll(this.variables.hideAll(text), this.#project.keys.values());
    return hidden.slice(0, MAX_ERROR_LENGTH).toWellFormed();
  }
}

/** The HTTP status, or 0. */
function statusOf(error: unknown): number {
  return error instanceof SdkHttpError ? error.status : 0;
}

function faultOf(error: unknown): string {
  const text = messageOf(error).replace(/^Error POSTing to endpoint: */, "");
  if (!statusOf(error)) return text;
  return `It answered HTTP ${statusOf(error)}${text && !text.startsWith("<") ? `: ${text}` : "."}`;
}

/** The specification asks for 404, but servers built from its examples answer 400. */
function isLostSession(error: unknown): boolean {
  return statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(faultOf(error)));
}
