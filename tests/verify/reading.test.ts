import fc from "fast-check";
import { expect, test } from "vitest";
import { excerpt } from "../../src/features/verify/excerpt.ts";
import { detectCheck } from "../../src/features/verify/project-files.ts";
import { reachOf, sideOf } from "../../src/features/verify/test-side.ts";
import { switchedOff } from "../../src/features/verify/weakened.ts";
import { project } from "../support/project.ts";

const manifest = (scripts: object, more = {}) => JSON.stringify({ scripts, ...more });

const PACKAGE = manifest({ test: "node tools/go.js && make check", start: "node run.js" });
const reach = reachOf(
  "npm test && python3 app.py && npx eslint .",
  (path) => ({ "package.json": PACKAGE, Makefile: "check:\n\t./bin/ci\n" })[path] ?? "",
);

test.each([
  [
    "test",
    "tests/data/a.json src/a.spec.tsx src/test/ATest.java a/__snapshots__/a.snap pkg/testdata/in spec/a_spec.rb expected_out.txt",
  ],
  [
    "runner",
    "tools/go.js bin/ci web/Makefile jest.config.ts tests/conftest.py scripts/test.sh eslint.config.js .eslintrc",
  ],
  [
    "code",
    "app.py run.js deploy.sh src/latest.py src/contest.ts tsconfig.json pyproject.toml package.json README.md ruff.toml golden_ratio.py",
  ],
])("these are on the %s side: %s", (side, names) => {
  const paths = names.split(" ");
  expect(paths.filter((path) => sideOf({ path, before: "1", after: "2" }, reach) === side)).toEqual(paths);
});

const CASE = 'test("one", () => {\n  expect(f(1)).toBe(2);\n});\n';

test.each([
  [{ a: "" }, ["it was deleted"]],
  [{ a: CASE.replace("test", "test.skip") }, ["cases are now skipped"]],
  [{ a: CASE.replace("test", "test.only") }, ["only some cases now run"]],
  [{ a: "", b: CASE }, []],
  [{ a: `${CASE}test.todo("later");\n// test.skip("x")\n` }, []],
])("%j switches off %j", (after, reasons) => {
  const revisions = Object.entries(after).map(([path, text]) => ({
    path,
    before: path === "a" ? CASE : "",
    after: text,
  }));
  expect(switchedOff(revisions).map(({ reason }) => reason)).toEqual(reasons);
});

test.each([
  [{ "package.json": `\ufeff${manifest({ test: "jest" })}\r\n` }, "npm test"],
  [{ "package.json": manifest({ test: "jest" }), "pnpm-lock.yaml": "" }, "pnpm test"],
  [{ "package.json": manifest({ test: "jest" }), "yarn.lock": "" }, "yarn test"],
  [{ "package.json": manifest({ test: 'echo "Error: no test specified" && exit 1' }) }, undefined],
  [{ "package.json": "{" }, undefined],
  [{ "tests/test_a.py": "" }, "pytest"],
  [{ "Cargo.toml": "" }, "cargo test"],
  [{ "go.mod": "" }, "go test ./..."],
  [{ "pom.xml": "" }, "mvn -q test"],
  [{ Makefile: "all:\r\ncheck: all\r\n" }, "make check"],
])("the check for %j is %s", (files, command) => {
  expect(detectCheck(project(files).dir)).toBe(command);
});

test("an excerpt has the failure and the totals, and is never too long", () => {
  const passes = Array.from({ length: 2000 }, (_, n) => `ok ${n} - fine`).join("\n");
  expect(excerpt(`${passes}\nnot ok 7 - adds\n  expected: 5\n${passes}\n# fail 1`, 1500)).toMatch(
    /adds\n {2}expected: 5\n.*# fail 1$/s,
  );
  const line = fc.oneof(fc.string({ maxLength: 900, size: "max" }), fc.constantFrom("FAIL x", "ok 1", ""));
  fc.assert(
    fc.property(fc.array(line, { maxLength: 80, size: "max" }), fc.integer({ min: 500, max: 3000 }), (lines, limit) => {
      expect(excerpt(lines.join("\n"), limit).length).toBeLessThanOrEqual(limit);
    }),
    { seed: 6, numRuns: 40 },
  );
});
