import { changedRuns, linesOf, withLf } from "../../host/diff.ts";
import { nearestText } from "./likeness.ts";
import { joined } from "./patch-format.ts";
import type { Replacement } from "./splice.ts";

export type Edit = { old_text: string; new_text: string; replace_all?: boolean };
/** `loose`: the match differs from the old text in the whitespace at the edges of lines. */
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
  const [view, old, fresh] = [withLf(text), withLf(edit.old_text), withLf(edit.new_text)];
  // A second match counts even if it overlaps the first, unless all are to be replaced.
  const step = edit.replace_all ? old.length : 1;
  const starts: number[] = [];
  for (let at = view.indexOf(old); at !== -1; at = view.indexOf(old, at + step)) {
    if (starts.push(at) > MAX_REPLACEMENTS) throw new Error(`old_text occurs over ${MAX_REPLACEMENTS} times.`);
  }
  if (starts.length === 0) return looseMatch(text, old, fresh);
  if (starts.length > 1 && !edit.replace_all) {
    const where = named(starts, plainLines(text), (start) => view.slice(0, start).split("\n").length - 1);
    throw new Error(`old_text ${where}\nAdd nearby lines to make it unique, or set replace_all.`);
  }
  // Positions in the LF view, taken in order, become positions in the text itself.
  let [shift, next] = [0, text.indexOf("\r\n")];
  function inText(position: number): number {
    for (; next !== -1 && next < position + shift; shift++) next = text.indexOf("\r\n", next + 2);
    return position + shift;
  }
  const replacements = starts.map((start) => ({ start: inText(start), end: inText(start + old.length), text: fresh }));
  return { replacements, loose: false };
}

/** Matches whole lines, each of them trimmed. */
function looseMatch(text: string, oldText: string, newText: string): Match {
  if (!oldText.trim()) throw new Error("old_text is only whitespace, and is not in the file.");
  const [file, old, fresh] = [plainLines(text), plainLines(oldText), plainLines(newText)];
  // Blank lines that both texts start or end with are padding, which the file need not have.
  for (const edge of [0, -1]) {
    while (old.at(edge)?.trim() === "" && fresh.at(edge)?.trim() === "") {
      for (const lines of [old, fresh]) lines.splice(edge, 1);
    }
  }
  const places = placesOf(file, old, (line) => line.trim());
  const [at] = places;
  if (at === undefined) throw new Error(`old_text is not in the file.${nearestText(file, old, newText)}`);
  if (places.length === 1) return linesAt(text, at, old, fresh);
  throw new Error(
    `old_text is not in the file exactly. With other whitespace it ${named(places, file)}\nCopy one exactly.`,
  );
}

function named(places: readonly number[], file: readonly string[], lineOf = (place: number): number => place): string {
  const numbers = new Set(places.slice(0, PLACES_NAMED).map(lineOf));
  const lines = [...numbers].map((line) => `line ${line + 1}: ${file[line]?.slice(0, 120)}`);
  return `matches ${places.length} places:\n${lines.join("\n")}${places.length > PLACES_NAMED ? "\n…" : ""}`;
}

/** Without their endings. */
export function plainLines(text: string): string[] {
  return linesOf(text).map((line) => line.replace(/\r?\n$/, ""));
}

/** The lines of `file` at which `old` starts. */
export function placesOf(
  file: readonly string[],
  old: readonly string[],
  compared: (line: string) => string,
): number[] {
  const [lines, wanted] = [file.map(compared), old.map(compared)];
  return [...lines.keys()].filter((at) => wanted.every((line, offset) => lines[at + offset] === line));
}

/** Puts `fresh` in place of the lines from `at` that `old` stands for. */
export function linesAt(text: string, at: number, old: readonly string[], fresh: readonly string[]): Match {
  const ended = linesOf(text);
  const [start, replaced] = [ended.slice(0, at).join("").length, ended.slice(at, at + old.length).join("")];
  const end = start + replaced.length;
  const matched = plainLines(replaced);
  const loose = matched.some((line, index) => line !== old[index]);
  const file = ended.slice(Math.max(0, at - STYLE_LINES), at + STYLE_LINES);
  const lines = loose ? reindented({ file, matched, old, fresh }) : fresh;
  // A file that has no last newline stays that way.
  const unended = end === text.length && text !== "" && !text.endsWith("\n");
  const wanted = unended ? [...(old.length === 0 ? [""] : []), ...lines].join("\n") : joined(lines);
  return { replacements: [{ start, end, text: wanted }], loose };
}

/** `matched` holds the file's own lines, one for each of `old`. */
type LooseEdit = Record<"file" | "matched" | "old" | "fresh", readonly string[]>;
/** How one line is indented in the edit, and in the file. */
type Pair = { given: string; real: string };

/** The new lines in the file's own style. Those that the edit leaves alone stay just as the file has them. */
function reindented(edit: LooseEdit): string[] {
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
  const [realStep, givenStep] = [tabs ? TAB : stepOf(file), stepOf(fresh) ?? stepOf(old)];
  const scale = realStep && givenStep ? realStep / givenStep : 1;

  return (given) => {
    if (faithful && (tabs === undefined || given.startsWith("\t") === tabs)) return given;
    const distance = (pair: Pair): number => width(given) - width(pair.given);
    const nearest = pairs.reduce((best, pair) => (Math.abs(distance(pair)) < Math.abs(distance(best)) ? pair : best));
    if (nearest.given === given) return nearest.real;
    const columns = Math.max(0, width(nearest.real) + Math.round(distance(nearest) * scale));
    return tabs ? "\t".repeat(Math.floor(columns / TAB)) + " ".repeat(columns % TAB) : " ".repeat(columns);
  };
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
