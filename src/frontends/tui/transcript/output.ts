// A call's output, and diffs, as rows.

import { readFileSync } from "node:fs";
import { orNothing, statsOf } from "../../../host/files.ts";
import { splitByFile } from "../../../util/change-report.ts";
import { withoutRedrawn } from "../../../util/escape.ts";
import { plural } from "../../../util/words.ts";
import { FAILURE } from "../../describe.ts";
import { clip, shown, wrap } from "../screen/layout.ts";
import { dim, green, plain, red } from "../screen/style.ts";

/** The end of a running call's output that is kept, in characters. */
const KEPT = 256_000;
const TOTALS_LINES = 4;
const SAVED_BYTES = 1 << 20;
/** The rows that one line may take: where there is an error, and elsewhere. */
const LINE_ROWS = { error: 6, other: 2 };

type DiffLine = { number: string; sign: string; text: string };

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const HEADER = /^(--- |\+\+\+ |===|Index: |diff |(new|deleted) file mode)/;

export function appendOutput(output: string, more: string): string {
  const all = output + more;
  // Cut seldom, since each cut copies the rest.
  return all.length > 2 * KEPT ? `[earlier output is not kept]\n${all.slice(-KEPT)}` : all;
}

/** Output as safe lines. */
export function outputLines(output: string): string[] {
  const text = output.trimEnd();
  return text ? shown(withoutRedrawn(text)).split("\n") : [];
}

export function lastLines(output: string, count: number): string[] {
  return outputLines(output.slice(-count * 2000)).slice(-count);
}

export function outputRows(lines: readonly string[], width: number): string[] {
  return lines.map((line) => clip(dim(`  │ ${line}`), width));
}

function moreRow(count: number): string {
  return dim(`  … ${plural(count, "more line")} (Ctrl+O)`);
}

/** The first `count` rows, and then a row that says how many follow. */
export function firstRows(rows: readonly string[], count: number): string[] {
  return rows.length > count + 1 ? [...rows.slice(0, count), moreRow(rows.length - count)] : [...rows];
}

/** The last `count` lines that say something. Of a failure they start at its first error, and the totals follow. */
export function outputEnd(output: string, count: number, width: number, failed = false): string[] {
  const lines = outputLines(output).filter((line) => line.trim());
  const firstError = failed ? lines.findIndex((line) => FAILURE.test(line)) : -1;
  const from = Math.max(0, Math.min(lines.length - count, firstError < 0 ? lines.length : firstError));
  const to = from + count;
  const tail = Math.max(to, lines.length - TOTALS_LINES);
  const rowsOf = (some: readonly string[]): string[] =>
    some.flatMap((line) => wrapped(line, failed || FAILURE.test(line) ? LINE_ROWS.error : LINE_ROWS.other, width));
  const skipping = (some: readonly string[]): string[] => (some.length > 1 ? [moreRow(some.length)] : rowsOf(some));
  return [
    ...skipping(lines.slice(0, from)),
    ...rowsOf(lines.slice(from, to)),
    ...skipping(lines.slice(to, tail)),
    ...rowsOf(lines.slice(tail)),
  ];
}

function wrapped(line: string, most: number, width: number): string[] {
  const rows = wrap(clip(line, most * (width - 4)), width - 4, "");
  return rows.map((row) => dim(`  │ ${row}`));
}

/** An output that was too long for its result. Undefined if it is gone, or would flood the scrollback. */
export function savedOutput(path: string | undefined): string | undefined {
  if (!path) return undefined;
  const stats = statsOf(path);
  return stats?.isFile() && stats.size <= SAVED_BYTES ? orNothing(() => readFileSync(path, "utf8")) : undefined;
}

/** A unified diff as numbered, coloured rows. `safe` makes each line fit to draw. `counts` is such as `+3 -1`. */
export function viewDiff(patch: string, safe: (text: string) => string): { rows: string[]; counts: string } {
  const files = splitByFile({ path: "", patch });
  const lines = files.flatMap((file) => [
    ...(files.length > 1 ? [{ number: "", sign: " ", text: file.path }] : []),
    ...numbered(file.patch),
  ]);
  const digits = lines.reduce((most, { number }) => Math.max(most, number.length), 1);
  const [added, removed] = ["+", "-"].map((wanted) => lines.filter(({ sign }) => sign === wanted).length);
  return {
    rows: lines.map(({ number, sign, text }) => {
      const style = { "+": green, "-": red }[sign] ?? plain;
      return `  ${dim(number.padStart(digits + 1))} ${style(`${sign} ${safe(text)}`.trimEnd())}`;
    }),
    counts: [added && green(`+${added}`), removed && red(`-${removed}`)].filter(Boolean).join(" "),
  };
}

function numbered(patch: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of patch.split(/\r?\n/)) {
    const hunk = HUNK.exec(line);
    const sign = line.charAt(0);
    if (hunk) {
      if (inHunk) lines.push({ number: "⋮", sign: " ", text: "" });
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    } else if (inHunk && /[-+ ]/.test(sign)) {
      lines.push({ number: String(sign === "-" ? before : after), sign, text: line.slice(1) });
      if (sign !== "+") before++;
      if (sign !== "-") after++;
    } else if (line && !line.startsWith("\\ No newline") && (inHunk || !HEADER.test(line))) {
      lines.push({ number: "", sign: " ", text: line });
    }
  }
  return lines;
}
