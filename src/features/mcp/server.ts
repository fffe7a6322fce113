import {
  type Client,
  InsufficientScopeError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { within } from "../../host/within.ts";
import { shellWord } from "../../util/quoting.ts";
import { type Catalogue, EMPTY_CATALOGUE, readCatalogue } from "./catalogue.ts";
import { describeEntry, isDisabled, resolveEntry, type ServerConfig } from "./config.ts";
import { type Connection, connect, faultOf, START_TIMEOUT_MS, statusOf } from "./connect.ts";
import { Credentials } from "./oauth.ts";
import type { LoginOptions, ServerNeeds, ServerState, ServerStatus } from "./types.ts";

const MAX_ERROR_LENGTH = 2000;

/** One configured server through its life. It keeps its catalogue when it dies, and the next request starts it again. */
export class Server {
  readonly name: string;
  /** A new object only when what it offers has changed. */
  catalogue: Catalogue = EMPTY_CATALOGUE;
  /** Resolves when the start or the listing that is under way has ended, either way. */
  settled: Promise<void> = Promise.resolve();
  readonly #entry: unknown;
  readonly #needs: ServerNeeds;
  readonly #closing = new AbortController();
  #state: ServerState;
  #error: string | undefined;
  #config: ServerConfig | undefined;
  #credentials: Credentials | undefined;
  #connection: Connection | undefined;
  #listingQueued = false;

  constructor(name: string, entry: unknown, needs: ServerNeeds) {
    this.name = name;
    this.#entry = entry;
    this.#needs = needs;
    this.#state = isDisabled(entry) ? "disabled" : "failed";
  }

  status(): ServerStatus {
    const { tools, prompts, leftOut } = this.catalogue;
    const names = { tools: tools.map(({ name }) => name), prompts: prompts.map(({ name }) => name) };
    return {
      name: this.name,
      state: this.#state,
      ...describeEntry(this.#entry),
      ...names,
      leftOut,
      error: this.#error,
    };
  }

  /** Starts it, or starts it again. Never rejects: a failure is a state. */
  start(): Promise<void> {
    if (this.#state === "disabled" || this.#state === "starting") return this.settled;
    [this.#state, this.#error] = ["starting", undefined];
    this.settled = this.#open().catch(async (error: unknown) => {
      await Promise.all([this.#fail(error), this.#connection?.close()]);
    });
    return this.settled;
  }

  /** Makes a request, with the server's time limit. What it throws is fit to show. */
  async use<T>(signal: AbortSignal, request: (client: Client, options: RequestOptions) => Promise<T>): Promise<T> {
    for (let mayRetry = true; ; mayRetry = false) {
      if (this.#state !== "ready") await within(this.start(), Number.POSITIVE_INFINITY, signal);
      signal.throwIfAborted();
      const [client, timeout] = [this.#connection?.client, this.#config?.timeoutMs];
      if (!client || this.#state !== "ready") throw new Error(`${this.name} is not available. ${this.#error}`);
      try {
        return await request(client, { signal, timeout, resetTimeoutOnProgress: true });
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
    return this.#config?.variables.hideSecrets(text) ?? text;
  }

  /** It is tried first, since its refusal says where to log in and what to ask for. */
  async logIn(options: LoginOptions): Promise<void> {
    if (this.#state === "disabled") throw new Error(`${this.name} is disabled.`);
    const credentials = this.#ownCredentials();
    if (this.#state === "failed" || this.#state === "starting") {
      await within(this.start(), Number.POSITIVE_INFINITY, options.signal);
    }
    if (this.#state === "failed") throw new Error(this.#error);
    await credentials.logIn(options).catch((error: unknown) => {
      throw new Error(`Could not log in to ${this.name}. ${this.#hide(faultOf(error))}`);
    });
    await this.start();
  }

  /** False if there was no login. */
  logOut(): boolean {
    return this.#ownCredentials().logOut();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connection?.close();
  }

  #configure(): ServerConfig {
    if (this.#config) return this.#config;
    const config = resolveEntry(this.#entry, this.#needs.paths);
    if (config.type !== "stdio" && !new Headers(config.headers).has("authorization")) {
      this.#credentials = new Credentials(config, this.#needs);
    }
    this.#config = config;
    return config;
  }

  #ownCredentials(): Credentials {
    const reason = this.#configure().type === "stdio" ? "is a local program" : "has an Authorization header";
    if (!this.#credentials) throw new Error(`${this.name} ${reason}, so it has no login.`);
    return this.#credentials;
  }

  async #open(): Promise<void> {
    await this.#connection?.close();
    const { client } = await connect({
      config: this.#configure(),
      needs: this.#needs,
      authProvider: this.#credentials,
      signal: this.#closing.signal,
      onListChanged: () => this.#listAgain(),
      onAttempt: (connection) => {
        this.#connection = connection;
      },
    });
    await this.#list(client);
    if (!client.transport) throw new Error("The connection closed.");
    this.#state = "ready";
    client.onclose = () => {
      const isCurrent = this.#state === "ready" && client === this.#connection?.client;
      if (isCurrent) void this.#fail(new Error("The connection closed."));
    };
  }

  async #list(client: Client): Promise<void> {
    const found = await readCatalogue(client, this.#needs, { signal: this.#closing.signal, timeout: START_TIMEOUT_MS });
    if (JSON.stringify(found) === JSON.stringify(this.catalogue)) return;
    const news = found.leftOut.filter(({ name }) => !this.catalogue.leftOut.some((known) => known.name === name));
    this.catalogue = found;
    if (news.length === 0) return;
    const named = news.map(({ name, reason }) => `${name} (${reason})`).join(", ");
    this.#needs.warn(this.#hide(`Left out from the MCP server ${this.name}: ${named}.`));
  }

  /** If the new list cannot be had, the old one stands. */
  #listAgain(): void {
    if (this.#listingQueued) return;
    this.#listingQueued = true;
    this.settled = this.settled.then(async () => {
      this.#listingQueued = false;
      if (this.#state === "ready" && this.#connection) await this.#list(this.#connection.client).catch(() => {});
    });
  }

  async #fail(error: unknown): Promise<void> {
    if (this.#closing.signal.aborted) return;
    const needsLogin = this.#needsLogin(error);
    this.#state = needsLogin ? "needs_login" : "failed";
    const fault = isTimeout(error) ? `It did not answer within ${START_TIMEOUT_MS / 1000} s.` : faultOf(error);
    this.#error = needsLogin ? this.#loginAdvice() : this.#hide(this.#connection?.explain(fault) ?? fault);
    this.#needs.warn(`The MCP server ${this.name} ${needsLogin ? "needs a login" : "failed"}. ${this.#error}`);
    if (error instanceof InsufficientScopeError) {
      const { requiredScope: scope, resourceMetadataUrl } = error;
      await this.#credentials?.askNextTime({ scope, resourceMetadataUrl }).catch(() => {});
    }
  }

  async #explain(error: unknown, timeoutMs = 0): Promise<string> {
    if (this.#needsLogin(error)) {
      await this.#fail(error);
      return `${this.name} needs a login, which only the user can do. ${this.#loginAdvice()}`;
    }
    if (this.#state === "failed") return `${this.name} stopped before it answered. ${this.#error}`;
    if (!isTimeout(error)) return this.#hide(faultOf(error));
    return `${this.name} was silent for ${timeoutMs / 1000} s, so the request was cancelled. Its effects are unknown.`;
  }

  #needsLogin(error: unknown): boolean {
    const isRefusal = error instanceof UnauthorizedError || error instanceof InsufficientScopeError;
    return this.#credentials !== undefined && (isRefusal || statusOf(error) === 401);
  }

  #loginAdvice(): string {
    const word = shellWord(this.name);
    return `Run zencode mcp login ${word}, or use /mcp.`;
  }

  #hide(text: string): string {
    const hidden = this.#needs.maskKeys(this.#config?.variables.hideAll(text) ?? text);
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
