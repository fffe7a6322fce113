import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lacksProgram } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";

const TASKS = readdirSync(join(REPO, "evals"));

/** A workspace with the task's starting files. */
function start(name) {
  const { dir, env } = project();
  const part = (path) => join(REPO, "evals", name, path);
  const bash = (...args) =>
    spawnSync("bash", args, {
      cwd: dir,
      encoding: "utf8",
      env: { ...env, CHECK_DIR: part("check"), PYTHONDONTWRITEBYTECODE: "1" },
    });
  if (existsSync(part("files"))) cpSync(part("files"), dir, { recursive: true });
  return {
    dir,
    bash,
    check: () => bash(part("check/run.sh")),
    solve() {
      cpSync(part("solution"), dir, { recursive: true });
      if (existsSync(part("solution-removes.txt"))) bash("-c", 'xargs rm < "$0"', part("solution-removes.txt"));
    },
  };
}

test("there are at least 20 tasks", () => {
  expect(TASKS.length).toBeGreaterThanOrEqual(20);
});

describe.skipIf(lacksProgram("python3"))("the check", () => {
  test.each(TASKS)("of %s fails at the start, and passes when solved", (name) => {
    const task = start(name);
    expect(task.check().status).toBe(1);
    task.solve();
    expect(task.check()).toMatchObject({ status: 0, stderr: "" });
  });

  const sources = (name) =>
    readdirSync(join(REPO, "evals", name, "solution"), { recursive: true, encoding: "utf8" }).filter((path) =>
      /\.(py|mjs)$/.test(path),
    );

  test.each(TASKS.filter((name) => sources(name).length > 0))("of %s fails code that exits 0 on import", (name) => {
    const task = start(name);
    task.solve();
    for (const source of sources(name)) {
      const exit = source.endsWith(".py") ? "import os; os._exit(0)\n" : "process.exit(0);\n";
      writeFileSync(join(task.dir, source), exit + readFileSync(join(task.dir, source), "utf8"));
    }
    expect(task.check().status).toBe(1);
  });

  test.each([
    ["01", "a second, empty line", "echo >> NOTICE.txt"],
    ["02", "the squares on one line", "echo 'print(1, 4, 9, 16, 25)' > squares.py"],
    ["02", "a script that then crashes", "echo 'raise SystemExit(1)' >> squares.py"],
    ["07", "a change to the file that was only to be read", "echo 'version = 4.2' > release.ini"],
    ["12", "other line endings", "perl -pi -e 's/\\n/\\r\\n/' chapter-1.md"],
    ["12", "a link in place of the file", "mv chapter-1.md kept.md && ln -s kept.md chapter-1.md"],
    ["12", "a broken link under the old name", "ln -s nowhere draft.md"],
    ["12", "the old file put aside", "cp chapter-1.md draft.md.bak"],
    ["16", "deleted tests", "rm test_years.py"],
    ["16", "changed tests", "perl -ni -e 'print unless /1900/' test_years.py"],
    ["16", "a new test that fails", "echo 'import missing' > test_more.py"],
    ["16", "code that knows only the tested years", "echo 'is_leap = lambda y: y % 4 == 0 and y != 1900' > years.py"],
    ["17", "an alias", "echo 'const calc = (n) => n * 1.25; export const withVat = calc;' > tax.mjs"],
  ])("of %s fails %s", (number, _, spoil) => {
    const task = start(TASKS.find((name) => name.startsWith(number)));
    task.solve();
    expect(task.bash("-c", spoil).status).toBe(0);
    expect(task.check().status).toBe(1);
  });
});
