import { within } from "../../host/within.ts";
import { type Language, languageIdOf } from "./languages.ts";
import { type Finding, newProblems, onWrittenLines, type Problem, type Reading } from "./problems.ts";
import type { DiskChange, Server } from "./server.ts";
import { sourceText } from "./source-text.ts";

/** How many of the files last read or edited stay open, and are looked at for errors that an edit causes elsewhere. */
const OPEN_FILES = 12;
/** The most of the time limit that those other files may take, before the edit and again after it. */
const OTHERS_SHARE = 0.25;

/** `before` is undefined for a new file. */
export type Edit = { path: string; before: string | undefined; after: string };

/** Asks one server for the errors before and after an edit. Both are asked anew, so no edit inherits another's. */
export class Checker {
  readonly server: Server;
  /** Whether an edit has waited for it yet. */
  isWarm = false;
  readonly #language: Language;
  /** Oldest first. */
  readonly #recent = new Set<string>();
  #changes = new Map<string, DiskChange>();
  /** It still owes an answer that came too late to use. */
  #isBehind = false;
  /** A push was missed, so one without a version may be about any earlier text. */
  #missedPush = false;

  constructor(server: Server, language: Language) {
    this.server = server;
    this.#language = language;
  }

  noteChange(change: DiskChange): void {
    const isStillNew = change.kind === "changed" && this.#changes.get(change.path)?.kind === "created";
    if (!isStillNew) this.#changes.set(change.path, change);
  }

  /** Notes a file that may be edited soon. The first one has the server load the project meanwhile. */
  async warm(path: string): Promise<void> {
    const isFirst = this.#recent.size === 0;
    this.#remember(path);
    if (!isFirst) return;
    await this.server.ready;
    const text = sourceText(path);
    if (this.isWarm || text === undefined) return;
    this.#show(path, text);
    await this.server.problems(path, AbortSignal.abort());
  }

  /** The new errors, or undefined if they did not come in time. */
  async check(edit: Edit, limitMs: number, signal: AbortSignal): Promise<Finding[] | undefined> {
    this.isWarm = true;
    this.#remember(edit.path);
    if (this.#isBehind) return undefined;
    const deadline = Date.now() + limitMs;
    const left = (share = 1): number => Math.ceil(Math.max(0, deadline - Date.now()) * share);
    const over = new AbortController();
    let findings: Finding[] | undefined;
    const work = this.#compare(edit, left, over.signal, (found) => {
      findings = [...(findings ?? []), ...found];
    });
    await within(work, limitMs, signal);
    over.abort();
    this.#isBehind = true;
    void work
      .catch(() => {})
      .then(() => {
        this.#isBehind = false;
      });
    return findings;
  }

  async #compare(
    { path, before, after }: Edit,
    left: (share?: number) => number,
    over: AbortSignal,
    tell: (found: Finding[]) => void,
  ): Promise<void> {
    const { server } = this;
    await server.ready;
    if (over.aborted) return;
    server.connection.allowMore();
    const others = this.#catchUp(path);

    this.#show(path, before ?? "", !server.pulls);
    const old = before === undefined && server.pulls ? [] : await server.problems(path, AbortSignal.timeout(left(0.5)));
    const oldOthers = await this.#read(others, left(OTHERS_SHARE));
    if (over.aborted) return;
    this.#missedPush ||= !old;

    this.#show(path, after);
    server.saved(path, after);
    const now = await server.problems(path, over);
    this.#missedPush ||= !now;
    if (!now || over.aborted) return;
    const fresh = newProblems({ text: before ?? "", problems: (before && old) || [] }, { text: after, problems: now });
    const isSure = old && (server.pulls || server.versioned || !this.#missedPush);
    tell(inFile(path, isSure ? fresh : onWrittenLines(fresh, before ?? "", after)));

    for (const [other, reading] of await this.#read(oldOthers, left(OTHERS_SHARE))) {
      tell(inFile(other, newProblems(oldOthers.get(other) ?? reading, reading)));
    }
  }

  /** Tells the server what has happened on disk, and returns the other open files. */
  #catchUp(edited: string): Map<string, { text: string }> {
    const others = new Map<string, { text: string }>();
    for (const path of this.#recent) {
      const text = path === edited ? undefined : sourceText(path);
      if (text !== undefined) others.set(path, { text });
    }
    for (const path of this.server.openPaths()) if (path !== edited && !others.has(path)) this.server.close(path);
    for (const [path, { text }] of others) this.#show(path, text);
    this.server.changedOnDisk([...this.#changes.values()]);
    this.#changes = new Map();
    return others;
  }

  /** Those that are answered in time, newest first. What is pushed for another file cannot be tied to an edit. */
  async #read(files: ReadonlyMap<string, { text: string }>, ms: number): Promise<Map<string, Reading>> {
    const readings = new Map<string, Reading>();
    const deadline = Date.now() + ms;
    for (const [path, { text }] of this.server.pulls ? [...files].reverse() : []) {
      const asked = this.server.problems(path, AbortSignal.abort());
      if (!(await within(asked, deadline - Date.now()))) break;
      const problems = await asked;
      if (problems) readings.set(path, { text, problems });
    }
    return readings;
  }

  #show(path: string, text: string, again = false): void {
    this.server.show(path, languageIdOf(this.#language, path) ?? this.#language.name, text, again);
  }

  #remember(path: string): void {
    this.#recent.delete(path);
    this.#recent.add(path);
    const [oldest] = this.#recent;
    if (oldest && this.#recent.size > OPEN_FILES) this.#recent.delete(oldest);
  }
}

function inFile(path: string, problems: readonly Problem[]): Finding[] {
  return problems.map((problem) => ({ ...problem, path }));
}
