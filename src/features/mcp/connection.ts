import { once } from "node:events";
import { existsSync } from "node:fs";
import {
  Client,
  type JSONRPCMessage,
  ProtocolError,
  ReadBuffer,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { version } from "../../../package.json";
import type { Paths } from "../../host/paths.ts";
import type { ProcessGroup } from "../../host/processes.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import { openFetch } from "../../models/fetch.ts";
import { codeOf, messageOf } from "../../util/errors.ts";
import type { LocalConfig, ServerConfig, Variables } from "./config.ts";
import { Credentials } from "./oauth.ts";

/** Long enough for `npx` to fetch a server first. Nobody waits for it. */
export const START_TIMEOUT_MS = 60_000;
const GOODBYE_MS = 300;
const MAX_MESSAGE_MB = 32;
const STDERR_KEPT = 4000;
const STDERR_LINES = 8;
/** How long a server gets to exit by itself once its input has closed. */
const EXIT_GRACE_MS = 200;

type Protocol = "handshake" | "stateless" | "sse";

/** The way to one server. It can be opened again after it has closed. */
export class Connection {
  readonly config: ServerConfig;
  /** Undefined for a local program, and for an entry with an Authorization header of its own. */
  readonly credentials: Credentials | undefined;
  /** That of the latest attempt, whether it worked or not. */
  client: Client | undefined;
  readonly #shell: Shell;
  readonly #fetch: typeof fetch;
  #transport: Transport | undefined;

  constructor(config: ServerConfig, variables: Variables, paths: Paths, shell: Shell) {
    this.config = config;
    this.#shell = shell;
    // A server may close a kept connection just as a call goes out on it, and a tool call is not safe to send again.
    this.#fetch = openFetch(paths.env, { returnsRedirects: true, keepalive: false, setting: 'its "url"' });
    if (config.type !== "stdio" && !new Headers(config.headers).has("authorization")) {
      this.credentials = new Credentials(config, variables, paths, this.#fetch);
    }
  }

  /**
   * Starts with the `initialize` handshake, since some older servers exit at any other first message. One that refuses
   * it may speak only the newer, stateless protocol or, over HTTP, only the older SSE transport.
   */
  async open(onListChanged: () => void, signal: AbortSignal): Promise<Client> {
    await this.close();
    try {
      return await this.#attempt(this.config.type === "sse" ? "sse" : "handshake", onListChanged, signal);
    } catch (error) {
      const status = statusOf(error) ?? 0;
      const others: Protocol[] = [];
      if (error instanceof ProtocolError || status === 400) others.push("stateless");
      if (this.config.type === "either" && [400, 404, 405].includes(status)) others.push("sse");
      for (const protocol of others) {
        const client = await this.#attempt(protocol, onListChanged, signal).catch(() => undefined);
        if (client) return client;
      }
      throw error;
    }
  }

  /** A fault in words, with whatever the server's process says about it. */
  explain(fault: string): string {
    return this.#transport instanceof StdioTransport ? this.#transport.explain(fault) : fault;
  }

  async close(): Promise<void> {
    const [client, transport] = [this.client, this.#transport];
    if (transport instanceof StreamableHTTPClientTransport) await within(transport.terminateSession(), GOODBYE_MS);
    await Promise.allSettled([client?.close(), transport?.close()]);
  }

  async #attempt(protocol: Protocol, onChanged: () => void, signal: AbortSignal): Promise<Client> {
    signal.throwIfAborted();
    const onChange = { autoRefresh: false, debounceMs: 0, onChanged };
    const client = new Client(
      { name: "zencode", version },
      {
        logger: {},
        listChanged: { tools: onChange, prompts: onChange },
        versionNegotiation: { mode: protocol === "stateless" ? "auto" : "legacy" },
      },
    );
    this.client = client;
    this.#transport = this.#transportFor(protocol);
    try {
      const connecting = client.connect(this.#transport, { signal, timeout: START_TIMEOUT_MS });
      // An SSE stream that never names its endpoint ignores both the signal and the timeout.
      const settled = connecting.catch(() => {});
      if (!(await within(settled, START_TIMEOUT_MS, signal))) throw new Error("It did not answer in time.");
      await connecting;
      return client;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  #transportFor(protocol: Protocol): Transport {
    const { config } = this;
    if (config.type === "stdio") return new StdioTransport(config, this.#shell);
    const options = { authProvider: this.credentials, fetch: this.#fetch, requestInit: { headers: config.headers } };
    return new (protocol === "sse" ? SSEClientTransport : StreamableHTTPClientTransport)(config.url, options);
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof SdkHttpError ? error.status : undefined;
}

export function faultOf(error: unknown): string {
  const status = statusOf(error);
  const text = messageOf(error).replace(/^Error POSTing to endpoint: */, "");
  if (status === undefined) return text;
  return `It answered HTTP ${status}${text && !text.startsWith("<") ? `: ${text}` : "."}`;
}

/** The library's own transport spawns for itself, and what it starts can outlive a killed agent. */
class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #config: LocalConfig;
  readonly #shell: Shell;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_MB * 2 ** 20 });
  #group: ProcessGroup | undefined;
  #ended: Promise<void> | undefined;
  #closing = false;
  #stderr = "";
  #death: string | undefined;

  constructor(config: LocalConfig, shell: Shell) {
    this.#config = config;
    this.#shell = shell;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#config;
    if (!existsSync(cwd)) throw new Error(`Its folder ${cwd} does not exist.`);
    const group = await this.#shell.spawn(command, args, { cwd, env: { ...this.#shell.env(), ...env } });
    const { child } = group;
    // A program that cannot be started has no pid, and reports why on the next tick.
    if (child.pid === undefined) throw new Error(whyNotStarted(command, (await once(child, "error"))[0]));
    this.#group = group;
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      const all = this.#stderr + text;
      // Whole lines only, since half of a secret could not be recognised and hidden.
      this.#stderr = all.length > STDERR_KEPT ? all.slice(-STDERR_KEPT).replace(/^.*\n?/, "") : all;
    });
    const drained = once(child, "close");
    this.#ended = once(child, "exit").then(async ([code, signal]) => {
      if (!this.#closing) this.#death ??= signal ? `It was killed by ${signal}.` : `It exited with status ${code}.`;
      await group.stop(); // a child of its own may hold the pipes open
      await within(drained, EXIT_GRACE_MS);
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      this.onclose?.();
    });
    if (this.#closing) await this.close();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#group?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#closing = true;
    if (!this.#group || !this.#ended) return;
    this.#group.child.stdin.end();
    if (!(await within(this.#ended, EXIT_GRACE_MS))) await this.#group.stop();
    await within(this.#ended, EXIT_GRACE_MS);
  }

  /** How it died, or else `fault`, with the last that it wrote to stderr. */
  explain(fault: string): string {
    const lines = this.#stderr.split(/\r?\n/).filter((line) => line.trim() && !/^\s+at /.test(line));
    const tail = lines.slice(-STDERR_LINES).join("\n");
    return `${this.#death ?? fault}${tail ? ` Its last words:\n${tail}` : ""}`;
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.#death ??= `It sent a message of over ${MAX_MESSAGE_MB} MB, and was stopped.`;
      void this.close();
      return;
    }
    while (true) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(new Error(messageOf(error))); // such as a line of its log, which must not hide the next message
      }
    }
  }
}

function whyNotStarted(command: string, error: unknown): string {
  if (codeOf(error) !== "ENOENT") return `${command} could not be started: ${codeOf(error) ?? messageOf(error)}.`;
  return `The program ${command} was not found.${/\s/.test(command) ? ' Put its arguments under "args".' : ""}`;
}
