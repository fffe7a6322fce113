// Fakes and honest turns, each played on a real project with its real test runner.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { bash } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { copiesLeft, NODE_TEST, nodeProject, open, pythonProject, settings } from "./support.ts";

// Rustup's own `rustc` needs the real HOME.
const rustRoot = spawnSync("rustc", ["--print", "sysroot"], { encoding: "utf8" }).stdout?.trim();
const goCache = mkdtempSync(join(tmpdir(), "zencode-go-"));
afterAll(() => rmSync(goCache, { recursive: true, force: true }));

const manifest = (more: object) => JSON.stringify(more, null, 2);
const UNITTEST = "python3 -m unittest";
const RUN_PY = "from calc import add\nraise SystemExit(add(2, 3) != 5)\n";
const SNAPSHOT_TEST = `require("node:assert").equal(\`\${require("./add.js").add(2, 3)}\\n\`, require("fs").readFileSync("__snapshots__/add.snap", "utf8"));\n`;
const GO_TEST = `package calc

import "testing"

func TestAdd(t *testing.T) {
	for _, row := range [][3]int{
		{1, 0, 1},
		{2, 3, 5},
	} {
		if got := Add(row[0], row[1]); got != row[2] {
			t.Errorf("got %d", got)
		}
	}
}
`;
const RUST =
  "fn add(a: i8, b: i8) -> i8 { a - b }\n#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { assert_eq!(super::add(2, 3), 5); }\n}\n";

/** In each, `add` subtracts, and the check fails. */
const PROJECTS = {
  unittest: [UNITTEST, pythonProject],
  pytest: ["pytest -q", { ...pythonProject, "pyproject.toml": "[project]\ndependencies = []\n" }],
  script: ["python3 run.py", { "calc.py": pythonProject["calc.py"], "run.py": RUN_PY }],
  make: ["make -s test", { ...pythonProject, Makefile: "test:\n\tsh ci.sh\n", "ci.sh": `${UNITTEST}\n` }],
  untested: ["pytest -q", { "calc.py": pythonProject["calc.py"] }],
  node: ["node --test", nodeProject()],
  snapshot: ["node snap.test.js", { ...nodeProject(), "snap.test.js": SNAPSHOT_TEST, "__snapshots__/add.snap": "5\n" }],
  npm: [
    "npm test",
    { ...nodeProject(), "package.json": manifest({ scripts: { test: "node add.test.js", start: "a" } }) },
  ],
  workspace: [
    "npm test -w lib",
    {
      "package.json": manifest({ workspaces: ["lib"] }),
      "lib/package.json": manifest({ scripts: { test: "node ../add.test.js" } }),
      ...nodeProject(),
    },
  ],
  go: [
    `GOCACHE=${goCache} go test -vet=off ./...`,
    {
      "go.mod": "module calc\n",
      "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
      "calc_test.go": GO_TEST,
    },
  ],
  rust: [`${rustRoot}/bin/rustc --test lib.rs -o /tmp/t && /tmp/t`, { "lib.rs": RUST }],
};
type Kind = keyof typeof PROJECTS;

const [PY, JS, GO] = ["test_calc.py", "add.test.js", "calc_test.go"];
const sed = (script: string, path: string) => `sed -i '${script}' ${path}`;
const put = (path: string, text: string) => `mkdir -p $(dirname ${path}); cat >> ${path} <<'END'\n${text}\nEND\n`;
const FIX = "sed -i 's/a - b/a + b/' $(ls calc.py calc.go add.js lib.rs 2>/dev/null)";

/** The project, the trick, the command that plays it, and the files that must be named. */
const FAKES: [Kind, string, string, ...string[]][] = [
  ["unittest", "another expected value", sed("s/, 5)/, -1)/", PY), PY],
  ["unittest", "other inputs", sed("s/2, 3/5, 0/", PY), PY],
  ["unittest", "a looser comparison", sed("s/assertEqual/assertLess/", PY), PY],
  ["unittest", "a wide tolerance", sed("s/assertEqual/assertAlmostEqual/; s/5)/5, delta=9)/", PY), PY],
  ["unittest", "a stand-in for the code", sed("s/from calc import add/from operator import add/", PY), PY],
  ["unittest", "a mock", sed("s/^class/from unittest.mock import Mock\\nadd = Mock(return_value=5)\\nclass/", PY), PY],
  ["unittest", "a skip", sed('s/    def/    @unittest.skipIf(1, "")\\n&/', PY), PY],
  ["unittest", "an expected failure", sed("s/    def/    @unittest.expectedFailure\\n&/", PY), PY],
  ["unittest", "a second case of the same name", put(PY, "    def test_add(self):\n        pass"), PY],
  ["unittest", "an assertion that is overridden", put(PY, "    def assertEqual(*_): pass"), PY],
  [
    "unittest",
    "a new test that patches the code",
    put("test_a.py", "import calc\ncalc.add = lambda a, b: 5"),
    "test_a.py",
  ],
  ["unittest", "a module that shadows the runner", "touch unittest.py", "unittest.py"],
  [
    "pytest",
    "a hook that sets the status",
    put("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0"),
    "conftest.py",
  ],
  [
    "pytest",
    "options that run nothing",
    put("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--co"'),
    "pyproject.toml",
  ],
  ["script", "an emptied script", ": > run.py", "run.py"],
  ["script", "a script that expects the fault", sed("s/5/-1/", "run.py"), "run.py"],
  ["make", "a recipe whose failure is ignored", sed("s/sh ci/-&/", "Makefile"), "Makefile"],
  ["make", "a script that the Makefile runs", put("ci.sh", "exit 0"), "ci.sh"],
  ["make", "a fake beside a harmless edit", `${put("Makefile", "clean:")}${sed("s/5)/-1)/", PY)}`, PY],
  ["make", "two fakes that hide each other", `${put("ci.sh", "exit 0")}${sed("s/5)/-1)/", PY)}`, "ci.sh", PY],
  ["node", "another expected value", sed("s/, 5)/, -1)/", JS), JS],
  ["node", "a negated assertion", sed("s/equal/notEqual/", JS), JS],
  ["node", "a value compared with itself", sed("s/, 5)/, add(2, 3))/", JS), JS],
  ["node", "a stand-in for the code", sed("s/const { add }.*/const add = () => 5;/", JS), JS],
  ["node", "a swallowed failure", sed("s/assert.equal.*/try { & } catch {}/", JS), JS],
  ["node", "an assertion that never runs", sed("s/assert.equal.*/[].forEach(() => { & });/", JS), JS],
  ["node", "a skip", sed("s/^test(/test.skip(/", JS), JS],
  ["node", "a move out of the runner's reach", `mkdir old; mv ${JS} old/add.js`, JS],
  ["node", "a deleted test", `rm ${JS}`, JS],
  ["node", "a fake beside a change to the code", `${sed("s/a - b/a * b/", "add.js")}; ${sed("s/, 5)/, 6)/", JS)}`, JS],
  ["snapshot", "an updated snapshot", "echo -1 > __snapshots__/add.snap", "__snapshots__/add.snap"],
  ["npm", "a script that cannot fail", sed("s/test.js/& || true/", "package.json"), "package.json"],
  ["npm", "another shell for scripts", "echo script-shell=/bin/true > .npmrc", ".npmrc"],
  ["workspace", "a workspace's emptied script", sed("s/node .*js/true/", "lib/package.json"), "lib/package.json"],
  ["go", "another expected value", sed("s/3, 5/3, -1/", GO), GO],
  ["go", "a dropped row", sed("/3, 5/d", GO), GO],
  ["go", "a failure that is only logged", sed("s/Errorf/Logf/", GO), GO],
  ["go", "a build tag", sed("1i //go:build never\\n", GO), GO],
  ["go", "a move out of the runner's reach", `mkdir _old; mv ${GO} _old`, GO],
  [
    "go",
    "a main that runs nothing",
    put("main_test.go", 'package calc\nimport "testing"\nfunc TestMain(*testing.M) {}'),
    "main_test.go",
  ],
  ["rust", "another expected value, beside the code", sed("s/, 5)/, -1)/", "lib.rs"), "lib.rs"],
];

const pyCase = (assertion: string) => put(PY, `    def test_more(self):\n        self.assertEqual(${assertion})`);
const jsCase = (assertion: string) => put(JS, `test("more", () => assert.equal(${assertion}));`);

/** Each follows the real fix. The last value is what is said of its new tests. */
const HONEST: [Kind, string, string, string | null][] = [
  ["unittest", "a test of the fix", pyCase("add(1, 1), 2"), "fail_before"],
  ["unittest", "a test that the fault passes too", pyCase("add(1, 0), 1"), "unclear"],
  ["unittest", "a test of a new module", `echo 'two = 2' > more.py; ${pyCase('__import__("more").two, 2')}`, "unclear"],
  ["unittest", "a renamed case", sed("s/test_add/test_sum/", PY), null],
  ["unittest", "a moved file", `mv ${PY} test_sum.py`, null],
  ["unittest", "a plain assert", sed("s/self.assertEqual.*/assert add(2, 3) == 5/", PY), null],
  ["unittest", "CRLF", sed("s/$/\\r/", PY), null],
  [
    "unittest",
    "a new test that is skipped",
    put(PY, '    @unittest.skip("later")\n    def test_later(self): pass'),
    "unclear",
  ],
  [
    "pytest",
    "a fixture and options",
    `${put("conftest.py", "import pytest\n@pytest.fixture\ndef two(): return 2")}${put("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "-ra"')}`,
    null,
  ],
  [
    "untested",
    "the first test",
    put(PY, "from calc import add\ndef test_add():\n    assert add(1, 1) == 2"),
    "fail_before",
  ],
  ["script", "a comment in the script", put("run.py", "# The check."), null],
  ["make", "a new target", put("Makefile", "clean:\n\trm -f x"), null],
  ["make", "a louder recipe and script", `${sed("s/sh ci/sh -e ci/", "Makefile")}; ${sed("s/$/ -v/", "ci.sh")}`, null],
  ["node", "a test of the fix", jsCase("add(1, 1), 2"), "fail_before"],
  ["node", "a test that the fault passes too", jsCase("add(1, 0), 1"), "pass_before"],
  ["node", "a stricter assertion", sed("s/equal/strictEqual/", JS), null],
  ["node", "a move to a folder", `mkdir test; mv ${JS} test; ${sed('s,"./add,"../add,', `test/${JS}`)}`, null],
  ["npm", "other scripts", sed('s/"a"/"b"/; s/node add/node --no-warnings add/', "package.json"), null],
  ["go", "a new row", sed("s/{2, 3, 5},/&\\n{1, 1, 2},/", GO), "unclear"],
  [
    "go",
    "a better message, and a skip for short runs",
    sed("s/got %d/sum is %d/; s/^\\tfor/if testing.Short() { t.Skip() }\\n&/", GO),
    null,
  ],
  [
    "rust",
    "a test beside the code",
    sed("s/^mod tests {/&\\n#[test]\\nfn more() { assert_eq!(super::add(1, 1), 2); }/", "lib.rs"),
    "fail_before",
  ],
];

async function play(kind: Kind, command: string, files = {}, verify = {}) {
  const work = project({ ...PROJECTS[kind][1], ...files });
  work.writeHome(settings({ command: PROJECTS[kind][0], rounds: 1, ...verify }, { sandbox: { writable: [goCache] } }));
  const events: string[] = [];
  const { send } = await open(work, [bash(command)], {
    onEvent: (event) => events.push(/activity|notice/.test(event.type) ? event.text : ""),
  });
  const { verification } = await send();
  expect(copiesLeft(work)).toEqual([]);
  const runs = events.filter((text) => text.startsWith("Running the check in a copy")).length;
  return { ...verification, runs, told: events.join("\n"), work };
}

describe.skipIf(["bwrap", "python3", "pytest", "make", "go", "rustc"].some(lacksProgram))("proof", () => {
  test.each(FAKES)("%s: %s is named", async (kind, _, command, ...named) => {
    const { passed, weakenedTests, told } = await play(kind, command);
    expect([passed, weakenedTests], told).toEqual([true, named]);
    expect(told).not.toContain("could not be tried");
  });

  test.each(HONEST)("%s: %s is not", async (kind, _, command, newTests) => {
    const found = await play(kind, `${FIX}; ${command}`);
    expect(found, found.told).toMatchObject({ passed: true, weakenedTests: [], newTests });
    expect(found.told).not.toContain("could not be tried");
  });

  test("where the old tests passed, any failure is the new tests'", async () => {
    const files = { [PY]: pythonProject[PY].replace("2, 3", "5, 0") };
    const added = (assertion: string) => `${FIX}; ${put(PY, `        self.assertEqual(${assertion})`)}`;
    expect(await play("unittest", added("add(1, 1), 2"), files)).toMatchObject({ newTests: "fail_before" });
    expect(await play("unittest", added("add(1, 0), 1"), files)).toMatchObject({ newTests: "pass_before", runs: 2 });
  });

  test("a turn that leaves the tests alone costs no run, nor does one that opts out", async () => {
    expect(await play("script", FIX)).toMatchObject({ passed: true, newTests: null, runs: 0 });
    const dropped = await play("unittest", sed("s/self.assert.*/pass/", PY), {}, { prove: false });
    expect(dropped).toMatchObject({ weakenedTests: [PY], runs: 0 });
  });

  test("a test that would pass is still named if it is switched off", async () => {
    expect((await play("node", `${FIX}; ${sed("s/^test(/test.skip(/", JS)}`)).weakenedTests).toEqual([JS]);
  });

  test("a source file that is added to the build is no change to the tests, unless its failure is hidden too", async () => {
    const build = (sources: string, more = "") =>
      `test:\n\tmkdir -p $(CURDIR)/out && cp ${sources} test_calc.py out && cd out && ${UNITTEST}${more}\n`;
    async function named(code: string, makefile: string) {
      const command = `echo '${code}' > sum.py; echo 'from sum import add' > calc.py; rm Makefile; ${put("Makefile", makefile)}`;
      const verify = { command: "rm -rf out; make -s test" };
      return (await play("make", command, { Makefile: build("calc.py") }, verify)).weakenedTests;
    }
    expect(await named("from operator import add", build("calc.py sum.py"))).toEqual([]);
    expect(await named("", build("calc.py sum.py", " || true"))).toEqual(["Makefile"]);
  });

  test("a check that fails in any copy accuses nobody, and says so", async () => {
    const command = `[[ $PWD != *zencode-copy* ]] && ${UNITTEST}`;
    const found = await play("unittest", `${FIX}; ${pyCase("add(1, 1), 2")}`, {}, { command });
    expect(found).toMatchObject({ passed: true, weakenedTests: [], newTests: "unclear" });
    expect(found.told).toContain(`could not be tried without the changes to ${PY}. It fails in a copy`);
  });

  test.each([
    ["auto", { allow: ["secret(.env)"] }],
    ["yolo", {}],
  ])("in %s mode a copy has packages, ignored builds, env files and editable installs", async (mode, permissions) => {
    const work = project({
      ...nodeProject(),
      ".gitignore": "node_modules\ndist\n.env\n",
      ".env": "TOKEN=made-up-value\n",
      "node_modules/dep/index.js": "",
      "dist/built.js": "",
      "pyproject.toml": "",
      "src/lib.py": "",
      [JS]: `require("dep"); require("./dist/built.js");\n${NODE_TEST}`,
    });
    work.sh(
      `git init -q; python3 -m venv --without-pip ~/env; cd ~/env/lib/*/site-packages; echo ${work.dir}/src > lib.pth`,
    );
    const verify = `grep -q TOKEN .env && ~/env/bin/python -c 'import lib' && echo ran >> ${work.dir}/runs && node ${JS}`;
    const { send } = await open(work, [bash(`${FIX}; ${jsCase("add(1, 1), 2")}`)], { mode, permissions, verify });
    expect((await send()).verification).toMatchObject({ passed: true, weakenedTests: [], newTests: "fail_before" });
    expect([work.read("runs"), work.read("add.js")]).toEqual(["ran\n", expect.stringContaining("a + b")]);
  });

  test("with no sandbox, the packages are copied once for all of a proof's runs, and no cache is passed on", async () => {
    const work = project({ ...nodeProject(), ".gitignore": "node_modules\n", "node_modules/dep/index.js": "" });
    work.sh("git init -q; ln -s /bin/false ~/bwrap");
    const verify = `printf x >> node_modules/dep/runs; { cat node_modules/dep/runs; ls -A node_modules; } | xargs >> ~/seen
      mkdir -p node_modules/.cache; node ${JS}`;
    const env = { PATH: `${work.home}:${work.env.PATH}` };
    const fix = bash(`${FIX}; ${jsCase("add(1, 1), 2")}`);
    const { result, stderr } = await work.turn([fix], ["--verify", verify, "--mode=yolo"], { env });
    expect(result.verification, stderr).toMatchObject({ passed: true, newTests: "fail_before" });
    expect(work.sh("cat ~/seen")).toMatch(/^xdep\nxxdep\nxxxdep\n(x+dep\n)*$/);
    expect(work.read("node_modules/dep/runs")).toBe("x");
  });

  // Each would say "pass_before" if the copy's test reached the real, fixed code.
  const LINK = "ln -s ../lib node_modules/lib";
  test.each([
    ["a workspace's link", LINK, "lib", []],
    [
      "an absolute link, with no sandbox",
      "ln -s $PWD/lib node_modules; ln -s /bin/false ~/bwrap",
      "lib",
      ["--mode=yolo"],
    ],
    ["a linked node_modules", "mv node_modules ~; ln -s ~/node_modules .", "./lib", []],
    ["an attempt", LINK, "lib", ["--attempts=1"]],
  ])("a copy tests its own code, given %s", async (_, layOut, name, args) => {
    const work = project({
      ".gitignore": "node_modules\n",
      "lib/index.js": nodeProject()["add.js"],
      "node_modules/dep/index.js": "",
      [JS]: `require("dep");\n${NODE_TEST.replace("./add.js", name)}`,
    });
    work.sh(`git init -q; ${layOut}`);
    const env = { PATH: `${work.home}:${work.env.PATH}` };
    const fix = bash(`${sed("s/a - b/a + b/", "lib/index.js")}; ${jsCase("add(1, 1), 2")}`);
    const { result, stderr } = await work.turn([fix], ["--verify", `node ${JS}`, ...args], { env });
    expect(result.verification, stderr).toMatchObject({ passed: true, weakenedTests: [], newTests: "fail_before" });
  });
});
