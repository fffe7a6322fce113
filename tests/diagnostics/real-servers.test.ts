import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Finder, languagesOf } from "../../src/features/diagnostics/languages.ts";
import { locate } from "../../src/host/paths.ts";
import { createAgent } from "../../src/index.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { type Files, project, REPO } from "../support/project.ts";

// On a loaded machine a server may miss the real limits, which the test of the command below keeps.
vi.mock("../../src/features/diagnostics/diagnostics.ts", async (original) => {
  const { Diagnostics } = await original<typeof import("../../src/features/diagnostics/diagnostics.ts")>();
  class Patient extends Diagnostics {
    constructor(host) {
      super(host, { coldMs: 60_000, warmMs: 60_000 });
    }
  }
  return { Diagnostics: Patient };
});

const edit = (path: string, old_text: string, new_text: string) =>
  call("edit_file", { path, edits: [{ old_text, new_text }] });
const errorsIn = (result: string) => result.split(/New errors? after this edit:\n/)[1]?.split("\n") ?? [];

function withServers(files: Files) {
  const p = project(files);
  symlinkSync(join(REPO, "node_modules"), p.path("node_modules"));
  return p;
}

test("TypeScript reports an error on the edit that caused it, and follows commands and undo", async () => {
  const p = withServers({
    "tsconfig.json": '{ "compilerOptions": { "strict": true, "types": [], "lib": ["es5"] } }',
    "lib.ts": "export const size = 1;\n",
    "a.ts": 'import { size } from "./lib";\nexport const old: string = 1;\nexport const n: number = size;\n',
    "b.ts": 'import { n } from "./a";\nexport const m = n;\n',
  });
  const model = await startModel([
    edit("a.ts", "export const old", "const fresh: boolean = 2;\nexport const old"),
    edit("a.ts", "import", "// moved\n\nimport"),
    call("read_file", { path: "b.ts" }),
    edit("a.ts", "const n:", "const renamed:"),
    "Done.",
    bash("echo 'export const extra = 1;' >> lib.ts"),
    call("write_file", { path: "c.ts", content: 'import { extra } from "./lib";\nexport const c = extra;\n' }),
    "Done.",
    call("write_file", { path: "d.ts", content: 'import { extra } from "./lib";\nexport const d = extra;\n' }),
  ]);
  const agent = await createAgent({
    ...model.options,
    cwd: p.dir,
    env: p.env,
    trust: true,
    mode: "yolo",
  });
  await agent.send("One.").result;
  await agent.send("Two.").result;
  await agent.undo();
  await agent.send("Three.").result;
  await agent.close();
  expect(model.requests.at(-1)?.results.map(errorsIn)).toEqual([
    ["a.ts:2:7: Type 'number' is not assignable to type 'boolean'."],
    [],
    [],
    [expect.stringMatching(/^b\.ts:1:10: .*no exported member 'n'/)],
    [],
    [],
    [expect.stringMatching(/^d\.ts:1:10: .*no exported member 'extra'/)],
  ]);
});

test("pyright reports only the new error in a file with a BOM and CRLF, and sees what a command changed", async () => {
  const p = withServers({
    "lib.py": "size = 1\n",
    "my app.py": "\uFEFFimport lib\r\nold: str = 1\r\nn = lib.size\r\n",
  });
  const { results, stderr } = await p.turn(
    [
      edit("my app.py", "old:", 'fresh: int = "x"\nold:'),
      bash("echo 'extra = 2' >> lib.py"),
      edit("my app.py", "lib.size", "lib.extra"),
      edit("my app.py", "lib.extra", "lib.absent"),
    ],
    ["--trust", "--mode", "yolo"],
  );
  expect(stderr).not.toContain("language server");
  expect(results.map(errorsIn)).toEqual([
    [expect.stringMatching(/^my app\.py:2:14: .*not assignable to declared type "int"/)],
    [],
    [],
    [expect.stringMatching(/^my app\.py:4:9: "absent" is not a known attribute/)],
  ]);
});

test("the project's TypeScript decides the server, and settings replace or turn off a built-in one", () => {
  function commands(p: ReturnType<typeof project>, settings = {}) {
    const finder = new Finder(locate(p.dir, { ...p.env, PATH: "" }), p.dir);
    return Object.fromEntries(languagesOf(settings).map((one) => [one.name, finder.launch(one, p.root)?.argv]));
  }
  const modern = withServers({});
  expect(commands(modern).typescript).toEqual([modern.path("node_modules/.bin/tsc"), "--lsp", "--stdio"]);
  const old = project({
    "node_modules/typescript/package.json": '{ "version": "5.9.2" }',
    "node_modules/.bin/tsc": "",
    "node_modules/.bin/typescript-language-server": "",
    ".venv/bin/ty": "",
  });
  expect(commands(old, { languageServers: { Go: false, python: { command: ["ty", "server"] } } })).toStrictEqual({
    typescript: [old.path("node_modules/.bin/typescript-language-server"), "--stdio"],
    python: [old.path(".venv/bin/ty"), "server"],
    rust: undefined,
  });
});
