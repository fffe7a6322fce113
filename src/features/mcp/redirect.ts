import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const LOGIN_MINUTES = 5;

export interface Redirect {
  url: string;
  answer: Promise<{ authorizationCode: string; iss?: string }>;
  close(): void;
}

/** Listens on loopback for the browser to come back from a login. A request without our `state` changes nothing. */
export async function awaitRedirect(port: number, state: string, signal?: AbortSignal): Promise<Redirect> {
  signal?.throwIfAborted();
  const server = createServer();
  await once(server.listen(port, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
  let timer: NodeJS.Timeout | undefined;
  const answer: Redirect["answer"] = new Promise((resolve, reject) => {
    timer = setTimeout(reject, LOGIN_MINUTES * 60_000, new Error(`Nobody logged in within ${LOGIN_MINUTES} minutes.`));
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    server.on("request", (request, response) => {
      const query = new URLSearchParams(/^\/callback\?(.*)/.exec(request.url ?? "")?.[1]);
      const reply = (status: number, text: string): unknown =>
        response.writeHead(status, { "content-type": "text/plain; charset=utf-8", connection: "close" }).end(text);
      if (query.get("state") !== state) return reply(400, "This is not the login that ZenCode is waiting for.");
      const code = query.get("code");
      reply(200, code ? "You can close this tab and go back to ZenCode." : "The login was refused.");
      if (code) return resolve({ authorizationCode: code, iss: query.get("iss") ?? undefined });
      reject(new Error(`The login was refused: ${query.get("error_description") ?? query.get("error") ?? "no code"}`));
    });
  });
  answer.catch(() => {}); // the login may fail before anyone waits for this
  return {
    url,
    answer,
    close() {
      clearTimeout(timer);
      server.close();
      server.closeAllConnections();
    },
  };
}
