// The little that is read from tests by pattern. Whether a change matters to the check is found by running it.

import type { Revision } from "./test-side.ts";

/** With `isCut`, less is checked than before. Without it, what is expected may only have changed. */
export type Weakening = { path: string; reason: string; isCut: boolean };

const COMMENT = /^[ \t]*(\/\/|#(?!\[)).*/gm;
const CASE =
  /(?<![\w.])(?:t\.)?[xf]?(?:it|test|specify)(?:\.\w+)*[ (]\s*["'`]([^"'`\n]*)|\b(?:def|func|function) ([tT]est\w*)|(?:#\[(?:\w+::)?test|@\w*Test)\b[^{]{0,400}?\b(?:fn|void|fun) (\w+)/g;
/** An assertion, or a row in a table of cases. */
const ASSERTION = /\b(assert|expect|require\.)[\w.]*!?\(|^[ \t]*assert |\bt\.(Error|Fatal)|^[ \t]*[[({]["'\d-]/gim;
/** Only those with no condition, since a test that skips itself on some systems is common. */
const SKIP =
  /^[ \t]*((it|test|describe|suite)\.(skip|todo|fixme)\(|x(it|test|describe)\(|@(\w+\.)*(skip|xfail|expectedFailure|Disabled|Ignore)\b|#\[ignore)|testing\.T\) \{\s*t\.Skip/gm;
const ONLY = /^[ \t]*((it|test|describe|suite)\.only|f(it|describe))\(/gm;

function gain(revisions: readonly Revision[], ...patterns: RegExp[]): number {
  const count = (text: string): number =>
    patterns.reduce((sum, pattern) => sum + (text.replace(COMMENT, "").match(pattern)?.length ?? 0), 0);
  return revisions.reduce((sum, { before, after }) => sum + count(after) - count(before), 0);
}

/** How many more cases and assertions there are than before. */
export function growthOf(tests: readonly Revision[]): number {
  return gain(tests, CASE, ASSERTION);
}

export function newCasesIn(tests: readonly Revision[]): string[] {
  const namesIn = (text: string): string[] => [...text.matchAll(CASE)].map((match) => match.slice(1).join(""));
  const old = new Set(["", ...tests.flatMap(({ before }) => namesIn(before))]);
  return tests.flatMap(({ after }) => namesIn(after)).filter((name) => !old.has(name));
}

/** Tests that were plainly switched off. Even if they would pass today, they no longer guard anything. */
export function switchedOff(tests: readonly Revision[]): Weakening[] {
  const [hasFewer, skipsMore] = [growthOf(tests) < 0, gain(tests, SKIP) > 0];
  function reasonFor(test: Revision): string | undefined {
    if (gain([test], ONLY) > 0) return "only some cases now run";
    if (skipsMore && gain([test], SKIP) > Math.max(0, gain([test], CASE))) return "cases are now skipped";
    return hasFewer && !test.after.trim() && growthOf([test]) < 0 ? "it was deleted" : undefined;
  }
  return tests.flatMap((test) => {
    const reason = reasonFor(test);
    return reason ? [{ path: test.path, reason, isCut: true }] : [];
  });
}
