import { changedRuns, withLf } from "../../host/diff.ts";
import { nearestText } from "./likeness.ts";
import type { Replacement, Span } from "./splice.ts";

export type Edit = { old_text: string; new_text: string; replace_all?: boolean };
/** `loose`: the match differs from `old_text` in the whitespace at the edges of lines. */
export type Match = { replacements: Replacement[]; loose: boolean };

const MAX_REPLACEMENTS = 100_000;
const PLACES_NAMED = 8;
/** A file's style of indentation is taken from this many lines on each side of a match. */
const STYLE_LINES = 500;
/** Columns are counted with tabs of this width. */
const TAB = 4;
const USUAL_STEPS = [2, 3, 4, 8];

/** Where an edit goes. It throws rather than guess. */
export function matchOf(text: string, edit: Edit): Match {
  // A quote that stops between the two halves of a CRLF means the line without its ending.
  const halved = edit.old_text.length > 1 && edit.old_text.endsWith("\r") && text.includes(`${edit.old_text}\n`);
  const quoted = (given: string): string => withLf(halved ? given.replace(/\r$/, "") : given);
  const [view, old, fresh] = [withLf(text), quoted(edit.old_text), quoted(edit.new_text)];
  // A second match counts even if it overlaps the first, unless all are to be replaced.
  const starts = occurrences(view, old, edit.replace_all ? old.length : 1);
  if (starts.length === 0) {
    const loose = looseMatch(view, old, fresh);
    return { replacements: inText(text, [loose]), loose: true };
  }
  if (starts.length > MAX_REPLACEMENTS) throw new Error(`old_text occurs over ${MAX_REPLACEMENTS} times.`);
  const all = inText(
    text,
    starts.map((start) => ({ start, end: start + old.length, text: fresh })),
  );
  if (edit.replace_all || all.length === 1) return { replacements: all, loose: false };
  const exact = all.filter(({ start, end }) => text.slice(start, end) === edit.old_text);
  if (exact.length === 1) return { replacements: exact, loose: false };
  throw new Error(`old_text ${places(view, starts)}\nAdd nearby lines to make it unique, or set replace_all.`);
}

function occurrences(text: string, wanted: string, step: number, counts = (_at: number): boolean => true): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + step)) {
    if (counts(at) && starts.push(at) > MAX_REPLACEMENTS) break;
  }
  return starts;
}

/** Moves spans, which must be in order, from the LF view of a text to the text itself. */
function inText<Kind extends Span>(text: string, spans: readonly Kind[]): Kind[] {
  const mover = (): ((position: number) => number) => {
    let [shift, next] = [0, text.indexOf("\r\n")];
    return (position) => {
      for (; next !== -1 && next < position + shift; shift++) next = text.indexOf("\r\n", next + 2);
      return position + shift;
    };
  };
  const [moveStart, moveEnd] = [mover(), mover()];
  return spans.map((span) => ({ ...span, start: moveStart(span.start), end: moveEnd(span.end) }));
}

/** Matches with every line trimmed, and restyles the new text to fit. */
function looseMatch(view: string, oldText: string, newText: string): Replacement {
  const lines = view.split("\n");
  if (!oldText.trim()) throw new Error("old_text is only whitespace, and is not in the file.");
  const [old, fresh] = withoutSharedBlankEdges(oldText.split("\n"), newText.split("\n"));
  const bare = lines.map((line) => line.trim()).join("\n");
  const wanted = old.map((line) => line.trim()).join("\n");
  // Whitespace at an end of old_text stands for the edge of a line: "  x" is not found in "max".
  const isEdge = (at: number): boolean => (bare[at] ?? "\n") === "\n";
  const [opens, closes] = [/^\s/.test(oldText) && wanted[0] !== "\n", /\s$/.test(oldText) && !wanted.endsWith("\n")];
  // Nor is "x = 1" found in "x = 10": a match that is already loose must not also split a word.
  const splitsWord = (at: number): boolean => at > 0 && /^\w\w$/.test(bare.slice(at - 1, at + 1));
  const starts = occurrences(bare, wanted, 1, (at) => {
    const end = at + wanted.length;
    return (opens ? isEdge(at - 1) : !splitsWord(at)) && (closes ? isEdge(end) : !splitsWord(end));
  });
  const [found] = starts;
  if (found === undefined) throw new Error(`old_text is not in the file.${nearestText(lines, old, newText)}`);
  if (starts.length > 1) {
    const where = places(bare, starts, lines);
    throw new Error(`old_text is not in the file exactly. With other whitespace it ${where}\nCopy one exactly.`);
  }

  const [from, to] = [positionOf(bare, found), positionOf(bare, found + wanted.length)];
  const startOf = (line: number): number => lines.slice(0, line).reduce((sum, { length }) => sum + length + 1, 0);
  const columnOf = ({ line, column }: Position): number => column && column + (lines[line] ?? "").search(/\S/);
  const start = wanted[0] === "\n" ? startOf(from.line + 1) - 1 : startOf(from.line) + columnOf(from);
  const end = startOf(to.line) + columnOf(to);
  const matched = view.slice(start, end).split("\n");
  const file = lines.slice(Math.max(0, from.line - STYLE_LINES), to.line + STYLE_LINES);
  return { start, end, text: reindented({ file, matched, old, fresh }).join("\n") };
}

/** Blank lines that both texts start or end with are padding, which the file need not have. */
function withoutSharedBlankEdges(old: string[], fresh: string[]): [string[], string[]] {
  const shared = (index: number): boolean => old.at(index)?.trim() === "" && fresh.at(index)?.trim() === "";
  let [head, tail] = [0, 0];
  while (tail < fresh.length - 1 && shared(-1 - tail)) tail++;
  while (head + tail < fresh.length - 1 && shared(head)) head++;
  return [old.slice(head, old.length - tail), fresh.slice(head, fresh.length - tail)];
}

type Position = { line: number; column: number };

function positionOf(text: string, position: number): Position {
  let [line, start] = [0, 0];
  for (let at = text.indexOf("\n"); at !== -1 && at < position; at = text.indexOf("\n", start)) {
    [line, start] = [line + 1, at + 1];
  }
  return { line, column: position - start };
}

function places(text: string, starts: readonly number[], lines: readonly string[] = text.split("\n")): string {
  const numbers = new Set(starts.slice(0, PLACES_NAMED).map((start) => positionOf(text, start).line));
  const named = [...numbers].map((line) => `line ${line + 1}: ${lines[line]?.slice(0, 120)}`);
  return `matches ${starts.length} places:\n${named.join("\n")}${starts.length > PLACES_NAMED ? "\n…" : ""}`;
}

/** `matched` holds the file's own lines, one for each of `old`. */
type LooseEdit = Record<"file" | "matched" | "old" | "fresh", readonly string[]>;
/** How one line is indented in the edit, and in the file. */
type Pair = { given: string; real: string };

/** The new lines in the file's own style. Those that the edit leaves alone stay just as the file has them. */
export function reindented(edit: LooseEdit): string[] {
  const { matched, old, fresh } = edit;
  const pairs = old.map((line, index) =>
    line.trim() ? { given: indentOf(line), real: indentOf(matched[index] ?? "") } : undefined,
  );
  const translate = translator(edit, pairs);
  const pieces: (readonly string[])[] = [];
  let at = 0;
  for (const { from, to, newFrom, newTo } of changedRuns(old, fresh)) {
    const lines = fresh.slice(newFrom, newTo).map((line, index) => {
      if (!line.trim()) return "";
      const given = indentOf(line);
      const counterpart = pairs[newFrom + index === 0 ? 0 : Math.min(from + index, to - 1)];
      const sameLevel =
        counterpart?.given === given && (given !== "" || newFrom + index === 0 || counterpart !== pairs[0]);
      return (sameLevel ? counterpart.real : translate(given)) + line.slice(given.length);
    });
    pieces.push(matched.slice(at, from), lines);
    at = to;
  }
  return [...pieces, matched.slice(at)].flat();
}

function translator({ file, old, fresh }: LooseEdit, all: readonly (Pair | undefined)[]): (given: string) => string {
  const known = all.filter((pair) => pair !== undefined);
  // A first line is often quoted from its first word, which says nothing of how the edit is indented.
  const telling = known.length > 1 && all[0]?.given === "" ? known.slice(1) : known;
  const pairs = [...new Map(telling.map((pair) => [pair.given, pair])).values()];
  const indents = [...pairs.map(({ real }) => real), ...file.map((line) => (line.trim() ? indentOf(line) : ""))];
  const tabs = indents.find(Boolean)?.startsWith("\t");
  const faithful = pairs.every(({ given, real }) => given === real);
  const scale = scaleOf(pairs) ?? stepRatio(tabs ? TAB : stepOf(file), stepOf(fresh) ?? stepOf(old));

  return (given) => {
    if (faithful && (tabs === undefined || given.startsWith("\t") === tabs)) return given;
    const distance = (pair: Pair): number => width(given) - width(pair.given);
    const nearest = pairs.reduce((best, pair) => (Math.abs(distance(pair)) < Math.abs(distance(best)) ? pair : best));
    if (nearest.given === given) return nearest.real;
    const columns = Math.max(0, width(nearest.real) + Math.round(distance(nearest) * scale));
    return tabs ? "\t".repeat(Math.floor(columns / TAB)) + " ".repeat(columns % TAB) : " ".repeat(columns);
  };
}

/** Columns in the file for each column in the edit, if the match spans two levels. */
function scaleOf([one, other]: readonly Pair[]): number | undefined {
  if (!one || !other) return undefined;
  const scale = (width(other.real) - width(one.real)) / (width(other.given) - width(one.given));
  return scale > 0 && Number.isFinite(scale) ? scale : undefined;
}

function stepRatio(real: number | undefined, given: number | undefined): number {
  return real && given ? real / given : 1;
}

/** The commonest change of indentation from one line to the next. */
function stepOf(lines: readonly string[]): number | undefined {
  const widths = lines.filter((line) => line.trim()).map((line) => width(indentOf(line)));
  const steps = widths.map((columns, index) => Math.abs(columns - (widths[index - 1] ?? columns)));
  const counts = USUAL_STEPS.map((usual) => steps.filter((step) => step === usual).length);
  return counts.some(Boolean) ? USUAL_STEPS[counts.indexOf(Math.max(...counts))] : undefined;
}

function indentOf(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}

function width(indent: string): number {
  return indent.replaceAll("\t", " ".repeat(TAB)).length;
}
