import { expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { filesUnder } from "../../src/host/walk.ts";
import { together } from "../support/model-server.ts";
import { project, writeFiles } from "../support/project.ts";
import { list, search, workbench } from "./calls.ts";

const texts = (results) => results.map(({ text }) => text);
const TREE = {
  ".gitignore": "\ufeffbuild/\r\n*.log\r\n/src/made.ts\r\n",
  ".github/ci.yml": "needle\n",
  "build/out.ts": "needle\n",
  "debug.log": "needle\n",
  "src/a.ts": "one\r\nneedle\r\n",
  "src/deep/b.py": "needle\n",
  "src/made.ts": "needle\n",
};
const VISIBLE = [".github/ci.yml", ".gitignore", "src/a.ts", "src/deep/b.py"];

test.each(["with", "without"])("ignore files are respected %s a repository, and dotfiles are seen", async (git) => {
  const bench = await workbench(TREE);
  if (git === "with") {
    bench.sh("git init -q; echo needle > .git/note");
    writeFiles(bench.root, { ".gitignore": "*\n" });
  }
  const results = await bench.all(
    ...[list(), list({ path: "src" }), list({ glob: "*.{ts,log}" }), list({ path: "src", glob: "src/**/*.py" })],
    ...[search("needle$"), search("needle", { glob: "*.{ts,log}" }), search("needle", { path: "src", glob: "!*.py" })],
    ...[search("needle", { path: "debug.log" }), list({ path: "build" })],
  );
  expect(texts(results)).toEqual([
    ...[VISIBLE.join("\n"), "src/a.ts\nsrc/deep/b.py", "src/a.ts", "src/deep/b.py"],
    ".github/ci.yml:1:needle\nsrc/a.ts:2:needle\nsrc/deep/b.py:1:needle",
    ...["src/a.ts:2:needle", "src/a.ts:2:needle", "debug.log:1:needle", "build/out.ts"],
  ]);
  expect((await filesUnder(locate(bench.dir, bench.env), bench.dir, new AbortController().signal)).files).toEqual(
    VISIBLE,
  );
});

test("links are named but not followed, and the user's ripgrep settings are not read", async () => {
  const work = project({ "a.txt": "needle\n" });
  writeFiles(work.root, { "out/secret": "needle\n", rgrc: "--follow\n--invert-match\n" });
  work.sh("ln -s ../out folder; ln -s ../out/secret file; mkdir empty; mkfifo pipe; git init -q");
  const env = { RIPGREP_CONFIG_PATH: `${work.root}/rgrc` };
  const calls = together(list(), search("needle"), search("x", { path: "pipe" }), list({ path: ".git" }));
  expect((await work.turn([calls], [], { env })).results).toEqual([
    "a.txt\nempty/ (empty)\nfile -> ../out/secret\nfolder -> ../out",
    "a.txt:1:needle",
    expect.stringMatching(/named pipe/),
    expect.stringMatching(/git's own data/),
  ]);
});

test("patterns and names are data", async () => {
  const bench = await workbench({
    "--files": "--version\n",
    "-d/two\nlines": "call(x)\n",
    "-": "dash\n",
    bin: "dash\0",
  });
  const results = await bench.all(
    ...[search("--version"), search("version", { path: "--files" }), search("dash", { path: "-" })],
    ...[search("call(", { path: "-d" }), search("call(?=\\()"), search("absent"), search("dash"), search("a\\nb")],
  );
  expect(texts(results)).toEqual([
    ...["--files:1:--version", "--files:1:--version", "-:1:dash"],
    expect.stringMatching(/^-d\/two\nlines:1:call\(x\)\n\n.*plain text/),
    ...["-d/two\nlines:1:call(x)", "No matches.", "-:1:dash"],
    expect.stringMatching(/^No matches.\n\n.*within one line/),
  ]);
});

test("results are bounded and ordered, and say what was left out", async () => {
  const many = Array.from({ length: 400 }, (_, n) => [`pkg/${n % 4}/f${1000 + n}`, "hit\n"]);
  const bench = await workbench({ ...Object.fromEntries(many), crowded: "hit\n".repeat(1000), long: "y".repeat(1e6) });
  const [outline, globbed, hits, long] = texts(
    await bench.all(list(), list({ glob: "f*" }), search("hit"), search("y")),
  );
  expect(outline).toMatch(/^crowded\nlong\npkg\/0\/ \(100 files\)\n(.*\n){3}\n\[402 files in all/);
  expect(globbed).toMatch(/^pkg\/0\/f1000\npkg\/0\/f1004\n.*\[100 more left out/s);
  expect(hits).toMatch(/^(crowded:\d:hit\n){5}pkg\/0\/f1000:1:hit\n.*\[Showing 200 of 1400 matches in 401 files/s);
  expect(long.length).toBeLessThan(400);
});
