// Finds the failures in what a check printed.

import { stripVTControlCharacters } from "node:util";
import { firstWithin } from "../../util/words.ts";

export const FAILURE =
  /^\s*(not ok|E {2,}|[✖✗×●] )|\b(FAIL(ED|URE)?|ERROR|Traceback|panic(ked)?|AssertionError)\b|\w*(Error|Exception):|\berror(\[\w+\]| TS\d+)?:/;
export const SUCCESS = /^\s*(ok\b|[✔✓√] |PASS\b|--- PASS|# Subtest)|\.\.\. ok$|\bPASSED\b/;
const LIBRARY_FRAME = /^\s+(at )?.*(node:internal|node:async_hooks|node_modules\/)/;
const LINES_BEFORE = 2;
const LINES_AFTER = 24;
const LINE_LENGTH = 400;
/** Totals come last. */
const TAIL_SHARE = 0.25;
const GAP = "[…]";

/** At most `limit` characters of a check's output: the failures, first to last, and the end. */
export function excerpt(output: string, limit: number): string {
  const text = stripVTControlCharacters(output).trim();
  if (text.length <= limit) return text;
  const lines = text
    .split(/\r?\n/)
    .map((line) => (line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH).toWellFormed()}…` : line))
    .filter((line) => !LIBRARY_FRAME.test(line));
  const isFailure = (line: string): boolean => FAILURE.test(line) && !SUCCESS.test(line);
  const room = limit - GAP.length;
  const tail = firstWithin(lines.toReversed(), lines.some(isFailure) ? room * TAIL_SHARE : room).reverse();
  let sinceFailure = Infinity;
  const nearFailures = lines.slice(0, lines.length - tail.length).map((line, index) => {
    sinceFailure = isFailure(line) ? 0 : SUCCESS.test(line) ? Infinity : sinceFailure + 1;
    return sinceFailure <= LINES_AFTER || lines.slice(index, index + LINES_BEFORE + 1).some(isFailure) ? line : GAP;
  });
  const oneGapEach = (line: string, index: number, all: string[]): boolean => line !== GAP || all[index - 1] !== GAP;
  const head = firstWithin(nearFailures.filter(oneGapEach), room - tail.join("\n").length - 1);
  return [...head, GAP, ...tail].filter(oneGapEach).join("\n");
}
