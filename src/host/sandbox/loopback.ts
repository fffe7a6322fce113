import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";

export type Endpoint = { host: string; port: number };

/** One of the two localhosts: the user's, or the sandbox's. */
export interface Loopback {
  listen(at: Endpoint): Promise<Server>;
  connect(to: Endpoint): Promise<Socket>;
}

export const HOST_LOOPBACK: Loopback = {
  async listen(at) {
    const server = createServer({ allowHalfOpen: true });
    await once(server.listen(at), "listening");
    return server;
  },
  connect: (to) => connected(connect({ ...to, allowHalfOpen: true })),
};

export async function connected<Opening extends Socket>(socket: Opening): Promise<Opening> {
  await once(socket, "connect");
  return socket;
}

/** Passes bytes both ways, no faster than they are taken, until both have ended or one breaks. */
export function splice(one: Socket, other: Socket): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from.allowHalfOpen = true;
    from.setNoDelay();
    const breakOff = (): void => void (from.readableEnded && from.writableFinished ? to.end() : to.destroy());
    from.on("error", () => {}).on("close", breakOff);
    if (from.destroyed) breakOff();
    else from.pipe(to);
  }
}

/** A socket belongs to the namespace that it was made in. So this makes them there, and hands them over. */
const HELPER = `
const net = require("node:net");
process.on("disconnect", () => process.exit());
process.on("message", ({ id, kind, at }) => {
  const send = () => process.send({ id }, made, () => kind === "listen" && made.close());
  const made = kind === "listen" ? net.createServer().listen(at, send) : net.connect(at, send).pause();
  made.on("error", ({ code }) => process.send({ id, code }));
});`;
/** It takes as much memory as any Node does, so it stays only while more work is likely. */
const IDLE_MS = { listen: 100, connect: 30_000 };

type Waiting = { resolve(made: unknown): void; reject(error: Error): void };

/** The loopback of the namespace in which `enter` runs a program. */
export class SandboxLoopback implements Loopback {
  readonly #enter: readonly string[];
  readonly #waiting = new Map<number, Waiting>();
  #helper: ChildProcess | undefined;
  #idle: NodeJS.Timeout | undefined;
  #requests = 0;

  constructor(enter: readonly string[]) {
    this.#enter = enter;
  }

  async listen(at: Endpoint): Promise<Server> {
    return Object.assign(await this.#request<Server>("listen", at), { allowHalfOpen: true });
  }

  connect(to: Endpoint): Promise<Socket> {
    return this.#request("connect", to);
  }

  close(): void {
    this.#stop(this.#helper, new Error("The session has ended."));
  }

  async #request<Made>(kind: keyof typeof IDLE_MS, at: Endpoint): Promise<Made> {
    const id = ++this.#requests;
    clearTimeout(this.#idle);
    this.#helper ??= this.#start();
    const made = new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    this.#helper.send({ id, kind, at }, () => {});
    try {
      return (await made) as Made;
    } finally {
      this.#waiting.delete(id);
      if (this.#waiting.size === 0) this.#idle = setTimeout(() => this.close(), IDLE_MS[kind]).unref();
    }
  }

  #start(): ChildProcess {
    const [program = "", ...args] = [...this.#enter, process.execPath, "-e", HELPER];
    // With these, the single binary and Electron are plain runtimes. Detached, so that Ctrl+C does not reach it.
    const env = { BUN_BE_BUN: "1", ELECTRON_RUN_AS_NODE: "1" };
    const helper = spawn(program, args, {
      cwd: "/",
      env,
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    helper.on("message", ({ id, code }: { id: number; code?: string }, made) => {
      const waiting = this.#waiting.get(id);
      if (made) waiting?.resolve(made);
      else waiting?.reject(Object.assign(new Error(code), { code }));
    });
    helper.on("error", (error) => this.#stop(helper, error));
    helper.on("exit", (status) =>
      this.#stop(helper, new Error(`${process.execPath} ended there with status ${status}`)),
    );
    return helper;
  }

  #stop(helper: ChildProcess | undefined, error: Error): void {
    if (!helper || helper !== this.#helper) return;
    this.#helper = undefined;
    helper.kill();
    for (const { reject } of this.#waiting.values()) reject(error);
  }
}
