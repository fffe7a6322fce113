import { join } from "node:path";
import { changedRuns } from "../../host/diff.ts";
import { within } from "../../host/within.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { type Language, type Launch, sourceText } from "./languages.ts";
import { type Problem, Server } from "./server.ts";

/** How many of the files last read or edited stay open, and are looked at for errors that an edit causes elsewhere. */
const OPEN_FILES = 12;

/** `before` is empty for a new file. */
export type Edit = { path: string; before: string; after: string };

/** A command can replace a server in the project, and servers run build scripts, so they get less than a command does. */
export async function startChecker(host: FeatureHost, language: Language, launch: Launch): Promise<Checker> {
  const { shell, workspace } = host;
  const [program = "", ...args] = launch.argv;
  const sandbox = (await shell.sandbox()).available ? ({ readOnlyWorkspace: true } as const) : undefined;
  const env = { ...shell.env(), npm_config_offline: "true", PYRIGHT_PYTHON_IGNORE_WARNINGS: "1", ...launch.env };
  const group = await shell.spawn(program, args, { env, sandbox });
  return new Checker(host, new Server(group, language, launch, workspace));
}

/** Asks one server for the errors with and without an edit. Both are asked anew, so no edit inherits another's. */
export class Checker {
  readonly server: Server;
  /** Whether an edit has waited for it yet. */
  isWarm = false;
  readonly #host: FeatureHost;
  /** Newest first. */
  #recent: string[] = [];
  #recordsRead: number;
  /** A check is under way, which may be one whose answer will come too late to use. */
  #isBusy = false;

  constructor(host: FeatureHost, server: Server) {
    this.#host = host;
    this.server = server;
    this.#recordsRead = host.main.session.records().length;
  }

  /** Notes a file that may be edited soon. The first one has the server load the project meanwhile. */
  async warm(path: string): Promise<void> {
    this.#remember(path);
    if (this.#recent.length > 1) return;
    await this.server.ready;
    if (this.isWarm) return;
    this.server.show(path, sourceText(path));
    await this.server.problems(path, AbortSignal.abort());
  }

  /** The new errors, or undefined if the server did not answer in time. */
  async check(edit: Edit, limitMs: number, signal: AbortSignal): Promise<Problem[] | undefined> {
    this.isWarm = true;
    this.#remember(edit.path);
    if (this.#isBusy) return undefined;
    this.#isBusy = true;
    const found: Problem[][] = [];
    const work = this.#compare(edit, found, limitMs).finally(() => {
      this.#isBusy = false;
    });
    await within(work, limitMs, signal);
    return found.length > 0 ? found.flat() : undefined;
  }

  /** Adds each file's new errors to `found` as soon as they are known, since time may run out before the last. */
  async #compare(edit: Edit, found: Problem[][], limitMs: number): Promise<void> {
    const { server } = this;
    const { path, before, after } = edit;
    const [halfTime, over] = [AbortSignal.timeout(limitMs / 2), AbortSignal.timeout(limitMs)];
    await server.ready;
    this.#catchUp(path);
    // What is pushed for another file cannot be tied to an edit.
    for (const file of server.pulls ? this.#recent : [path]) {
      if (file !== path && halfTime.aborted) return;
      server.show(path, after, { isSaved: true });
      const now = await server.problems(file, over);
      if (!now) return;
      const mayBeOld = now.length > 0 && (before !== "" || file !== path);
      if (mayBeOld) server.show(path, before);
      const old = mayBeOld ? await server.problems(file, AbortSignal.timeout(limitMs / 2)) : [];
      const isWritten = file === path ? writtenLines(edit) : () => false;
      const fresh = newProblems(old ?? [], now, isWritten);
      // When the errors from before are not known for sure, only those on lines that the edit wrote count.
      found.push(old && (server.pulls || server.versioned) ? fresh : fresh.filter(isWritten));
    }
  }

  /** The log already lists what each edit, command, hook and undo changed, so nothing has to watch the disk. */
  #catchUp(edited: string): void {
    const records = this.#host.main.session.records().slice(this.#recordsRead);
    this.#recordsRead += records.length;
    const changes = records.flatMap((one) => (one.type === "change" || one.type === "undo" ? one.changes : []));
    for (const path of this.#recent) if (path !== edited) this.server.show(path, sourceText(path));
    this.server.changedOnDisk(changes.map((change) => ({ ...change, path: join(this.#host.workspace, change.path) })));
  }

  #remember(path: string): void {
    this.#recent = [...new Set([path, ...this.#recent])];
    for (const oldest of this.#recent.splice(OPEN_FILES)) this.server.show(oldest, undefined);
  }
}

type ProblemFilter = (problem: Problem) => boolean;

export function writtenLines({ before, after }: Edit): ProblemFilter {
  const runs = changedRuns(before.split(/\r\n?|\n/), after.split(/\r\n?|\n/));
  return ({ line }) => runs.some(({ newFrom, newTo }) => newFrom <= line && line < newTo);
}

/** Each old error accounts for one with the same message, wherever that is now. The rest are new. */
export function newProblems(old: readonly Problem[], now: readonly Problem[], isWritten: ProblemFilter): Problem[] {
  const gistOf = ({ message }: Problem): string => message.replace(/\bline \d+|:\d+:\d+/g, "");
  // Among errors that read alike, those on untouched lines are paired first, so that the one left over is the new one.
  const fresh = now.toSorted((a, b) => Number(isWritten(a)) - Number(isWritten(b)));
  for (const gist of old.map(gistOf)) {
    const at = fresh.findIndex((problem) => gistOf(problem) === gist);
    if (at !== -1) fresh.splice(at, 1);
  }
  return fresh.sort((a, b) => a.line - b.line || a.column - b.column);
}
