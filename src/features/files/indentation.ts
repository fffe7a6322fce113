import { changedRuns } from "../../host/diff.ts";

/** Columns are counted with tabs of this width. */
const TAB = 4;
const USUAL_STEPS = [2, 3, 4, 8];

/** `matched` holds the file's own lines, one for each of `old`. */
export type LooseEdit = Record<"file" | "matched" | "old" | "fresh", readonly string[]>;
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
