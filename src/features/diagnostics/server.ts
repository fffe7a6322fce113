import { EventEmitter, once } from "node:events";
import { basename } from "node:path";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  createMessageConnection,
  type MessageConnection,
  ResponseError,
  StreamMessageReader,
  StreamMessageWriter,
} from "vscode-jsonrpc/node";
import type { ProcessGroup } from "../../host/processes.ts";
import type { FileChange } from "../../kernel/change.ts";
import { messageOf } from "../../util/errors.ts";
import { listOf, objectOf } from "../../util/json.ts";
import { type Language, type Launch, languageIdOf } from "./languages.ts";

/** Some servers push syntax errors first, and the rest just after. */
const SETTLE_MS = 200;
const RETRY_MS = 100;
const RETRIES = 20;
/** The protocol's codes for "cancelled" and "the content changed". */
const ASK_AGAIN = [-32800, -32801, -32802];
const WATCH_EVENTS = { created: 1, changed: 2, deleted: 3 };
const SEVERITY_ERROR = 1;
const FLOOD_MB = 16;
const COMPLAINT_LENGTH = 300;
const NOT_THE_PROTOCOL = "sent something that is not the language server protocol";

const CAPABILITIES = {
  textDocument: {
    synchronization: { didSave: true },
    publishDiagnostics: { versionSupport: true },
    diagnostic: { dynamicRegistration: true },
  },
  workspace: { configuration: true, didChangeWatchedFiles: { dynamicRegistration: true } },
};

/** An error in a file. Lines and columns count from 0. */
export type Problem = { path: string; line: number; column: number; message: string };

/** `pushed` is what the server has said since this text was sent. */
type Document = { text: string; version: number; pushed?: Problem[] };
type Push = { uri: string; version?: number | null; diagnostics: unknown };
type TsserverDiagnostic = { category?: string; text?: string; start?: { line: number; offset: number } };

const uriOf = (path: string): string => pathToFileURL(path).href;

/** One running language server, and the texts that it has been given. It is ended at its first fault. */
export class Server {
  /** Resolves once it can be asked, or has failed. */
  readonly ready: Promise<void>;
  /** Whether it answers requests for errors. If not, it pushes them when it likes. */
  pulls: boolean;
  /** Whether its pushes say which text they are about. */
  versioned = false;
  /** Why it ended, as the end of a sentence. */
  failure: string | undefined;
  readonly #group: ProcessGroup;
  readonly #rpc: MessageConnection;
  readonly #language: Language;
  readonly #launch: Launch;
  readonly #documents = new Map<string, Document>();
  readonly #news = new EventEmitter().setMaxListeners(0);
  #version = 0;
  #received = 0;

  constructor(group: ProcessGroup, language: Language, launch: Launch, root: string) {
    this.#group = group;
    this.#rpc = rpcWith(group);
    this.#language = language;
    this.#launch = launch;
    this.pulls = launch.isTsserver ?? false;
    this.#endAtFirstFault();
    this.ready = this.#initialize(root).catch((error) => this.end(`did not start (${messageOf(error)})`));
  }

  /** Opens or changes a file or, with no text, closes it. */
  show(path: string, text: string | undefined, { isSaved = false } = {}): void {
    const known = this.#documents.get(path);
    if (known?.text === text) return;
    const [uri, version, languageId] = [uriOf(path), ++this.#version, languageIdOf(this.#language, path)];
    this.#received = 0;
    if (text === undefined) {
      this.#documents.delete(path);
      return void this.#notify("textDocument/didClose", { textDocument: { uri } });
    }
    this.#documents.set(path, { text, version });
    if (known) this.#notify("textDocument/didChange", { textDocument: { uri, version }, contentChanges: [{ text }] });
    else this.#notify("textDocument/didOpen", { textDocument: { uri, languageId, version, text } });
    // Some servers that push look at a file only when it is saved.
    if (isSaved && !this.pulls) this.#notify("textDocument/didSave", { textDocument: { uri }, text });
  }

  changedOnDisk(found: readonly FileChange[]): void {
    const { created, changed, deleted } = WATCH_EVENTS;
    const changes = found.map(({ path, before, after }) => ({
      uri: uriOf(path),
      type: !after ? deleted : before ? changed : created,
    }));
    if (changes.length > 0) this.#notify("workspace/didChangeWatchedFiles", { changes });
  }

  /** The errors in the text last shown, or undefined if it does not say. A push is awaited until `giveUp`. */
  async problems(path: string, giveUp: AbortSignal): Promise<Problem[] | undefined> {
    const document = this.#documents.get(path);
    if (!document) return [];
    // A server may offer pulling only now, by registering it.
    while (!this.pulls && !document.pushed && !this.failure && !giveUp.aborted) {
      await once(this.#news, "news", { signal: giveUp }).catch(() => {});
    }
    if (this.pulls) return this.#pull(path);
    if (document.pushed) await sleep(SETTLE_MS);
    return document.pushed;
  }

  /** Ends the program. Requests that are open reject. */
  end(failure: string): void {
    if (this.failure) return;
    this.failure = failure;
    this.#rpc.dispose();
    this.#group.child.stdout.destroy();
    void this.#group.stop();
    this.#news.emit("news");
  }

  #notify(method: string, params: object): void {
    // If it has gone, the `close` event says so.
    (async () => this.#rpc.sendNotification(method, params))().catch(() => {});
  }

  async #pull(path: string): Promise<Problem[] | undefined> {
    for (let tries = 0; tries < RETRIES; tries++) {
      try {
        if (this.#launch.isTsserver) return await this.#askTsserver(path);
        const params = { textDocument: { uri: uriOf(path) } };
        return problemsIn(path, objectOf(await this.#rpc.sendRequest("textDocument/diagnostic", params)).items);
      } catch (error) {
        if (!(error instanceof ResponseError && ASK_AGAIN.includes(error.code))) break;
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    return undefined;
  }

  async #askTsserver(path: string): Promise<Problem[]> {
    const asked = ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"].map((name) => {
      const params = { command: "typescript.tsserverRequest", arguments: [name, { file: uriOf(path) }] };
      return this.#rpc.sendRequest<{ body?: TsserverDiagnostic[] }>("workspace/executeCommand", params);
    });
    const items = (await Promise.all(asked)).flatMap(({ body }) => body ?? []);
    return items.flatMap(({ category, text: message, start }) =>
      category === "error" && message && start ? { path, line: start.line - 1, column: start.offset - 1, message } : [],
    );
  }

  #endAtFirstFault(): void {
    const { child } = this.#group;
    let complaint = "";
    this.#rpc.onError(() => this.end(NOT_THE_PROTOCOL));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(-COMPLAINT_LENGTH);
    });
    child.stdout.once("data", (chunk: Buffer) => {
      const start = chunk.toString("latin1", 0, 8).toLowerCase();
      if (!"content-".startsWith(start)) this.end(NOT_THE_PROTOCOL);
    });
    child.stdout.on("data", (chunk: Buffer) => {
      this.#received += chunk.length;
      if (this.#received > FLOOD_MB << 20) this.end(`sent more than ${FLOOD_MB} MB for one text`);
    });
    child.on("error", (error) => this.end(`could not be started (${error.message})`));
    child.on("close", (code, signal) => {
      const said = complaint.replace(/\s+/g, " ").trim();
      this.end(`stopped (${signal ?? `exit ${code}`}${said && `: ${said}`})`);
    });
  }

  async #initialize(root: string): Promise<void> {
    const rpc = this.#rpc;
    rpc.onRequest("workspace/configuration", ({ items }: { items: { section?: string }[] }) =>
      items.map(({ section = "" }) => this.#launch.configuration?.[section] ?? {}),
    );
    rpc.onRequest("client/registerCapability", ({ registrations }: { registrations: { method: string }[] }) => {
      this.pulls ||= registrations.some(({ method }) => method === "textDocument/diagnostic");
      this.#news.emit("news");
      return null;
    });
    rpc.onRequest(() => null); // progress, refreshes and questions need only an answer
    rpc.onNotification("textDocument/publishDiagnostics", (push: Push) => this.#take(push));
    rpc.listen();

    const { capabilities } = await rpc.sendRequest<{ capabilities: { diagnosticProvider?: unknown } }>("initialize", {
      processId: null, // from the sandbox ours cannot be seen, and a server would take us for dead
      clientInfo: { name: "zencode" },
      rootUri: uriOf(root),
      workspaceFolders: [{ uri: uriOf(root), name: basename(root) }],
      capabilities: CAPABILITIES,
      initializationOptions: this.#launch.options,
    });
    this.pulls ||= Boolean(capabilities.diagnosticProvider);
    this.#notify("initialized", {});
  }

  #take({ uri, version, diagnostics }: Push): void {
    const path = fileURLToPath(uri);
    const document = this.#documents.get(path);
    this.versioned ||= typeof version === "number";
    if (!document || (this.versioned && version !== document.version)) return;
    document.pushed = problemsIn(path, diagnostics);
    this.#news.emit("news");
  }
}

function rpcWith({ child }: ProcessGroup): MessageConnection {
  const reader = new StreamMessageReader(child.stdout);
  reader.partialMessageTimeout = 0; // its timer would keep the process alive
  // The library turns a failed write into a rejection that nobody can catch, so it never sees one.
  const input = new Writable({
    write(chunk: Buffer, _encoding, done) {
      child.stdin.write(chunk);
      done();
    },
  });
  return createMessageConnection(reader, new StreamMessageWriter(input));
}

/** The errors in a list that a server sent. One with no severity counts as an error, as it does in editors. */
function problemsIn(path: string, items: unknown): Problem[] {
  return listOf(items).flatMap((item) => {
    const { message, severity, range } = objectOf(item);
    if (typeof message !== "string" || (severity ?? SEVERITY_ERROR) !== SEVERITY_ERROR) return [];
    const { line, character } = objectOf(objectOf(range).start);
    return { path, line: Number(line) || 0, column: Number(character) || 0, message };
  });
}
