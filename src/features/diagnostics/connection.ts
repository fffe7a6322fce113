import { Writable } from "node:stream";
import {
  createMessageConnection,
  type MessageConnection,
  StreamMessageReader,
  StreamMessageWriter,
} from "vscode-jsonrpc/node";
import type { ProcessGroup } from "../../host/processes.ts";

const FLOOD_MB = 16;
const COMPLAINT_LENGTH = 300;

/** JSON-RPC with a program that may do anything. At its first fault it is ended, and open requests reject. */
export class Connection {
  readonly rpc: MessageConnection;
  /** Why it ended, as the end of a sentence. */
  failure: string | undefined;
  readonly #group: ProcessGroup;
  readonly #onEnd: () => void;
  #received = 0;

  constructor(group: ProcessGroup, onEnd: () => void) {
    this.#group = group;
    this.#onEnd = onEnd;
    const { child } = group;
    const reader = new StreamMessageReader(child.stdout);
    reader.partialMessageTimeout = 0; // its timer would keep the process alive
    // The library turns a failed write into a rejection that nobody can catch, so it never sees one.
    const input = new Writable({
      write(chunk: Buffer, _encoding, done) {
        child.stdin.write(chunk);
        done();
      },
    });
    this.rpc = createMessageConnection(reader, new StreamMessageWriter(input));
    this.rpc.onError(() => this.end("sent something that is not the language server protocol"));

    let complaint = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(-COMPLAINT_LENGTH);
    });
    child.stdout.once("data", (chunk: Buffer) => {
      const start = chunk.toString("latin1", 0, 8).toLowerCase();
      if (!"content-".startsWith(start)) this.end("sent something that is not the language server protocol");
    });
    child.stdout.on("data", (chunk: Buffer) => {
      this.#received += chunk.length;
      if (this.#received > FLOOD_MB << 20) this.end(`sent more than ${FLOOD_MB} MB for one edit`);
    });
    child.on("error", (error) => this.end(`could not be started (${error.message})`));
    child.on("close", (code, signal) => {
      const said = complaint.replace(/\s+/g, " ").trim();
      this.end(`stopped (${signal ?? `exit ${code}`}${said && `: ${said}`})`);
    });
  }

  /** Starts the count of what it may send anew. */
  allowMore(): void {
    this.#received = 0;
  }

  async request<Answer>(method: string, params: object): Promise<Answer> {
    return this.rpc.sendRequest<Answer>(method, params);
  }

  notify(method: string, params: object): void {
    // If it has gone, the `close` event says so.
    (async () => this.rpc.sendNotification(method, params))().catch(() => {});
  }

  end(failure: string): void {
    if (this.failure) return;
    this.failure = failure;
    this.rpc.dispose();
    this.#group.child.stdout.destroy();
    void this.#group.stop();
    this.#onEnd();
  }
}
