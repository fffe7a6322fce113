import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside, type Paths, shownPath } from "../../host/paths.ts";
import type { Shell } from "../../host/shell.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Session } from "../../kernel/session/session.ts";
import type { Settings } from "../../settings/schema.ts";
import { messageOf } from "../../util/errors.ts";
import type { Checker } from "./checker.ts";
import { finderFor, packagesStamp } from "./find.ts";
import { type Language, type Launch, languageIdOf, languagesOf } from "./languages.ts";
import { report } from "./problems.ts";
import { sourceText } from "./source-text.ts";

/** How long an edit's result waits: for a server's first check, and for each later one. */
const LIMITS = { coldMs: 20_000, warmMs: 4_000 };
const SLOW_MS = 1000;

export interface DiagnosticsNeeds {
  paths: Paths;
  settings: Settings;
  shell: Shell;
  session: Pick<Session, "records">;
  emit(progress: Progress): void;
}

/** Resolves to the text for the model, if there are new errors. It never rejects. */
export type AfterEdit = (signal: AbortSignal) => Promise<string | undefined>;

type Started = { checker: Promise<Checker | undefined>; folder: string; stamp: string };

/** A session's language servers, one for each language. They end with its shell. */
export class Diagnostics {
  readonly #needs: DiagnosticsNeeds;
  readonly #limits: typeof LIMITS;
  readonly #languages: readonly Language[];
  readonly #started = new Map<Language, Started>();
  readonly #checkers = new Map<Language, Checker>();
  readonly #named = new Set<string>();
  #recordsRead: number;

  constructor(needs: DiagnosticsNeeds, limits = LIMITS) {
    this.#needs = needs;
    this.#limits = limits;
    this.#languages = languagesOf(needs.settings);
    this.#recordsRead = needs.session.records().length;
    for (const { name, ids } of this.#languages) {
      const text = `languageServers.${name} needs "extensions", and is not used.`;
      if (Object.keys(ids).length === 0) needs.emit({ type: "notice", level: "warning", text });
    }
  }

  /** Starts the server for this file in the background. */
  warm(path: string): void {
    const language = this.#languageOf(path);
    if (!language) return;
    this.#checkerFor(language, path)
      ?.then((checker) => checker?.warm(path))
      .catch(() => {});
  }

  /** Call it just before a file is written, and what it returns once that is done. */
  beforeEdit(path: string): AfterEdit | undefined {
    const language = this.#languageOf(path);
    const before = language && sourceText(path);
    if (!language || (before === undefined && existsSync(path))) return undefined;
    return (signal) => this.#check(language, path, before, signal).catch((error) => this.#failed(language, error));
  }

  async #check(
    language: Language,
    path: string,
    before: string | undefined,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { paths, emit } = this.#needs;
    const after = sourceText(path);
    if (after === undefined || after === before) return undefined;
    const starting = this.#checkerFor(language, path);
    if (!starting)
      return this.#name(
        language,
        "info",
        `Edits to ${language.name} files are not checked for errors. That needs ${language.wanted}.`,
      );
    const checker = await starting;
    if (!checker) return undefined;
    this.#passOnChanges();
    const limit = checker.isWarm ? this.#limits.warmMs : this.#limits.coldMs;
    const slow = setTimeout(() => emit({ type: "activity", text: "Checking for new errors" }), SLOW_MS);
    const findings = await checker.check({ path, before, after }, limit, signal).finally(() => clearTimeout(slow));
    const { failure } = checker.server.connection;
    if (signal.aborted) return undefined;
    if (failure)
      this.#name(language, "warning", `The ${language.name} language server ${failure}. Edits go on unchecked.`);
    else if (!findings) {
      const text = `The ${language.name} language server gave no answer within ${limit / 1000} s. Edits are checked only when it does.`;
      this.#name(language, "warning", text, "slow");
    }
    if (!findings?.length) return undefined;
    return report(findings.map((finding) => ({ ...finding, path: shownPath(paths.workspace, finding.path) })));
  }

  #languageOf(path: string): Language | undefined {
    if (!isInside(this.#needs.paths.workspace, path)) return undefined;
    return this.#languages.find((language) => languageIdOf(language, path));
  }

  /** Undefined if no server is installed. */
  #checkerFor(language: Language, path: string): Started["checker"] | undefined {
    const { paths, shell } = this.#needs;
    const known = this.#started.get(language);
    const folder = known?.folder ?? dirname(path);
    const stamp = packagesStamp(paths, folder, language);
    if (known?.stamp === stamp) return known.checker;
    void known?.checker.then((old) => old?.server.connection.end("was replaced"));
    this.#started.delete(language);
    const launch = language.launch(finderFor(paths, folder, shell.tempDir));
    if (!launch) return undefined;
    const checker = this.#start(language, launch).catch((error) => this.#failed(language, error));
    this.#started.set(language, { checker, folder, stamp });
    return checker;
  }

  /** A command can replace a server in the project, and servers run build scripts, so they get less than a command does. */
  async #start(language: Language, launch: Launch): Promise<Checker> {
    const { paths, shell } = this.#needs;
    const [{ Server }, { Checker }, { available }] = await Promise.all([
      import("./server.ts"),
      import("./checker.ts"),
      shell.sandbox(),
    ]);
    const [program = "", ...args] = launch.argv;
    const sandbox = available ? ({ readOnlyWorkspace: true } as const) : undefined;
    const group = await shell.spawn(program, args, { env: { ...shell.env(), ...launch.env }, sandbox });
    const checker = new Checker(new Server(group, launch, paths.workspace), language);
    this.#checkers.set(language, checker);
    return checker;
  }

  /** The log already lists what each edit, command, hook and undo changed, so nothing has to watch the disk. */
  #passOnChanges(): void {
    const records = this.#needs.session.records();
    const changes = records
      .slice(this.#recordsRead)
      .flatMap((record) => (record.type === "change" || record.type === "undo" ? record.changes : []));
    this.#recordsRead = records.length;
    for (const { path, before, after } of changes) {
      const kind = !after ? "deleted" : before ? "changed" : "created";
      for (const checker of this.#checkers.values())
        checker.noteChange({ path: join(this.#needs.paths.workspace, path), kind });
    }
  }

  #failed(language: Language, error: unknown): undefined {
    return this.#name(language, "warning", `The ${language.name} language server cannot be used: ${messageOf(error)}`);
  }

  #name({ name }: Language, level: "info" | "warning", text: string, topic: string = level): undefined {
    if (!this.#named.has(`${name} ${topic}`)) this.#needs.emit({ type: "notice", level, text });
    this.#named.add(`${name} ${topic}`);
  }
}
