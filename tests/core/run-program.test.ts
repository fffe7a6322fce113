import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, REPO } from "../support/project.ts";

const SCRIPT = `
  import { runProgram } from ${JSON.stringify(join(REPO, "src/host/run-program.ts"))};
  const options = { cwd: "/", env: { PATH: "/usr/bin:/bin", UNSET: undefined }, timeout: 60_000, maxBuffer: 1000 };
  // Its child holds the pipe until this process has gone.
  const WAITS = "(while kill -0 $PPID; do sleep 0.05; done); true";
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
    await run(WAITS, { timeout: 50 }),
    await run("exec yes"),
    await run(WAITS, { signal: AbortSignal.timeout(50) }).catch(({ name }) => name),
    await run("kill $$"),
  ]));
  process.exit();`;

test.each(["tsx", "bun"])("a program's output, failure and limits are the same with %s", (runner) => {
  const p = project({ "try.mts": SCRIPT });
  const printed = execFileSync(join(REPO, "node_modules/.bin", runner), ["try.mts"], {
    cwd: p.dir,
    env: p.env,
    timeout: 30_000,
  });
  expect(JSON.parse(printed)).toEqual([
    "é unset\n",
    "",
    "",
    "failed",
    "failed",
    "slow",
    "slow",
    "TimeoutError",
    "failed",
  ]);
});
