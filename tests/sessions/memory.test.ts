import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { NO_USAGE, textPart, userMessage } from "../../src/kernel/message.ts";
import { openSession } from "../../src/kernel/session/session.ts";
import { project } from "../support/project.ts";
import { placeOf, QUIET } from "./support.ts";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

function heapMb() {
  collect();
  return process.memoryUsage().heapUsed / 1e6;
}

test("100 MB of output over 2,000 turns stays out of memory, live and reopened", async () => {
  const paths = placeOf(project());
  const session = await openSession(paths, {}, QUIET);
  const before = heapMb();
  for (let turn = 1; turn <= 2000; turn++) {
    const text = `${turn} `.padEnd(50_000, "x");
    const reply = { role: "assistant", origin: "a", parts: [textPart(text)], stop: "end", usage: NO_USAGE, costUsd: 0 };
    session.append({ type: "turn_start", title: text.slice(0, 200) });
    session.append({ type: "message", message: userMessage("person", "Go.") });
    session.append({ type: "message", message: reply });
    session.append({ type: "turn_end", result: { type: "result", text: turn % 4 ? "" : text }, ms: 1 });
    if (turn % 8 === 0) session.append({ type: "compaction", upTo: session.messages().length, summary: text });
  }
  expect(heapMb() - before).toBeLessThan(5);
  session.close();

  const reopened = await openSession(paths, { resume: "latest" }, QUIET);
  expect(heapMb() - before).toBeLessThan(10);
  expect([session.turn(), reopened.turn()]).toEqual([2000, 2000]);
  reopened.close();
});
