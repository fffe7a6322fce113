import {
  type Client,
  InsufficientScopeError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { maskAll } from "../../host/mask.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError } from "../../util/errors.ts";
import { shellWord } from "../../util/escape.ts";
import { type Catalogue, EMPTY_CATALOGUE, type LeftOut, readCatalogue } from "./catalogue.ts";
import { describeEntry, isDisabled, resolveEntry, Variables } from "./config.ts";
import { Connection, faultOf, START_TIMEOUT_MS, statusOf } from "./connection.ts";
import type { Credentials } from "./oauth.ts";

const MAX_ERROR_LENGTH = 2000;

/** What `zencode mcp list --json` prints. It holds no secret. The text is the server's own, so escape it to show it. */
export interface ServerStatus {
  name: string;
  /** An `untrusted` one is in the settings of a folder that is not trusted, and is never started. */
  state: "starting" | "ready" | "failed" | "needs_login" | "disabled" | "untrusted";
  target: string;
  remote: boolean;
  /** By the server's own names. */
  tools: readonly string[];
  prompts: readonly string[];
  leftOut: readonly LeftOut[];
  /** What went wrong, with the remedy if there is one. */
  error?: string;
}

/** The configured servers, none of them started yet. */
export function serversOf(project: Project, shell: Shell, warn: (text: string) => void): Server[] {
  return Object.keys(project.settings.mcpServers ?? {}).map((name) => new Server(name, project, shell, warn));
}

export async function waitFor(servers: readonly Server[], ms: number, signal?: AbortSignal): Promise<void> {
  await within(Promise.all(servers.map(({ settled }) => settled)), ms, signal);
}

export function serverNamed(servers: readonly Server[], name: string): Server {
  const server = servers.find((known) => known.name === name);
  if (server) return server;
  const others = servers.length > 0 ? ` The servers are: ${servers.map((known) => known.name).join(", ")}.` : "";
  throw new ConfigError(`There is no MCP server "${name}".${others}`);
}

/** One configured server through its life. It keeps its catalogue when it dies, and the next request starts it again. */
export class Server {
  readonly name: string;
  state: ServerStatus["state"];
  /** A new object only when what it offers has changed. */
  catalogue: Catalogue = EMPTY_CATALOGUE;
  /** Resolves when the start or the listing that is under way has ended, either way. */
  settled: Promise<void> = Promise.resolve();
  readonly #entry: unknown;
  readonly #project: Project;
  readonly #shell: Shell;
  readonly #warn: (text: string) => void;
  readonly #variables: Variables;
  readonly #closing = new AbortController();
  #error: string | undefined;
  #connection: Connection | undefined;
  #listingQueued = false;

  constructor(name: string, project: Project, shell: Shell, warn: (text: string) => void) {
    this.name = name;
    this.#entry = project.settings.mcpServers?.[name];
    this.#project = project;
    this.#shell = shell;
    this.#warn = warn;
    this.#variables = new Variables(project.paths.env);
    this.state = isDisabled(this.#entry) ? "disabled" : "failed";
  }

  status(): ServerStatus {
    const { tools, prompts, leftOut } = this.catalogue;
    const names = { tools: tools.map(({ name }) => name), prompts: prompts.map(({ name }) => name) };
    return { name: this.name, state: this.state, ...describeEntry(this.#entry), ...names, leftOut, error: this.#error };
  }

  /** Starts it, or starts it again. Never rejects: a failure is a state. */
  start(): Promise<void> {
    if (this.state === "disabled" || this.state === "starting") return this.settled;
    [this.state, this.#error] = ["starting", undefined];
    this.settled = this.#open().catch(async (error: unknown) => {
      await Promise.all([this.#fail(error), this.#connection?.close()]);
    });
    return this.settled;
  }

  /** Makes a request, with the server's time limit. What it throws is fit to show. */
  async request<T>(signal: AbortSignal, send: (client: Client, options: RequestOptions) => Promise<T>): Promise<T> {
    for (let mayRetry = true; ; mayRetry = false) {
      if (this.state !== "ready") await within(this.start(), Number.POSITIVE_INFINITY, signal);
      signal.throwIfAborted();
      const [client, timeout] = [this.#connection?.client, this.#connection?.config.timeoutMs];
      if (!client || this.state !== "ready") throw new Error(`${this.name} is not available. ${this.#error}`);
      try {
        return await send(client, { signal, timeout, resetTimeoutOnProgress: true });
      } catch (error) {
        signal.throwIfAborted();
        // The server has forgotten our session, so it ran nothing, and the request can safely be sent again.
        const isForgotten = client.transport?.sessionId && (statusOf(error) === 404 || isLostSession(error));
        if (!isForgotten || !mayRetry) throw new Error(await this.#explain(error, timeout));
        if (client === this.#connection?.client) void this.start();
      }
    }
  }

  /** Takes this server's secrets out of what it sent. */
  hideSecrets(text: string): string {
    return this.#variables.hideSecrets(text);
  }

  /** It is tried first, since its refusal says where to log in and what to ask for. */
  async logIn(visit: (url: string) => void, signal?: AbortSignal): Promise<void> {
    if (this.state === "disabled") throw new Error(`${this.name} is disabled.`);
    const credentials = this.credentials();
    if (this.state === "failed" || this.state === "starting") {
      await within(this.start(), Number.POSITIVE_INFINITY, signal);
    }
    if (this.state === "failed") throw new Error(this.#error);
    await credentials.logIn(visit, signal).catch((error: unknown) => {
      throw new Error(`Could not log in to ${this.name}. ${this.#hide(faultOf(error))}`);
    });
    await this.start();
  }

  /** Throws if it is not a server that one logs in to. */
  credentials(): Credentials {
    const { config, credentials } = this.#configure();
    if (credentials) return credentials;
    const reason = config.type === "stdio" ? "is a local program" : "has an Authorization header";
    throw new Error(`${this.name} ${reason}, so it has no login.`);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connection?.close();
  }

  /** Throws if its entry is at fault. */
  #configure(): Connection {
    const [{ paths }, variables] = [this.#project, this.#variables];
    this.#connection ??= new Connection(resolveEntry(this.#entry, paths, variables), variables, paths, this.#shell);
    return this.#connection;
  }

  async #open(): Promise<void> {
    const client = await this.#configure().open(() => this.#listAgain(), this.#closing.signal);
    await this.#list(client);
    if (!client.transport) throw new Error("The connection closed.");
    this.state = "ready";
    client.onclose = () => {
      const isCurrent = this.state === "ready" && client === this.#connection?.client;
      if (isCurrent) void this.#fail(new Error("The connection closed."));
    };
  }

  async #list(client: Client): Promise<void> {
    const found = await readCatalogue(client, { signal: this.#closing.signal, timeout: START_TIMEOUT_MS });
    if (JSON.stringify(found) === JSON.stringify(this.catalogue)) return;
    const news = found.leftOut.filter(({ name }) => !this.catalogue.leftOut.some((known) => known.name === name));
    this.catalogue = found;
    if (news.length === 0) return;
    const named = news.map(({ name, reason }) => `${name} (${reason})`).join(", ");
    this.#warn(this.#hide(`Left out from the MCP server ${this.name}: ${named}.`));
  }

  /** If the new list cannot be had, the old one stands. */
  #listAgain(): void {
    if (this.#listingQueued) return;
    this.#listingQueued = true;
    this.settled = this.settled.then(async () => {
      this.#listingQueued = false;
      const client = this.#connection?.client;
      if (this.state === "ready" && client) await this.#list(client).catch(() => {});
    });
  }

  async #fail(error: unknown): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const needsLogin = this.#needsLogin(error);
    this.state = needsLogin ? "needs_login" : "failed";
    const fault = isTimeout(error) ? `It did not answer within ${START_TIMEOUT_MS / 1000} s.` : faultOf(error);
    this.#error = needsLogin ? this.#loginAdvice() : this.#hide(this.#connection?.explain(fault) ?? fault);
    this.#warn(`The MCP server ${this.name} ${needsLogin ? "needs a login" : "failed"}. ${this.#error}`);
    if (error instanceof InsufficientScopeError) {
      const { requiredScope: scope, resourceMetadataUrl } = error;
      await this.#connection?.credentials?.askNextTime({ scope, resourceMetadataUrl }).catch(() => {});
    }
  }

  async #explain(error: unknown, timeoutMs = 0): Promise<string> {
    if (this.#needsLogin(error)) {
      await this.#fail(error);
      return `${this.name} needs a login, which only the user can do. ${this.#loginAdvice()}`;
    }
    if (this.state === "failed") return `${this.name} stopped before it answered. ${this.#error}`;
    if (!isTimeout(error)) return this.#hide(faultOf(error));
    return `${this.name} was silent for ${timeoutMs / 1000} s, so the request was cancelled. Its effects are unknown.`;
  }

  #needsLogin(error: unknown): boolean {
    const isRefusal = error instanceof UnauthorizedError || error instanceof InsufficientScopeError;
    return this.#connection?.credentials !== undefined && (isRefusal || statusOf(error) === 401);
  }

  #loginAdvice(): string {
    return `Run zencode mcp login ${shellWord(this.name)}, or use /mcp.`;
  }

  #hide(text: string): string {
    const hidden = maskAll(this.#variables.hideAll(text), this.#project.keys.values());
    return hidden.slice(0, MAX_ERROR_LENGTH).toWellFormed();
  }
}

function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}

/** The specification asks for 404, but servers built from its examples answer 400. */
function isLostSession(error: unknown): boolean {
  return statusOf(error) === 400 && /session/i.test(faultOf(error));
}
