import { posix } from "node:path";
import { fieldsIn, MAKEFILES, makefileIn, type Read, scriptsIn } from "./project-files.ts";
import { looksLikeTest } from "./test-file.ts";

/** A file's text on both sides of a turn. Undefined where it did not exist. */
export type Revision = { path: string; before: string | undefined; after: string | undefined };
export type Weakening = { path: string; reason: string };

const MOST_COMMANDS = 200;
const INTERPRETER = /^(node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|(ba|z|da)?sh|source|\.)$/;
const LAUNCHER = /^(\w+=.*|env|npx|exec|time|uv|poetry|run|cross-env|then|do|if|!)$/;
const CHECK_LIKE = /check|test|verify|lint|(^|\/)(ci|scripts?|tools)[/.]|\.(ba)?sh$|^[^.]*$/i;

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

/** For each file that the command runs, directly or through scripts and make targets, the text of it that is run. */
function partsRun(command: string, read: Read): Map<string, string> {
  const parts = new Map<string, string>();
  const seen = new Set<string>();
  const queue = [{ text: command, folder: "." }];

  function reach(folder: string, file: string, name: string, text: string | undefined, follow = true): void {
    const path = posix.join(folder, file);
    if (!text || seen.has(`${path}\0${name}`) || seen.size >= MOST_COMMANDS) return;
    seen.add(`${path}\0${name}`);
    parts.set(path, `${parts.get(path) ?? ""}\n${text}`);
    if (follow) queue.push({ text, folder });
  }

  for (let { text, folder } of queue) {
    const here: Read = (path) => read(posix.join(folder, path));
    for (const line of text.split(/[\n;&|()]+/)) {
      const words = line.split(/[\s"']+/).filter(Boolean);
      const [first = "", ...rest] = words.slice(words.findIndex((word) => !LAUNCHER.test(word)));
      const program = first.replace(/^[@-]+/, "");
      const name = posix.basename(program);
      const operands = rest.filter((word) => !word.startsWith("-"));
      if (name === "cd") folder = posix.join(folder, operands[0] ?? ".");
      else if (/^(npm|pnpm|yarn|run-[sp]|npm-run-all)$/.test(name) || rest[0] === "--run") {
        const scripts = scriptsIn(here("package.json"));
        for (const script of operands.map((word) => (word === "t" ? "test" : word))) {
          for (const key of [`pre${script}`, script, `post${script}`]) {
            if (Object.hasOwn(scripts, key)) reach(folder, "package.json", key, scripts[key]);
          }
        }
      } else if (name === "make" || name === "MAKE") {
        reach(folder, MAKEFILES.find(here) ?? "Makefile", line, recipesFor(makefileIn(here), operands));
      } else if (name === "tsc") reach(folder, "tsconfig.json", "", here("tsconfig.json"), false);
      else {
        const runsFile = INTERPRETER.test(name) && !rest.some((word) => /^(--check|-[cem])$/.test(word));
        const file = runsFile ? operands[0] : program.includes("/") ? program : undefined;
        // A test is judged case by case, and a program that is merely run may be the very thing to fix.
        if (!file || looksLikeTest(posix.normalize(file)) || !CHECK_LIKE.test(posix.normalize(file))) continue;
        reach(folder, file, "", here(file), /\.(ba)?sh$|(^|\/)[^./]+$/.test(file));
      }
    }
  }
  return parts;
}

/** The commands of these targets and of what they depend on, and the variables that those use. */
function recipesFor(makefile: string, targets: readonly string[]): string {
  const rules = [...makefile.matchAll(/^([^\s:=#.][^:=\n]*):(?!=)(.*)((?:\n(?:\t.*|$))*)/gm)];
  const wanted = new Set(targets.length > 0 ? targets : rules[0]?.[1]?.split(/\s+/));
  const recipes: string[] = [];
  for (const target of wanted) {
    for (const [, names = "", needs = "", recipe = ""] of rules) {
      if (!names.split(/\s+/).includes(target)) continue;
      recipes.push(needs, recipe);
      for (const need of needs.split(/\s+/).filter(Boolean)) wanted.add(need);
    }
  }
  const text = recipes.join("\n");
  const variables = [...makefile.matchAll(/^(?:(\w+)\s*[:?+]?=|\.IGNORE\b).*/gm)].filter(
    ([, name]) => !name || name === "SHELL" || text.includes(`(${name})`) || text.includes(`{${name}}`),
  );
  return [text, ...variables.map(([line]) => line)].join("\n").trim();
}
