import { basename, dirname, join } from "node:path";
import { shownPath } from "../../host/paths.ts";
import { ripgrep } from "../../host/ripgrep.ts";
import { assertOutsideGit, globFilter, type PathFilter, unreadableNote } from "../../host/walk.ts";
import type { Action, Output } from "../../kernel/tool.ts";
import { plural } from "../../util/words.ts";
import { assertRegular, statOf } from "./disk.ts";
import { missing } from "./missing.ts";
import { type FileContext, type FileNeeds, reading, roomFor, type Target, targetOf } from "./target.ts";
import { fitting, withNotes } from "./wording.ts";

export type SearchInput = { pattern: string; path?: string; glob?: string };

const MAX_MATCHES = 200;
const LEAST_PER_FILE = 5;
const MAX_COLUMNS = 300;
const MAX_PATTERN = 10_000;

/** Runs ripgrep with the pattern, and gives each record as a path and what follows it. */
type Grep = (args: readonly string[], onFile: (path: string, rest: string) => void) => Promise<string>;
type Hit = { path: string; count: number };

export function plan({ needs }: FileContext, input: SearchInput): Action {
  const { pattern, path, glob } = input;
  if (!pattern) throw new Error("The pattern is empty. To find files by name, use list_files.");
  if (pattern.length > MAX_PATTERN) throw new Error(`A pattern cannot be over ${MAX_PATTERN} characters long.`);
  if (/[\n\0]/.test(pattern)) throw new Error("A pattern matches within one line of text. Search for one line of it.");
  const target = targetOf(needs.paths, path || ".");
  const title = `search ${pattern}${target.shown === "." ? "" : ` in ${target.shown}`}${glob ? ` (${glob})` : ""}`;
  return reading(needs.paths, target, title, ({ signal }) => search(needs, target, input, signal));
}

/** Counts in parallel, then fetches lines from the first files only: fast, and yet the same answer every time. */
async function search(needs: FileNeeds, target: Target, input: SearchInput, signal: AbortSignal): Promise<Output> {
  const stats = statOf(target);
  if (!stats) throw await missing(needs, target);
  const oneFile = !stats.isDirectory();
  if (oneFile) assertRegular(target, stats);
  else assertOutsideGit(target);
  const folder = oneFile ? dirname(target.real) : target.real;
  const start = oneFile ? `./${basename(target.real)}` : "./";
  const wanted = await globFilter(oneFile ? undefined : input.glob, target);
  const readable = (path: string): boolean => oneFile || needs.policy.mayRead(join(folder, path));

  let grep = grepIn(needs, folder, ["--engine=auto", `--regexp=${input.pattern}`], signal);
  let found = await countMatches(grep, start, wanted, readable);
  const literal =
    found.searched === 0 && /^rg: (?!\.\/)/.test(found.complaints) && /regex|PCRE2/.test(found.complaints);
  if (literal) {
    grep = grepIn(needs, folder, ["--fixed-strings", `--regexp=${input.pattern}`], signal);
    found = await countMatches(grep, start, wanted, readable);
  }

  const { hits, withheld, complaints } = found;
  const total = hits.reduce((sum, { count }) => sum + count, 0);
  const lines = await matchingLines(grep, hits, total, (path) => shownPath(needs.paths.workspace, join(folder, path)));
  const shown = fitting(lines, roomFor(needs));
  const summary = `${plural(total, "match", "matches")} in ${plural(hits.length, "file")}`;
  return {
    content: withNotes(total === 0 ? "No matches." : shown.join("\n"), [
      literal && "The pattern is not a valid regex, so it was taken as plain text.",
      total === 0 && input.pattern.includes("\\n") && "A pattern matches within one line.",
      shown.length < total && `Showing ${shown.length} of ${summary}. Narrow the pattern, path or glob.`,
      withheld > 0 && `Left out: ${plural(withheld, "file")} that may not be read without permission.`,
      unreadableNote(complaints),
    ]),
    display: { type: "summary", text: total === 0 ? "no matches" : summary },
  };
}

function grepIn({ paths }: FileNeeds, folder: string, pattern: readonly string[], signal: AbortSignal): Grep {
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
  show: (path: string) => string,
): Promise<string[]> {
  if (total === 0) return [];
  // One crowded file must not push out all the others.
  const perFile = total <= MAX_MATCHES ? total : Math.max(LEAST_PER_FILE, Math.floor(MAX_MATCHES / hits.length));
  const paths = hits.slice(0, MAX_MATCHES).map(({ path }) => `./${path}`);
  const format = ["--line-number", "--no-heading", "--text", `--max-columns=${MAX_COLUMNS}`, "--max-columns-preview"];
  const lines: string[] = [];
  await grep([...format, "--threads=1", `--max-count=${perFile}`, ...paths], (path, rest) => {
    if (lines.length < MAX_MATCHES) lines.push(`${show(path)}:${rest.includes("\0") ? "(binary)" : rest.trimEnd()}`);
  });
  return lines;
}
