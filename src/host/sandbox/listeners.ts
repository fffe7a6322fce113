import { readSync } from "node:fs";
import type { Endpoint } from "./loopback.ts";

/** In a namespace's folder in /proc: for IPv4 and then IPv6, the table of sockets and their count. */
export const SOCKET_FILES = ["net/tcp", "net/sockstat", "net/tcp6", "net/sockstat6"] as const;

const LISTENING = "0A";
const ROW = /\n *\d+: (\w+):(\w+) \S+ (\w\w)(.*)/s;
/** Less than follows the state in a row, since to read a row to its end starts the search for the next. */
const READ_BYTES = 64;
/** As Linux prints them, the addresses at which a server can be reached as localhost. */
const LOCAL: ReadonlyMap<string, readonly string[]> = new Map([
  ["00000000", ["127.0.0.1"]],
  ["0100007F", ["127.0.0.1"]],
  ["0000000000000000FFFF00000100007F", ["127.0.0.1"]],
  ["00000000000000000000000001000000", ["::1"]],
  ["00000000000000000000000000000000", ["127.0.0.1", "::1"]],
]);

/** The servers on one loopback, read from open descriptors of `SOCKET_FILES`. Without IPv6, two of those are missing. */
export class Listeners {
  readonly #files: readonly (number | undefined)[];
  readonly #last = new Map<number, { count: number; at: number; found: Endpoint[] }>();

  constructor(files: readonly (number | undefined)[]) {
    this.#files = files;
  }

  now(maxAgeMs: number): Endpoint[] {
    const [v4, v4Totals, v6, v6Totals] = this.#files;
    return [...this.#inTable(v4, v4Totals, maxAgeMs), ...this.#inTable(v6, v6Totals, maxAgeMs)];
  }

  forget(): void {
    this.#last.clear();
  }

  /** A table takes the kernel milliseconds, and a count of sockets nothing, so the count says when to look again. */
  #inTable(table: number | undefined, totals: number | undefined, maxAgeMs: number): Endpoint[] {
    if (table === undefined || totals === undefined) return [];
    const count = Number(/^TCP6?: inuse (\d+)/m.exec(textAt(totals, 0))?.[1]);
    const last = this.#last.get(table);
    if (last?.count === count && Date.now() - last.at <= maxAgeMs) return last.found;
    const found = listenersIn(table, count);
    this.#last.set(table, { count, at: Date.now(), found });
    return found;
  }
}

/** Listeners come first. After them the kernel searches far for each row, even one that is not there, so none is wasted. */
function listenersIn(table: number, sockets: number): Endpoint[] {
  const found: Endpoint[] = [];
  let [rows, unparsed] = [0, ""];
  for (let position = 0; rows !== sockets; position += READ_BYTES) {
    const text = textAt(table, position);
    unparsed += text;
    const [, address = "", port = "", state, rest = ""] = ROW.exec(unparsed) ?? [];
    if (state === LISTENING) {
      for (const host of LOCAL.get(address) ?? []) found.push({ host, port: Number.parseInt(port, 16) });
      unparsed = rest;
      rows++;
    } else if (state || text.length < READ_BYTES) break;
  }
  return found;
}

function textAt(file: number, position: number): string {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  return buffer.toString("latin1", 0, readSync(file, buffer, 0, READ_BYTES, position));
}
