import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, call, startModel } from "../support/model-server.ts";
import { eventually, project } from "../support/project.ts";
import { logOf, logsOf, placeOf } from "./support.ts";

const YOLO = ["--mode", "yolo"];
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

function age(p, id) {
  const at = new Date(Date.now() - 40 * 86_400_000).toISOString();
  writeFileSync(logOf(p, id), readFileSync(logOf(p, id), "utf8").replace(/"at":"[^"]+"/g, `"at":"${at}"`));
}

const stored = (p, folder) => readdirSync(join(placeOf(p).projectDir, folder));
const isStored = (p, text) => p.sh(`grep -rl ${text} "${placeOf(p).projectDir}" || true`) !== "";

test("pruning previews, takes what only the old sessions need, and leaves the others able to undo", async () => {
  const p = project({ "old.txt": "first-of-old\n", "forked.txt": "first-of-forked\n", "dot.png": PNG });
  const delegate = (prompt) => [call("task", { prompt }), call("read_file", { path: "dot.png" }), "Seen."];
  const old = (await p.turn([bash("rm old.txt"), ...delegate("job-of-old")], YOLO)).result.sessionId;
  await p.run(["inspect"]);
  const script = [bash("echo changed > forked.txt; seq 20000"), ...delegate("job-of-forked")];
  const original = (await p.turn(script, YOLO)).result.sessionId;
  const fork = (await p.turn([], [...YOLO, "--fork"])).result.sessionId;
  for (const id of [old, original]) age(p, id);
  expect((await p.run(["doctor"])).stdout).toMatch(/3 sessions \(\d+ kB\) here, and 3 sessions \(\d+ kB\) in all/);

  const preview = await p.run(["sessions", "--prune", "30"]);
  expect(preview).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --yes to remove 2 sessions") });
  expect(preview.stdout.match(/^\w+/gm).sort()).toEqual([old, original].sort());
  expect(await p.run(["sessions", "--prune", "41", "--yes"])).toMatchObject({ code: 0, stdout: "" });
  expect(logsOf(p)).toHaveLength(3);
  expect(["first-of-old", "job-of-old"].filter((text) => !isStored(p, text))).toEqual([]);

  expect((await p.run(["sessions", "--prune", "30", "-y"])).stderr).toMatch(/^Removed 2 sessions, and freed/);
  expect(logsOf(p)).toEqual([`${fork}.jsonl`]);
  expect(["first-of-old", "job-of-old", old].filter((text) => isStored(p, text))).toEqual([]);
  expect([stored(p, "subagents").length, stored(p, "blobs").length]).toEqual([1, 1]);
  expect(stored(p, `sessions/${original}/output`)).toHaveLength(1);
  expect(await p.run(["undo", "--yes"])).toMatchObject({ code: 0 });
  expect(p.read("forked.txt")).toBe("first-of-forked\n");
  // No log named this file's copy, so it has to be made again.
  await p.turn([bash("truncate -s 0 dot*")], [...YOLO, "-c"]);
  await p.run(["undo", "--yes"]);
  expect(p.bytes("dot.png")).toEqual(PNG);

  const { projectDir } = placeOf(p);
  rmSync(p.dir, { recursive: true });
  expect(await p.run(["sessions", "--prune", "0", "--all", "--yes"], { cwd: p.home })).toMatchObject({ code: 0 });
  const left = readdirSync(projectDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(left.map(({ name }) => name)).toEqual([]);
});

test("a session that --keep-alive holds open is not pruned, and its job runs until the signal", async () => {
  const p = project({ "a.txt": "first\n" });
  await p.turn([bash("echo second > a.txt")], YOLO);
  const model = await startModel([bash("echo $$ > pid; exec sleep 600", { background: true })]);
  const open = p.start(["-p", "Serve.", "--keep-alive", "--output-format", "json", ...YOLO, ...model.args]);
  await eventually(() => open.output.stdout.endsWith("\n"));
  const { sessionId } = JSON.parse(open.output.stdout);

  const { stderr } = await p.run(["sessions", "--prune", "0", "--yes"]);
  expect(stderr).toMatch(new RegExp(`${sessionId} is open.*undo data is in use.*Removed 1 session`, "s"));
  expect(logsOf(p)).toEqual([`${sessionId}.jsonl`]);
  expect(isStored(p, "second")).toBe(true);
  const state = () => p.sh("ps -o stat= -p $(cat pid) || true");
  expect(state()).toMatch(/^S/);
  open.child.kill("SIGTERM");
  expect((await open.done).code).toBe(0);
  expect(state()).toMatch(/^(Z|$)/);
});
