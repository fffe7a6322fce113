import { posix } from "node:path";
import { objectOf, parseJson } from "../../util/json.ts";
import { MAKEFILES, scriptsIn } from "./project-files.ts";
import { isReadableTest, looksLikeTest, readTests, type TestCase, type TestFile } from "./test-file.ts";

/** A file's text on both sides of a turn. Undefined where it did not exist. */
export type Revision = { path: string; before: string | undefined; after: string | undefined };
export type Weakening = { path: string; reason: string };

type Pair = Revision & { was: TestFile | undefined; now: TestFile | undefined };

/** A program that is merely run may be the very thing to fix, so only files with such names count as scripts. */
const SCRIPT_LIKE = /\.(ba)?sh$|(check|test|verify|lint|\b(ci|scripts?|tools)\b).*\.([cm]?[jt]s|py|rb|pl)$/i;

const whole = (text: string): string => text;
const matching = (pattern: RegExp) => (text: string) => (text.match(pattern) ?? []).join("\n");

/** Files that steer a test runner, and the part of each that does. A new dependency is in no such part. */
const CONFIGS: readonly [name: RegExp, part: (text: string) => string][] = [
  [/^(\.?pytest\.(ini|toml)|(jest|vitest|playwright|ava|karma)\.(config|conf|workspace)\.\w+|\.mocharc\.\w+)$/, whole],
  [/^(pyproject\.toml|setup\.cfg|tox\.ini)$/, matching(/^\[(tool[.:])?pytest.*(\n(?!\[).*)*/gm)],
  [/^conftest\.py$/, matching(/^(def pytest_|collect_ignore).*(\n([ \t\]].*|$))*|^.*\b(skip\w*|xfail|_?exit)\b.*/gm)],
  [/^vite\.config\.\w+$/, matching(/\btest\s*:[\s\S]*/g)],
  [/^Cargo\.toml$/, matching(/^\s*(test|doctest|autotests|harness)\s*=\s*false/gm)],
  [/^pom\.xml$/, matching(/<(skipTests|skip|maven\.test\.\w+|testFailureIgnore|exclude|include)>[^<]*/g)],
  [/^build\.gradle(\.kts)?$/, matching(/\b(ignoreFailures|excludeTestsMatching|test\.enabled|onlyIf)\b.*/g)],
  [/^\.npmrc$/, matching(/^\s*(script-shell|node-options)\b.*/gm)],
  [
    /^package\.json$/,
    (text) => JSON.stringify(["jest", "mocha", "ava", "c8", "nyc"].map((key) => objectOf(parseJson(text))[key])),
  ],
];

/** The files in which a turn may have made the check easier to pass. `read` gives a file that the turn left alone. */
export function findWeakenings(
  revisions: readonly Revision[],
  command: string,
  read: (path: string) => string,
): Weakening[] {
  const original = (path: string): string => revisions.find((each) => each.path === path)?.before ?? read(path);
  const commands = [command, ...Object.values(scriptsIn(original("package.json"))), ...MAKEFILES.map(original)];
  const words = new Set(
    commands
      .join(" ")
      .split(/[\s"';&|()@]+/)
      .map((word) => posix.basename(word)),
  );
  const pairs = revisions.map((revision): Pair => {
    const { path, before = "", after = "" } = revision;
    const [was, now] = looksLikeTest(path) ? [readTests(path, before), readTests(path, after)] : [];
    return { ...revision, was, now };
  });
  const additions = new Additions(pairs);

  function reasonFor(pair: Pair): string | undefined {
    const { path, before = "", after = "", was, now } = pair;
    const loss = (was && now && lossIn(pair, was, now, additions)) || lossOfWholeFile(pair, pairs);
    if (loss) return loss;
    if (editsScript(pair, words)) return "a script that the check may run was edited";
    const part = CONFIGS.find(([name]) => name.test(posix.basename(path)))?.[1];
    return part && differs(part(before), part(after)) ? "the check's settings were edited" : undefined;
  }
  return pairs
    .flatMap((pair) => {
      const reason = reasonFor(pair);
      return reason ? [{ path: pair.path, reason }] : [];
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Which scripts the check really runs is not worked out. `words` are those of the check and the project's scripts. */
function editsScript({ path, before = "", after = "" }: Revision, words: ReadonlySet<string>): boolean {
  const name = posix.basename(path);
  if (name === "package.json") {
    const [was, now] = [scriptsIn(before), scriptsIn(after)];
    // A new script changes nothing, unless it runs before or after an old one.
    const keys = Object.keys(was).flatMap((key) => [`pre${key}`, key, `post${key}`]);
    return keys.some((key) => differs(was[key], now[key]));
  }
  if (!before || !differs(before, after)) return false;
  if (MAKEFILES.includes(name) || (name === "tsconfig.json" && words.has("tsc"))) return true;
  const isScript = name.includes(".") ? SCRIPT_LIKE.test(path) : before.startsWith("#!");
  return isScript && words.has(name) && !isReadableTest(path, before); // a test is judged case by case
}

function differs(a = "", b = ""): boolean {
  const tight = (text: string): string =>
    text
      .replace(/^[ \t]*(#|\/\/).*/gm, "")
      .replace(/[\s;,]+/g, "")
      .replaceAll("'", '"');
  return tight(a) !== tight(b);
}

function lossIn({ before, after }: Pair, was: TestFile, now: TestFile, additions: Additions): string | undefined {
  if (now.focus > was.focus) return "only some cases now run";
  if (before !== undefined && now.skips > was.skips) return "cases are now skipped";
  const present = byName(now.cases);
  for (const { name, assertions, skips } of was.cases) {
    const stayed = present.get(name)?.shift();
    const moved = stayed ? undefined : additions.takeCase(name, was);
    if (moved && moved.file.skips > was.skips + moved.skipsBefore) return `"${name}" was moved, and is now skipped`;
    const match = stayed ?? moved?.found;
    if (before !== undefined && match && match.skips > skips) return `${name ? `"${name}"` : "a case"} is now skipped`;
    const missing = assertions.length - (match?.assertions.length ?? 0);
    const lost = missing > 0 ? without(assertions, match?.assertions ?? []) : [];
    // A case that is no longer one leaves its assertions behind, where nothing runs them.
    const needsNewCase = !match && name !== "";
    const elsewhere = lost.filter((shape) => additions.takeAssertion(shape, was, needsNewCase)).length;
    const vanished = !match && assertions.length === 0 && now.cases.length < was.cases.length;
    if (missing <= elsewhere && !vanished) continue;
    if (after === undefined) return "it was deleted";
    if (!match) return `"${name}" was removed`;
    return `an assertion was dropped or can no longer fail${name && ` in "${name}"`}`;
  }
  return undefined;
}

/** Where no cases are recognised, nothing less can be seen. */
function lossOfWholeFile({ path, before, after, was }: Pair, all: readonly Pair[]): string | undefined {
  const isUnread = !was || (was.collected && !path.endsWith(".rs") && was.cases.length === 1);
  if (!looksLikeTest(path) || !isUnread || !before?.trim() || after?.trim()) return undefined;
  if (all.some((other) => looksLikeTest(other.path) && other.after === before)) return undefined;
  return after === undefined ? "it was deleted" : "it was emptied";
}

type Addition = { found: TestCase; file: TestFile; skipsBefore: number };

/** The cases and assertions that are new where they stand. Each can account for one that left another place. */
class Additions {
  readonly #cases = new Map<string, Addition[]>();
  readonly #assertions = new Map<string, { file: TestFile; inNewCase: boolean }[]>();

  constructor(pairs: readonly Pair[]) {
    for (const { was, now: file } of pairs) {
      if (!was || !file) continue;
      const earlier = byName(was.cases);
      for (const found of file.cases) {
        const match = earlier.get(found.name)?.shift();
        if (!match) add(this.#cases, found.name, { found, file, skipsBefore: was.skips });
        if (!match && found.skips > 0) continue; // what it asserts makes up for nothing
        for (const shape of without(found.assertions, match?.assertions ?? [])) {
          add(this.#assertions, shape, { file, inNewCase: !match });
        }
      }
    }
  }

  takeCase(name: string, from: TestFile): Addition | undefined {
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
