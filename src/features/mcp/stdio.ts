import { once } from "node:events";
import { existsSync } from "node:fs";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { orNothing, succeeds } from "../../host/files.ts";
import type { ProcessGroup } from "../../host/processes.ts";
import type { Shell } from "../../host/shell.ts";
import { within } from "../../host/within.ts";
import { codeOf, messageOf } from "../../util/errors.ts";
import type { LocalConfig } from "./config.ts";

const MAX_MESSAGE_MB = 32;
const STDERR_KEPT = 4000;
const STDERR_LINES = 8;
/** How long a server gets to exit by itself once its input has closed. */
const EXIT_GRACE_MS = 200;

/** The library's own transport spawns for itself, and what it starts can outlive a killed agent. */
export class StdioTransport implements Transport {
  onclose?: () => void;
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
    if (!succeeds(() => this.#buffer.append(chunk))) {
      this.#death ??= `It sent a message of over ${MAX_MESSAGE_MB} MB, and was stopped.`;
      void this.close();
    }
    while (true) {
      // What is no message, such as a line of its log, is passed over.
      const message = orNothing(() => this.#buffer.readMessage());
      if (message === null) return;
      if (message) this.onmessage?.(message);
    }
  }
}

function whyNotStarted(command: string, error: unknown): string {
  if (codeOf(error) !== "ENOENT") return `${command} could not be started: ${codeOf(error) ?? messageOf(error)}.`;
  return `The program ${command} was not found.${/\s/.test(command) ? ' Put its arguments under "args".' : ""}`;
}
