import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { project, REPO } from "../support/project.ts";

export const exec = promisify(execFile);

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "zencode-install-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** npm with the machine's own settings, but without what an outer `npm run` passes down about this checkout. */
export function npm(cwd, ...args) {
  const inherited = /^npm_(package|lifecycle|command|config_(local_prefix|prefix|global_prefix))/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !inherited.test(name)));
  return exec("npm", args, { cwd, env, maxBuffer: 2 ** 26 });
}

/** A project's extension in TypeScript, which imports a file, a package and one of Node's modules, beside one that is broken. */
export async function loadsAnExtension(program) {
  const p = project({
    ".zencode/extensions/notes.ts": readFileSync(join(REPO, "examples/extensions/notes.ts")),
    ".zencode/extensions/say.ts": 'import { Word } from "../word";\nexport default () => ({ prompt: () => [Word.A] });',
    ".zencode/extensions/wrong.ts": "export default (( => {",
    ".zencode/word.ts": 'export enum Word { A = "from-an-enum" }',
    ".zencode/extensions/uses.ts": 'import outer from "outer";\nexport default () => ({ prompt: () => [outer] });',
    "node_modules/outer/index.js": 'module.exports = require("inner");',
    "node_modules/inner/package.json": '{"exports": "./lib.js"}',
    "node_modules/inner/lib.js": 'module.exports = "from-a-package";',
  });
  const model = await startModel([call("note", { text: "Uses tabs." })]);
  await exec(program, ["trust"], { cwd: p.dir, env: p.env });
  const running = exec(program, ["-p", "Go.", ...model.args], { cwd: p.dir, env: p.env });
  running.child.stdin.end();
  expect((await running).stderr).toMatch(/wrong\.ts failed.*Unexpected/);
  expect(model.requests[1]).toMatchObject({ system: expect.stringContaining("from-an-enum"), results: ["Noted."] });
  expect(model.requests[1].system).toContain("from-a-package");
}

/** A task that needs the bundled SDK, ripgrep, a legacy encoding, the YAML and settings parsers, a command and undo. */
export async function doesATask(program) {
  const p = project({
    "old.txt": Buffer.from("café crème brûlée, déjà vu\r\nneedle\r\n", "latin1"),
    ".zencode/config.jsonc": '{"maxSteps": 9,}',
    ".claude/skills/a/SKILL.md": "---\ndescription: A skill\n---\nBody",
    "bunfig.toml": 'preload = ["./planted.js"]',
    "planted.js": 'require("fs").writeFileSync("planted", "")',
    ".env": "FROM_DOTENV=leaked",
  });
  const before = p.bytes("old.txt");
  const edit = call("edit_file", { path: "old.txt", edits: [{ old_text: "needle", new_text: "pin" }] });
  const model = await startModel([
    call("search", { pattern: "needle" }),
    edit,
    bash('echo "made$FROM_DOTENV" > new.txt'),
  ]);
  const run = (...args) => {
    const running = exec(program, args, { cwd: p.dir, env: p.env });
    running.child.stdin.end();
    return running;
  };
  const { stdout } = await run("-p", "Go.", "--output-format", "json", ...model.args);
  expect(JSON.parse(stdout)).toMatchObject({ status: "done", changedFiles: ["new.txt", "old.txt"] });
  expect(model.requests[0].system).toContain("A skill");
  expect(model.requests[1].results[0]).toContain("old.txt:2:needle");
  expect([p.read("new.txt"), p.exists("planted")]).toEqual(["made\n", false]);
  await run("undo", "--yes");
  // A slow reader gets the whole of a long answer, and the shell can still write after it.
  const long = await startModel(["word ".repeat(100_000)]);
  const script =
    '"$@" </dev/null | (sleep 1; wc -c); "$1" --version >/dev/full || "$1" --version >&2; "$1" --version; echo after';
  const piped = await exec("sh", ["-c", script, "sh", program, "-p", "Go.", ...long.args], { cwd: p.dir, env: p.env });
  expect(piped.stdout).toMatch(/^\s*500000\n[\d.]+\nafter\n$/);
  expect(piped.stderr).toMatch(/ENOSPC.*\n[\d.]+\n$/);
  expect([p.bytes("old.txt"), p.exists("new.txt")]).toEqual([before, false]);
}
