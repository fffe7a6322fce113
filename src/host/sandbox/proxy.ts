import { execFile } from "node:child_process";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, isIP, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { messageOf } from "../../util/errors.ts";
import { hostOf, isPrivateAddress, isPrivateHost, portOf } from "../address.ts";
import { findProgram } from "../files.ts";
import { isLoopback, lookupOf } from "../http.ts";
import type { Env, Paths } from "../paths.ts";
import { proxyFor } from "../proxy.ts";
import { connected, type Loopback, splice } from "./loopback.ts";
import type { Gate } from "./sandbox.ts";

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|upgrade)$/;
const LOCAL_NAMES = "localhost,.localhost,127.0.0.1,::1,0.0.0.0";
const VERSION_MS = 2000;

export interface OpenProxy {
  port: number;
  /** The variables that send programs to it. */
  env: Env;
  close(): void;
}

/** `headers` are for the user's own proxy, if the socket leads to that and not to the host itself. */
type Route = { socket: Socket; headers?: IncomingHttpHeaders };

class Refused extends Error {}

/** An HTTP proxy on the commands' loopback, which lets through what the gate admits. */
export async function openProxy(loopback: Loopback, gate: Gate, paths: Paths): Promise<OpenProxy> {
  async function admit(host: string, isPrivate: boolean): Promise<void> {
    if (await gate.admit({ type: "network", target: host, private: isPrivate, proxied: true })) return;
    throw new Refused(`ZenCode's sandbox refused the connection to ${host}.`);
  }

  async function routeTo(url: URL): Promise<Route> {
    const [host, port] = [hostOf(url), portOf(url)];
    // For a program that ignores NO_PROXY, localhost is still the commands' own.
    if (isLoopback(url.origin.replace(/\.(:\d+)?$/, "")))
      return { socket: await loopback.connect({ host: isIP(host) ? host : "localhost", port }) };
    // A name is looked up only after a yes, as a lookup is traffic too.
    await admit(host, isPrivateHost(host));
    const upstream = proxyFor(url, paths.env);
    if (upstream) return usersProxy(new URL(upstream.url), upstream.variable);
    const addresses = await lookup(host, { all: true });
    if (addresses.some(({ address }) => isPrivateAddress(address))) await admit(host, true);
    return { socket: await connected(connect({ host, port, lookup: lookupOf(addresses), allowHalfOpen: true })) };
  }

  async function tunnel(authority: string): Promise<Socket> {
    const url = new URL(`https://${authority}`);
    const { socket, headers } = await routeTo(url);
    if (!headers) return socket;
    const path = `${url.hostname}:${portOf(url)}`;
    const options = { method: "CONNECT", path, headers: { ...headers, host: path }, createConnection: () => socket };
    const [answer, , early] = (await once(request(options).end(), "connect")) as [IncomingMessage, Socket, Buffer];
    if (answer.statusCode === 200) {
      socket.unshift(early);
      return socket;
    }
    socket.destroy();
    throw new Error(`Your proxy answered ${answer.statusCode} for ${path}.`);
  }

  async function forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? "");
    if (url.protocol !== "http:") throw new Error(`${url.protocol} needs a CONNECT request.`);
    const { socket, headers } = await routeTo(url);
    if (incoming.socket.destroyed) return void socket.destroy();
    response.on("close", () => socket.destroy());
    const outgoing = request({
      method: incoming.method,
      path: (headers ? url.origin : "") + url.pathname + url.search,
      headers: { ...endToEnd(incoming.headers), ...headers, host: url.host },
      createConnection: () => socket,
    });
    incoming.pipe(outgoing.on("error", () => {}));
    const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
    await pipeline(answer, response.writeHead(answer.statusCode ?? 502, endToEnd(answer.headers)));
  }

  const http = createServer({ requestTimeout: 0 }, (incoming, response) => {
    forward(incoming, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(statusOf(error)).end(`${messageOf(error)}\n`);
    });
  });
  http.on("connect", (incoming: IncomingMessage, client: Socket, early: Buffer) => {
    client.on("error", () => {});
    tunnel(incoming.url ?? "").then(
      (socket) => {
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        socket.write(early);
        splice(client, socket);
      },
      (error: unknown) => {
        if (!(error instanceof Refused)) gate.report(`The proxy could not reach ${incoming.url}: ${messageOf(error)}`);
        client.end(`HTTP/1.1 ${statusOf(error)} Not connected\r\nConnection: close\r\n\r\n${messageOf(error)}\n`);
      },
    );
  });

  const clients = new Set<Socket>();
  const [server, node] = await Promise.all([loopback.listen({ host: "127.0.0.1", port: 0 }), nodeVersion(paths)]);
  server.on("error", () => {});
  server.on("connection", (client) => {
    clients.add(client.on("close", () => clients.delete(client)));
    http.emit("connection", client);
  });
  const { port } = server.address() as AddressInfo;
  return {
    port,
    env: variablesFor(port, paths.env, node),
    close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}

function variablesFor(port: number, { GRADLE_OPTS = "", MAVEN_OPTS = "" }: Env, nodeVersion: number): Env {
  const address = `http://127.0.0.1:${port}`;
  const usual = { http_proxy: address, https_proxy: address, no_proxy: LOCAL_NAMES, all_proxy: undefined };
  const capitals = Object.entries(usual).map(([name, value]) => [name.toUpperCase(), value]);
  // Not JAVA_TOOL_OPTIONS, which makes every Java program print it.
  const java = ["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`);
  return {
    ...usual,
    ...Object.fromEntries(capitals),
    GRADLE_OPTS: [GRADLE_OPTS, ...java].join(" "),
    MAVEN_OPTS: [MAVEN_OPTS, ...java, "-Daether.connector.http.useSystemProperties=true"].join(" "),
    // With this, Node 22 prints a warning at every start, and Node 18 refuses the option that would hide it.
    ...(nodeVersion >= 24 && { NODE_USE_ENV_PROXY: "1" }),
  };
}

async function nodeVersion(paths: Paths): Promise<number> {
  const node = findProgram(paths, "node");
  if (!node) return 0;
  const options = { cwd: "/", env: { PATH: paths.env.PATH, HOME: paths.home }, timeout: VERSION_MS };
  const { stdout } = await promisify(execFile)(node, ["--version"], options).catch(() => ({ stdout: "v0" }));
  return Number.parseInt(stdout.slice(1), 10);
}

async function usersProxy(url: URL, variable: string): Promise<Route> {
  if (!/^https?:$/.test(url.protocol)) throw new Error(`${variable} must name an http or https proxy.`);
  const to = { host: hostOf(url), port: portOf(url) };
  const secure = url.protocol === "https:" && (await import("node:tls"));
  const socket = await connected(
    secure ? secure.connect({ ...to, servername: isIP(to.host) ? undefined : to.host }) : connect(to),
  );
  const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  return { socket, headers: url.username ? { "proxy-authorization": `Basic ${login}` } : {} };
}

function statusOf(error: unknown): number {
  return error instanceof Refused ? 403 : 502;
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}
