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
  let places = new Set([0]);
  for (let index = 0; places.size > 0; index++) {
    const character = text[index];
    const unknown = guess && (character === UNKNOWN_TEXT || character === UNKNOWN_WORDS);
    // A Set's iterator also visits what is added on the way.
    for (const paths of places) {
      const absorbed = unknown && paths < pattern.length && (character === UNKNOWN_WORDS || pattern[paths] !== " ");
      if (pattern[paths] === STAR || absorbed) places.add(paths + 1);
    }
    if (character === undefined) return places.has(pattern.length);
    if (pattern.endsWith(STAR) && places.has(pattern.length)) return true;
    if (unknown) continue;
    const next = new Set<number>();
    for (const paths of places) {
      if (pattern[paths] === STAR) next.add(paths);
      else if (pattern[paths] === character) next.add(paths + 1);
    }
    places = next;
  }
  return false;
}
