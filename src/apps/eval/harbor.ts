import { cpSync, existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { entriesOf, isFolder, readTypedFile } from "../../host/files.ts";
import { ConfigError } from "../../util/errors.ts";
import type { Task } from "./tasks.ts";

/** It has Node, Python, git and a C compiler. */
const DEFAULT_IMAGE = "FROM node:22";

const TEST = `#!/bin/bash
cd /app && CHECK_DIR=/tests/check PYTHONDONTWRITEBYTECODE=1 bash /tests/check/run.sh
echo $(($? == 0)) > /logs/verifier/reward.txt
`;

/** Writes the tasks in Harbor's form. Harbor copies in `tests/` only once the agent has finished. */
export function writeHarborTasks(tasks: readonly Task[], out: string, seconds: { agent: number; check: number }): void {
  if (existsSync(out) && (!isFolder(realpathSync(out)) || entriesOf(out).length > 0))
    throw new ConfigError(`${out} is not an empty folder. Remove it, or give --harbor a new one.`);
  const twin = tasks.find(({ name }, index) => tasks.findIndex((task) => task.name === name) < index);
  if (twin) throw new ConfigError(`Two tasks are named ${twin.name}, and Harbor needs a folder for each.`);
  for (const { name, folder, prompt } of tasks) {
    const write = (path: string, text: string): void => writeFileSync(join(out, name, path), text);
    const copy = (from: string, to: string): void =>
      cpSync(realpathSync(join(folder, from)), join(out, name, to), { recursive: true, verbatimSymlinks: true });
    const hasFiles = entriesOf(join(folder, "files")).length > 0;
    const image = readTypedFile(join(folder, "Dockerfile"))?.trim() || DEFAULT_IMAGE;
    mkdirSync(join(out, name, "environment"), { recursive: true });
    if (hasFiles) copy("files", "environment/files");
    copy("check", "tests/check");
    write("environment/Dockerfile", `${image}\nWORKDIR /app\n${hasFiles ? "COPY files/ /app/\n" : ""}`);
    write("instruction.md", `${prompt}\n`);
    write("task.toml", `[agent]\ntimeout_sec = ${seconds.agent}\n\n[verifier]\ntimeout_sec = ${seconds.check}\n`);
    write("tests/test.sh", TEST);
  }
}
