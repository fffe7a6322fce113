// Private-use characters stand for what is not plain text, so that patterns and commands stay strings.

/** In a pattern: any text. */
export const STAR = "\uE000";
/** In a command: part of a word that is known only when it runs, such as `"$name"`. */
export const UNKNOWN_TEXT = "\uE001";
/** In a command: any number of such words, as from `$flags`. */
export const UNKNOWN_WORDS = "\uE002";

export function isKnown(text: string): boolean {
  return !text.includes(UNKNOWN_TEXT) && !text.includes(UNKNOWN_WORDS);
}

/** Splits a rule's pattern as a shell would. `*` is a wildcard unless a backslash comes before it. */
export function patternWords(pattern: string): string[] {
  const words = pattern.match(/(?:'[^']*'|"[^"]*"|\\.|\S)+/g) ?? [];
  return words.map((word) =>
    word.replace(/'([^']*)'|"([^"]*)"|\\(.)|\*/g, (_, single, double, escaped) => {
      return escaped ?? (single ?? double ?? "*").replaceAll("*", STAR);
    }),
  );
}

/** Whether the text matches whatever its unknown pieces turn out to be. */
export function surelyMatches(pattern: string, text: string): boolean {
  return run(pattern, text, false);
}

/** Whether the text matches for some value of its unknown pieces. */
export function mayMatch(pattern: string, text: string): boolean {
  return run(pattern, text, true);
}

export function nameMatches(pattern: string, name: string): boolean {
  return surelyMatches(pattern.replaceAll("*", STAR), name);
}

/** Follows every way through the pattern at once, so that time is linear in the text, where a regex could backtrack. */
function run(pattern: string, text: string, guess: boolean): boolean {
  let positions = new Set([0]);
  for (let index = 0; positions.size > 0; index++) {
    const character = text[index];
    const unknown = guess && (character === UNKNOWN_TEXT || character === UNKNOWN_WORDS);
    // A Set's iterator also visits what is added on the way.
    for (const at of positions) {
      const absorbed = unknown && at < pattern.length && (character === UNKNOWN_WORDS || pattern[at] !== " ");
      if (pattern[at] === STAR || absorbed) positions.add(at + 1);
    }
    if (character === undefined) return positions.has(pattern.length);
    if (pattern.endsWith(STAR) && positions.has(pattern.length)) return true;
    if (unknown) continue;
    const next = new Set<number>();
    for (const at of positions) {
      if (pattern[at] === STAR) next.add(at);
      else if (pattern[at] === character) next.add(at + 1);
    }
    positions = next;
  }
  return false;
}

/** A path as a pattern that matches only itself. What a one-line rule cannot hold becomes `?`. */
export function escapePath(path: string): string {
  return path.replace(/[\\*?[\]{]/g, "\\$&").replace(/[\p{Cc}\u2028\u2029]|\s$/gu, "?");
}
