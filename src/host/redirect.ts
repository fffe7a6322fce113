// Where a browser comes back to after a login.
import { on, once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";

const LOGIN_MINUTES = 5;

export interface Redirect {
  url: string;
  /** Waits for the browser, and gives the query that it brought. A request without our `state` changes nothing. */
  arrival(state: string | null, signal?: AbortSignal): Promise<URLSearchParams>;
}

/** Listens on loopback while `logIn` runs. Port 0 is any that is free. */
export async function withRedirect<T>(
  port: number,
  path: string,
  logIn: (redirect: Redirect) => Promise<T>,
): Promise<T> {
  const listener = createServer();
  await once(listener.listen(port, "127.0.0.1"), "listening");
  try {
    const url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}${path}`;
    return await logIn({ url, arrival: (state, signal) => awaitRedirect(listener, path, state, signal) });
  } finally {
    listener.close();
    listener.closeAllConnections();
  }
}

async function awaitRedirect(
  listener: Server,
  path: string,
  state: string | null,
  signal?: AbortSignal,
): Promise<URLSearchParams> {
  const late = AbortSignal.timeout(LOGIN_MINUTES * 60_000);
  const requests = on(listener, "request", { signal: AbortSignal.any(signal ? [late, signal] : [late]) });
  try {
    for await (const [request, response] of requests) {
      const query = new URLSearchParams(request.url.slice(path.length));
      const reply = (status: number, text: string): void =>
        response.writeHead(status, { "content-type": "text/plain; charset=utf-8", connection: "close" }).end(text);
      if (!request.url.startsWith(`${path}?`) || query.get("state") !== state) {
        reply(400, "This is not the login that ZenCode is waiting for.");
        continue;
      }
      reply(200, query.get("code") ? "You can close this tab and go back to ZenCode." : "The login was refused.");
      return query;
    }
  } catch (error) {
    if (!late.aborted) throw error;
  }
  throw new Error(`Nobody logged in within ${LOGIN_MINUTES} minutes.`);
}

/** Throws the reason if the login gave none. */
export function codeIn(query: URLSearchParams): string {
  const code = query.get("code");
  if (code) return code;
  throw new Error(`The login was refused: ${query.get("error_description") ?? query.get("error") ?? "no code"}`);
}
