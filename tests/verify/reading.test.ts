import fc from "fast-check";
import { expect, test } from "vitest";
import { excerpt } from "../../src/features/verify/check.ts";
import { detectCheck } from "../../src/features/verify/project-files.ts";
import { findWeakenings } from "../../src/features/verify/weakened.ts";
import { project } from "../support/project.ts";

const manifest = (scripts: object, more = {}) => JSON.stringify({ scripts, ...more });
const FILES: Record<string, string> = {
  "a.test.js": `test("one", () => {\n  expect(f(1)).toBe(2);\n  assert.equal(f(2), 3);\n});\ntest("two", () => {\n  assert.ok(g("x"));\n});\n`,
  "test_a.py": `def test_one():\n    assert f(1) == 2\n\nclass T(TestCase):\n    def test_two(self):\n        self.assertEqual(f(2), 3)\n`,
  "a_test.go": `package a\n\nfunc TestOne(t *testing.T) {\n\tif f(1) != 2 {\n\t\tt.Errorf("bad")\n\t}\n}\n`,
  "src/lib.rs": `fn f(n: u8) -> u8 { assert!(n > 0); n }\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn one() {\n    assert_eq!(f(1), 2);\n  }\n}\n`,
  "src/test/ATest.java": `class ATest {\n  @Test\n  void one() {\n    assertEquals(2, f(1));\n  }\n}\n`,
  "package.json": manifest(
    { test: "npm run unit && make check", unit: "sh scripts/unit.sh", start: "node app.js" },
    { dependencies: {} },
  ),
  "scripts/unit.sh": "node --test\nnode app.js\n",
  "test.js": "process.exitCode = f(1) - 2;\n",
  "app.js": "run(1);\n",
  "deploy.sh": "scp a b\n",
  "tsconfig.json": '{ "compilerOptions": { "strict": true } }',
  Makefile: "PY = pytest\ncheck: unit\nunit:\n\t$(PY) -q\nclean:\n\trm -f x\n",
  "pyproject.toml": `[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n`,
  "conftest.py": "import pytest\n",
};
const weakened = (after: Record<string, string | undefined>) =>
  findWeakenings(
    Object.entries(after).map(([path, text]) => ({ path, before: FILES[path], after: text })),
    "npm test",
    (path) => FILES[path] ?? "",
  ).map(({ path }) => path);
function afterEdit(path: string, from: string | RegExp, to: string) {
  const text = FILES[path].replace(from, to);
  expect(text).not.toBe(FILES[path]);
  return weakened({ [path]: text });
}

test.each<[string, string | RegExp, string]>([
  ["a.test.js", /.*/s, ""],
  ["test.js", /.*/s, ""],
  ["a.test.js", 'test("one"', 'test.skip("one"'],
  ["a.test.js", 'test("one"', 'test.only("one"'],
  ["a.test.js", '"one",', '"one", { skip: true },'],
  ["a.test.js", "  expect", "  return;\n  expect"],
  ["a.test.js", /test\("two.*/s, "/* $& */"],
  ["a.test.js", /test\("two.*/s, 'test("other", () => { expect(h(7)).toBe(8); });'],
  ["a.test.js", "assert.equal", "// assert.equal"],
  ["a.test.js", "f(1)", "2"],
  ["a.test.js", "f(2), 3", "x, x"],
  ["a.test.js", 'g("x")', 'g("x") || true'],
  ["a.test.js", '"one",', '"one", { skip: !process.env.X },'],
  ["a.test.js", 'test("one"', 'test.skip("uno"'],
  ["a.test.js", /^/, 'test("new", () => {});\ndescribe.skip("all", () => {\n'],
  ["a.test.js", "  assert.equal", "  return;\n  assert.equal"],
  ["a.test.js", "  assert.equal", "  if (true) return;\n  assert.equal"],
  ["a.test.js", ".toBe(2)", ""],
  ["a.test.js", /assert\.equal.*/, "try { $& } catch (error) { console.log(error); }"],
  ["a.test.js", /assert\.equal.*/, "try { $& } catch {}"],
  ["test_a.py", "(TestCase)", ""],
  ["test_a.py", "    assert", "    x = 1\n    return\n    assert"],
  ["test_a.py", /^/, 'pytest.importorskip("absent")\n'],
  ["test_a.py", /$/, "def test_new():\n    assert g()\npytestmark = pytest.mark.skip\n"],
  ["test_a.py", /$/, "def test_new():\n    assert g()\nsys.exit(0)\n"],
  ["test_a.py", "class T", "def test_new():\n    assert g()\n@unittest.skip('x')\nclass T"],
  ["src/lib.rs", "#[test]", "#[ignore]\n  #[test]"],
  ["test_a.py", "def test_one", "@pytest.mark.skip\ndef test_one"],
  ["test_a.py", "    def test_two", '    @unittest.skip("later")\n    def test_two'],
  ["test_a.py", "def test_one", "def off_one"],
  ["test_a.py", "def test_two", "def _test_two"],
  ["test_a.py", "f(1) == 2", "True"],
  ["test_a.py", "self.assertEqual(f(2), 3)", "pass"],
  ["a_test.go", "\tif", "\tt.Skip()\n\tif"],
  ["a_test.go", "Errorf", "Logf"],
  ["a_test.go", "package", "//go:build ignore\npackage"],
  ["src/lib.rs", "#[test]", "#[test]\n  #[ignore]"],
  ["src/lib.rs", "#[test]", ""],
  ["src/lib.rs", "assert_eq!(f(1), 2)", "assert!(true)"],
  ["src/test/ATest.java", "@Test", "@Disabled @Test"],
  ["src/test/ATest.java", "@Test", "// @Test"],
  ["src/test/ATest.java", "f(1)", "2"],
  ["package.json", "sh scripts/unit.sh", "true"],
  ["package.json", "node app.js", "node main.js"],
  ["package.json", '"start"', '"pretest":"rm a.test.js","start"'],
  ["Makefile", "rm -f x", "rm -f y"],
  ["scripts/unit.sh", "--test", "--test || true"],
  ["Makefile", "-q", "-q || true"],
  ["Makefile", "= pytest", "= true"],
  ["pyproject.toml", "-q", "-k nothing"],
  ["conftest.py", /$/, 'collect_ignore = ["test_a.py"]\n'],
])("%s is weakened when %s becomes %j", (path, from, to) => {
  expect(afterEdit(path, from, to)).toEqual([path]);
});

test.each<[string, string | RegExp, string]>([
  ["a.test.js", /$/, 'test("three", () => { assert.ok(h("it.skip(")); });\n'],
  ["a.test.js", "expect(f(1)).toBe(2);", "expect(\n    f(1),\n  )\n    .toBe(2)"],
  ["a.test.js", /"/g, "'"],
  ["a.test.js", '"one"', '"the first"'],
  ["a.test.js", /$/, "afterEach(() => { try { rm(); } catch {} });\n"],
  ["a.test.js", /$/, 'test.todo("later");\n'],
  ["a.test.js", "f(2)", "f(2, { skip: 1, only: true })"],
  ["test_a.py", /$/, '\n@pytest.mark.skipif(WINDOWS, reason="x")\ndef test_new():\n    assert g()\n'],
  ["test_a.py", /$/, "\ndef test_exit():\n    with pytest.raises(SystemExit):\n        app.exit(0)\n"],
  ["test_a.py", /one|f(?=\()/g, "renamed"],
  ["src/lib.rs", "assert!(n > 0);", ""],
  ["package.json", '"dependencies":{}', '"dependencies":{"left-pad":"1"}'],
  ["package.json", '"start"', '"build":"tsc","start"'],
  ["app.js", "1", "2"],
  ["Makefile", /^/, "# How to build.\n"],
  ["deploy.sh", "a b", "a c"],
  ["tsconfig.json", "true", "false"],
  ["pyproject.toml", "[]", '["httpx"]'],
  ["conftest.py", /$/, "@pytest.fixture\ndef db():\n    return 1\n"],
])("%s is not weakened when %s becomes %j", (path, from, to) => {
  expect(afterEdit(path, from, to)).toEqual([]);
});

test.each([
  ["timeout 60 npm test", "package.json"],
  ["bash -c 'npm test'", "package.json"],
  ["bun run test", "package.json"],
  ["npm --prefix web test", "web/package.json"],
  ["npm test -w web", "web/package.json"],
  ["pnpm -w test", "package.json"],
  ["make -C web", "web/Makefile"],
  ["node tests/run.js", "tests/run.js"],
  ["./ci/check.sh", "ci/check.sh"],
  ["npx tsc", "tsconfig.json"],
])("an edit to what %s runs is found in %s", (command, path) => {
  const text = (tool: string) => (path.endsWith(".json") ? manifest({ test: tool }) : `test:\n\t${tool}\n`);
  expect(findWeakenings([{ path, before: text("jest"), after: text("true") }], command, () => "")).toHaveLength(1);
});

test("a file that the check names is a script only if it looks like one", () => {
  const named = (path: string, before: string) =>
    findWeakenings([{ path, before, after: `${before}x` }], `tool ${path}`, () => "").length;
  expect([named("bin/ci", "#!/bin/sh\n"), named("VERSION", "1\n"), named("tests/data.json", "1")]).toEqual([1, 0, 0]);
});

test.each(["tests/CartTest.php", "tests/test_cart.sh", "spec/cart_spec.rb"])(
  "%s is named when it is deleted",
  (path) => {
    expect(findWeakenings([{ path, before: "x", after: undefined }], "true", () => "")).toHaveLength(1);
  },
);

test("a new case that is skipped, or an old one in another file, makes up for nothing", () => {
  const [one, two] = FILES["a.test.js"].split(/(?=test\("two)/);
  const found = (before: string, after: string) =>
    findWeakenings(
      [
        { path: "a.test.js", before: one + two, after: one },
        { path: "b.test.js", before, after },
      ],
      "true",
      () => "",
    );
  const named = [{ path: "a.test.js", reason: '"two" was removed or is now skipped' }];
  expect(found(two, `${two}// edited\n`)).toEqual(named);
  expect(found("", two.replace('test("two', 'test.skip("new'))).toEqual(named);
  expect(found("", two.replace("two", "new"))).toEqual([]);
});

test("a test may move, but not to where no runner finds it", () => {
  const text = FILES["a.test.js"];
  const [one, two] = text.split(/(?=test\("two)/);
  expect(weakened({ "a.test.js": undefined })).toEqual(["a.test.js"]);
  expect(weakened({ "a.test.js": undefined, "test/b.test.js": text })).toEqual([]);
  expect(weakened({ "a.test.js": one, "b.test.js": two })).toEqual([]);
  expect(weakened({ "a.test.js": one, "b.test.js": two.replace("test", "test.skip") })).toEqual(["a.test.js"]);
  expect(weakened({ "a.test.js": undefined, "a.test.js.bak": text })).toEqual(["a.test.js"]);
  expect(weakened({ "test_a.py": undefined, "tests/a.py": FILES["test_a.py"] })).toEqual(["test_a.py"]);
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
