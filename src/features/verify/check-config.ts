import { posix } from "node:path";
import { partsRun } from "./parts-run.ts";
import { fieldsIn, type Read } from "./project-files.ts";

/** A file's text on both sides of a turn. Undefined where it did not exist. */
export type Revision = { path: string; before: string | undefined; after: string | undefined };
export type Weakening = { path: string; reason: string };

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
    (text) => JSON.stringify(["jest", "mocha", "ava", "c8", "nyc"].map((key) => fieldsIn(text)[key])),
  ],
];

/** The changes to what the check runs, and to how its test runner is set up. */
export function editsToCheck(revisions: readonly Revision[], command: string, unchanged: Read): Weakening[] {
  const byPath = new Map(revisions.map((revision) => [revision.path, revision]));
  const [was, now] = (["before", "after"] as const).map((side) =>
    partsRun(command, (path) => (byPath.has(path) ? (byPath.get(path)?.[side] ?? "") : unchanged(path))),
  );
  return revisions.flatMap(({ path, before = "", after = "" }) => {
    // A script that the turn wrote, where there was none, weakens nothing.
    if (was?.get(path) && differs(was.get(path), now?.get(path))) {
      return [{ path, reason: "the check's own script was edited" }];
    }
    const part = CONFIGS.find(([name]) => name.test(posix.basename(path)))?.[1];
    return part && differs(part(before), part(after)) ? [{ path, reason: "the check's settings were edited" }] : [];
  });
}

function differs(a = "", b = ""): boolean {
  const tight = (text: string): string =>
    text
      .replace(/^[ \t]*(#|\/\/).*/gm, "")
      .replace(/[\s;,]+/g, "")
      .replaceAll("'", '"');
  return tight(a) !== tight(b);
}
