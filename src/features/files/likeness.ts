// Finding the name or the text that a model meant, when it is not there as given.

import { unicodeEscape } from "../../util/escape.ts";

const COMPARED_CHARS = 200;
const LEAST_LIKENESS = 0.3;
const LINES_SHOWN = 30;
const CHARS_SHOWN = 300;
/** Bounds the work, in pairs of lines. */
const COMPARISONS = 300_000;
/** With one of these in it, such as a no-break space, the nearest text looks just like what was not found. */
const UNSEEN = /[\u00a0\u00ad\u2000-\u200f\u202f\u2060\ufeff]/g;

/** The same for texts that differ only in composed, invisible or typographic characters. */
export function appearance(text: string): string {
  if (!/[^ -~]/.test(text)) return text.trim();
  return text
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize()
    .replace(/\p{Zs}/gu, " ")
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .trim();
}

/** Scores texts from 0 to 1 by the pairs of characters that they share with `wanted`. */
export function likenessTo(wanted: string): (text: string) => number {
  const ours = pairsOf(wanted);
  return (text) => {
    const theirs = pairsOf(text);
    let shared = 0;
    for (const pair of theirs) if (ours.has(pair)) shared++;
    return (2 * shared) / (ours.size + theirs.size);
  };
}

function pairsOf(text: string): Set<number> {
  const padded = ` ${text.slice(0, COMPARED_CHARS).toLowerCase()} `;
  const pairs = new Set<number>();
  for (let at = 1; at < padded.length; at++) pairs.add((padded.charCodeAt(at - 1) << 16) | padded.charCodeAt(at));
  return pairs;
}

/** What to add to "not in the file": the passage most like `old`, so that the next try can copy it. */
export function nearestText(lines: readonly string[], old: readonly string[], newText: string): string {
  const applied = newText.trim().length > 20 && lines.join("\n").includes(newText);
  const hint = applied ? " new_text is, so this edit may have been made already." : "";
  const start = bestStart(lines, old);
  if (start === undefined) return `${hint} Nothing in it is close. Read it again.`;

  const differing = old.findIndex((line, index) => line.trim() !== lines[start + index]?.trim());
  const skipped = old.length > LINES_SHOWN ? Math.max(0, differing - 5) : 0;
  const from = Math.min(lines.length - 1, Math.max(0, start + skipped));
  const passage = lines.slice(from, from + Math.min(LINES_SHOWN, old.length - skipped));
  const shown = passage.map((line) => (line.length > CHARS_SHOWN ? `${line.slice(0, CHARS_SHOWN)}…` : line));
  const unseen = shown
    .join("")
    .match(UNSEEN)
    ?.find((character) => !old.some((line) => line.includes(character)));
  const warning = unseen ? ` The file has ${unicodeEscape(unseen)} there, which does not show.` : "";
  return `${hint}${warning} The nearest text, from line ${from + 1}:\n${shown.join("\n")}`;
}

/** Each line of the file votes for the start that would put it opposite a like line of `old`, the longest ones first. */
function bestStart(lines: readonly string[], old: readonly string[]): number | undefined {
  const longestFirst = [...old.map((line) => line.trim()).entries()].sort(([, a], [, b]) => b.length - a.length);
  const votes = new Map<number, number>();
  for (const [index, wanted] of longestFirst.slice(0, Math.ceil(COMPARISONS / lines.length))) {
    const likeness = likenessTo(wanted);
    for (const [number, line] of lines.slice(0, COMPARISONS).entries()) {
      const score = wanted ? likeness(line.trim()) : 0;
      if (score >= LEAST_LIKENESS) votes.set(number - index, (votes.get(number - index) ?? 0) + score);
    }
  }
  return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}
