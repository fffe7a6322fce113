import { readlinkSync, type Stats } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { entriesOf, statsOf } from "../../host/files.ts";
import { shownPath } from "../../host/paths.ts";
import { ripgrep } from "../../host/ripgrep.ts";
import { filesUnder, globMatcher, MAX_FILES, type PathFilter } from "../../host/walk.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { firstWithin, plural, sizeInWords } from "../../util/words.ts";
import { appearance } from "./likeness.ts";
import { assertRegular, type FileContext, reading, roomFor, type Target, targetOf, withNotes } from "./target.ts";

// list_files and search, which both stand on ripgrep.

type ListInput = { path?: string; glob?: string };
/** `count` is not offered to models, but other agents' searches have it. */
type SearchInput = ListInput & { pattern: string; context?: number; files_only?: boolean; count?: boolean };

const MAX_ENTRIES = 300;
const MAX_CONTEXT = 50;
const MAX_MATCHES = 200;
const LEAST_PER_FILE = 5;
const MAX_COLUMNS = 300;
const MAX_PATTERN = 10_000;

/** Runs ripgrep with the pattern, and gives each record as a path and what follows it. */
type Grep = (args: readonly string[], onFile: (path: string, rest: string) => void) => Promise<string>;
type Hit = { path: string; count: number };
/** A line of the answer, and how many matches it stands for. */
type Row = { text: string; count: number };

export async function planList(context: FileContext, { path, glob }: ListInput): Promise<Action> {
  const target = await targetOf(context, path || ".");
  const title = `list ${target.shown}${glob ? ` (${glob})` : ""}`;
  return reading(context, target, title, async (stats, signal) =>
    stats.isDirectory()
      ? list(context, target, glob, signal)
      : { content: `${target.shown} is a file of ${sizeInWords(stats.size)}.` },
  );
}

async function list(
  context: FileContext,
  folder: Target,
  glob: string | undefined,
  signal: AbortSignal,
): Promise<Output> {
  assertOutsideGit(folder);
  const wanted = await globFilter(glob, folder);
  const { files, complete, complaints } = await filesUnder(context.paths, folder.real, signal, wanted);
  if (!complete) throw new Error(`${folder.shown} holds over ${MAX_FILES} files. Give a narrower path or a glob.`);

  const outline = glob ? files : deepestOutline(files);
  const entries = [...outline, ...(glob ? [] : linksAndEmptyFolders(folder.real))].sort();
  const prefix = folder.shown === "." ? "" : join(folder.shown, "/");
  const rows = entries.slice(0, MAX_ENTRIES).map((entry) => `${prefix}${entry}\n`);
  const shown = firstWithin(rows, roomFor(context), Buffer.byteLength);
  const nothing = `No files ${glob ? `match ${glob} ` : ""}in ${folder.shown}, apart from any that are ignored.`;
  return {
    content: withNotes(shown.join("").slice(0, -1) || nothing, [
      outline.length < files.length && `${files.length} files in all. List a folder to see into it.`,
      shown.length < entries.length && `${entries.length - shown.length} more left out. Narrow the path or the glob.`,
      unreadableNote(complaints),
    ]),
    display: { type: "summary", text: plural(files.length, "file") },
  };
}

/** Every file if they fit. Otherwise the tree to the depth that fits, with a count for each folder left closed. */
function deepestOutline(files: readonly string[]): readonly string[] {
  if (files.length <= MAX_ENTRIES) return files;
  let outline = outlineAt(files, 1);
  for (let depth = 2; outline.length < MAX_ENTRIES; depth++) {
    const deeper = outlineAt(files, depth);
    if (deeper.length > MAX_ENTRIES) break;
    outline = deeper;
  }
  return outline;
}

function outlineAt(files: readonly string[], depth: number): string[] {
  const leading = new RegExp(`^(?:[^/]+/){${depth}}`);
  const counts = new Map<string, number>();
  for (const file of files) {
    const entry = leading.exec(file)?.[0] ?? file;
    counts.set(entry, (counts.get(entry) ?? 0) + 1);
  }
  return [...counts].map(([entry, count]) => (entry.endsWith("/") ? `${entry} (${plural(count, "file")})` : entry));
}

/** ripgrep names only regular files, so the rest is looked up, in the listed folder itself. */
function linksAndEmptyFolders(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink()) return `${entry.name} -> ${readlinkSync(path)}`;
    return entry.isDirectory() && entriesOf(path).length === 0 ? `${entry.name}/ (empty)` : [];
  });
}

export async function planSearch(context: FileContext, input: SearchInput): Promise<Action> {
  const { pattern, path, glob } = input;
  if (!pattern) throw new Error("The pattern is empty. To find files by name, use list_files.");
  if (pattern.length > MAX_PATTERN) throw new Error(`A pattern cannot be over ${MAX_PATTERN} characters long.`);
  if (/[\n\0]/.test(pattern)) throw new Error("A pattern matches within one line of text. Search for one line of it.");
  const target = await targetOf(context, path || ".");
  const title = `search ${pattern}${target.shown === "." ? "" : ` in ${target.shown}`}${glob ? ` (${glob})` : ""}`;
  return reading(context, target, title, (stats, signal) => search(context, target, stats, input, signal));
}

/** Counts in parallel, then fetches lines from the first files only: fast, and yet the same answer every time. */
async function search(
  context: FileContext,
  target: Target,
  stats: Stats,
  input: SearchInput,
  signal: AbortSignal,
): Promise<Output> {
  const oneFile = !stats.isDirectory();
  if (oneFile) assertRegular(target, stats);
  else assertOutsideGit(target);
  const folder = oneFile ? dirname(target.real) : target.real;
  const start = oneFile ? `./${basename(target.real)}` : "./";
  const wanted = await globFilter(oneFile ? undefined : input.glob, target);
  const readable = (path: string): boolean => oneFile || context.policy.mayRead(join(folder, path));

  let grep = grepIn(context, folder, ["--engine=auto", `--regexp=${input.pattern}`], signal);
  let found = await countMatches(grep, start, wanted, readable);
  const literal =
    found.searched === 0 && /^rg: (?!\.\/)/.test(found.complaints) && /regex|PCRE2/.test(found.complaints);
  if (literal) {
    grep = grepIn(context, folder, ["--fixed-strings", `--regexp=${input.pattern}`], signal);
    found = await countMatches(grep, start, wanted, readable);
  }

  const { hits, withheld, complaints } = found;
  const total = hits.reduce((sum, { count }) => sum + count, 0);
  const show = (path: string): string => shownPath(context.paths.workspace, join(folder, path));
  const byFile = input.files_only || input.count;
  const rows = byFile
    ? hits.map(({ path, count }) => ({ text: `${show(path)}${input.count ? `:${count}` : ""}\n`, count }))
    : await matchingLines(grep, hits, total, input.context ?? 0, show);
  const texts = rows.slice(0, MAX_MATCHES).map(({ text }) => text);
  const shown = firstWithin(texts, roomFor(context), Buffer.byteLength);
  const covered = rows.slice(0, shown.length).reduce((sum, { count }) => sum + count, 0);
  const summary = `${plural(total, "match", "matches")} in ${plural(hits.length, "file")}`;
  return {
    content: withNotes(total === 0 ? "No matches." : shown.join("").slice(0, -1), [
      literal && "The pattern is not a valid regex, so it was taken as plain text.",
      total === 0 && input.pattern.includes("\\n") && "A pattern matches within one line.",
      covered < total && `Showing ${covered} of ${summary}. Narrow the pattern, path or glob.`,
      withheld > 0 && `Left out: ${plural(withheld, "file")} that may not be read without permission.`,
      unreadableNote(complaints),
    ]),
    display: { type: "summary", text: total === 0 ? "no matches" : summary },
  };
}

function grepIn({ paths }: FileContext, folder: string, pattern: readonly string[], signal: AbortSignal): Grep {
  return (args, onFile) => {
    let pending = "";
    function onRecord(record: string): boolean {
      // A file's name may hold a line break, so a record is whole only once it has its NUL.
      const end = record.indexOf("\0");
      if (end !== -1) onFile((pending + record.slice(0, end)).slice("./".length), record.slice(end + 1));
      pending = end === -1 ? `${pending}${record}\n` : "";
      return true;
    }
    const all = ["--null", "--with-filename", "--crlf", ...pattern, ...args];
    return ripgrep(paths, { folder, args: all, separator: "\n", onRecord }, signal);
  };
}

async function countMatches(
  grep: Grep,
  start: string,
  wanted: PathFilter,
  readable: PathFilter,
): Promise<{ hits: Hit[]; searched: number; withheld: number; complaints: string }> {
  const hits: Hit[] = [];
  let searched = 0;
  let withheld = 0;
  // Files without a match are counted too. Otherwise the number withheld would tell what a secret file holds.
  const complaints = await grep(["--count", "--include-zero", start], (path, rest) => {
    searched++;
    if (!wanted(path)) return;
    const count = Number.parseInt(rest, 10);
    if (!readable(path)) withheld++;
    else if (count > 0) hits.push({ path, count });
  });
  return { hits: hits.sort((a, b) => (a.path < b.path ? -1 : 1)), searched, withheld, complaints };
}

async function matchingLines(
  grep: Grep,
  hits: readonly Hit[],
  total: number,
  around: number,
  show: (path: string) => string,
): Promise<Row[]> {
  if (total === 0) return [];
  // One crowded file must not push out all the others.
  const perFile = total <= MAX_MATCHES ? total : Math.max(LEAST_PER_FILE, Math.floor(MAX_MATCHES / hits.length));
  const paths = hits.slice(0, MAX_MATCHES).map(({ path }) => `./${path}`);
  const format = ["--line-number", "--no-heading", "--text", `--max-columns=${MAX_COLUMNS}`, "--max-columns-preview"];
  const nearby = [`--context=${Math.max(0, Math.min(around, MAX_CONTEXT))}`, "--no-context-separator"];
  const lines: Row[] = [];
  await grep([...format, ...nearby, "--threads=1", `--max-count=${perFile}`, ...paths], (path, rest) => {
    if (lines.length === MAX_MATCHES) return;
    const isMatch = /^\d+:/.test(rest);
    const text = `${show(path)}${isMatch ? ":" : "-"}${rest.includes("\0") ? "(binary)" : rest.trimEnd()}\n`;
    lines.push({ text, count: isMatch ? 1 : 0 });
  });
  return lines;
}

/** Tests paths relative to `folder`. */
async function globFilter(glob: string | undefined, folder: Target): Promise<PathFilter> {
  if (!glob) return () => true;
  const negated = /^![^(]/.test(glob) && !statsOf(join(folder.real, glob.replace(/\/.*/s, "")));
  const pattern = appearance(glob.slice(negated ? 1 : 0)).replace(/\/$/, "/**");
  // Other agents take several, as in `*.ts,*.tsx`.
  const matcher = await globMatcher(/^[^{]*, *\*[^{]*$/.test(pattern) ? `{${pattern.replace(/, +/g, ",")}}` : pattern);
  const matches = (path: string): boolean => matcher(appearance(path));
  if (!pattern.includes("/")) return (path) => matches(basename(path)) !== negated;
  // Models write a glob from the folder or from the workspace, and mean the same.
  const base = pattern.startsWith("/") ? folder.real : folder.shown;
  return (path) => (matches(path) || matches(join(base, path))) !== negated;
}

function assertOutsideGit(folder: Target): void {
  if (folder.shown.split(sep).includes(".git")) {
    throw new Error(`${folder.shown} is git's own data, which is not listed or searched. Use a git command.`);
  }
}

function unreadableNote(complaints: string): string | undefined {
  const first = complaints.split("\n")[0]?.replace(/^rg: (\.\/)?/, "");
  return first ? `Some paths could not be read, such as ${first.slice(0, 150)}.` : undefined;
}
