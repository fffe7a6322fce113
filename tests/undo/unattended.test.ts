import { watch } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { many, snapshot, YOLO } from "./support.ts";

const until = (name: string) => `until [ -e ../${name} ]; do sleep 0.02; done`;

test("what a job changes while the model waits for it goes back", async () => {
  const p = project({ gone: "1\n", f: "1\n" });
  const before = snapshot(p.dir);
  const isWaiting = "[ $(cat ../home/.local/share/zencode/projects/*/sessions/*/calls/*.json | grep -c call_1_0) = 1 ]";
  const job = `until ${isWaiting}; do sleep 0.02; done 2>/dev/null; rm gone; echo 2 > f`;
  const { result } = await p.turn([bash(job, { background: true }), call("job", { action: "wait" })], YOLO);
  expect(result.changedFiles).toEqual(["f", "gone"]);
  await p.run(["undo", "--yes"]);
  expect(snapshot(p.dir)).toEqual(before);
});

test("what changes beside a job while the model thinks is listed, and goes back only by name", async () => {
  const p = project({ gone: "1\n", mine: "1\n", both: "1\n" });
  const meanwhile = async () => {
    p.write({ "../go": "", mine: "2\n" });
    await eventually(() => p.exists("../done"));
    return "Done.";
  };
  const job = `${until("go")}; rm gone; echo job >> new; echo job >> both; touch ../done`;
  const write = (path: string) => call("write_file", { path, content: "tool\n" });
  await p.turn([bash(`echo 2 > both; (${job}) &`), write("new"), write("other"), meanwhile], YOLO);

  const { stdout } = await p.run(["undo", "--dry-run"]);
  expect(stdout.match(/\w+(?=: changed while a background job ran)/g)).toEqual(["both", "gone", "mine", "new"]);
  await p.run(["undo", "gone", "both", "new", "--yes"]);
  await p.run(["undo", "--yes"]);
  expect(["gone", "both", "mine"].map(p.read)).toEqual(["1\n", "1\n", "2\n"]);
  expect(["new", "other"].map(p.exists)).toEqual([false, false]);
});

test("a large folder that a job names comes back, though it goes after the call has ended", async () => {
  const p = project({ ...many("data"), ".gitignore": "data\n" });
  const before = snapshot(p.dir);
  const meanwhile = async () => {
    p.write({ "../go": "" });
    await eventually(() => p.exists("../done"));
    return "Done.";
  };
  const job = bash(`${until("go")}; rm -r data; touch ../done`, { background: true });
  await p.turn([job, bash("sleep 0"), meanwhile], YOLO);
  expect(p.exists("data")).toBe(false);
  await p.run(["undo", "data", "--yes"]);
  expect(snapshot(p.dir)).toEqual(before);
});

test.each([".tmp", "big"])("killed during write_file as %s appears, undo leaves no trace of it", async (ending) => {
  const p = project({ "folder/kept": "1\n" });
  const before = snapshot(p.dir);
  const write = call("write_file", { path: "folder/big", content: "a line of text\n".repeat(50_000) });
  const model = await startModel([write, { hang: true }]);
  const run = p.start(["-p", "Do it.", "--context-window", "1000000", ...model.args]);
  const watcher = watch(p.path("folder"), (_, name) => name?.endsWith(ending) && run.child.kill("SIGKILL"));
  onTestFinished(() => watcher.close());
  expect((await run.done).signal).toBe("SIGKILL");
  await p.run(["undo", "--yes"]);
  expect(snapshot(p.dir)).toEqual(before);
});

test("a long report folds the fullest folders, and an empty one points to earlier sessions", async () => {
  const p = project({ "src/a": "1\n", "src/b": "1\n" });
  const command = "mkdir node_modules; touch node_modules/{1..60}; echo 2 | tee src/a src/b";
  const { result } = await p.turn([bash(command)], YOLO);
  await p.turn([]);
  expect((await p.run(["undo", "--yes"])).stderr).toContain("--session ID");
  expect((await p.run(["undo", "--yes", "--session", result.sessionId])).stdout).toContain(
    "  remove   60 files in node_modules/\n  change   src/a\n  change   src/b\n",
  );
});
