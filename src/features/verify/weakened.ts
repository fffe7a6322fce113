import { editsToCheck, type Revision, type Weakening } from "./check-config.ts";
import type { Read } from "./project-files.ts";
import { looksLikeTest, readTests, type TestCase, type TestFile } from "./test-file.ts";

export type { Revision, Weakening };

type Pair = Revision & { was: TestFile | undefined; now: TestFile | undefined };

/** The files in which a turn made the check easier to pass. `read` gives a file that the turn left alone. */
export function findWeakenings(revisions: readonly Revision[], command: string, read: Read): Weakening[] {
  const pairs = revisions
    .filter(({ path }) => looksLikeTest(path))
    .map((revision): Pair => {
      const [was, now] = [revision.before, revision.after].map((text) => readTests(revision.path, text ?? ""));
      return { ...revision, was, now };
    });
  const arrivals = new Arrivals(pairs);
  const inTests = pairs.flatMap((pair) => {
    const { was, now, path } = pair;
    const isUnread = !was || (was.collected && !path.endsWith(".rs") && was.cases.length === 1);
    const reason = (was && now && lossIn(pair, was, now, arrivals)) || (isUnread && unreadLoss(pair, pairs));
    return reason ? [{ path: pair.path, reason }] : [];
  });
  const all = [...editsToCheck(revisions, command, read), ...inTests];
  return [...new Map(all.map((found) => [found.path, found])).values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

function lossIn({ before, after }: Pair, was: TestFile, now: TestFile, arrivals: Arrivals): string | undefined {
  if (now.focus > was.focus) return "only some cases now run";
  if (before !== undefined && now.skips > was.skips) return "cases are now skipped";
  const present = byName(now.cases);
  for (const { name, assertions, skips } of was.cases) {
    const stayed = present.get(name)?.shift();
    const moved = stayed ? undefined : arrivals.takeCase(name, was);
    if (moved && moved.file.skips > was.skips + moved.skipsBefore) return `"${name}" was moved, and is now skipped`;
    const twin = stayed ?? moved?.found;
    if (before !== undefined && twin && twin.skips > skips) return `${name ? `"${name}"` : "a case"} is now skipped`;
    const missing = assertions.length - (twin?.assertions.length ?? 0);
    const lost = missing > 0 ? without(assertions, twin?.assertions ?? []) : [];
    // A case that is no longer one leaves its assertions behind, where nothing runs them.
    const needsNewCase = !twin && name !== "";
    const elsewhere = lost.filter((shape) => arrivals.takeAssertion(shape, was, needsNewCase)).length;
    const vanished = !twin && assertions.length === 0 && now.cases.length < was.cases.length;
    if (missing <= elsewhere && !vanished) continue;
    if (after === undefined) return "it was deleted";
    if (!twin) return `"${name}" was removed`;
    return `an assertion was dropped or can no longer fail${name && ` in "${name}"`}`;
  }
  return undefined;
}

/** Where no cases are recognised, only the loss of the whole file can be seen. */
function unreadLoss({ before, after }: Pair, all: readonly Pair[]): string | undefined {
  if (!before?.trim() || after?.trim() || all.some((other) => other.after === before)) return undefined;
  return after === undefined ? "it was deleted" : "it was emptied";
}

type Arrival = { found: TestCase; file: TestFile; skipsBefore: number };

/** The cases and assertions that are new where they stand. Each can account for one that left another place. */
class Arrivals {
  readonly #cases = new Map<string, Arrival[]>();
  readonly #assertions = new Map<string, { file: TestFile; inNewCase: boolean }[]>();

  constructor(pairs: readonly Pair[]) {
    for (const { was, now: file } of pairs) {
      if (!was || !file) continue;
      const earlier = byName(was.cases);
      for (const found of file.cases) {
        const twin = earlier.get(found.name)?.shift();
        if (!twin) add(this.#cases, found.name, { found, file, skipsBefore: was.skips });
        if (!twin && found.skips > 0) continue; // what it asserts makes up for nothing
        for (const shape of without(found.assertions, twin?.assertions ?? [])) {
          add(this.#assertions, shape, { file, inNewCase: !twin });
        }
      }
    }
  }

  takeCase(name: string, from: TestFile): Arrival | undefined {
    return take(this.#cases.get(name), ({ file }) => file.collected || !from.collected);
  }

  takeAssertion(shape: string, from: TestFile, needsNewCase: boolean): boolean {
    // A file with no cases is a helper, and need not be collected itself.
    const runs = (file: TestFile): boolean => file.collected || !from.collected || file.cases.length === 1;
    return !!take(this.#assertions.get(shape), ({ file, inNewCase }) => runs(file) && (inNewCase || !needsNewCase));
  }
}

function add<T>(lists: Map<string, T[]>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

function take<T>(list: T[] | undefined, fits: (item: T) => boolean): T | undefined {
  const index = list?.findIndex(fits) ?? -1;
  return index < 0 ? undefined : list?.splice(index, 1)[0];
}

function byName(cases: readonly TestCase[]): Map<string, TestCase[]> {
  const named = new Map<string, TestCase[]>();
  for (const each of cases) add(named, each.name, each);
  return named;
}

/** Each of `others` cancels one equal item. */
function without(items: readonly string[], others: readonly string[]): string[] {
  const left = new Map<string, string[]>();
  for (const other of others) add(left, other, other);
  return items.filter((item) => left.get(item)?.pop() === undefined);
}
