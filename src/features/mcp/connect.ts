import {
  type AuthProvider,
  Client,
  ProtocolError,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { version } from "../../../package.json";
import { within } from "../../host/within.ts";
import { messageOf } from "../../util/errors.ts";
import type { ServerConfig } from "./config.ts";
import { GuardedTransport } from "./stdio.ts";
import type { ServerNeeds } from "./types.ts";

/** Long enough for `npx` to fetch a server first. Nobody waits for it. */
export const START_TIMEOUT_MS = 60_000;
const GOODBYE_MS = 300;

export interface Connection {
  client: Client;
  /** A fault in words, with whatever the server's process says about it. */
  explain(fault: string): string;
  close(): Promise<void>;
}

export interface ConnectOptions {
  config: ServerConfig;
  needs: ServerNeeds;
  authProvider: AuthProvider | undefined;
  signal: AbortSignal;
  onListChanged(): void;
  /** Gets each connection before it is tried, so that it can be explained and closed. */
  onAttempt(connection: Connection): void;
}

/**
 * Starts with the `initialize` handshake, since some older servers exit at any other first message. One that refuses
 * it may speak only the newer, stateless protocol or, over HTTP, only the older SSE transport.
 */
export async function connect(options: ConnectOptions): Promise<Connection> {
  try {
    return await attempt(options, options.config.type === "sse" ? "sse" : "handshake");
  } catch (error) {
    const status = statusOf(error);
    const mayBeNewer = error instanceof ProtocolError || status === 400;
    const mayBeOlder = options.config.type === "either" && [400, 404, 405].includes(status ?? 0);
    for (const way of [...(mayBeNewer ? ["discover" as const] : []), ...(mayBeOlder ? ["sse" as const] : [])]) {
      const connection = await attempt(options, way).catch(() => undefined);
      if (connection) return connection;
    }
    throw error;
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

async function attempt(options: ConnectOptions, way: "handshake" | "discover" | "sse"): Promise<Connection> {
  const { signal, onListChanged } = options;
  signal.throwIfAborted();
  const transport = transportFor(options, way === "sse");
  const onChange = { autoRefresh: false, debounceMs: 0, onChanged: onListChanged };
  const client = new Client(
    { name: "zencode", version },
    {
      logger: {},
      listChanged: { tools: onChange, prompts: onChange },
      versionNegotiation: { mode: way === "discover" ? "auto" : "legacy" },
    },
  );
  const connection: Connection = {
    client,
    explain: (fault) => (transport instanceof GuardedTransport ? transport.explain(fault) : fault),
    async close() {
      if (transport instanceof StreamableHTTPClientTransport) {
        await within(
          transport.terminateSession().catch(() => {}),
          GOODBYE_MS,
        );
      }
      await Promise.allSettled([client.close(), transport.close()]);
    },
  };
  options.onAttempt(connection);
  try {
    const connecting = client.connect(transport, { signal, timeout: START_TIMEOUT_MS });
    // An SSE stream that never names its endpoint heeds neither the signal nor the timeout.
    const settled = connecting.catch(() => {});
    if (!(await within(settled, START_TIMEOUT_MS, signal))) throw new Error("It did not answer in time.");
    await connecting;
    return connection;
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function transportFor({ config, needs, authProvider }: ConnectOptions, isSse: boolean): Transport {
  if (config.type === "stdio") return new GuardedTransport(config, needs.shell);
  const options = { authProvider, fetch: needs.fetch, requestInit: { headers: config.headers } };
  return isSse ? new SSEClientTransport(config.url, options) : new StreamableHTTPClientTransport(config.url, options);
}
