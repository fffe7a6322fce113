import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openSession } from "../../src/kernel/session/session.ts";
import { sessionsIn } from "../../src/kernel/session/store.ts";
import { project, REPO, writeFiles } from "../support/project.ts";
import { linesOf, logOf, placeOf, QUIET, sessionsDir } from "./support.ts";

// A synthetic log with every type of entry. It must never change: logs like it are on users' disks.
const FIXTURE = join(REPO, "tests/fixtures/session-format-1.jsonl");
const ID = "0123456789";

test("a log in format 1 opens whole, and is not rewritten", async () => {
  const p = project();
  writeFiles(sessionsDir(p), { [`${ID}.jsonl`]: readFileSync(FIXTURE) });
  const session = await openSession(placeOf(p), { resume: "latest" }, QUIET);
  session.close();

  expect([...session.entries()]).toEqual(linesOf(FIXTURE).slice(1));
  const parts = session.messages().map((message) => (message.parts ?? message.content).flatMap(Object.values));
  expect(parts).toEqual([
    ["text", "Write a.txt."],
    ["call", "c2", "todo", '{"items":["Write"]}'],
    ["text", "Saved."],
    ["text", "Rules of sub/."],
    ["text", "[The conversation so far was compacted.]"],
    ["text", "Look, 你好."],
    ["text", "Looking.", "call", "c1", "task", '{"prompt":"[Removed]"}'],
    ["text", "A long report.", "text", "[Image removed]"],
    ["reasoning", "Seen.", { signature: "s2" }, "text", "Seen."],
  ]);
  expect(session.spent()).toEqual({ usage: { input: 500, cached: 200, cacheWrite: 0, output: 50 }, costUsd: 1.25 });
  expect(session.context()?.system).toBe("Be brief.");
  expect(sessionsIn(placeOf(p))).toEqual([
    { id: ID, title: "Write a.txt.", turns: 3, updatedAt: linesOf(FIXTURE).at(-1).at },
  ]);
  expect(readFileSync(logOf(p, ID))).toEqual(readFileSync(FIXTURE));
});
