import { appendFileSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hideKeyShapes } from "../../src/util/key-shapes.ts";
import { logOf, placeOf } from "../sessions/support.ts";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { launch, session } from "../tui/session.ts";
import { inspect } from "./support.ts";

const SHAPED = `sk-ant-${"made0up".repeat(5)}`;

test("the page is private, outside the workspace, and holds no key", async () => {
  const [inEnv, inFile] = ["made-up-key-in-the-environment", "made-up-key-in-a-file"];
  const work = project({ "notes.txt": `${inEnv}\n${inFile}\n${SHAPED}\n` });
  const script = [
    bash(`: ${`${inFile} `.repeat(20)}`),
    call("task", { prompt: `${inEnv} `.repeat(20) }),
    "Report.",
    bash("cat notes.txt; echo PASSWORD=$((6*7))x > .env.local"),
    call("write_file", { path: SHAPED, content: `\n${SHAPED}` }),
  ];
  // The turn's title ends inside the key.
  const { result } = await work.turn(script, ["--mode", "yolo"], { prompt: `${"x".repeat(184)} ${inEnv}` });
  work.write({ ".env": `GEMINI_API_KEY=${inFile}\n` });
  const { path, html, stderr } = await inspect(work, [result.sessionId.slice(0, 4), "-C", work.dir], {
    cwd: work.home,
    env: { OPENAI_API_KEY: inEnv },
  });
  expect([path, stderr]).toEqual([join(placeOf(work).projectDir, "pages", `${result.sessionId}.html`), ""]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(html).toContain("[key hidden]\\n[key hidden]\\n[key hidden]");
  expect(html.match(/.{0,40}(made-up-|made0up|PASSWORD=42x)/)?.[0]).toBeUndefined();
});

test.each([
  [`KEY=${SHAPED}.`, "KEY=[key hidden]."],
  [`"a\\n${SHAPED}"`, '"a\\n[key hidden]"'],
  [`\x1b[1;31m${SHAPED}`, "\x1b[1;31m[key hidden]"],
  [`?key=AIza${"x".repeat(35)}&ghp_${"x".repeat(36)}`, "?key=[key hidden]&[key hidden]"],
  ["task-with-a-very-long-name-in-a-path", "task-with-a-very-long-name-in-a-path"],
])("key shapes in %j", (text, hidden) => expect(hideKeyShapes(text)).toBe(hidden));

test("wrong usage is explained and loses nothing, and a damaged session is shown as far as it goes", async () => {
  const work = project({ "main.ts": "precious" });
  const refusal = async (...args) => {
    const { code, stdout, stderr } = await work.run(["inspect", ...args]);
    expect([code, stdout]).toEqual([2, ""]);
    return stderr;
  };
  expect(await refusal()).toContain("There is no session in");
  const { result } = await work.turn([call("task", { prompt: "Look." })]);
  expect(await refusal("--out", "main.ts")).toContain("not a web page");
  expect(await refusal("--out", ".")).toContain("not a regular file");
  expect(await refusal("--out", "no/page.html")).toContain("its folder does not exist");
  expect(work.read("main.ts")).toBe("precious");

  const log = logOf(work, result.sessionId);
  appendFileSync(log, "not json\n");
  rmSync(join(placeOf(work).projectDir, "subagents"), { recursive: true });
  const before = readFileSync(log, "utf8");
  const { path, stderr, steps } = await inspect(work, ["--out", "my page.html"]);
  expect(path).toBe(work.path("my page.html"));
  expect(stderr).toMatch(/is damaged.*\n.*subagent \w+ is missing/);
  expect(steps).toHaveLength(2);
  expect(readFileSync(log, "utf8")).toBe(before);
});

test("--trace tells each request, reply, call and result on stderr", async () => {
  const work = project({ "a.txt": "hello" });
  const last = { text: `\x1b[2JAll\ndone ${SHAPED}`, usage: { input: 2000, cached: 1500, output: 30 } };
  const script = [
    call("task", { prompt: "Look.", read_only: true }),
    call("read_file", { path: "a.txt" }),
    "Seen.",
    last,
  ];
  const { stderr, result } = await work.turn(script, ["--trace"]);
  expect(result.status).toBe("done");
  const lines = stderr
    .trimEnd()
    .split("\n")
    .map((line) => line.replace(/^ *\d+\.\d\ds /, ""));
  expect(lines.map((line) => /^( {4}#1 )?\w+/.exec(line)?.[0])).toEqual([
    ...["turn", "prompt", "context", "request", "reply", "call", "subagent"],
    ...["prompt", "context", "request", "reply", "call", "result", "request", "reply"].map((what) => `    #1 ${what}`),
    ...["subagent", "result", "request", "reply", "end"],
  ]);
  expect(lines[12]).toMatch(/result {3}read_file · ok · [\d.]+m?s · \d+ bytes$/);
  expect(lines.at(-2)).toMatch(/s · \d+ bytes · 2k tokens in \(75% cached\), 30 out · All done \[key hidden\]$/);
});

test("--trace leaves stdout as it is in text and plain mode, and tells of approvals", async () => {
  const model = await startModel(({ results }) =>
    results.length ? "Done." : call("write_file", { path: "a", content: "" }),
  );
  const text = await project().run(["-p", "Go.", "--trace", ...model.args]);
  expect(text.stdout).toBe("Done.\n");
  expect(text.stderr.match(/write a/g)).toHaveLength(1);
  const plain = await project().run(["--plain", "--trace", "--mode", "ask", ...model.args], { stdin: "Go.\ny\n" });
  expect(plain.stdout).not.toMatch(/request|result/);
  expect(plain.stderr).toMatch(/approval once.*result {3}write_file · ok/s);
});

test("--trace says what a denied call was, and what each attempt does", async () => {
  const denied = await project().turn([call("bash", { command: "git push" })], ["--trace"]);
  expect(denied.stderr).toMatch(/result {3}bash · git push · denied/);
  const script = [call("write_file", { path: "a", content: "a" })];
  const tried = await project().turn(script, ["--trace", "--attempts", "1", "--verify", "test -f a"]);
  expect(tried.stderr).toMatch(
    /activity Attempt 1: write a\n.*activity Attempt 1: check passed\n.*attempts \S+ tokens in/s,
  );
});

test("in the terminal UI, /inspect writes the page, and --trace needs stderr to go elsewhere", async () => {
  const work = project();
  await launch(work, { args: ["--trace"] }).see("2> trace.log");
  const terminal = await session(["Hello."], {
    work,
    args: ["--trace"],
    under: ["sh", "-c", 'exec "$@" 2> ../trace.log', "sh"],
  });
  await terminal.enter("/inspect");
  await terminal.see("nothing to inspect");
  await terminal.turn("Hi there");
  await terminal.enter("/inspect page.html");
  await terminal.see("file://");
  expect(work.read("page.html")).toContain("Hi there");
  await eventually(() => /reply .*Hello\./.test(work.read("../trace.log")));
  expect(terminal.text()).not.toContain("request");
});
