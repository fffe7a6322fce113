import type { Direction, ExplainedDiff, FileDiff, Uncovered, UndoReport } from "../kernel/change.ts";
import { oneLine, spelledOut } from "./escape.ts";
import { type Paint, plain, type Style } from "./paint.ts";
import { plural } from "./words.ts";

const MOST_LISTED = 40;
const TITLE_WIDTH = 60;

interface ReportOptions {
  direction: Direction;
  /** Nothing has been changed yet. */
  preview: boolean;
  /** The start of the turn's prompt. */
  title?: string;
  /** The paths that were asked for. */
  paths?: readonly string[];
  paint?: Paint;
}

/** A name stays on one line and hides nothing. */
function shown(text: string): string {
  return spelledOut(text.toWellFormed()).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
}

/** An undo or a redo as inert lines. */
export function describeReport(report: UndoReport, options: ReportOptions): string[] {
  const { direction, preview, title, paths = [], paint = plain } = options;
  const { turn, files, git, caution, conflicts, notCovered } = report;
  if (turn === null) return [`Nothing to ${direction}${paths.length > 0 ? ` in ${shown(paths.join(", "))}` : ""}.`];
  const subject = `turn ${turn}${title ? ` ("${oneLine(title, TITLE_WIDTH)}")` : ""}`;
  const verb = preview ? `Would ${direction}` : direction === "undo" ? "Undid" : "Redid";
  const nothing =
    conflicts.length + notCovered.length > 0
      ? `Nothing of ${subject} can be ${direction}ne.`
      : `The files are already as they were ${direction === "undo" ? "before" : "after"} ${subject}.`;
  const merged = new Set(report.merged);
  return [
    paint(
      "bold",
      files.length === 0 && !git ? nothing : `${verb} ${conflicts.length > 0 ? "part of " : ""}${subject}:`,
    ),
    ...listed(folded(files, merged), (file) => fileLine(file, merged.has(file.path), paint)),
    ...describeGit(git, paint),
    ...section(`${plural(conflicts.length, "conflict")}, left alone:`, conflicts, "red", paint),
    ...describeGaps(notCovered, paint),
    ...(caution && (files.length > 0 || git) ? [paint("yellow", shown(caution))] : []),
  ];
}

export function describeGit(sentences: readonly string[] = [], paint: Paint = plain): string[] {
  return listed(sentences, (sentence) => `${paint("cyan", "git    ")}  ${shown(sentence)}`);
}

export function describeGaps(gaps: readonly Uncovered[], paint: Paint = plain): string[] {
  return section("Not covered by undo:", gaps, "yellow", paint);
}

function section(heading: string, gaps: readonly Uncovered[], style: Style, paint: Paint): string[] {
  const line = ({ path, reason }: Uncovered): string => shown(path === "." ? reason : `${path}: ${reason}`);
  return gaps.length === 0 ? [] : [paint(style, heading), ...listed(gaps, line)];
}

function listed<T>(items: readonly T[], line: (item: T) => string): string[] {
  const more = items.length > MOST_LISTED ? [`and ${items.length - MOST_LISTED} more`] : [];
  return [...items.slice(0, MOST_LISTED).map(line), ...more].map((text) => `  ${text}`);
}

/** When there are too many to list, the fullest folders get a line each, so that `node_modules` does not hide `src`. */
function folded(files: readonly FileDiff[], merged: ReadonlySet<string>): FileDiff[] {
  const groups = new Map<string, FileDiff[]>();
  for (const file of files.filter(({ path }) => path.includes("/") && !merged.has(path))) {
    const key = `${file.change} ${topOf(file.path)}`;
    groups.get(key)?.push(file) ?? groups.set(key, [file]);
  }
  const lines = new Map(files.map((file) => [file, file]));
  for (const [first, ...rest] of [...groups.values()].sort((a, b) => b.length - a.length)) {
    if (!first || rest.length === 0 || lines.size <= MOST_LISTED) break;
    lines.set(first, { ...first, path: `${rest.length + 1} files in ${topOf(first.path)}` });
    for (const file of rest) lines.delete(file);
  }
  return [...lines.values()];
}

function topOf(path: string): string {
  return path.slice(0, path.indexOf("/") + 1);
}

function fileLine({ path, change }: FileDiff, merged: boolean, paint: Paint): string {
  const action = {
    created: paint("green", "restore"),
    deleted: paint("red", "remove "),
    modified: paint("cyan", merged ? "merge  " : "change "),
  }[change];
  return `${action}  ${shown(path)}${merged ? paint("dim", " (keeps the later edits)") : ""}`;
}

/** A line for a change that has no patch. */
export function describeUnpatched({ path, change, omitted }: ExplainedDiff): string {
  return `${shown(path)}: ${change}${omitted ? `, with no diff: ${shown(omitted)}` : ""}`;
}

/** A file's patch as inert lines, for a terminal. */
export function describePatch(file: FileDiff, paint: Paint = plain): string[] {
  if (file.patch === "") return [paint("bold", describeUnpatched(file))];
  let inHunk = false;
  return file.patch
    .split(/\r?\n/)
    .slice(0, -1)
    .map((raw) => {
      const line = spelledOut(raw);
      inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
      if (!inHunk) return paint("bold", line);
      const style = ({ "@": "cyan", "+": "green", "-": "red" } as const)[line.charAt(0)];
      return style ? paint(style, line) : line;
    });
}

/** A patch for another program. The carriage returns and form feeds of ordinary text stay, so that it applies. */
export function applicablePatch({ patch }: FileDiff): string {
  return patch
    .split(/(\r(?=\n)|\f)/)
    .map((piece, index) => (index % 2 === 0 ? spelledOut(piece) : piece))
    .join("");
}

const NEXT_FILE =
  /(?<=\n)(?<!(?:^|\n)(?:diff --git|(?:new|deleted) file mode) .*\n)(?=diff --git |--- a?\/.*\n\+\+\+ b?\/)/;
const HEADER = /^--- (?:a\/)?(.*)\n\+\+\+ (?:b\/)?(.*)/m;

/** Each file's part of a diff that a call shows. `path` names the file only when there is just one. */
export function splitByFile({ path, patch }: { path: string; patch: string }): { path: string; patch: string }[] {
  const parts = patch.split(NEXT_FILE);
  if (parts.length === 1) return [{ path, patch }];
  return parts.map((part) => {
    const [, before = path, after = path] = HEADER.exec(part) ?? [];
    return { path: after === "/dev/null" ? before : after, patch: part };
  });
}
