import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, REPO } from "../support/project.ts";

const SCRIPT = `
  import { runProgram } from ${JSON.stringify(join(REPO, "src/host/run-program.ts"))};
  const options = { cwd: "/", env: { PATH: "/usr/bin:/bin", UNSET: undefined }, timeout: 60_000, maxBuffer: 1000 };
  async function run(script, more, input) {
    const { ending, output } = await runProgram(["/bin/sh", "-c", script], { ...options, ...more, input });
    return ending === "done" ? String(output) : ending;
  }
  console.log(JSON.stringify([
    await run("cat; echo \${UNSET-unset}; echo noise >&2", {}, Buffer.from("é ")),
    await run("cat"),
    await run("true", {}, Buffer.alloc(5e6)),
    await run("echo half; exit 3"),
    await run("true", { cwd: "/no/such/folder" }),
    await run("exec sleep 60", { timeout: 50 }),
    await run("exec yes"),
    await run("exec sleep 60", { signal: AbortSignal.timeout(50) }).catch(({ name }) => name),
  ]));`;

test.each(["tsx", "bun"])("a program's output, failure and limits are the same with %s", (runner) => {
  const p = project({ "try.mts": SCRIPT });
  const printed = execFileSync(join(REPO, "node_modules/.bin", runner), ["try.mts"], { cwd: p.dir, env: p.env });
  expect(JSON.parse(printed)).toEqual(["é unset\n", "", "", "failed", "failed", "slow", "slow", "TimeoutError"]);
});
