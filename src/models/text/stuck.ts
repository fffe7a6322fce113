const SAMPLE = 60;
/** More than the equal rows of a table or a grid come to. */
const LEAST = { rounds: 4, chars: 2000 };

/** Whether the text ends in one passage said over and over. With no randomness, a model never gets out of that. */
export function isStuck(text: string): boolean {
  const last = text.length - SAMPLE;
  const before = last > 0 ? text.lastIndexOf(text.slice(last), last - 1) : -1;
  if (before < 0) return false;
  const period = last - before;
  const length = Math.max(LEAST.rounds * period, LEAST.chars);
  return text.length >= length && text.slice(-length, -period) === text.slice(period - length);
}
