import { EventEmitter, once } from "node:events";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ResponseError } from "vscode-jsonrpc/node";
import type { ProcessGroup } from "../../host/processes.ts";
import { messageOf } from "../../util/errors.ts";
import { Connection } from "./connection.ts";
import type { Launch } from "./languages.ts";
import { type Problem, problemsIn, tsserverProblemsIn } from "./problems.ts";

/** Some servers push syntax errors first, and the rest just after. */
const SETTLE_MS = 200;
const RETRY_MS = 100;
const RETRIES = 20;
/** The protocol's codes for "cancelled" and "the content changed". */
const ASK_AGAIN = [-32800, -32801, -32802];
const WATCH_EVENTS = { created: 1, changed: 2, deleted: 3 };

const CAPABILITIES = {
  textDocument: {
    synchronization: { didSave: true },
    publishDiagnostics: { versionSupport: true },
    diagnostic: { dynamicRegistration: true },
  },
  workspace: { configuration: true, workspaceFolders: true, didChangeWatchedFiles: { dynamicRegistration: true } },
  window: { workDoneProgress: true },
  experimental: { serverStatusNotification: true },
};

export type DiskChange = { path: string; kind: keyof typeof WATCH_EVENTS };

/** `pushed` is what the server has said since this text was sent. */
type Document = { text: string; version: number; pushed?: Problem[] };
type Push = { uri: string; version?: number | null; diagnostics: unknown };

const uriOf = (path: string): string => pathToFileURL(path).href;

/** One running language server, and the texts that it has been given. */
export class Server {
  readonly connection: Connection;
  /** Resolves once it can be asked, or has failed. */
  readonly ready: Promise<void>;
  /** Whether it answers requests for errors. If not, it pushes them when it likes. */
  pulls: boolean;
  /** Whether its pushes say which text they are about. */
  versioned = false;
  readonly #launch: Launch;
  readonly #documents = new Map<string, Document>();
  readonly #news = new EventEmitter().setMaxListeners(0);
  #loading: boolean;
  #wantsSaves = false;
  #version = 0;

  constructor(group: ProcessGroup, launch: Launch, root: string) {
    this.#launch = launch;
    this.pulls = launch.dialect === "tsserver";
    this.#loading = launch.dialect === "rust-analyzer";
    this.connection = new Connection(group, () => this.#news.emit("news"));
    this.ready = this.#initialize(root).catch((error) => this.connection.end(`did not start (${messageOf(error)})`));
  }

  openPaths(): string[] {
    return [...this.#documents.keys()];
  }

  /** A text that it already has is sent only with `again`, which makes a server that pushes look at it anew. */
  show(path: string, languageId: string, text: string, again = false): void {
    const known = this.#documents.get(path);
    if (known?.text === text && !again) return;
    const [uri, version] = [uriOf(path), ++this.#version];
    this.#documents.set(path, { text, version });
    if (!known) this.connection.notify("textDocument/didOpen", { textDocument: { uri, languageId, version, text } });
    else
      this.connection.notify("textDocument/didChange", { textDocument: { uri, version }, contentChanges: [{ text }] });
  }

  saved(path: string, text: string): void {
    if (this.#wantsSaves) this.connection.notify("textDocument/didSave", { textDocument: { uri: uriOf(path) }, text });
  }

  close(path: string): void {
    if (this.#documents.delete(path))
      this.connection.notify("textDocument/didClose", { textDocument: { uri: uriOf(path) } });
  }

  changedOnDisk(found: readonly DiskChange[]): void {
    const changes = found.map(({ path, kind }) => ({ uri: uriOf(path), type: WATCH_EVENTS[kind] }));
    if (changes.length > 0) this.connection.notify("workspace/didChangeWatchedFiles", { changes });
  }

  /** The errors in the text last shown, or undefined if it does not say. `patience` ends only the wait for a push. */
  async problems(path: string, patience: AbortSignal): Promise<Problem[] | undefined> {
    const document = this.#documents.get(path);
    // A server may offer pulling only now, by registering it.
    await this.#until(() => this.pulls || document?.pushed !== undefined, patience);
    if (this.pulls) return this.#pull(uriOf(path));
    if (document?.pushed) await sleep(SETTLE_MS, undefined, { signal: patience }).catch(() => {});
    return document?.pushed;
  }

  async #pull(uri: string): Promise<Problem[] | undefined> {
    for (let tries = 0; tries < RETRIES; tries++) {
      try {
        if (this.#launch.dialect === "tsserver") return await this.#askTsserver(uri);
        const params = { textDocument: { uri } };
        return problemsIn(
          (await this.connection.request<{ items?: unknown } | null>("textDocument/diagnostic", params))?.items,
        );
      } catch (error) {
        if (!(error instanceof ResponseError && ASK_AGAIN.includes(error.code))) break;
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    return undefined;
  }

  async #askTsserver(file: string): Promise<Problem[]> {
    const asked = ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"].map((name) => {
      const params = { command: "typescript.tsserverRequest", arguments: [name, { file }] };
      return this.connection.request<{ body?: unknown }>("workspace/executeCommand", params);
    });
    return (await Promise.all(asked)).flatMap(({ body }) => tsserverProblemsIn(body));
  }

  async #until(holds: () => boolean, signal?: AbortSignal): Promise<void> {
    while (!holds() && !this.connection.failure && !signal?.aborted) {
      await once(this.#news, "news", { signal }).catch(() => {});
    }
  }

  async #initialize(root: string): Promise<void> {
    const { rpc } = this.connection;
    const workspaceFolders = [{ uri: uriOf(root), name: basename(root) }];
    rpc.onRequest("workspace/configuration", ({ items }: { items: { section?: string }[] }) =>
      items.map(({ section = "" }) => this.#launch.configuration?.[section] ?? {}),
    );
    rpc.onRequest("client/registerCapability", ({ registrations }: { registrations: { method: string }[] }) => {
      this.pulls ||= registrations.some(({ method }) => method === "textDocument/diagnostic");
      this.#news.emit("news");
      return null;
    });
    rpc.onRequest("workspace/workspaceFolders", () => workspaceFolders);
    rpc.onRequest("workspace/applyEdit", () => ({ applied: false }));
    rpc.onRequest(() => null); // progress, refreshes and questions need only an answer
    rpc.onNotification("textDocument/publishDiagnostics", (push: Push) => this.#take(push));
    rpc.onNotification("experimental/serverStatus", ({ quiescent }: { quiescent: boolean }) => {
      this.#loading &&= !quiescent;
      this.#news.emit("news");
    });
    rpc.listen();

    type Offer = { diagnosticProvider?: unknown; textDocumentSync?: { save?: unknown } };
    const { capabilities } = await this.connection.request<{ capabilities: Offer }>("initialize", {
      processId: null, // from the sandbox ours cannot be seen, and a server would take us for dead
      clientInfo: { name: "zencode" },
      rootUri: uriOf(root),
      workspaceFolders,
      capabilities: CAPABILITIES,
      initializationOptions: this.#launch.options,
    });
    this.pulls ||= Boolean(capabilities.diagnosticProvider);
    this.#wantsSaves = Boolean(capabilities.textDocumentSync?.save);
    this.connection.notify("initialized", {});
    await this.#until(() => !this.#loading);
  }

  #take({ uri, version, diagnostics }: Push): void {
    const document = this.#documents.get(fileURLToPath(uri));
    this.versioned ||= typeof version === "number";
    if (!document || (this.versioned && version !== document.version)) return;
    document.pushed = problemsIn(diagnostics);
    this.#news.emit("news");
  }
}
