import type { Server, Socket } from "node:net";
import { codeOf } from "../../util/errors.ts";
import type { Listeners } from "./listeners.ts";
import { type Endpoint, type Loopback, splice } from "./loopback.ts";
import type { Gate } from "./sandbox.ts";

/**
 * Soon after a command starts or ends, and once none has for a while. The age limit is for a server that takes
 * another's place between two looks, which leaves the count of sockets as it was.
 */
const PACE = { busy: { pollMs: 250, maxAgeMs: 2000 }, quiet: { pollMs: 1000, maxAgeMs: 30_000 } };
const QUIET_AFTER_MS = 10_000;
/** From here up the system picks the number, and nobody opens such a port in a browser. */
const FIRST_EPHEMERAL = 32_768;

/** `relays` are our own listeners there, by endpoint. Null stands for one that could not be opened. */
type Side = { loopback: Loopback; listeners: Listeners; relays: Map<string, Server | null> };

/**
 * Makes two localhosts look like one: for each server on either, it listens at the same port on the other.
 * Connections into the sandbox pass freely, and those out of it go through the gate.
 */
export class PortBridge {
  /** The port of the commands' proxy, which is for them alone. */
  proxyPort: number | undefined;
  readonly #host: Side;
  readonly #sandbox: Side;
  readonly #sockets = new Set<Socket>();
  #rules: { gate: Gate; apart: boolean } | undefined;
  #users = 0;
  #changedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #syncing: Promise<void> = Promise.resolve();

  constructor(host: Omit<Side, "relays">, sandbox: Omit<Side, "relays">) {
    this.#host = { ...host, relays: new Map() };
    this.#sandbox = { ...sandbox, relays: new Map() };
  }

  /** Keeps the two in step from now until `release`. */
  hold(gate: Gate, apart: boolean): Promise<void> {
    this.#rules = { gate, apart };
    this.#changedAt = Date.now();
    this.#poll();
    return this.#sync(++this.#users === 1);
  }

  get #pace(): typeof PACE.busy {
    return Date.now() - this.#changedAt < QUIET_AFTER_MS ? PACE.busy : PACE.quiet;
  }

  #poll(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#poll();
      void this.#sync(false);
    }, this.#pace.pollMs).unref();
  }

  async release(): Promise<void> {
    if (--this.#users === 0) clearTimeout(this.#timer);
    await this.#syncing;
    this.#changedAt = Date.now();
    // A server that has ended must not keep its port from the user.
    if (this.#host.relays.size > 0) await this.#sync(this.#users === 0);
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    this.#rules = undefined;
    await this.#syncing;
    for (const { relays } of [this.#host, this.#sandbox]) for (const server of relays.values()) server?.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #sync(isEmpty: boolean): Promise<void> {
    this.#syncing = this.#syncing.then(() => this.#step(isEmpty)).catch(() => {});
    return this.#syncing;
  }

  async #step(isEmpty: boolean): Promise<void> {
    if (!this.#rules) return;
    const { gate, apart } = this.#rules;
    const [host, sandbox] = [this.#host, this.#sandbox];
    const { maxAgeMs } = this.#pace;
    const outer = serversOn(host, maxAgeMs);
    // Before the only command starts, and after it ends, there is no server inside to look for.
    const inner = apart || isEmpty ? [] : serversOn(sandbox, maxAgeMs);
    const granted = await Promise.all(outer.map(({ port }) => !apart || gate.isGranted(port)));
    const shown = outer.filter((_, index) => granted[index]);
    const served = inner.filter(({ port }) => port !== this.proxyPort);
    await Promise.all([
      this.#relay(sandbox, shown, async (to) => {
        if (await gate.admit({ type: "port", target: String(to.port) })) return host.loopback.connect(to);
      }),
      this.#relay(
        host,
        served,
        (to) => sandbox.loopback.connect(to),
        (at, code) => {
          if (at.port >= FIRST_EPHEMERAL || code === "EADDRNOTAVAIL") return;
          const cause = code === "EADDRINUSE" ? "another program has that port" : `it is not allowed there (${code})`;
          gate.report(
            `The server on port ${at.port} cannot be opened outside the sandbox: ${cause}. Use another port.`,
          );
        },
      ),
    ]);
  }

  /** Makes `side` listen at just these endpoints, and pass each connection on to what `dial` opens. */
  async #relay(
    side: Side,
    wanted: readonly Endpoint[],
    dial: (to: Endpoint) => Promise<Socket | undefined>,
    onFailure?: (at: Endpoint, code: unknown) => void,
  ): Promise<void> {
    const { relays, loopback, listeners } = side;
    const endpoints = new Map(wanted.map((at) => [keyOf(at), at]));
    const gone = [...relays.keys()].filter((key) => !endpoints.has(key));
    const fresh = [...endpoints].filter(([key]) => !relays.has(key));
    for (const key of gone) {
      relays.get(key)?.close();
      relays.delete(key);
    }
    const opening = fresh.map(async ([key, at]) => {
      const server = await loopback.listen(at).catch((error: unknown) => void onFailure?.(at, codeOf(error)));
      server?.on("connection", (socket) => this.#pass(socket, dial(at))).on("error", () => {});
      relays.set(key, server ?? null);
    });
    await Promise.all(opening);
    if (gone.length + fresh.length > 0) listeners.forget();
  }

  async #pass(socket: Socket, dialling: Promise<Socket | undefined>): Promise<void> {
    this.#sockets.add(socket);
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    const other = await dialling.catch(() => undefined);
    if (other) splice(socket, other);
    else socket.destroy();
  }
}

function serversOn({ listeners, relays }: Side, maxAgeMs: number): Endpoint[] {
  return listeners.now(maxAgeMs).filter((at) => !relays.get(keyOf(at)));
}

function keyOf({ host, port }: Endpoint): string {
  return `${host} ${port}`;
}
