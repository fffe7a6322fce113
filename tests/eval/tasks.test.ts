import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lacksProgram } from "../support/needs.ts";
import { project, REPO } from "../support/project.ts";

const TASKS = readdirSync(join(REPO, "evals"));

test("there are at least 20 tasks", () => {
  expect(TASKS.length).toBeGreaterThanOrEqual(20);
});

test.skipIf(lacksProgram("python3")).each(TASKS)("%s fails as it starts, and passes when solved", (name) => {
  const { dir, env } = project();
  const part = (path) => join(REPO, "evals", name, path);
  const check = () =>
    spawnSync("bash", [part("check/run.sh")], {
      cwd: dir,
      encoding: "utf8",
      env: { ...env, CHECK_DIR: part("check"), PYTHONDONTWRITEBYTECODE: "1" },
    });
  if (existsSync(part("files"))) cpSync(part("files"), dir, { recursive: true });
  expect(check().status).toBe(1);

  cpSync(part("solution"), dir, { recursive: true });
  const removed = existsSync(part("solution-removes.txt")) ? readFileSync(part("solution-removes.txt"), "utf8") : "";
  for (const path of removed.split("\n").filter(Boolean)) rmSync(join(dir, path));
  expect(check()).toMatchObject({ status: 0, stderr: "" });
});
