import { expect, onTestFinished } from "vitest";
import { bash, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { exec } from "./installed.ts";

/** SIGKILL during a command. The next run takes over the lock, names the call and does not run it again. */
export async function resumesAfterAKill(program) {
  const p = project();
  const model = await startModel([bash("echo ran >> marks; sleep 30"), "Back."]);
  const run = (...args) => {
    const running = exec(program, ["-p", "Go.", "--mode", "yolo", ...model.args, ...args], { cwd: p.dir, env: p.env });
    running.child.stdin.end();
    onTestFinished(() => void running.child.kill("SIGKILL"));
    return running;
  };
  const first = run();
  await eventually(() => p.exists("marks") && p.read("marks"));
  first.child.kill("SIGKILL");
  await expect(first).rejects.toMatchObject({ signal: "SIGKILL" });

  const { stdout, stderr } = await run("--continue");
  expect([stdout, p.read("marks")]).toEqual(["Back.\n", "ran\n"]);
  expect(stderr).toMatch(/outcome is unknown.*sleep 30/);
  expect(model.requests[1].results).toEqual([expect.stringContaining("effects are unknown")]);
}
