import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { version } from "../../package.json";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";

const write = call("write_file", { path: "deep/a.txt", content: "a" });

test("text puts only the answer on stdout, and no control sequence anywhere", async () => {
  const p = project();
  const model = await startModel([
    { ...write, text: "First this." },
    bash("printf '\\033]0;x\\007'; \u001b[2J"),
    "The \u001b[31manswer\u009b.\n\u001b[0m",
  ]);
  const run = await p.run(["-p", "Go.", "--mode", "yolo", ...model.args]);
  expect(run).toMatchObject({ code: 0, stdout: "The answer.\n" });
  expect(run.stderr).toMatch(/→ .*deep\/a.txt\n.*✓ write_file/);
  expect(run.stderr).toContain("1 file changed (deep/a.txt)");
  expect(run.stderr).not.toMatch(/[\u001b\u0007]/);
});

test("json is the contract's object, and the last line of stream-json", async () => {
  const { result } = await project().turn([write]);
  expect(result).toEqual({
    ...{ type: "result", status: "done", text: "Done.", sessionId: expect.any(String), costUsd: null, lost: [] },
    ...{ usage: expect.objectContaining({ output: 20 }), changedFiles: ["deep/a.txt"], denied: [], verification: null },
    evidence: null,
  });
  const model = await startModel([write]);
  const { stdout } = await project().run(["-p", "Go.", "--output-format", "stream-json", ...model.args]);
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(Object.keys(events.at(-1))).toEqual(Object.keys(result));
  expect(events.map(({ type }) => type)).toEqual(
    expect.arrayContaining(["turn_start", "text_delta", "call_start", "change", "turn_end"]),
  );
});

test("piped input is the prompt or is appended to it, and a silent pipe does not hang", async () => {
  const p = project();
  const model = await startModel([]);
  await p.run(model.args, { stdin: "\ufeff只有管道\n" });
  await p.run(["-p", "- a list item", ...model.args], { stdin: "piped" });
  await p.run([...model.args, "-p", "undo"], { stdin: "open" });
  expect(model.requests.map(({ prompts }) => prompts)).toEqual([["只有管道"], ["- a list item\n\npiped"], ["undo"]]);
  const flood = await p.run(model.args, { stdin: Buffer.alloc(17 * 2 ** 20, "a") });
  expect(flood).toMatchObject({ code: 2, stderr: expect.stringContaining("limited to 16 MB") });
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("%s ends the turn with a result and exit %i", async (signal, code) => {
  const model = await startModel([{ text: "Half", hang: true }]);
  const run = project().start(["-p", "Go.", "--output-format", "stream-json", ...model.args]);
  await eventually(() => run.output.stdout.includes("Half"));
  run.child.kill(signal);
  const ended = await run.done;
  expect(ended.code).toBe(code);
  expect(JSON.parse(ended.stdout.trimEnd().split("\n").at(-1))).toMatchObject({ status: "aborted", text: "Half" });
});

test.skipIf(!existsSync("/dev/full"))(
  "an answer that is lost to a full disk is a failure, and a reader who leaves is not",
  async () => {
    const p = project();
    const model = await startModel([]);
    const full = await p.run(["-p", "Go.", ...model.args], { under: ["sh", "-c", '"$@" >/dev/full', "sh"] });
    expect(full).toMatchObject({ code: 1, stderr: expect.stringMatching(/output could not be written.*ENOSPC/) });
    const run = p.start(["-p", "Go.", "--output-format", "stream-json", ...model.args]);
    run.child.stdout.destroy();
    expect(await run.done).toMatchObject({ code: 0, stderr: "" });
  },
);

test("a refused request exits 1 with the cause", async () => {
  const raw = (response) => response.writeHead(400).end('{"error":{"message":"no such thing"}}');
  const { code, result, stderr } = await project().turn([{ raw }]);
  expect([code, result.status]).toEqual([1, "failed"]);
  expect(stderr).toContain("no such thing");
});

test.each([
  [["--nope"], "Unknown option '--nope'"],
  [["-p", "x", "-m"], "argument missing. See"],
  [["-p"], "There is no prompt"],
  [["-p", "x", "--mode", "fast"], "--mode must be one of"],
  [["-p", "x", "--max-steps", "1.5"], "--max-steps must be a whole number"],
  [["-p", "x", "--verify", " "], "--verify needs a value"],
  [["sessions", "src"], "For another folder, use zencode sessions -C src"],
  [["mcp", "add", "db", "npx", "-y"], "go after --. See zencode mcp --help"],
  [["-p", "x", "-C", "missing"], "does not exist"],
  [["-p", "x"], "GEMINI_API_KEY"],
])("wrong usage exits 2 with the cause and no stack: %j", async (args, cause) => {
  const run = await project().run(args);
  expect(run).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  expect(run.stderr).not.toMatch(/^\s+at /m);
});

test("--version, --help and a command's help", async () => {
  const p = project();
  expect((await p.run(["--version"])).stdout).toBe(`${version}\n`);
  expect((await p.run(["version"])).stdout).toBe(`${version}\n`);
  expect((await p.run(["--help"])).stdout).toMatch(/--output-format.*Exit status/s);
  expect((await p.run(["-C", ".", "trust", "--help"])).stdout).toMatch(/^Usage: zencode trust\n.*-C, --cwd DIR +the/s);
});
