import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { firstFailure, testCommandIn } from "../../src/features/coach/tests.ts";
import { asText } from "../../src/models/text/prompt.ts";
import { partsOf } from "../../src/models/text/read.ts";
import { startModel } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { project } from "../support/project.ts";

const props = (carries) => ({
  default_generation_settings: { n_ctx: 32768 },
  chat_template_caps: { supports_tools: true, supports_tool_calls: carries },
});
const block = (path, content) => `File: ${path}\n\`\`\`\n${content}\`\`\``;
const CALC = {
  "src/calc.py": "def double(x):\n    return x + 2\n",
  "test_calc.py":
    "import unittest\nfrom src.calc import double\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(double(5), 10)\n",
};
const FIX = "The tests fail (python3 -m unittest). Fix calc.py.";
const doubling = (body) => `New approach: Multiply.\n${block("src/calc.py", `def double(x):\n    return ${body}\n`)}`;

async function turn(p, prompt, script, { carries = false, args = [] } = {}) {
  const model = await startModel(script, { pages: { "/props": props(carries) } });
  const run = await p.run(["-p", prompt, "--output-format", "json", ...model.args, ...args]);
  return { ...run, result: JSON.parse(run.stdout), requests: model.requests };
}

describe("a server whose template cannot carry calls", () => {
  test("gets tools as text under a grammar, whatever window is given, and its files and calls are run", async () => {
    const p = project({ "old.txt": "needle\n" });
    const search = '<tool_call>\n{"name": "search", "arguments": {"pattern": "needle"}}\n</tool_call>';
    const script = [
      `${block("a.py", 'print("\\n")\n')}\n\n${block("b/c.py", "pass\n")}`,
      search,
      "Answer: Both exist.",
    ];
    const { result, requests } = await turn(p, "Make two files.", script, { args: ["--context-window", "20000"] });
    expect([p.read("a.py"), p.read("b/c.py")]).toEqual(['print("\\n")\n', "pass\n"]);
    expect(result).toMatchObject({ status: "done", text: "Both exist." });
    expect(requests[0].body).toMatchObject({ grammar: expect.stringMatching(/^root ::=/), temperature: 0 });
    expect(requests[0].body.tools).toBeUndefined();
    expect(requests[2].history.map(({ role }) => role).join(" ")).toBe("system user assistant user assistant user");
    expect(requests[2].prompts.at(-1)).toContain("old.txt:1:needle");
  });

  test.each([
    ["Write a sorter in src/sort.py, with no I/O.", false],
    ["Write a sorter in `/tmp/sort.py`.", true],
  ])("may start a file's path with a slash only if the user did: %s", async (prompt, may) => {
    const { requests } = await turn(project(), prompt, [block("a.py", "pass\n"), "Answer: Done."]);
    expect(/^path-start ::= .*\/]$/m.test(requests[0].body.grammar)).toBe(!may);
    expect(requests[1].prompts.at(-1)).toContain("That is saved.");
  });

  test("gets a named file saved where the prompt says, and not in a folder that it made up", async () => {
    const p = project({ "src/old.txt": "" });
    const written = ["workspace/a.txt", "~/b.txt", "app/lib/c.txt", "src/d.txt", "notes/e.txt", "own/f.txt"];
    const script = [written.map((path) => block(path, "x\n")).join("\n\n"), "Answer: Done."];
    await turn(p, "Create a.txt, b.txt, lib/c.txt and d.txt, then e.txt in a Notes folder, and one more.", script);
    const saved = ["a.txt", "b.txt", "lib/c.txt", "src/d.txt", "notes/e.txt", "own/f.txt"];
    expect([...saved, "workspace", "app"].filter((path) => p.exists(path))).toEqual(saved);
  });

  test("is also known by its refusal, and half a file is never written", async () => {
    const p = project();
    const error = { message: "registry.ollama.ai/library/gemma3:1b does not support tools" };
    const refusal = { raw: (response) => response.writeHead(400).end(JSON.stringify({ error })) };
    const script = [
      refusal,
      "File: half.txt\n```\none\n",
      block("half.md", "Run:\n```\nmake\n```\n"),
      `**File:** \`a.txt\`\n\n\`\`\`text\nwhole\n\`\`\`\nDone!`,
    ];
    const { result } = await p.turn(script);
    expect([result.status, p.exists("half.txt") || p.exists("half.md"), p.read("a.txt")]).toEqual([
      "done",
      false,
      "whole\n",
    ]);
  });

  test("is known from the start when it is Ollama", async () => {
    const pages = { "/api/ps": { models: [] }, "/api/show": { capabilities: ["completion"] } };
    const model = await startModel(["Answer: Teal."], { pages });
    await project({ "colour.txt": "teal\n" }).run(["-p", "Which colour is in colour.txt?", ...model.args]);
    expect(model.requests.map(({ prompts }) => prompts[0])).toEqual([expect.stringContaining("teal")]);
  });

  test("any text that is written as a file is read back the same", () => {
    const tool = {
      name: "write_file",
      description: "",
      parameters: {
        type: "object",
        properties: { path: { type: "string" }, content: { type: "string" } },
        required: ["path", "content"],
      },
    };
    const line = fc.constantFrom(
      "",
      "x = 1",
      "  `a`",
      "```",
      "```js",
      "File: b.txt",
      "Answer: no",
      "<tool_call>",
      "é\t",
    );
    fc.assert(
      fc.property(fc.array(line, { minLength: 1 }), (lines) => {
        const input = JSON.stringify({ path: "a b.md", content: `${lines.join("\n")}\n` });
        const [{ parts }] = asText([{ role: "assistant", parts: [{ type: "call", name: "write_file", input }] }]);
        expect(partsOf(parts[0].text, [tool])).toMatchObject([{ name: "write_file", input }]);
      }),
      { seed: 14 },
    );
  });
});

describe.skipIf(lacksProgram("bwrap") || lacksProgram("python3"))("a model that cannot carry calls", () => {
  test("starts with the folder and the named file, and is shown each failure", async () => {
    const p = project(CALC);
    const { result, requests } = await turn(p, FIX, [
      doubling("(x * 3)"),
      doubling("x * 2  # mended"),
      "Answer: Fixed.",
    ]);
    expect(requests[0].prompts[0]).toMatch(/test_calc\.py.*return x \+ 2.*Fix calc\.py\.\s+Make the change now\.$/s);
    expect(requests[0].body.grammar).not.toContain("Answer:");
    expect(requests[1].prompts.at(-1)).toMatch(/15 != 10.*src\/calc.py is wrong/s);
    expect(requests[1].body.grammar).toMatch(/^root ::= .*"File: " \("src\/calc.py" any-block\)/);
    expect(requests[2].body.grammar).toMatch(/^root ::= "Answer:"/);
    expect(result).toMatchObject({
      status: "done",
      text: "Fixed.",
      changedFiles: expect.arrayContaining(["src/calc.py"]),
    });
  });

  test("is stopped after three changes that fail, starts afresh after a copy, and cannot claim that they pass", async () => {
    const tries = await turn(project(CALC), FIX, ({ index }) => doubling(`x * ${30 * 10 ** index}`));
    expect([tries.requests.length, tries.result.status]).toEqual([3, "limit"]);
    expect(tries.requests.map(({ body }) => body.temperature > 0)).toEqual([false, false, true]);
    const copy = await turn(project(CALC), FIX, [doubling("x + 2")]);
    expect(copy.requests[1].prompts.at(-1)).toContain("from scratch");
    expect(copy.requests[1].body.grammar).toContain('"New approach:"');
    const claims = await turn(project(CALC), FIX, [doubling("0"), "Answer: They pass.", "Answer: They do."]);
    expect([claims.result.status, claims.result.error]).toEqual(["limit", expect.stringContaining("still failing")]);
  });

  test("is shown the failure first when no file is named", async () => {
    const { requests } = await turn(project(CALC), "Why does `python3 -m unittest` fail?", ["Answer: It adds."]);
    expect(requests.map(({ prompts }) => prompts[0])).toEqual([expect.stringContaining("7 != 10")]);
  });

  test("is not blamed for tests that the prompt does not name, nor taken to repeat itself when they do", async () => {
    const p = project({ Makefile: "test:\n\t@echo broken before; exit 1\n" });
    const script = ({ index }) => (index < 7 ? block(`f${index}.txt`, "x\n") : "Answer: Written.");
    const { result, requests } = await turn(p, "Write seven files.", script);
    expect([result.status, p.exists("f6.txt")]).toEqual(["done", true]);
    expect(requests.at(-1).prompts.at(-1)).toMatch(/broken before.*If your change is the cause/s);
    expect(requests.at(-1).raw).not.toContain("You are repeating");
  });

  test("cannot replace a file of which it has seen only a page", async () => {
    const long = Array.from({ length: 3000 }, (_, line) => `line ${line}\n`).join("");
    const p = project({ "long.txt": long });
    const read = '<tool_call>\n{"name": "read_file", "arguments": {"path": "long.txt"}}\n</tool_call>';
    const { requests } = await turn(p, "Change the first line.", [read, block("long.txt", "line zero\n")]);
    expect([p.read("long.txt"), requests[2].prompts.at(-1)]).toEqual([long, expect.stringContaining("use edit_file")]);
  });

  test("that writes a file as it was is asked for the change, and once it has made it, for its answer", async () => {
    const script = ["a\n", "b\n", "b\n"].map((text) => block("x.txt", text));
    const { requests } = await turn(project({ "x.txt": "a\n" }), "Put b in x.txt.", script);
    expect(requests[1].prompts.at(-1)).toContain("nothing has changed");
    expect(requests[3].body.grammar).toMatch(/^root ::= "Answer:"/);
  });

  test("is sent back once when it prints code and saves none", async () => {
    const p = project();
    const { requests } = await turn(p, "Write hi.py.", [
      "Answer: Here:\n```\nprint(1)\n```",
      block("hi.py", "print(1)\n"),
    ]);
    expect([p.read("hi.py"), requests[1].prompts.at(-1)]).toEqual([
      "print(1)\n",
      expect.stringContaining("No file has"),
    ]);
  });

  test("is given a file that it tried to replace unseen, but none that the rules deny", async () => {
    const p = project({ "notes.txt": "keep me\n", "private.txt": "hidden words\n" });
    const args = ["--deny", "read(private.txt)"];
    const { requests } = await turn(p, "Mind private.txt, and add a note.", [block("notes.txt", "new\n")], { args });
    expect([p.read("notes.txt"), requests[1].prompts.at(-1)]).toEqual([
      "keep me\n",
      expect.stringContaining("keep me"),
    ]);
    expect(requests[1].raw).not.toContain("hidden words");
  });
});

test("a model that carries calls gets no coaching", async () => {
  const { requests } = await turn(project(CALC), FIX, ["Here:\n```\nx * 2\n```"], { carries: true });
  expect(requests.map(({ history, prompts }) => [history.length, prompts])).toEqual([[2, [FIX]]]);
  expect(requests[0].body.grammar).toBeUndefined();
});

test.each([
  ["Fix it (python3 -m unittest).", "python3 -m unittest"],
  ["`cd web && npm test` fails", "cd web && npm test"],
  ["Make `uv run pytest -x tests/a.py` pass", "uv run pytest -x tests/a.py"],
  ["What is in pytest.ini? (pytest is slow)", undefined],
  ["Write a script to make test data", undefined],
])("the test command in %j is %j", (prompt, command) => {
  expect(testCommandIn(prompt)).toBe(command);
});

test.each([
  ["a failed build", "# app\n./a.go:3:2: undefined: x\nFAIL\tapp [build failed]\nFAIL", "undefined: x"],
  [
    "pytest",
    "F\n=== FAILURES ===\n____ test_a ____\n\n    def test_a():\n>       assert f() == 2\nE       assert 1 == 2\n\nt.py:4: AssertionError\n____ test_b ____\nE   other",
    "assert 1 == 2",
  ],
  ["Go", "--- FAIL: TestA (0.00s)\n    a_test.go:9: got 1, want 2\n--- FAIL: TestB\n    other\nFAIL", "got 1, want 2"],
  [
    "Cargo",
    "running 2 tests\n---- a stdout ----\nthread 'a' panicked at src/lib.rs:9:5:\nassertion failed\n  left: 1\n right: 2\n---- b stdout ----\nother",
    "left: 1\n right: 2",
  ],
  [
    "TAP",
    "ok 1 - fine\nnot ok 2 - a\n  ---\n  duration_ms: 1\n  failureType: 'testCodeFailure'\n  error: |-\n    Expected values to be strictly equal:\n    1 !== 2\n  code: 'ERR_ASSERTION'\n  name: 'AssertionError'\nnot ok 3 - other",
    "1 !== 2",
  ],
])("the first failure in the output of %s is found", (_, output, reason) => {
  expect(firstFailure(output)).toContain(reason);
  expect(firstFailure(output)).not.toContain("other");
});
