import { plural } from "../../../util/words.ts";
import { clip, shown } from "../screen/layout.ts";
import { dim } from "../screen/style.ts";

/** The end of a running call's output that is kept, in characters. */
const KEPT = 256_000;

export function appendOutput(output: string, more: string): string {
  const all = output + more;
  // Cut seldom, since each cut copies the rest.
  return all.length > 2 * KEPT ? `[earlier output is not kept]\n${all.slice(-KEPT)}` : all;
}

/** Output as safe lines. Of a line that was redrawn, as a progress bar is, only its last state. */
export function outputLines(output: string): string[] {
  const text = output.trimEnd();
  return text ? text.split(/\r*\n/).map((line) => shown(line.slice(line.lastIndexOf("\r") + 1))) : [];
}

export function lastLines(output: string, count: number): string[] {
  return outputLines(output.slice(-count * 2000)).slice(-count);
}

export function outputRows(lines: readonly string[], width: number): string[] {
  return lines.map((line) => clip(dim(`  │ ${line}`), width));
}

export function moreRow(count: number): string {
  return dim(`  … ${plural(count, "more line")} (Ctrl+O)`);
}

/** The last `count` lines of some output, after a row that says how many come before. */
export function outputEnd(output: string, count: number, width: number): string[] {
  const total = output.trimEnd().split("\n").length;
  const hidden = total > count + 1 ? total - count : 0;
  return [...(hidden > 0 ? [moreRow(hidden)] : []), ...outputRows(lastLines(output, total - hidden), width)];
}
