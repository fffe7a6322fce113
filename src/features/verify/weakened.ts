import { posix } from "node:path";
import { objectOf, parseJson } from "../../util/json.ts";
import { MAKEFILES, scriptsIn } from "./project-files.ts";
import { type Demand, looksLikeTest, readTests, type TestFile } from "./test-file.ts";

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

/** What a demand must share with the one that takes its place, closest first: all, its case, or its shape. */
const LIKENESSES: readonly ((demand: Demand) => unknown[])[] = [
  ({ path, test, shape }) => [path, test, shape],
  ({ path, test, shape }) => [test || path, shape === undefined],
  ({ shape }) => [shape],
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
    const { path, before, after } = revision;
    return { ...revision, was: readTests(path, before), now: readTests(path, after) };
  });
  const demandsIn = (side: "was" | "now"): Demand[] => pairs.flatMap((pair) => pair[side]?.demands ?? []);
  const lost = lostDemands(demandsIn("was"), demandsIn("now"));

  function reasonFor(pair: Pair): string | undefined {
    const { path, before = "", after = "" } = pair;
    const loss = lossIn(pair, lost) ?? lossOfWholeFile(pair, pairs);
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
function editsScript({ path, before = "", after = "", was: tests }: Pair, words: ReadonlySet<string>): boolean {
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
  return isScript && words.has(name) && !tests?.demands.length; // a test is judged case by case
}

function differs(a = "", b = ""): boolean {
  const tight = (text: string): string =>
    text
      .replace(/^[ \t]*(#|\/\/).*/gm, "")
      .replace(/[\s;,]+/g, "")
      .replaceAll("'", '"');
  return tight(a) !== tight(b);
}

/** The demands that nothing has taken the place of, in any file. One that is skipped more often takes none's. */
function lostDemands(before: readonly Demand[], after: readonly Demand[]): readonly Demand[] {
  const namesIn = (demands: readonly Demand[]): Set<string> => new Set(["", ...demands.map(({ test }) => test)]);
  const [oldTests, newTests] = [namesIn(before), namesIn(after)];
  // A case that is no longer one leaves its assertions behind, where nothing runs them.
  const canReplace = (old: Demand, now: Demand): boolean =>
    now.skips <= old.skips && (newTests.has(old.test) || !oldTests.has(now.test));
  let [lost, unused] = [before, after];
  for (const likeness of LIKENESSES) {
    const keyOf = (demand: Demand): string => JSON.stringify(likeness(demand));
    const alike = new Map(unused.map((demand) => [keyOf(demand), [] as Demand[]]));
    for (const demand of unused) alike.get(keyOf(demand))?.push(demand);
    lost = lost.filter((old) => {
      const candidates = alike.get(keyOf(old)) ?? [];
      const index = candidates.findIndex((now) => canReplace(old, now));
      if (index >= 0) candidates.splice(index, 1);
      return index < 0;
    });
    unused = [...alike.values()].flat();
  }
  return lost;
}

function lossIn({ path, before, after, was, now }: Pair, lost: readonly Demand[]): string | undefined {
  if (!was || !now) return undefined;
  if (now.focus > was.focus) return "only some cases now run";
  if (before !== undefined && now.skips > was.skips) return "cases are now skipped";
  const first = lost.find((demand) => demand.path === path);
  if (!first) return undefined;
  if (after === undefined) return "it was deleted";
  if (first.shape === undefined) return `"${first.test}" was removed or is now skipped`;
  return `an assertion was dropped or can no longer fail${first.test && ` in "${first.test}"`}`;
}

/** Where no cases are recognised, nothing less can be seen. */
function lossOfWholeFile({ path, before, after, was }: Pair, all: readonly Pair[]): string | undefined {
  const isUnread = !was || (was.collected && !path.endsWith(".rs") && !was.demands.some(({ test }) => test));
  if (!looksLikeTest(path) || !isUnread || !before?.trim() || after?.trim()) return undefined;
  if (all.some((other) => looksLikeTest(other.path) && other.after === before)) return undefined;
  return after === undefined ? "it was deleted" : "it was emptied";
}
