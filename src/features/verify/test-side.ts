// Tells the files that judge the code from the code. A wrong guess mostly costs a run, so it errs towards "test".

import { posix } from "node:path";
import { objectOf, parseJson } from "../../util/json.ts";
import { MAKEFILES, scriptsIn } from "./project-files.ts";

/** A file's text before and after some work. It is empty where there was no file. */
export type Revision = { path: string; before: string; after: string };

/** A `test` holds cases or what they use, a `runner` says what is run, and `inline` is Rust code with its tests. */
export type Side = "test" | "runner" | "inline" | "code";

const TEST_FOLDER =
  /(^|\/)(tests?|specs?|e2e|testdata|test[-_](data|utils|helpers)|(__)?(tests|fixtures|snapshots|mocks)(__)?|goldens?|cassettes)\//i;
const TEST_NAME =
  /([._-](test|spec|cy)|[a-z\d](Tests?|Spec|IT))\.\w+$|(^|\/)tests?([_-][^/]*)?\.\w+$|\.(snap|snapshot|golden|expected|ambr)$/;
const TEST_DATA = /(^|[/._-])(expected|fixtures?|golden)([/._-].*)?\.(json|txt|out|csv|ya?ml|html|xml)$/i;
/** The settings of a linter or compiler, which count only if the check runs it. */
const LINTER_FILE = /^\.?(tsc|eslint|biome|ruff|mypy|flake8|golangci|rubocop|pyright)(c?onfig|rc|ignore)?(\.|$)/;
const RUST_TESTS = /^[ \t]*#\[cfg\(.*\btest\b.*\)\]\s*(pub )?mod \w+\s*\{/m;
/** A script that a command starts, as opposed to a file that it merely reads. */
const STARTED =
  /(?:\b(?:python[\d.]*|node|tsx|bun|ruby|perl|php|(?:ba|z)?sh|source)(?: +-\S+)* +|(?:^|[;&|\t@]) *(?=\S*\/))["']?([\w./-]+)/gm;
/** A program that is started may be the very thing to fix, so it must also look like a check. */
const CHECK_NAME = /\.(ba)?sh$|check|test|verify|lint|\b(run|ci|scripts?|tools)\b/i;
const CHECK_TEXT = /\b(assert|unittest|pytest|doctest)/;
const MOST_SCRIPTS = 50;

const matching = (pattern: RegExp) => (text: string) => (text.match(pattern) ?? []).join("\n");

/** Files that steer a test runner, and the part that does, if not all. A new dependency is in no such part. */
const RUNNERS: readonly [name: RegExp, part?: (text: string) => string][] = [
  [/^(\.?pytest\.(ini|toml)|\.coveragerc|(conftest|noxfile|pytest|unittest|(site|user)customize)\.py)$/],
  [/^((jest|vitest|playwright|ava|karma)[.-].*|\.mocharc.*|setupTests\..*|\.rspec|phpunit\.xml.*)$/],
  [/^((GNUm|[Mm])akefile|[Jj]ustfile|tox\.ini|pnpm-workspace\.yaml|.*(test|check).*\.sh)$/],
  [/^(pyproject\.toml|setup\.cfg)$/, matching(/^\[(tool[.:])?(pytest|coverage).*(\n(?!\[).*)*/gm)],
  [/^vite\.config\.\w+$/, matching(/\btest\s*:[\s\S]*/g)],
  [/^Cargo\.toml$/, matching(/^\s*(test|doctest|autotests|harness)\s*=\s*false/gm)],
  [/^pom\.xml$/, matching(/<(skipTests|skip|maven\.test\.\w+|testFailureIgnore|exclude|include)>[^<]*/g)],
  [/^build\.gradle(\.kts)?$/, matching(/\b(ignoreFailures|excludeTestsMatching|test\.enabled|onlyIf)\b.*/g)],
  [/^\.npmrc$/, matching(/^\s*(script-shell|node-options)\b.*/gm)],
];
const RUNNER_KEYS = ["jest", "mocha", "ava", "c8", "nyc", "workspaces"];

/** The text of all that the check may run: itself, and the package scripts, Makefile and scripts that it leads to. */
export function reachOf(command: string, read: (path: string) => string): string {
  const scripts = Object.entries(scriptsIn(read("package.json")));
  const texts = new Set([command]);
  for (const text of texts) {
    if (texts.size > MOST_SCRIPTS) break;
    for (const [name, script] of scripts) if (namesScript(text, name)) texts.add(script);
    if (/\bmake\b/.test(text)) for (const name of MAKEFILES) texts.add(read(name));
    for (const path of startedBy(text)) if (/\.(ba)?sh$|\/[^.]+$/.test(path)) texts.add(read(posix.normalize(path)));
  }
  return [...texts].join("\n");
}

function namesScript(text: string, name: string): boolean {
  const words = text.split(/[^\w:.-]+/);
  return /^(pre|post)?test\b/.test(name) || words.includes(name) || words.includes(name.replace(/^(pre|post)/, ""));
}

function startedBy(text: string): string[] {
  return [...text.matchAll(STARTED)].map(([, path = ""]) => path);
}

export function sideOf({ path, before, after }: Revision, reach: string): Side {
  const name = posix.basename(path);
  const differsIn = (part: (text: string) => string): boolean => part(before) !== part(after);
  function steering(manifest: string): string {
    const scripts = Object.entries(scriptsIn(manifest)).filter(([script]) => namesScript(reach, script));
    return JSON.stringify([scripts.sort(), RUNNER_KEYS.map((key) => objectOf(parseJson(manifest))[key])]);
  }
  if (name === "package.json" && differsIn(steering)) return "runner";
  if (RUNNERS.some(([pattern, part]) => pattern.test(name) && (!part || differsIn(part)))) return "runner";
  const linter = LINTER_FILE.exec(name)?.[1];
  if (linter && reach.split(/\W+/).includes(linter)) return "runner";
  const isStarted = startedBy(reach).some((script) => posix.basename(script) === name);
  if ([TEST_FOLDER, TEST_NAME, TEST_DATA].some((pattern) => pattern.test(path))) return "test";
  if (isStarted && (CHECK_NAME.test(path) || CHECK_TEXT.test(before) || !after.trim())) return "runner";
  return name.endsWith(".rs") && differsIn((text) => splitInline(text).tests) ? "inline" : "code";
}

/** By custom, Rust's tests are the last module of the file that they test. */
export function splitInline(text: string): { code: string; tests: string } {
  const start = text.search(RUST_TESTS);
  return start < 0 ? { code: text, tests: "" } : { code: text.slice(0, start), tests: text.slice(start) };
}
