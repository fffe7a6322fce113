import { threadId } from "node:worker_threads";
import { expect, test } from "vitest";
import { chunksOf, MANY_ITEMS, Threads } from "../../src/features/undo/scan/threads.ts";
import { project } from "../support/project.ts";
import { journalIn, many, pathsOf, settle, snapshot } from "./support.ts";

const items = Array.from({ length: MANY_ITEMS }, (_, index) => index);
const slow = { due: false, rest: () => new Promise((resolve) => setTimeout(resolve, 10)) };

/** The threads that did the work. */
async function share(threads, job) {
  const [taken, ids] = [[], new Set()];
  function take(chunk, { id, doubled }) {
    expect(doubled).toEqual(chunk.map((item) => 2 * item));
    taken.push(...chunk);
    ids.add(id);
  }
  await threads.share(chunksOf(items), { inputOf: (chunk) => chunk, job, take }, slow);
  expect(taken.sort((a, b) => a - b)).toEqual(items);
  return ids;
}

test("each item is taken once, whichever thread has done it, and also when the second dies", async () => {
  const threads = new Threads();
  function double(chunk) {
    const { threadId } = process.getBuiltinModule("node:worker_threads");
    return { id: threadId, doubled: chunk.map((item) => 2 * item) };
  }
  while ([...(await share(threads, double))].every((id) => id === threadId));
  await threads.close();
  expect(await share(threads, double)).toEqual(new Set([threadId]));
});

test("in a workspace that two threads scan, the user's saves all over it survive the next command", async () => {
  const p = project({ ...many("src", MANY_ITEMS), empty: "", same: "0", large: "x".repeat(20_000) });
  const j = await journalIn(p);
  j.begin();
  await settle(j);
  p.sh("for f in src/*/f*00; do echo mine >> $f; done");
  const byUser = snapshot(p.dir);
  await j.turn("rm empty same large; for f in src/*/f*[05]0; do echo agent > $f; done");
  expect(pathsOf(j.changes(2))).toHaveLength(3 + MANY_ITEMS / 50 - 1);
  expect(await j.undo({})).toMatchObject({ conflicts: [], notCovered: [] });
  expect(snapshot(p.dir)).toEqual(byUser);
});
