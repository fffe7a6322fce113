import { join } from "node:path";
import { test } from "vitest";
import { REPO } from "../support/project.ts";
import { doesATask, npm, scratchFolder } from "./installed.ts";

const folder = scratchFolder();

test("the last commit installs globally from a git URL, and does a task", async () => {
  await npm(folder, "install", "--global", "--allow-git=all", "--prefix", folder, `git+file://${REPO}`);
  await doesATask(join(folder, "bin/zencode"));
});
