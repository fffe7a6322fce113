import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { orNothing } from "../../src/host/files.ts";
import { AWAIT_COMMAND } from "../../src/host/relay.ts";
import { noBubblewrap } from "../sandbox/support.ts";
import { bash, startModel } from "../support/model-server.ts";
import { eventually, project, sdk } from "../support/project.ts";

const noProc = process.platform !== "linux";

/** The shells of this project that wait for a command. */
function spares(p) {
  const read = (pid, name) => orNothing(() => readFileSync(`/proc/${pid}/${name}`, "latin1")) ?? "";
  return readdirSync("/proc").filter(
    (pid) => /^[^\0]*bash\0--norc\0/.test(read(pid, "cmdline")) && read(pid, "environ").includes(`HOME=${p.home}\0`),
  );
}

/** Replies once a spare is ready, and `change` has been made behind its back. */
const after = (p, change, command) => async () => {
  await eventually(() => spares(p).length > 0);
  p.sh(change);
  return bash(command);
};

test.skipIf(noProc)("the next command runs in a shell that was started ahead, and none outlasts the turn", async () => {
  const p = project();
  let waiting = [];
  async function second() {
    waiting = await eventually(() => spares(p).length > 0 && spares(p));
    return bash("echo $$ $? $# $0; cat; echo 'é\\n' >/dev/stderr");
  }
  const model = await startModel([
    bash("x=1"),
    bash("x=2"),
    second,
    () => eventually(() => spares(p).length > 0 && "Done."),
  ]);
  const agent = await (await sdk()).createAgent({ ...model.options, cwd: p.dir, env: p.env, mode: "yolo" });
  await agent.send("Go.").result;
  expect(model.requests[3].results.at(-1)).toMatch(new RegExp(`^${waiting[0]} 0 0 \\S*bash\né\\\\n\n`));
  await eventually(() => spares(p).length === 0);
  await agent.close();
});

test.skipIf(noProc || noBubblewrap)("a secret that is replaced while a spare waits stays hidden", async () => {
  const p = project({ ".env": "A=synthetic-old\n" });
  p.writeHome({ ".aws/credentials": "synthetic-old\n" });
  const look = "grep -r synthetic . ~/.aws; echo looked";
  const { results } = await p.turn([
    bash("ls"),
    bash(look),
    after(p, "echo A=synthetic-new > new; mv new .env", look),
    after(p, "rm -r ~/.aws; mkdir ~/.aws; echo synthetic-new > ~/.aws/credentials", look),
  ]);
  expect(results.slice(1)).toEqual(Array(3).fill(expect.stringContaining("looked")));
  expect(results.join()).not.toContain("synthetic");
});

test.skipIf(noProc)("a workspace that is made anew while a spare waits is the one that is used", async () => {
  const p = project({ "old.txt": "" });
  const remake = `cd ..; mv ${p.dir} was; mkdir ${p.dir}; touch ${p.dir}/new.txt`;
  const { results } = await p.turn([bash("pwd"), bash("ls"), after(p, remake, "ls")], ["--mode", "yolo"]);
  expect(results[2]).toMatch(/^new\.txt\n/);
});

test("a command means what it would to `bash -c`", async () => {
  const p = project({ "start.sh": "read -r stolen; X=set" });
  expect((await p.turn([bash("echo build\\")], ["--mode", "yolo"])).results[0]).toMatch(/^build\\\n/);
  const env = { BASH_ENV: p.path("start.sh") };
  expect((await p.turn([bash("echo $X")], ["--mode", "yolo"], { env })).results[0]).toMatch(/^set\n/);
});

test("a command that was cut off on its way is not run", () => {
  const run = (input) => spawnSync("bash", AWAIT_COMMAND, { input, env: project().env, encoding: "utf8" }).stdout;
  expect([run("echo whole\0"), run("echo half")]).toEqual(["whole\n", ""]);
});
