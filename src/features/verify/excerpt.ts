import { stripVTControlCharacters } from "node:util";

const FAILURE =
  /^\s*(not ok|E {2,}|[✖✗×●] )|\b(FAIL(ED|URE)?|ERROR|Traceback|panic(ked)?|AssertionError)\b|\w*(Error|Exception):|\berror(\[\w+\]| TS\d+)?:/;
const SUCCESS = /^\s*(ok\b|[✔✓√] |PASS\b|--- PASS|# Subtest)|\.\.\. ok$|\bPASSED\b/;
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
  const kept = new Set<number>();
  let used = GAP.length;

  function keep(index: number, budget: number): boolean {
    const line = lines[index];
    if (line === undefined || kept.has(index)) return true;
    const standsAlone = !kept.has(index - 1) && !kept.has(index + 1);
    const cost = line.length + 1 + (standsAlone ? GAP.length + 1 : 0);
    if (used + cost > budget) return false;
    used += cost;
    kept.add(index);
    return true;
  }
  function keepTail(budget: number): void {
    for (let index = lines.length - 1; index >= 0 && keep(index, budget); index--);
  }

  keepTail(limit * TAIL_SHARE);
  const failures = lines.flatMap((line, index) => (FAILURE.test(line) && !SUCCESS.test(line) ? [index] : []));
  for (const failure of failures) {
    if (!keep(failure, limit)) break;
    for (let index = failure - 1; index >= failure - LINES_BEFORE && keep(index, limit); index--);
    for (let index = failure + 1; index <= failure + LINES_AFTER; index++) {
      if (SUCCESS.test(lines[index] ?? "") || !keep(index, limit)) break;
    }
  }
  if (failures.length === 0) keepTail(limit);
  return [...kept]
    .sort((a, b) => a - b)
    .flatMap((index) => (index === 0 || kept.has(index - 1) ? [lines[index]] : [GAP, lines[index]]))
    .join("\n");
}
