import { join } from "node:path";
import { shownPath } from "../../host/paths.ts";
import { within } from "../../host/within.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { type Language, type Launch, sourceText } from "./languages.ts";
import { type DiskChange, type Problem, Server } from "./server.ts";

/** How many of the files last read or edited stay open, and are looked at for errors that an edit causes elsewhere. */
const OPEN_FILES = 12;
/** The most of the time limit that those other files may take, before the edit and again after it. */
const OTHERS_SHARE = 0.25;
const SHOWN = 10;
const MESSAGE_LENGTH = 400;

/** `before` is undefined for a new file. */
type Edit = { path: string; before: string | undefined; after: string };
/** A file's text, and its errors. */
type Reading = { text: string; problems: readonly Problem[] };

/** A command can replace a server in the project, and servers run build scripts, so they get less than a command does. */
export async function startChecker(host: FeatureHost, language: Language, launch: Launch): Promise<Checker> {
  const { shell, workspace } = host;
  const [program = "", ...args] = launch.argv;
  const sandbox = (await shell.sandbox()).available ? ({ readOnlyWorkspace: true } as const) : undefined;
  const group = await shell.spawn(program, args, { env: { ...shell.env(), ...launch.env }, sandbox });
  return new Checker(host, new Server(group, language, launch, workspace));
}

/** Asks one server for the errors before and after an edit. Both are asked anew, so no edit inherits another's. */
export class Checker {
  readonly server: Server;
  /** Whether an edit has waited for it yet. */
  isWarm = false;
  readonly #host: FeatureHost;
  /** Oldest first. */
  readonly #recent = new Set<string>();
  #recordsRead: number;
  /** It still owes an answer that came too late to use. */
  #isBehind = false;
  /** A push was missed, so one without a version may be about any earlier text. */
  #missedPush = false;

  constructor(host: FeatureHost, server: Server) {
    this.#host = host;
    this.server = server;
    this.#recordsRead = host.main.session.records().length;
  }

  /** Notes a file that may be edited soon. The first one has the server load the project meanwhile. */
  async warm(path: string): Promise<void> {
    const isFirst = this.#recent.size === 0;
    this.#remember(path);
    if (!isFirst) return;
    await this.server.ready;
    const text = sourceText(path);
    if (this.isWarm || text === undefined) return;
    this.server.show(path, text);
    await this.server.problems(path);
  }

  /** The new errors in words: empty if there are none, and undefined if the server did not answer in time. */
  async check(edit: Edit, limitMs: number, signal: AbortSignal): Promise<string | undefined> {
    this.isWarm = true;
    this.#remember(edit.path);
    if (this.#isBehind) return undefined;
    const over = new AbortController();
    const found: Problem[][] = [];
    const work = this.#compare(edit, found, Date.now() + limitMs, over.signal).catch(() => {});
    if (!(await within(work, limitMs, signal))) {
      over.abort();
      this.#isBehind = true;
      void work.then(() => {
        this.#isBehind = false;
      });
    }
    return found.length > 0 ? reportOf(found.flat(), this.#host.workspace) : undefined;
  }

  /** Adds each file's new errors to `found` as soon as they are known, since time may run out before the last. */
  async #compare(
    { path, before, after }: Edit,
    found: Problem[][],
    deadline: number,
    over: AbortSignal,
  ): Promise<void> {
    const { server } = this;
    const left = (share: number): number => Math.ceil(Math.max(0, deadline - Date.now()) * share);
    await server.ready;
    if (over.aborted) return;
    server.resetOutputLimit();
    const others = this.#catchUp(path);

    server.show(path, before ?? "", !server.pulls);
    const old = before === undefined && server.pulls ? [] : await server.problems(path, AbortSignal.timeout(left(0.5)));
    const oldOthers = await this.#read(others, left(OTHERS_SHARE));
    if (over.aborted) return;
    this.#missedPush ||= !old;

    server.show(path, after);
    server.saved(path, after);
    const now = await server.problems(path, over);
    this.#missedPush ||= !now;
    if (!now || over.aborted) return;
    const fresh = newProblems({ text: before ?? "", problems: (before && old) || [] }, { text: after, problems: now });
    const isSure = old && (server.pulls || server.versioned || !this.#missedPush);
    found.push(isSure ? fresh : onWrittenLines(fresh, before ?? "", after));

    for (const [other, reading] of await this.#read(oldOthers, left(OTHERS_SHARE))) {
      found.push(newProblems(oldOthers.get(other) ?? reading, reading));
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
    for (const [path, { text }] of others) this.server.show(path, text);
    this.server.changedOnDisk(this.#newChanges());
    return others;
  }

  /** The log already lists what each edit, command, hook and undo changed, so nothing has to watch the disk. */
  #newChanges(): DiskChange[] {
    const records = this.#host.main.session.records().slice(this.#recordsRead);
    this.#recordsRead += records.length;
    const changes = records.flatMap((one) => (one.type === "change" || one.type === "undo" ? one.changes : []));
    const kinds = new Map<string, DiskChange["kind"]>();
    for (const { path, before, after } of changes) {
      const isNew = !before || kinds.get(path) === "created";
      kinds.set(path, !after ? "deleted" : isNew ? "created" : "changed");
    }
    return [...kinds].map(([path, kind]) => ({ path: join(this.#host.workspace, path), kind }));
  }

  /** Those that are answered in time, newest first. What is pushed for another file cannot be tied to an edit. */
  async #read(files: ReadonlyMap<string, { text: string }>, ms: number): Promise<Map<string, Reading>> {
    const readings = new Map<string, Reading>();
    const deadline = Date.now() + ms;
    for (const [path, { text }] of this.server.pulls ? [...files].reverse() : []) {
      const asked = this.server.problems(path);
      if (!(await within(asked, deadline - Date.now()))) break;
      const problems = await asked;
      if (problems) readings.set(path, { text, problems });
    }
    return readings;
  }

  #remember(path: string): void {
    this.#recent.delete(path);
    this.#recent.add(path);
    const [oldest] = this.#recent;
    if (oldest && this.#recent.size > OPEN_FILES) this.#recent.delete(oldest);
  }
}

/** Each old error accounts for one with the same message, wherever that is now. The rest are new. */
export function newProblems(before: Reading, after: Reading): Problem[] {
  const [oldLines, newLines] = [linesOf(before.text), linesOf(after.text)];
  const firstChange = newLines.findIndex((line, at) => line !== oldLines[at]);
  const textAt = (lines: readonly string[], line: number): string => lines[line]?.trim() ?? "";
  // Among errors that read alike, the surest pairs are made first, so that the one left over is the new one.
  const places: ((lines: readonly string[], line: number) => string)[] = [
    (lines, line) => `${firstChange < 0 || line < firstChange ? line : line - lines.length} ${textAt(lines, line)}`,
    textAt,
    () => "",
  ];
  let [old, fresh] = [[...before.problems], [...after.problems]];
  for (const placeOf of places) {
    const keyOf = (lines: readonly string[], { line, message }: Problem): string =>
      `${placeOf(lines, line)}\0${message.replace(/\bline \d+|:\d+:\d+/g, "")}`;
    const unpaired = new Map<string, Problem[]>();
    for (const problem of old) {
      const key = keyOf(oldLines, problem);
      if (!unpaired.get(key)?.push(problem)) unpaired.set(key, [problem]);
    }
    fresh = fresh.filter((problem) => !unpaired.get(keyOf(newLines, problem))?.pop());
    old = [...unpaired.values()].flat();
  }
  return fresh.sort((a, b) => a.line - b.line || a.column - b.column);
}

/** For when the errors from before are not known for sure: only those on lines that the edit wrote. */
function onWrittenLines(problems: readonly Problem[], before: string, after: string): Problem[] {
  const old = new Set(linesOf(before).map((line) => line.trim()));
  const lines = linesOf(after);
  return problems.filter(({ line }) => !old.has(lines[line]?.trim() ?? ""));
}

function reportOf(problems: readonly Problem[], workspace: string): string {
  if (problems.length === 0) return "";
  const lines = problems.slice(0, SHOWN).map(({ path, line, column, message }) => {
    const text = message.slice(0, MESSAGE_LENGTH).replace(/\s+/g, " ");
    return `${shownPath(workspace, path)}:${line + 1}:${column + 1}: ${text}`;
  });
  const more = problems.length > SHOWN ? [`and ${problems.length - SHOWN} more`] : [];
  return [`New error${problems.length === 1 ? "" : "s"} after this edit:`, ...lines, ...more].join("\n");
}

function linesOf(text: string): string[] {
  return text.split(/\r\n?|\n/);
}
