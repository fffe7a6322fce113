import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { call, startModel } from "../support/model-server.ts";
import { COMMAND, eventually, project, REPO } from "../support/project.ts";

function acpx(work, model, args) {
  const agent = [...COMMAND, "acp", ...model.args, "--mode", "ask"].map((word) => JSON.stringify(word)).join(" ");
  const program = [join(REPO, "node_modules/.bin/acpx"), "--agent", agent, "--format", "json", ...args];
  const child = spawn(process.execPath, program, {
    cwd: work.dir,
    env: work.env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const output = { text: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output.text += text;
  });
  return { child, output, done: once(child, "close").then(([code]) => code) };
}

test("acpx completes a turn with a permission request", async () => {
  const work = project();
  const model = await startModel([call("write_file", { path: "a.txt", content: "hello\n" }), "Written."]);
  const { output, done } = acpx(work, model, ["--approve-all", "exec", "Write a.txt"]);
  expect(await done).toBe(0);
  expect(output.text).toMatch(/session\/request_permission.*"optionId":"once".*Written\..*"stopReason":"end_turn"/s);
  expect(work.read("a.txt")).toBe("hello\n");
});

test("acpx cancels a turn", async () => {
  const model = await startModel([{ text: "Thinking", hang: true }]);
  const { child, output, done } = acpx(project(), model, ["exec", "Take your time"]);
  await eventually(() => output.text.includes("Thinking"));
  child.kill("SIGINT");
  await done;
  expect(output.text).toMatch(/session\/cancel.*"stopReason":"cancelled"/s);
});
