/** Finds paths by a few of their letters. One pass and no sorting of the whole list, so a huge repository stays quick. */
export class FileMatcher {
  readonly #paths: readonly string[];
  readonly #lowered: readonly string[];

  constructor(paths: readonly string[]) {
    this.#paths = paths;
    this.#lowered = paths.map((path) => path.toLowerCase());
  }

  best(query: string, count: number): string[] {
    const wanted = query.toLowerCase().replace(/^\.\//, "");
    const best: { index: number; cost: number }[] = [];
    this.#lowered.forEach((path, index) => {
      const cost = mismatch(path, wanted) * 10_000 + path.length;
      if (cost >= (best[count - 1]?.cost ?? Number.POSITIVE_INFINITY)) return;
      best.splice(best.findLastIndex((other) => other.cost <= cost) + 1, 0, { index, cost });
      best.length = Math.min(best.length, count);
    });
    return best.flatMap(({ index }) => this.#paths[index] ?? []);
  }
}

/** Best is the start of the file's name, then any part of the name, of the path, and last the letters in order. */
function mismatch(path: string, wanted: string): number {
  if (path === wanted || !wanted) return 0;
  if (path.includes(wanted)) {
    const name = path.lastIndexOf("/") + 1;
    if (path.startsWith(wanted, name)) return 1;
    return path.includes(wanted, name) ? 2 : 3;
  }
  let at = 0;
  for (let index = 0; index < wanted.length; index++) {
    at = path.indexOf(wanted.charAt(index), at) + 1;
    if (at === 0) return Number.POSITIVE_INFINITY;
  }
  return 4;
}
