import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { bash, call, startModel, together } from "../support/model-server.ts";
import { lacksProgram } from "../support/needs.ts";
import { eventually, project, sdk } from "../support/project.ts";

const YOLO = ["--mode", "yolo"];
const job = (action, more = {}) => call("job", { action, ...more });

/** A `sleep` that can be told from every other on the machine, also from outside its PID namespace. */
function sleeper() {
  const seconds = `300.${String(Math.random()).slice(2)}`;
  const listing = () => spawnSync("ps", ["-Ao", "args="], { encoding: "utf8" }).stdout.split("\n");
  return {
    sleep: `sleep ${seconds}`,
    count: () => listing().filter((line) => line.trim() === `sleep ${seconds}`).length,
  };
}

const noPs = lacksProgram("ps");

test.skipIf(noPs)("a timeout keeps the output, and ends even what ignores TERM", async () => {
  const { sleep, count } = sleeper();
  let left: number;
  const { results } = await project().turn(
    [
      bash(`(trap '' TERM; ${sleep}) & trap 'echo tidied; exit' TERM; echo so far; wait`, { timeout_s: 1 }),
      () => {
        left = count();
        return "Done.";
      },
    ],
    YOLO,
  );
  expect(results[0]).toMatch(/^so far\ntidied\n\[timed out after 1 s/);
  expect(left).toBe(0);
});

const MODES = lacksProgram("bwrap") ? ["yolo"] : ["yolo", "auto"];

test.each(MODES)("an interrupted command keeps what it printed, in %s mode", async (mode) => {
  const work = project();
  const model = await startModel([bash("echo so far; sleep 300")]);
  const { createAgent } = await sdk();
  const agent = await createAgent({ ...model.options, cwd: work.dir, env: work.env, mode });
  const stop = new AbortController();
  for await (const event of agent.send("Go.", { signal: stop.signal })) if (event.type === "call_output") stop.abort();
  await agent.send("And?").result;
  await agent.close();
  expect(model.requests[1].results).toEqual(["so far\n[interrupted]"]);
});

test("what a shell leaves running becomes a job", async () => {
  const { results } = await project().turn(
    [
      together(
        bash("sleep 300 & echo ok"),
        bash("while echo tick; do sleep 0.05; done &"),
        bash("sleep 300 >/dev/null 2>&1 &"),
        bash("sleep 0.01 & wait"),
        job("wait", { id: 2, timeout_s: 0.5 }),
        job("kill", { job_id: "2" }),
        job("list"),
        job("read", { id: 9 }),
      ),
    ],
    YOLO,
  );
  expect(results[0]).toBe("ok\n[exit status 0]\n[What it left running is job 1.]");
  expect(results[2]).toContain("job 3");
  expect(results[3]).toBe("[exit status 0]");
  expect(results[4]).toMatch(/tick\n\[Job 2 is running\]$/);
  expect(results[5]).toContain("[Job 2 was stopped]");
  expect(results[6]).toMatch(/^Job 1 is running: sleep.*\nJob 2 ended.*\nJob 3 is running.*$/);
  expect(results[7]).toContain("There is no job 9");
});

test("the model is told once that a job has ended, and reads each line once", async () => {
  const start = bash("echo one; until test -e go; do sleep 0.05; done; echo two; exit 7", { background: true });
  const { model, results } = await project().turn(({ index, prompts, results }) => {
    if (index === 0) return start;
    if (!prompts.some((text) => text.includes("Job 1 ended"))) return bash(`touch go; sleep 0.${index}`);
    return results.at(-1).includes("Job 1 ended") ? "Done." : job("read");
  }, YOLO);
  const reports = model.requests.at(-1).prompts.filter((text) => text.includes("Job 1 ended with exit status 7"));
  expect(reports).toHaveLength(1);
  expect(results.join("\n").match(/^(one|two)$/gm)).toEqual(["one", "two"]);
});

const endings = [
  ...["exit", "SIGHUP", "SIGKILL"].map((ending) => [ending, "yolo"]),
  ...(lacksProgram("bwrap") ? [] : [["SIGKILL", "auto"]]),
];

test.skipIf(noPs || lacksProgram("setsid")).each(endings)("no child outlives %s in %s mode", async (ending, mode) => {
  const { sleep, count } = sleeper();
  const children = [sleep, `env -i ${sleep}`, `setsid ${sleep} >/dev/null 2>&1`, `(trap '' TERM HUP; ${sleep})`];
  const work = project({ "start.sh": children.map((child) => `${child} &\n`).join("") });
  const allRunning = () => eventually(() => count() === children.length);
  const model = await startModel([
    bash("bash start.sh"),
    async () => {
      await allRunning();
      if (ending === "exit") return "Done.";
      run.child.kill(ending as NodeJS.Signals);
      return { hang: true };
    },
  ]);
  const run = work.start(["-p", "Go.", "--mode", mode, ...model.args]);
  await run.done;
  expect(model.requests).toHaveLength(2);
  await eventually(() => count() === 0);
});
